"""Evaluate a layer's expression on arrays of band values.

NaN stands for a result that does not exist, as after a division by zero. It passes through every
operation except the branch of `where` that is not taken. A true condition is 1, and a false one 0.
"""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.expressions import Expression

Values = NDArray[np.float32]
_Operation = Callable[..., Any]

_HUGE = 1e30


def _keeping_nan(operation: _Operation) -> _Operation:
    """Wrap an operation that would turn NaN into an ordinary result."""
    return lambda *operands: np.where(np.isnan(sum(operands)), np.nan, operation(*operands))


def _precisely(operation: _Operation) -> _Operation:
    """Compute in double precision, because the last bit of a result may depend on the processor."""
    return _keeping_nan(lambda *operands: operation(*(np.float64(x) for x in operands)))


def _bitwise(operation: _Operation) -> _Operation:
    return _keeping_nan(lambda *operands: operation(*(x.astype(np.int64) for x in operands)))


_NOT = _keeping_nan(np.logical_not)
_OPERATORS: dict[type, _Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: _precisely(np.power),
    ast.BitAnd: _bitwise(np.bitwise_and),
    ast.BitOr: _bitwise(np.bitwise_or),
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: _NOT,
    ast.Invert: _NOT,
    ast.And: _keeping_nan(np.logical_and),
    ast.Or: _keeping_nan(np.logical_or),
    ast.Lt: _keeping_nan(np.less),
    ast.LtE: _keeping_nan(np.less_equal),
    ast.Gt: _keeping_nan(np.greater),
    ast.GtE: _keeping_nan(np.greater_equal),
    ast.Eq: _keeping_nan(np.equal),
    ast.NotEq: _keeping_nan(np.not_equal),
}
_EXACT_FUNCTIONS: dict[str, _Operation] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "floor", "ceil", "round", "clip")},
    **dict.fromkeys(["min", "minimum"], np.minimum),
    **dict.fromkeys(["max", "maximum"], np.maximum),
    "where": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}
"""The functions that give the same bits everywhere. The others are NumPy's, in double precision."""


def evaluate(expression: Expression, bands: Mapping[str, Values]) -> Values:
    """Return the expression's value at each pixel, which is NaN where it has none."""
    with np.errstate(all="ignore"):
        result = _value(expression.tree, {**bands, "pi": np.pi, "nan": np.nan})
        return np.where(np.abs(result) < _HUGE, result, np.float32(np.nan))


def _value(node: ast.expr, named: Mapping[str, Any]) -> Values:
    match node:
        case ast.Name(name):
            return np.asarray(named[name], np.float32)
        case ast.Constant(number):
            return np.asarray(number, np.float32)
        case ast.BinOp(left, operator, right):
            result = _OPERATORS[type(operator)](_value(left, named), _value(right, named))
            if isinstance(operator, ast.Add | ast.Sub | ast.Mult):
                return np.asarray(result)
        case ast.UnaryOp(sign, operand):
            result = _OPERATORS[type(sign)](_value(operand, named))
        case ast.BoolOp(connective, parts):
            result = reduce(_OPERATORS[type(connective)], (_value(part, named) for part in parts))
        case ast.Compare(left, tests, rest):
            pairs = zip(tests, pairwise(_value(part, named) for part in (left, *rest)), strict=True)
            result = reduce(np.multiply, (_OPERATORS[type(test)](*pair) for test, pair in pairs))
        case ast.Call(ast.Name(name), arguments):
            function = _EXACT_FUNCTIONS.get(name) or _precisely(getattr(np, name))
            result = function(*(_value(argument, named) for argument in arguments))
    values = np.asarray(result, np.float32)
    # An infinity must not turn into a number again, as it would in 1 / (1 / 0).
    return np.where(np.isinf(values), np.float32(np.nan), values)
