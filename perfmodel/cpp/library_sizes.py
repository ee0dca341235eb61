"""What the library tells host code: the scratch that a call takes, and the softmaxes' tilings.

Host code sizes its buffers by these, so they are the vendor's figures (asc-devkit,
impl/adv_api/tiling), also where the model's own sequence would do with less.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..arithmetic import ceil_div, round_up
from ..errors import Error
from ..isa.regions import BLOCK_BYTES, REPEAT_BYTES

_FLOAT = 4
_LANES = REPEAT_BYTES // _FLOAT
_ROWS_TOGETHER = 8
_TRANSPOSED_ROWS = 16


class Sizes(NamedTuple):
    """With `most` bytes a call makes one pass, and it cannot do with less than `least`."""

    most: int
    least: int


class Operand(NamedTuple):
    shape: Sequence[int]
    itemsize: int
    has_registers: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def height(self) -> int:
        return self.size // self.width

    @property
    def block(self) -> int:
        return BLOCK_BYTES // self.itemsize


_COPIES = {
    "Acosh": (1, 2),
    "Axpy": (0, 4),
    "Ceil": (1, 2),
    "Erf": (3, 8),
    "Fmod": (1, 8),
    "Frac": (0, 4),
    "GeGLU": (0, 4),
    "Rint": (0, 0),
    "Sigmoid": (1, 1),
    "Silu": (0, 0),
    "SwiGLU": (0, 6),
    "Swish": (0, 0),
    "Tan": (4, 10),
    "Tanh": (1, 4),
    "Trunc": (1, 2),
    "UnPad": (0, 0),
    "Xor": (1, 1),
}
"""How many times its source a call takes: for float32, and for a narrower type."""


def scratch_bytes(call: str, source: Operand, *details: Any) -> Sizes:
    if call in _COPIES:
        return _times(_COPIES[call][source.itemsize != _FLOAT], source.size * source.itemsize)
    return _OTHERS[call](source, *details)


def _times(copies: int, size: int, least: int = REPEAT_BYTES) -> Sizes:
    return Sizes(copies * max(size, least), copies * least)


def _exactly(size: int) -> Sizes:
    return Sizes(size, size)


def _exp(source: Operand, reuses: bool) -> Sizes:
    return _times(3 - reuses if source.itemsize == _FLOAT else 4, source.size * _FLOAT)


def _power(base: Operand, exponent: Sequence[int], is_integer: bool) -> Sizes:
    has_number = [1] in (list(base.shape), list(exponent))
    size = math.prod(exponent) if list(base.shape) == [1] else base.size
    if base.has_registers:
        return _exactly(0 if is_integer else 3 * size * _FLOAT)
    if is_integer:
        return _times(6 + has_number, size * base.itemsize)
    copies = 4 + has_number if base.itemsize == _FLOAT else 14
    most, least = _times(copies, size * base.itemsize, _LANES * base.itemsize)
    return Sizes(most + REPEAT_BYTES, least + REPEAT_BYTES)


def _sum(row: Operand) -> Sizes:
    repeats = ceil_div(row.size * row.itemsize, REPEAT_BYTES)
    return _exactly(round_up(repeats * row.itemsize, BLOCK_BYTES))


def _cumsum(source: Operand, is_last_axis: bool) -> Sizes:
    is_half = source.itemsize == 2
    if not is_last_axis:
        return _exactly(is_half * source.size * _FLOAT)
    row = (2 + is_half) * source.width * source.itemsize
    return Sizes(round_up(source.height, _TRANSPOSED_ROWS) * row, _TRANSPOSED_ROWS * row)


def _dequant(source: Operand) -> Sizes:
    fixed = _LANES + round_up(source.width, BLOCK_BYTES // _FLOAT)
    return Sizes((fixed + source.size) * _FLOAT, (fixed + source.width) * _FLOAT)


def _reduce_max(source: Operand, is_last_axis: bool, reuses: bool) -> Sizes:
    row = source.width * source.itemsize
    if reuses or (is_last_axis and row <= BLOCK_BYTES):
        return _exactly(0)
    if is_last_axis:
        return _exactly(source.height * (BLOCK_BYTES if row < REPEAT_BYTES else REPEAT_BYTES))
    folded = 1 << max((source.height - 1).bit_length() - 1, 0)
    return _exactly(folded * round_up(row, BLOCK_BYTES))


def _select(source: Operand, mask: Sequence[int], reuses_mask: bool) -> Sizes:
    """`source` has the size of the mask's elements."""
    is_repacked = mask[-1] not in (1, source.width) and not reuses_mask
    extra = is_repacked * round_up(source.size * source.itemsize, BLOCK_BYTES)
    counts = source.size, min(source.size, 4096)
    return Sizes(*(max(2 * round_up(each, 32) + 512, 1024) + extra for each in counts))


def _sort(
    source: Operand, index: int, reuses: bool, merges: bool, takes_index: bool, gives_index: bool
) -> Sizes:
    if merges:
        return _exactly(8 * source.size)
    makes_index = gives_index and not takes_index
    if source.itemsize == 1:
        extra = -2 * makes_index
    else:
        extra = 4 * makes_index + (0 if reuses else source.itemsize + index * takes_index)
    return _exactly((7 + extra) * round_up(source.size, 32) + 512)


def _row_floats(call: str, source: Operand, is_special: bool) -> int:
    """Return the floats of scratch for one row. `is_special` is isFront, or else isBasicBlock."""
    if call == "SoftMax":
        return source.block + source.width + _LANES
    if source.has_registers or source.itemsize != _FLOAT:
        raise Error(f"the model has {call} only in float, and not in the 950's registers.")
    if call == "SoftMaxGrad":
        return (2 - is_special) * source.block + source.width + _LANES
    return source.block + _LANES * (1 + (is_special and source.width == REPEAT_BYTES))


def _softmax(source: Operand) -> Sizes:
    row, height = _row_floats("SoftMax", source, False), source.height
    if not source.has_registers:
        return Sizes(height * row * _FLOAT, row * _FLOAT)
    whole = height * (_ROWS_TOGETHER + source.width) + 4 * _LANES + round_up(height, _ROWS_TOGETHER)
    return Sizes(*(_FLOAT * max(whole, height * each) for each in (row, row - _LANES)))


def _flash(source: Operand, is_basic: bool) -> Sizes:
    is_basic = is_basic and not source.width % _LANES
    row = _row_floats("SoftMaxFlashV2", source, is_basic) * _FLOAT
    return Sizes(source.height * row, (_ROWS_TOGETHER if is_basic else 1) * row)


def _gradient(source: Operand, is_front: bool) -> Sizes:
    row = _row_floats("SoftMaxGrad", source, is_front) * _FLOAT
    return Sizes(source.height * row, row)


_OTHERS: dict[str, Callable[..., Sizes]] = {
    "AscendDequant": _dequant,
    "AscendQuant": lambda x: _times(1, round_up(2 * x.size, BLOCK_BYTES), 2 * REPEAT_BYTES),
    "Clamp": lambda x, _: _times(1, x.size, REPEAT_BYTES // x.itemsize),
    "CumSum": _cumsum,
    "DropOut": lambda x, _: _times(2, x.size * _FLOAT),
    "Exp": _exp,
    "Gelu": lambda x, _: _times(3, x.size * _FLOAT),
    "Pad": lambda x: _times(2 * BLOCK_BYTES, round_up(x.size, _TRANSPOSED_ROWS), _TRANSPOSED_ROWS),
    "Power": _power,
    "ReduceMax": _reduce_max,
    "Select": _select,
    "SoftMax": _softmax,
    "SoftMaxFlashV2": _flash,
    "SoftMaxGrad": _gradient,
    "Sort": _sort,
    "Sum": _sum,
}


def softmax_tiling(call: str, source: Operand, scratch: int, is_special: bool) -> bytes:
    """Return the bytes of a `SoftMaxTiling`."""
    height, width, block = source.height, source.width, source.block
    is_regular = not height % _ROWS_TOGETHER and not width % _LANES
    if call == "SoftMaxFlashV2":
        is_special = is_regular = is_special and is_regular
    rows = min(scratch // _FLOAT // _row_floats(call, source, is_special), height)
    if _ROWS_TOGETHER < rows < height:
        rows -= rows % _ROWS_TOGETHER
    if is_regular and rows > _ROWS_TOGETHER:  # equal passes, each within one call's repeats
        rows = next(each for each in range(rows, 0, -_ROWS_TOGETHER) if not height % each)
        while rows * width >= _LANES * 256:
            rows //= 2
    passes, tail = divmod(height, rows) if rows else (0, 0)
    shapes = (height, width), (height, block), (rows, width), (rows, block)
    fields = [each for m, k in shapes for each in (m, k, m * k)]
    return struct.pack("16I", *fields, passes, tail, tail * width, tail * block)
