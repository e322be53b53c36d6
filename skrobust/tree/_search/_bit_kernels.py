"""Sets of rows as bitsets, and the random numbers of kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from skrobust._support import inner_kernel, intrinsic
from skrobust.tree._search._rows import WORD


@intrinsic
def at_most(_: Any, bins: Any, column: Any, word: Any, cut: Any) -> Any:
    """Return the 64 bits ``bins[column, 64 * word + i] <= cut`` of a C-ordered uint8 matrix.

    numba does not find this vector comparison by itself. LLVM lowers it for any processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        n_rows = builder.extract_value(array.shape, 1)
        offset = builder.add(
            builder.mul(arguments[1], n_rows), builder.mul(arguments[2], n_rows.type(WORD))
        )
        vector = ir.VectorType(ir.IntType(8), WORD)
        address = builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())
        first = builder.insert_element(vector(None), arguments[3], ir.IntType(32)(0))
        cuts = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORD)(None))
        mask = builder.icmp_unsigned("<=", builder.load(address, align=1), cuts)
        return builder.bitcast(mask, ir.IntType(WORD))

    matrix = types.Array(types.uint8, 2, "C")
    return types.uint64(matrix, types.intp, types.intp, types.uint8), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, bits: builder.ctpop(bits[0])


@inner_kernel
def weight_of(bits: np.ndarray, weight_bits: np.ndarray) -> int:
    """Return the total weight of a set of rows."""
    total = 0
    for place in range(len(weight_bits)):
        count = 0
        for word in range(len(bits)):
            count += count_bits(bits[word] & weight_bits[place, word])
        total += count << place
    return total


@inner_kernel
def list_rows(bits: np.ndarray, listed: np.ndarray) -> int:
    """Write the positions of a set's rows into `listed`, and return their number."""
    count = 0
    for word in range(len(bits)):
        remaining = bits[word]
        while remaining:
            lower = remaining - np.uint64(1)
            listed[count] = word * WORD + count_bits(lower & ~remaining)
            remaining &= lower
            count += 1
    return count


@inner_kernel
def random_below(state: np.ndarray, limit: int) -> int:
    """Draw an integer below `limit` (at most 2**32) with SplitMix64, and advance `state`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore
