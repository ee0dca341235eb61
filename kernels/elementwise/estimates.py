"""NumPy's answer to each operation of a formula, and how far a right kernel may be from it.

An operation is computed in float64, and rounded as docs/elementwise.md says that a kernel's is.
Arithmetic is then exact to the bit. A function is allowed its documented bound, and what follows
is allowed the effect of that.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from perfmodel import asc
from perfmodel.host import Array, as_dtype

from .references import common_type, real_type
from .rounding import converted

_FLOAT32 = np.finfo(np.float32)
_EXACT = np.zeros(())


class Estimate(NamedTuple):
    value: Array
    """Floats are held in float64."""
    dtype: asc.DataType
    error: Array = _EXACT
    """For integers and truth values it is 0, or infinite where rounding leaves them undecided."""
    may_be_wider: bool = False
    """Whether it is a 16-bit result that a kernel may hold in float32."""


Operand = Estimate | float
Bound = Callable[..., Any]
"""The float32 epsilons that a function may be off by, given its result and its operands."""


def estimate_of(array: Array) -> Estimate:
    dtype = as_dtype(array.dtype)
    return Estimate(array.astype(np.float64) if dtype.is_float() else array, dtype)


def _rounded(values: Any, dtype: asc.DataType) -> Array:
    return estimate_of(np.asarray(values).astype(dtype.numpy)).value


def _distance(first: Array, second: Array) -> Any:
    if first.dtype.kind in "iub":
        return np.where(first == second, 0.0, np.inf)
    distance = np.abs(first - second)
    if not (is_nan := np.isnan(distance)).any():
        return distance
    alike = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(is_nan, np.where(alike, 0, np.inf), distance)


def _extremes(x: Estimate) -> list[Array]:
    return [x.value - x.error, x.value + x.error] if x.error.any() else [x.value]


def _undecided(operands: Sequence[Estimate]) -> Any:
    return functools.reduce(np.logical_or, [np.isinf(each.error) for each in operands])


def _spread(center: Array, others: Sequence[Array], undecided: Any) -> Array:
    """Return the error that covers `others`."""
    distances = [_distance(np.asarray(each), center) for each in others if each is not center]
    if undecided.any():
        distances.append(np.where(undecided, np.inf, 0))
    return functools.reduce(np.maximum, distances, _EXACT)


def cast(x: Estimate, to: Any, mode: Any = None, *, saturates: bool = True) -> Estimate:
    def convert(values: Array) -> Array:
        return estimate_of(converted(values, to, mode, saturates=saturates)).value

    value = convert(x.value)
    if as_dtype(to).kind == "bool" and x.error.any():
        return Estimate(value, asc.bool_, np.where(_may_equal(x, 0), np.inf, 0))
    others = (
        [convert(each) for each in _extremes(x)] if x.dtype.is_float() and x.error.any() else []
    )
    return Estimate(value, as_dtype(to), _spread(value, others, _undecided([x])))


def stored(x: Estimate) -> Estimate:
    """Round an output to its type."""
    if _working(x.dtype) is x.dtype:
        return x
    value, *ends = (_rounded(each, x.dtype) for each in (x.value, *_extremes(x)))
    return Estimate(value, x.dtype, _spread(value, ends, _undecided([x])))


def _may_equal(x: Estimate, value: Any, error: Any = 0) -> Any:
    """Return where an error leaves it open which side of `value` x is on."""
    total = x.error + error
    if not total.any():
        return np.False_
    is_near = np.abs(x.value - value) <= total if x.dtype.is_float() else False
    return (total > 0) & (is_near | np.isinf(total))


def promoted(operands: Sequence[Operand], *, real: bool = False) -> list[Estimate]:
    """Bring operands to one type. A number counts only by its kind."""
    dtype = functools.reduce(common_type, [x.dtype for x in operands if isinstance(x, Estimate)])
    numbers = [each for each in operands if not isinstance(each, Estimate)]
    if real or any(isinstance(each, float) for each in numbers):
        dtype = real_type(dtype)
    elif dtype.kind == "bool" and not all(isinstance(each, bool) for each in numbers):
        dtype = asc.int64
    return [_in_type(each, dtype) for each in operands]


def _in_type(x: Operand, dtype: asc.DataType) -> Estimate:
    if not isinstance(x, Estimate):
        return Estimate(_rounded(x, _working(dtype)), dtype)
    is_unchanged = x.dtype is dtype or (x.dtype.is_float() and dtype.is_float())
    return x._replace(dtype=dtype) if is_unchanged else cast(x, dtype)


def _working(dtype: asc.DataType) -> asc.DataType:
    return asc.float32 if dtype.is_float() and dtype.itemsize < 4 else dtype


def apply(
    function: Callable[..., Any],
    operands: Sequence[Estimate],
    bound: Bound | None = None,
    undecided: Any = False,
) -> Estimate:
    """Apply a function that is monotonic within the operands' errors, wherever not `undecided`."""
    dtype, values = operands[0].dtype, [each.value for each in operands]
    working, exact = _working(dtype), function(*values)
    value = _rounded(exact, working)
    if not dtype.is_float():
        return Estimate(value, dtype, _spread(value, [], _undecided(operands)))
    ends = [exact]
    if any(each.error.any() for each in operands):
        ends += itertools.starmap(function, itertools.product(*map(_extremes, operands)))
        # If only some are NaN then one end is too, and the error is infinite.
        ends = [functools.reduce(np.fmin, ends), functools.reduce(np.maximum, ends)]
    if bound:
        # A result that would be subnormal may be 0.
        slack = bound(exact, *values) * float(_FLOAT32.eps) + float(_FLOAT32.tiny)
        slack = np.where(slack < np.inf, slack, 0)
        ends = [ends[0] - slack, ends[-1] + slack]
    rounded = [_rounded(each, working) for each in ends] if len(ends) > 1 else []
    if working is not dtype:
        # A formula that rounds only once does so in its own type.
        rounded += [_rounded(each, dtype) for each in rounded or [value]]
    return Estimate(
        value,
        dtype,
        _spread(value, rounded, _undecided(operands) | undecided),
        working is not dtype,
    )


def compare(relation: Callable[..., Any], left: Operand, right: Operand) -> Estimate:
    x, y = promoted([left, right])
    # A number is rounded to the tensor's type, unless the tensor is being held in a wider one.
    if not isinstance(left, Estimate):
        x = _as_compared(x, y)
    if not isinstance(right, Estimate):
        y = _as_compared(y, x)
    error = _spread(_EXACT, [], _may_equal(x, y.value, y.error))
    return Estimate(np.asarray(relation(x.value, y.value)), asc.bool_, error)


def _as_compared(number: Estimate, tensor: Estimate) -> Estimate:
    narrow = _rounded(number.value, number.dtype)
    if not number.dtype.is_float() or narrow == 0 or not np.isfinite(narrow):
        return number
    return Estimate(narrow, number.dtype, abs(narrow - number.value) * tensor.may_be_wider)


def where(condition: Estimate, chosen: Operand, otherwise: Operand) -> Estimate:
    if not isinstance(chosen, Estimate) and not isinstance(otherwise, Estimate):
        is_real = isinstance(chosen + otherwise, float)
        chosen = estimate_of(np.asarray(chosen, np.float32 if is_real else np.int64))
    truth, (x, y) = cast(condition, asc.bool_), promoted([chosen, otherwise])
    either = _distance(x.value, y.value) + x.error + y.error
    error = np.where(truth.error > 0, either, np.where(truth.value, x.error, y.error))
    return apply(np.asarray, [Estimate(np.where(truth.value, x.value, y.value), x.dtype, error)])


def near_zero(x: Estimate) -> Any:
    """Return where the sign of x is open, and so a quotient by it may be anything."""
    return _may_equal(x, 0)
