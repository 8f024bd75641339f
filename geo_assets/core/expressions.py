"""Parse and check the band arithmetic of the setting `expression`.

Python's parser reads the text, which is never compiled or executed. Only the syntax that is listed
here is accepted, and `raster.formats.arithmetic` evaluates the tree.
"""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_NAMES = 64

FUNCTIONS = {
    **dict.fromkeys(["abs", "sqrt", "exp", "log", "log2", "log10", "floor", "ceil", "round"], 1),
    **dict.fromkeys(["sin", "cos", "tan", "arcsin", "arccos", "arctan"], 1),
    **dict.fromkeys(["min", "max", "minimum", "maximum", "pow", "hypot", "arctan2"], 2),
    **dict.fromkeys(["where", "clip"], 3),
}
"""The number of arguments of each function."""
CONSTANTS = ("pi", "nan")

_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitAnd, ast.BitOr),
    *(ast.UAdd, ast.USub, ast.Not, ast.Invert, ast.And, ast.Or),
    *(ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
)
_EXAMPLE = 'such as "(nir - red) / (nir + red)"'


@dataclass(frozen=True, slots=True)
class Expression:
    """An expression that has been checked."""

    tree: ast.expr
    names: tuple[str, ...]
    """The names of the bands that it uses, in alphabetical order."""


def canonical_expression(text: str) -> str:
    """Return an expression with uniform spaces and brackets, so that their changes rebuild nothing.

    Raises:
        ValueError: If the text is not an expression. The message gives the remedy.
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"give at most {MAX_LENGTH:,} characters")
    return ast.unparse(parse_expression(text).tree)


@lru_cache(64)
def parse_expression(text: str) -> Expression:
    """Parse an expression, or raise ValueError."""
    # A formula that was copied from a paper has the typographic signs.
    plain = " ".join(text.translate(str.maketrans("−–×÷", "--*/")).split())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(plain, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"give arithmetic with matching brackets, {_EXAMPLE}") from None
    names = _check(tree, 0)
    if not 0 < len(names) <= MAX_NAMES:
        raise ValueError(f"give a formula of 1 to {MAX_NAMES} bands, {_EXAMPLE}")
    return Expression(tree, tuple(sorted(names)))


def as_name(label: str) -> str:
    """Return the name by which an expression refers to an asset or to a band's description."""
    name = re.sub(r"\W+", "_", label).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def position_of(name: str, labels: list[str]) -> int | None:
    """Return the index of the label that a name refers to, or None if there is none.

    A label in the same case comes first, then `b1` for the first position, then any case.
    """
    names = [as_name(label) for label in labels]
    if name in names:
        return names.index(name)
    if (numbered := re.fullmatch(r"b([1-9][0-9]{0,4})", name)) and int(numbered[1]) <= len(names):
        return int(numbered[1]) - 1
    folded = [label.casefold() for label in names]
    return folded.index(name.casefold()) if name.casefold() in folded else None


def _check(node: ast.expr, depth: int) -> set[str]:
    """Raise ValueError for syntax that is not allowed, and return the names of the bands."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nest at most {MAX_DEPTH} operations in each other")
    match node:
        case ast.Name(name):
            return set() if name in CONSTANTS else {name}
        case ast.Constant(int() | float() as number) if abs(number) < 1e30:
            return set()
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("write a power as **, not as ^")
        case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
            operands = [left, right]
        case ast.UnaryOp(_, operand):
            operands = [operand]
        case ast.BoolOp(_, values):
            operands = values
        case ast.Compare(left, tests, rest) if all(isinstance(test, _OPERATORS) for test in tests):
            if any(isinstance(getattr(part, "op", None), ast.BitAnd | ast.BitOr) for part in rest):
                raise ValueError("put each comparison beside & or | in brackets")
            operands = [left, *rest]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in FUNCTIONS:
                raise ValueError(f"{name} is no function. Use {', '.join(FUNCTIONS)}")
            if len(arguments) != FUNCTIONS[name]:
                raise ValueError(f"give {name} {FUNCTIONS[name]} argument(s)")
            operands = arguments
        case _:
            raise ValueError(f"use only bands, numbers, operators and functions, {_EXAMPLE}")
    return {name for operand in operands for name in _check(operand, depth + 1)}
