"""Constants of the chip, which pyasc reads as ``asc.property(asc.TOTAL_L1_SIZE)``."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..errors import Error
from ..hardware.cube import Cube
from ..hardware.schema import Chip
from ..isa.regions import BLOCK_BYTES
from .core import current


def cube_of(chip: Chip) -> Cube:
    if chip.cube is None:
        raise Error(f"{chip.name} has no figures for a cube core. Inherit from a shipped chip.")
    return chip.cube


class Property(NamedTuple):
    of: Callable[[Chip], int]


DEFAULT_C0_SIZE = ONE_BLK_SIZE = Property(lambda chip: BLOCK_BYTES)
TOTAL_L1_SIZE = Property(lambda chip: cube_of(chip).l1_bytes)
TOTAL_L0C_SIZE = Property(lambda chip: cube_of(chip).l0c_bytes)


def property(prop: Property) -> int:
    """Return a constant's value on the kernel's chip."""
    if not isinstance(prop, Property):
        raise Error(f"property takes a constant such as asc.DEFAULT_C0_SIZE, not {prop!r}.")
    return prop.of(current().chip)
