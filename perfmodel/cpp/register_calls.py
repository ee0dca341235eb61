"""Which function of `asc.reg` each register call of the headers is."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .. import asc
from ..asc import reg
from ..asc.core import current
from ..isa import dtypes
from ..isa.dtypes import DataType
from .replay import unsupported

_Option = TypeVar("_Option", bound=enum.Enum)

_UNKNOWN_ROUNDING = 0xFF
_SATURATES = {1: True, 2: False}
"""By the headers' number for a cast's mode. Any other follows the run's setting."""
_ANY_SCALAR = 0
"""A function is traced once for all values of its scalars, which are filled in at each call."""


class Call(NamedTuple):
    """One call, with the registers and the tensor that its numbers stand for."""

    dtype: DataType
    other: Any
    """Its second type, if it has one."""
    options: tuple[int, ...]
    a: asc.RegTensor
    b: asc.RegTensor
    c: asc.RegTensor
    mask: asc.RegTensor
    """Or the stream, of an unaligned access."""
    old: asc.RegTensor
    tensor: Any
    number: int

    def option(self, kind: type[_Option], place: int = 0) -> _Option:
        members = list(kind)
        if self.options[place] >= len(members):
            raise unsupported(f"this {kind.__name__}")
        return members[self.options[place]]

    @property
    def layout(self) -> reg.RegLayout:
        return reg.RegLayout(max(self.options[1], 0))

    @property
    def index(self) -> asc.RegTensor:  # type: ignore[override]
        # Kernels compute indexes with a sign, and a board reads their bits.
        return self.b._replace(dtype=dtypes.as_dtype(f"uint{8 * self.other.itemsize}"))

    def lanewise(self, function: Callable[..., Any], *operands: Any) -> Any:
        merges, is_precise, _ = self.options
        if is_precise:
            current().session.assumed.add("precise register arithmetic, timed as the plain kind")
        return function(*operands, mask=self.mask, **({"merge": self.old} if merges else {}))


def _unary(function: Callable[..., Any]) -> Callable[[Call], Any]:
    return lambda call: call.lanewise(function, call.a)


def _binary(function: Callable[..., Any]) -> Callable[[Call], Any]:
    return lambda call: call.lanewise(function, call.a, call.b)


def _with_scalar(function: Callable[..., Any]) -> Callable[[Call], Any]:
    return lambda call: call.lanewise(function, call.a, _ANY_SCALAR)


def _logarithm(base: int) -> Callable[[Call], Any]:
    return lambda call: call.lanewise(reg.muls, reg.ln(call.a, mask=call.mask), 1 / math.log(base))


def _of_blocks(kind: str) -> Callable[[Call], Any]:
    return lambda call: reg.reduce_data_block(kind, call.a, mask=call.mask)


def _rounding(call: Call) -> asc.RoundMode:
    is_unknown = call.options[0] == _UNKNOWN_ROUNDING
    return asc.RoundMode.CAST_NONE if is_unknown else call.option(asc.RoundMode)


def _cast(call: Call) -> asc.RegTensor:
    # A trait may name a layout that its types have no use for.
    layout = call.layout if call.dtype.itemsize != call.other.itemsize else None
    saturate = None if call.other is dtypes.float32 else _SATURATES.get(call.options[2])
    return reg.cast(
        call.a, call.other, _rounding(call), mask=call.mask, layout=layout, saturate=saturate
    )


_UNARY = "abs neg relu exp ln sqrt bitwise_not reduce_sum reduce_max reduce_min pair_reduce_elem"
_BINARY = (
    "add sub mul div max min prelu abs_sub bitwise_and bitwise_or bitwise_xor shift_left "
    "shift_right"
)

WITH_SCALAR: dict[str, Callable[[Call], Any]] = {
    **{x: _with_scalar(getattr(reg, x)) for x in ("adds", "muls", "maxs", "mins", "leaky_relu")},
    "shift_lefts": _with_scalar(reg.shift_left),
    "shift_rights": _with_scalar(reg.shift_right),
    "axpy": lambda x: x.lanewise(reg.axpy, x.a, _ANY_SCALAR, x.c),
    "fill": lambda x: reg.duplicate(_ANY_SCALAR, x.dtype),
    "duplicate": lambda x: x.lanewise(reg.duplicate, _ANY_SCALAR, x.dtype),
    "arange": lambda x: reg.arange(_ANY_SCALAR, x.dtype, descending=bool(x.options[0])),
    "compares": lambda x: reg.compare(x.a, _ANY_SCALAR, asc.CMPMODE(x.options[0]), mask=x.mask),
}

CALLS: dict[str, Callable[[Call], Any]] = {
    **WITH_SCALAR,
    **{name: _unary(getattr(reg, name)) for name in _UNARY.split()},
    **{name: _binary(getattr(reg, name)) for name in _BINARY.split()},
    **{f"log{base}": _logarithm(base) for base in (2, 10)},
    **{f"block_{kind}": _of_blocks(kind) for kind in ("sum", "max", "min")},
    "spread": _unary(reg.duplicate),
    "mul_add_dst": lambda x: x.lanewise(reg.mul_add, x.a, x.b, x.c),
    "mul_dst_add": lambda x: x.lanewise(reg.mul_add, x.c, x.a, x.b),
    "select": lambda x: reg.select(x.mask, x.a, x.b),
    "copy": lambda x: x.a,  # a compiler merely renames the register
    "compare": lambda x: reg.compare(x.a, x.b, asc.CMPMODE(x.options[0]), mask=x.mask),
    "cast": _cast,
    "truncate": lambda x: reg.truncate(x.a, _rounding(x), mask=x.mask),
    "exp_sub": lambda x: reg.exp_sub(x.a, x.b, mask=x.mask, layout=x.layout),
    "update_mask": lambda x: reg.update_mask(x.number, x.dtype),
    "create_mask": lambda x: reg.create_mask(x.dtype, x.option(reg.MaskPattern)),
    "interleave": lambda x: reg.interleave(x.a, x.b, x.other),
    "de_interleave": lambda x: reg.de_interleave(x.a, x.b, x.other),
    "pack": lambda x: reg.pack(x.a, x.option(reg.HighLowPart)),
    "unpack": lambda x: reg.unpack(x.a, x.option(reg.HighLowPart)),
    "squeeze": lambda x: reg.squeeze(x.a, x.mask),
    "mask_of_bits": lambda x: reg.mask_of_bits(x.a, x.options[0]),
    "histogram": lambda x: reg.histogram(
        x.b._replace(dtype=x.other),
        x.a,
        x.mask,
        x.option(reg.HighLowPart),
        cumulative=bool(x.options[1]),
    ),
    "pick": lambda x: reg.gather(x.a, x.index),
    "load_align": lambda x: reg.load_align(x.tensor, dist=x.option(reg.LoadDist)),
    "load_pair": lambda x: reg.load_pair(x.tensor, dist=x.option(reg.LoadDist)),
    "load_blocks": lambda x: reg.load_blocks(x.tensor, block_stride=x.number, mask=x.mask),
    "load_mask": lambda x: reg.load_mask(x.tensor, dist=x.option(reg.MaskDist)),
    "load": lambda x: reg.load(x.tensor),
    "load_unalign_pre": lambda x: reg.load_unalign_pre(x.tensor),
    "load_unalign": lambda x: reg.load_unalign(x.tensor, x.mask),
    "gather": lambda x: reg.gather(x.tensor, x.index, mask=x.mask),
    "gather_b": lambda x: reg.gather_b(x.tensor, x.index, mask=x.mask),
    "store_align": lambda x: reg.store_align(
        x.tensor, x.a, mask=x.mask, dist=x.option(reg.StoreDist)
    ),
    "store_pair": lambda x: reg.store_pair(x.tensor, x.a, x.b, dist=x.option(reg.StoreDist)),
    "store_blocks": lambda x: reg.store_blocks(x.tensor, x.a, block_stride=x.number, mask=x.mask),
    "store_mask": lambda x: reg.store_mask(x.tensor, x.a, dist=x.option(reg.MaskDist)),
    "store": lambda x: reg.store(x.tensor, x.a, x.number),
    "store_unalign": lambda x: reg.store_unalign(x.tensor, x.a, x.mask, x.number),
    "store_unalign_post": lambda x: reg.store_unalign_post(x.mask),
    "scatter": lambda x: reg.scatter(x.tensor, x.a, x.index, mask=x.mask),
    "local_mem_bar": lambda x: reg.local_mem_bar(x.option(reg.MemType), x.option(reg.MemType, 1)),
}
