"""Loops, the block's place in the launch, and compile-time helpers."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..errors import Error
from ..isa import dtypes
from ..isa.access import bytes_of, read
from ..isa.casts import RoundMode, convert
from ..isa.dtypes import DataType
from ..isa.regions import BLOCK_BYTES
from ..isa.roster import CUBE
from ..record.scalars import DeviceFloat, DeviceInt, Int32, as_index, as_number, from_element, int32
from ..record.unknown import UNKNOWN, Unknown
from .core import current
from .limits import check_type
from .shapes import ShapeInfo, get_shape_size
from .tensors import GlobalTensor, LocalTensor, is_local

_SCALAR_MODES = {
    dtypes.float16: (RoundMode.CAST_ODD,),
    dtypes.int32: (
        RoundMode.CAST_RINT,
        RoundMode.CAST_FLOOR,
        RoundMode.CAST_CEIL,
        RoundMode.CAST_ROUND,
    ),
}
"""How the scalar unit can round a float32, on every chip."""


def get_block_idx() -> int:
    """Return this core's number among those of its kind, from 0.

    With two vector cores to a block, theirs run to twice `get_block_num`.
    """
    core = current()
    index = Int32(core.seat.number) if core.narrow_integers else core.seat.number
    return core.session.predictor.block_index(index) if core.session.predictor else index


def get_block_num() -> int:
    """Return how many blocks were launched."""
    core = current()
    return Int32(core.session.block_count) if core.narrow_integers else core.session.block_count


def get_sub_block_idx() -> int:
    """Return 1 on the second vector core of a block, and otherwise 0."""
    ratio = current().seat.ratio
    return get_block_idx() % ratio if ratio > 1 else 0


def get_sub_block_num() -> int:
    """Return how many cores of this one's kind a block has."""
    return current().seat.ratio


def get_task_ratio() -> int:
    """The same as `get_sub_block_num`: 1 on a cube core, whatever the kernel's type."""
    return current().seat.ratio


def get_data_block_size_in_bytes() -> int:
    return BLOCK_BYTES


def ascend_is_aiv() -> bool:
    """Return whether this is a vector core."""
    return not ascend_is_aic()


def ascend_is_aic() -> bool:
    """Return whether this is a cube core."""
    return current().seat.kind == CUBE


def range(*bounds: int) -> Iterator[int]:
    """Loop like Python's `range`, with an index of the device's width, and a body to predict."""
    core = current()
    wrap: Callable[[int], int] = int
    if core.narrow_integers:
        wrap = DeviceInt if DeviceInt in (type(as_number(each)) for each in bounds) else int32
    if core.session.predictor:
        return core.session.predictor.iterate(core, bounds, wrap)
    return core.iterate(builtins.range(*map(as_index, bounds)), wrap)


static_range = builtins.range


def ceildiv(x: int, y: int) -> int:
    """Divide, rounding up."""
    return (x + y - 1) // y


def number(value: Any, dtype: DataType) -> Any:
    """Return a constant as a run-time number of that type."""
    if hasattr(value, "cast"):
        return value.cast(dtype)
    return (DeviceFloat(value) if isinstance(value, float) else DeviceInt(value)).cast(dtype)


def scalar_cast(value_in: Any, dtype: DataType, round_mode: RoundMode) -> Any:
    """Convert a float32 number on the scalar unit, rounding as a vector cast does."""
    core, modes = current(), _SCALAR_MODES.get(dtype)
    if check_type(core, "scalar_cast", dtype) and modes and round_mode not in modes:
        core.report(
            "illegal",
            f"the scalar unit cannot round to {dtype} by {RoundMode(round_mode).name}.",
            f"use {' or '.join(mode.name for mode in modes)}, or number.cast(asc.{dtype}).",
        )
    if isinstance(value_in, Unknown):
        return value_in
    converted = convert(np.array([value_in], np.float32), dtype, round_mode, saturate=False)
    return from_element(converted[0], core.narrow_integers)


def printf(desc: str, *params: Any) -> None:
    """Print with C's conversions, such as ``%d`` and ``%f``. It takes no simulated time."""
    is_known = not any(isinstance(each, Unknown) for each in params)
    print(desc % params if is_known else f"{desc.rstrip()} {params}\n", end="")


def dump_tensor(
    tensor: GlobalTensor | LocalTensor,
    desc: int,
    dump_size: int,
    shape_info: ShapeInfo | None = None,
) -> None:
    """Print the first elements under the label `desc`. It takes no time, and orders nothing."""
    if not is_local(tensor) and not isinstance(tensor, GlobalTensor):
        raise Error(f"dump_tensor prints a tensor, not {tensor!r}. For a number, use printf.")
    core, count = current(), as_index(dump_size)
    if count < 0:
        raise Error(f"dump_tensor cannot print {count} elements. Clamp the size at 0.")
    region = tensor.first(count)
    offset = region.address - (region.buffer.start if region.buffer.memory.is_global else 0)
    print(
        f"DumpTensor: desc={desc}, core={core.seat.number}, addr={offset}, "
        f"data_type={tensor.dtype}, position={region.buffer.memory.space}, dump_size={count}"
    )
    if not core.has_values:
        print(UNKNOWN)
        return
    values = read(bytes_of(region), region)
    if shape_info and get_shape_size(shape_info) == count:
        values = values.reshape(shape_info.dims)
    print(np.array2string(values, separator=", ", threshold=count))


def dump_acc_chk_point(
    tensor: GlobalTensor | LocalTensor, index: int, count_off: int, dump_size: int
) -> None:
    """The same as `dump_tensor`, from element `count_off` on."""
    dump_tensor(tensor[count_off:], index, dump_size)


def trap() -> NoReturn:
    """Abort the launch."""
    core = current()
    name = core.session.roster.describe(core.index)
    raise Error(f"the kernel called trap on {name}. Mend what led it there.")


def static_assert(test: object, message: str | None = None) -> None:
    if not test:
        raise Error(f"static_assert failed: {message or 'its condition is false'}")


class ConstExpr:
    """Marks a kernel parameter, or a value, as known when the kernel is compiled.

    Such an integer is an ordinary Python one, and never overflows.
    """

    def __new__(cls, value: Any) -> Any:
        return value

    def __class_getitem__(cls, item: object) -> type[ConstExpr]:
        return cls

    @staticmethod
    def unwrap(obj: Any) -> Any:
        return obj
