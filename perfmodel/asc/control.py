"""Loops, the block's place in the launch, and compile-time helpers."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..errors import Error
from ..isa.casts import RoundMode, convert
from ..isa.dtypes import DataType
from ..isa.regions import BLOCK_BYTES
from ..record.scalars import DeviceInt, Int32, as_index, as_number, int32, to_device
from ..record.unknown import Unknown
from .core import current


def get_block_idx() -> int:
    """Return this block's number, from 0."""
    core = current()
    index = Int32(core.index) if core.narrow_integers else core.index
    return core.session.predictor.block_index(index) if core.session.predictor else index


def get_block_num() -> int:
    """Return how many blocks were launched."""
    core = current()
    return Int32(core.session.block_count) if core.narrow_integers else core.session.block_count


def get_sub_block_idx() -> int:
    """Return 0: in a vector-only launch each block is one vector core."""
    return 0


def get_sub_block_num() -> int:
    return 1


def get_task_ratio() -> int:
    return 1


def get_data_block_size_in_bytes() -> int:
    return BLOCK_BYTES


def ascend_is_aiv() -> bool:
    """Return True: the model has vector cores only."""
    return True


def ascend_is_aic() -> bool:
    return False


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


def scalar_cast(value_in: Any, dtype: DataType, round_mode: RoundMode) -> Any:
    """Convert a float32 number on the scalar unit, rounding as a vector cast does."""
    if isinstance(value_in, Unknown):
        return value_in
    converted = convert(np.array([value_in], np.float32), dtype, round_mode, saturate=False)
    return to_device(converted[0]) if current().narrow_integers else converted.item()


def printf(desc: str, *params: Any) -> None:
    """Print with C's conversions, such as ``%d`` and ``%f``. It takes no simulated time."""
    is_known = not any(isinstance(each, Unknown) for each in params)
    print(desc % params if is_known else f"{desc.rstrip()} {params}\n", end="")


def trap() -> NoReturn:
    """Abort the launch."""
    raise Error(f"the kernel called trap on core {current().index}. Mend what led it there.")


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
