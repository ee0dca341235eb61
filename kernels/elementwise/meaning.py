"""The reference of `expr`. It reads the text for itself, and shares no code with the kernel."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from perfmodel import asc
from perfmodel.host import Array, Within

from . import estimates
from .estimates import Bound, Estimate, Operand, apply, near_zero, promoted
from .references import integer_power, real_power

_Function = Callable[..., Estimate]
_SUM_EPSILONS = 16
_PIECE = 1 << 14
"""Elements that are read at a time, since each operation holds several float64 copies of them."""


def _exact(function: Callable[..., Any], *, real: bool = False) -> _Function:
    return lambda *operands: apply(function, promoted(operands, real=real))


def _relative(epsilons: float) -> Bound:
    return lambda result, *operands: epsilons * abs(result)


def _gated(result: Array, x: Array, *others: Array) -> Any:
    return 4 * (abs(result) + abs(x))


def _approximate(function: Callable[..., Any], bound: Bound, *defaults: float) -> _Function:
    """`defaults` are those of the operands after the first."""
    return lambda x, *rest: apply(function, promoted([x, *(rest or defaults)], real=True), bound)


def _whole(function: Callable[..., Any]) -> _Function:
    return lambda x: apply(function, [x]) if x.dtype.is_float() else x


def _divide(left: Operand, right: Operand, bound: Bound | None = None) -> Estimate:
    x, y = promoted([left, right], real=True)
    return apply(np.divide, [x, y], bound, near_zero(y))


def _floored(function: Callable[..., Any]) -> _Function:
    def divide(left: Operand, right: Operand) -> Estimate:
        x, y = promoted([left, right])
        if x.dtype.kind == "bool":
            x, y = (estimates.cast(each, asc.int8) for each in (x, y))
        # A remainder jumps back wherever the quotient passes a whole number.
        jumps = function is np.mod and apply(np.floor_divide, [x, y]).error >= 1
        return apply(function, [x, y], _relative(1), near_zero(y) | jumps)

    return divide


def _power(base: Operand, exponent: Operand) -> Estimate:
    if isinstance(base, Estimate) and not base.dtype.is_float():
        if isinstance(exponent, int) and exponent >= 0:
            return apply(functools.partial(integer_power, exponent=np.uint64(exponent)), [base])
        if (
            isinstance(exponent, Estimate)
            and (both := promoted([base, exponent]))[0].dtype.is_int()
        ):
            return apply(integer_power, both)
    x, y = promoted([base, exponent], real=True)
    if not isinstance(exponent, Estimate) and exponent == 0.5:
        return apply(np.sqrt, [x])
    epsilons = 256.0
    function: Callable[..., Any] = np.power
    if isinstance(exponent, Estimate) and exponent.dtype.is_int():
        function = functools.partial(real_power, parity=exponent.value)
    elif not isinstance(exponent, Estimate) and float(exponent).is_integer():
        epsilons = abs(exponent)
    return apply(function, [x, y], _relative(epsilons), near_zero(x) & (y.value < 0))


def _circular(function: Callable[..., Any]) -> _Function:
    def call(operand: Operand) -> Estimate:
        [x] = promoted([operand], real=True)
        result = apply(function, [Estimate(x.value, x.dtype)], lambda y, _: 2 * (abs(y) + 1))
        return result._replace(error=result.error + x.error)  # its slope is at most 1

    return call


def _row_sum(operand: Operand, pattern: str = "") -> Estimate:
    [x] = promoted([operand], real=True)
    sizes = np.abs(x.value) * (_SUM_EPSILONS + x.value.shape[-1] / 128) * np.finfo(np.float32).eps
    error = np.nan_to_num(sizes, posinf=0) + x.error
    total = Estimate(x.value.sum(-1, keepdims=True), x.dtype, error.sum(-1, keepdims=True))
    return apply(functools.partial(np.broadcast_to, shape=x.value.shape), [total])


def _row_broadcast(operand: Operand, pattern: str = "") -> Estimate:
    [x] = promoted([operand], real=True)
    value, error = np.broadcast_arrays(x.value, x.error)
    return x._replace(value=np.broadcast_to(value[..., :1], value.shape), error=error[..., :1])


def _relation(relation: Callable[..., Any]) -> tuple[Callable[..., Any], _Function]:
    return relation, functools.partial(estimates.compare, relation)


def _erfc(x: Array) -> Any:
    from scipy.special import erfc  # slow to import, and rarely needed

    return erfc(x)


def _gelu(x: Array) -> Any:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


_FUNCTIONS: dict[str, _Function] = {
    "abs": _exact(np.abs),
    "ceil": _whole(np.ceil),
    "clip": _exact(lambda x, low, high: np.minimum(np.maximum(x, low), high)),
    "cos": _circular(np.cos),
    "divs": functools.partial(_divide, bound=_relative(2)),
    "equal": functools.partial(estimates.compare, np.equal),
    "erfc": _approximate(_erfc, _relative(128)),
    "exp": _approximate(np.exp, _relative(4)),
    "expm1": _approximate(np.expm1, _relative(8)),
    "floor": _whole(np.floor),
    "floor_div": _floored(np.floor_divide),
    "floor_mod": _floored(np.mod),
    "gelu": _approximate(_gelu, _gated),
    "leaky_relu": _approximate(lambda x, a: np.where(x > 0, x, x * a), _relative(0), 0.01),
    "log": _approximate(np.log, _relative(4)),
    "log1p": _approximate(np.log1p, _relative(8)),
    "maximum": _exact(np.maximum),
    "minimum": _exact(np.minimum),
    "mish": _approximate(lambda x: x * np.tanh(np.logaddexp(0, x)), _gated),
    "not_equal": functools.partial(estimates.compare, np.not_equal),
    "power": _power,
    "reciprocal": functools.partial(_divide, 1, bound=_relative(1)),
    "relu": _exact(lambda x: np.maximum(x, np.zeros((), x.dtype))),
    "rint": _whole(np.rint),
    "row_broadcast": _row_broadcast,
    "row_sum": _row_sum,
    "rsqrt": _approximate(lambda x: 1 / np.sqrt(x), _relative(1)),
    "sigmoid": _approximate(lambda x: 1 / (1 + np.exp(-x)), _relative(8)),
    "sign": _exact(lambda x: x if x.dtype == bool else np.sign(x)),
    "sin": _circular(np.sin),
    "sqrt": _exact(np.sqrt, real=True),
    "swish": _approximate(lambda x, scale: x / (1 + np.exp(-scale * x)), _gated, 1.0),
    "tanh": _approximate(np.tanh, _relative(4)),
    "trunc": _whole(np.trunc),
    "where": estimates.where,
}
_SPELLINGS = {
    "broadcast": "row_broadcast",
    "ln": "log",
    "max": "maximum",
    "min": "minimum",
    "pow": "power",
    "reducesum": "row_sum",
    "round": "rint",
    "silu": "swish",
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
}
_OPERATORS: dict[type, tuple[Callable[..., Any], _Function]] = {
    ast.Add: (operator.add, _exact(np.add)),
    ast.Sub: (operator.sub, _exact(np.subtract)),
    ast.Mult: (operator.mul, _exact(np.multiply)),
    ast.Div: (operator.truediv, _divide),
    ast.FloorDiv: (operator.floordiv, _FUNCTIONS["floor_div"]),
    ast.Mod: (operator.mod, _FUNCTIONS["floor_mod"]),
    ast.Pow: (math.pow, _power),
    ast.BitAnd: (operator.and_, _exact(np.bitwise_and)),
    ast.BitOr: (operator.or_, _exact(np.bitwise_or)),
    ast.USub: (operator.neg, _exact(np.negative)),
    ast.UAdd: (operator.pos, lambda x: x),
    ast.Invert: (operator.invert, _exact(np.invert)),
    ast.Lt: _relation(operator.lt),
    ast.LtE: _relation(operator.le),
    ast.Gt: _relation(operator.gt),
    ast.GtE: _relation(operator.ge),
    ast.Eq: _relation(operator.eq),
    ast.NotEq: _relation(operator.ne),
}
"""What each sign does to numbers alone, and what to tensors."""


class _Reading:
    """One pass over a formula that the kernel's own reading has already found to be valid."""

    def __init__(self, arrays: Sequence[Array], saturates: bool) -> None:
        self._unbound: Iterator[Array] = iter(arrays)
        self._saturates = saturates
        self._inputs: dict[str, asc.DataType] = {}
        self._scope: dict[str, Any] = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
        self.unread: dict[object, Estimate] = {}

    def statement(self, statement: ast.stmt) -> None:
        assert isinstance(statement, ast.Expr | ast.Assign)
        value = self._value(statement.value)
        if isinstance(statement, ast.Expr):
            self.unread[statement] = value
            return
        name = ast.unparse(statement.targets[0])
        if dtype := self._inputs.get(name):
            if not isinstance(value, Estimate):
                value = estimates.estimate_of(np.asarray(value))
            if value.dtype is not dtype:
                value = estimates.cast(value, dtype, saturates=self._saturates)
        self._scope[name] = self.unread[name] = value

    def _value(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Name(name):
                return self._named(name)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return _operate(type(sign), self._value(left), self._value(right))
            case ast.UnaryOp(prefix, operand):
                return _operate(type(prefix), self._value(operand))
            case ast.Call(ast.Name(name), arguments):
                return self._call(name.lower(), arguments)
        return ast.literal_eval(tree)

    def _named(self, name: str) -> Any:
        if name not in self._scope:
            self._scope[name] = estimates.estimate_of(next(self._unbound))
            self._inputs[name] = self._scope[name].dtype
        if name not in self._inputs:
            self.unread.pop(name, None)
        return self._scope[name]

    def _call(self, name: str, arguments: Sequence[ast.expr]) -> Any:
        takes_words = name in ("cast", "reducesum", "broadcast")
        operands = [self._value(each) for each in arguments[: 1 if takes_words else None]]
        words = [ast.unparse(each).strip("'") for each in arguments[len(operands) :]]
        name = _SPELLINGS.get(name, name)
        if not any(isinstance(each, Estimate) for each in operands):
            if name in _ON_NUMBERS:
                return _ON_NUMBERS[name](*operands)
            operands[0] = estimates.estimate_of(np.asarray(operands[0], np.float32))
        if name == "cast":
            return estimates.cast(*operands, *words, saturates=self._saturates)
        return _FUNCTIONS[name](*operands, *words)


def _operate(sign: type, *operands: Any) -> Any:
    on_numbers, on_tensors = _OPERATORS[sign]
    return (on_tensors if any(isinstance(x, Estimate) for x in operands) else on_numbers)(*operands)


def meaning(*arrays: Array, expr: str, saturates: bool) -> list[Within]:
    """Return each output of a formula, with the error that its functions' bounds allow."""
    statements = ast.parse("\n".join(map(str.strip, expr.strip().splitlines()))).body
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    calls = [x for each in statements for x in ast.walk(each) if isinstance(x, ast.Call)]
    names = [ast.unparse(each.func).lower() for each in calls]
    keeps_rows = any(_SPELLINGS.get(each, each).startswith("row_") for each in names)
    width = max(shape[-1], 1) if keeps_rows and shape else 1
    rows = [np.broadcast_to(each, shape).reshape(-1, width) for each in arrays]
    step, pieces = max(_PIECE // width, 1), []
    for start in range(0, max(len(rows[0]), 1), step):
        reading = _Reading([each[start : start + step] for each in rows], saturates)
        for statement in statements:
            reading.statement(statement)
        piece = rows[0][start : start + step].shape
        pieces.append([_finished(each, piece) for each in reading.unread.values()])
    return [
        Within(
            np.concatenate([each.value for each in output]).reshape(shape),
            np.concatenate([each.error for each in output]).reshape(shape),
        )
        for output in zip(*pieces, strict=True)
    ]


def _finished(output: Estimate, shape: tuple[int, ...]) -> Within:
    value, dtype, error, _ = estimates.stored(output)
    return Within(np.broadcast_to(value.astype(dtype.numpy), shape), np.broadcast_to(error, shape))
