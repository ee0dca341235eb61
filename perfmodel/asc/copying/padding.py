"""What a copy into UB puts beside its data."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ...errors import Error
from ...isa.dtypes import DataType, as_dtype
from ...isa.operations import Padding
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ...record.unknown import Unknown
from ..core import Core, current
from ..enums import TPosition
from ..params import DataCopyPadExtParams, DataCopyPadParams
from ..tensors import scalar_operand

PadParams = DataCopyPadExtParams | DataCopyPadParams


class _PadValue(NamedTuple):
    value: Any
    dtype: DataType | None
    """None for a bare number, which takes the type of the copy that uses it."""


def set_pad_value(
    padding_value: Any, pos: TPosition | None = None, *, dtype: DataType | None = None
) -> None:
    """Give a value to the left and right padding of later copies that have no `is_pad`."""
    core = current()
    if pos is not None and TPosition(pos).name not in ("VECIN", "VECOUT", "MAX"):
        raise Error(f"set_pad_value pads copies into UB, not {TPosition(pos).name}. Leave out pos.")
    if not isinstance(padding_value, numbers.Number | np.generic | Unknown):
        raise Error(f"set_pad_value takes a number, not {type(padding_value).__name__}.")
    core.count_call()
    core.modes.pad_value = _PadValue(padding_value, None if dtype is None else as_dtype(dtype))


def padding_bytes(pad: PadParams, dtype: DataType) -> tuple[int, int]:
    """Return the padding on the left and on the right of each burst."""
    most = BLOCK_BYTES // dtype.itemsize
    left, right = as_index(pad.left_padding), as_index(pad.right_padding)
    for name, count in (("left_padding", left), ("right_padding", right)):
        if not 0 <= count <= most:
            raise Error(f"{name} is {count}, but the hardware takes 0 to {most}. Split the copy.")
    return left * dtype.itemsize, right * dtype.itemsize


def filling(core: Core, pad: PadParams | None, dtype: DataType, has_sides: bool) -> Any:
    """Return what fills a burst up to whole blocks: a number, or a kind of `Padding`."""
    if pad is not None and pad.is_pad:
        value = _given_value(core, pad, dtype)
        if core.modes.pad_value is not None:  # the two share a register
            core.modes.pad_value = _PadValue(value, dtype)
        if not has_sides and not core.chip.holds("is_pad_fills_the_tail"):
            return Padding.FIRST_ELEMENT
    elif not has_sides:
        return Padding.FIRST_ELEMENT
    elif core.modes.pad_value is None:
        return Padding.JUNK
    else:
        value, its_type = core.modes.pad_value
        if its_type not in (None, dtype) and not _is_zero(value):
            core.report(
                "illegal",
                f"a copy of {dtype} pads with the bits of a {its_type} value.",
                f"call set_pad_value with a {dtype} first, or set is_pad.",
            )
    return checked_constant(core, value, dtype)


def checked_constant(core: Core, value: Any, dtype: DataType) -> Any:
    """Return a padding value as an operand. The hardware pads in words of at most 32 bits."""
    operand = scalar_operand(core, value, dtype)
    if dtype.itemsize > 4 and not _is_zero(value):
        core.report(
            "illegal",
            f"a copy of {dtype} can pad with 0 only, not {value}.",
            "pad with 0, or fill the buffer with duplicate first.",
        )
    return operand


def _is_zero(value: Any) -> bool:
    """Whether a value is not known to be anything else."""
    return isinstance(value, Unknown) or bool(value == 0)


def _given_value(core: Core, pad: PadParams, dtype: DataType) -> Any:
    value = pad.padding_value
    if _is_zero(value):
        return value
    if isinstance(pad, DataCopyPadExtParams):
        if as_dtype(pad.dtype) is not dtype:
            core.report(
                "illegal",
                f"a copy of {dtype} is given a padding value of {pad.dtype}.",
                f"give DataCopyPadExtParams {dtype}.",
            )
        return value
    if not dtype.is_float():
        return value
    remedy = "give the value itself to DataCopyPadExtParams, with DataCopyExtParams."
    if not isinstance(value, numbers.Integral):
        core.report(
            "illegal", f"DataCopyPadParams holds the bits of a value, and not {value}.", remedy
        )
        return value
    bits = np.array(int(value) % 2 ** (8 * dtype.itemsize), f"u{dtype.itemsize}")
    number = bits.view(dtype.numpy)[()]
    if not abs(float(number)) >= float(ml_dtypes.finfo(dtype.numpy).smallest_normal):
        core.report(
            "doubtful",
            f"DataCopyPadParams holds the bits of a value, so {value} pads {dtype} with {number}.",
            remedy,
        )
    return number
