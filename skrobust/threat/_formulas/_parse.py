"""From the text of a formula to a syntax tree that holds only what we allow."""

import ast
import re
import sys

MAX_LENGTH = 2000
MAX_DEPTH = 100

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.UAdd: "positive",
    ast.USub: "negative",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
}
_OF_ONE_ARGUMENT = ("log", "exp", "sqrt", "abs")
_OF_SEVERAL_ARGUMENTS = ("min", "max")
_GRAMMAR = (
    "A formula has columns, numbers, quoted categories, + - * / **, comparisons, and, or, not, "
    "log, exp, sqrt, abs, min and max. Put backticks around a name that is not a plain word"
)
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|`(?P<name>[^`]*)`|(?P<blank>\s)|(?P<comment>#)"
)


def refusal(text: str, cause: str) -> ValueError:
    shown = text if len(text) <= 80 else f"{text[:77]}..."
    return ValueError(f"Cannot read the formula {shown!r}: {cause}.")


def parse(text: str) -> ast.expr:
    """Return the checked tree of `text`, in which each name is spelled as its column is."""
    if not isinstance(text, str):
        raise TypeError(f"A formula must be a string, got {text!r}.")
    if len(text) > MAX_LENGTH:
        raise refusal(text, f"its length is {len(text)} characters, and the limit is {MAX_LENGTH}")
    source, quoted = _without_backticks(text)
    try:
        tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep(text) from None
    except (SyntaxError, ValueError) as error:
        if "nested" in str(error):
            raise _too_deep(text) from None
        raise refusal(text, f"{getattr(error, 'msg', error)}. {_GRAMMAR}") from None
    encoded, pending = source.encode(), [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise _too_deep(text)
        if isinstance(node, ast.Name):  # Python normalises Unicode in names; columns do not
            spelled = encoded[node.col_offset : node.end_col_offset].decode()
            node.id = quoted.get(spelled, spelled)
        pending += [(operand, depth + 1) for operand in _operands(node, text)]
    return tree


def names_in(text: str) -> set[str]:
    """Return the names of the columns in a formula."""
    nodes = list(ast.walk(parse(text)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}


def _too_deep(text: str) -> ValueError:
    return refusal(text, f"it is nested too deeply, and the limit is a depth of {MAX_DEPTH}")


def _without_backticks(text: str) -> tuple[str, dict[str, str]]:
    """Return `text` on one line with a stand-in for each quoted name, and what each stands for."""
    prefix, quoted = "quoted", {}
    while prefix in text:
        prefix += "_"

    def rewrite(match: re.Match[str]) -> str:
        if match.lastgroup == "comment":
            raise refusal(text, f"'#' is not allowed. {_GRAMMAR}")
        if match.lastgroup != "name":
            return " " if match.lastgroup == "blank" else match[0]
        stand_in = f"{prefix}{match.start()}"
        quoted[stand_in] = match["name"]
        return f" {stand_in} "

    return _TOKEN.sub(rewrite, text).strip(), quoted


def _operands(node: ast.expr, text: str) -> list[ast.expr]:
    """Return the operands of an allowed node, and refuse any other node."""
    match node:
        case ast.Name() | ast.Constant(value=str()):
            return []
        case ast.Constant(value=int() | float() as number):
            if number > sys.float_info.max:
                raise refusal(text, "a number in it is too large")
            return []
        case ast.UnaryOp() if type(node.op) in OPERATORS:
            return [node.operand]
        case ast.BinOp() if type(node.op) in OPERATORS:
            return [node.left, node.right]
        case ast.BoolOp():
            return node.values
        case ast.Compare() if all(type(op) in OPERATORS for op in node.ops):
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            if name in _OF_ONE_ARGUMENT and len(node.args) != 1:
                raise refusal(text, f"{name} takes one argument")
            if name in _OF_SEVERAL_ARGUMENTS and len(node.args) < 2:
                raise refusal(text, f"{name} takes two arguments or more")
            if name not in _OF_ONE_ARGUMENT + _OF_SEVERAL_ARGUMENTS:
                raise refusal(text, f"the function {name!r} is not allowed. {_GRAMMAR}")
            return node.args
    kinds = [getattr(node, "op", node), *getattr(node, "ops", ())]
    kind = next(type(kind) for kind in reversed(kinds) if type(kind) not in OPERATORS)
    raise refusal(text, f"Python's {kind.__name__} syntax is not allowed. {_GRAMMAR}")
