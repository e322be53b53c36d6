"""Processor instructions that kernels of several packages use."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.cpython.unsafe import numbers

# numba's annotations miscount an intrinsic's arguments.
intrinsic: Any = extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start loading ``array.flat[position]``. Histograms over scattered rows gain several times."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate
