"""Choosing the chip the way a pyasc launch script does."""

from __future__ import annotations

import enum

from ...errors import Error
from ...hardware.loading import load_chip
from ...launch.sequence import SURROUNDINGS
from ..kernel_types import KernelType

__all__ = ["Backend", "KernelType", "Platform", "set_platform"]


class Backend(enum.Enum):
    """Both run on the model."""

    Model = "Model"
    NPU = "NPU"


class Platform(enum.Enum):
    """Each is the shipped chip of that name."""

    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"
    Ascend950PR = "Ascend950PR"
    Ascend950DT = "Ascend950DT"


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: int | None = None,
    check: bool = True,
) -> None:
    """Launch later kernels on `soc_version`. Without one, on the 910B1 unless a chip is chosen."""
    around = SURROUNDINGS.get()
    if soc_version is None and not around.sequence and "hw" not in around.settings:
        soc_version = Platform.Ascend910B1
    if soc_version is not None:
        name = soc_version.value if isinstance(soc_version, Platform) else soc_version
        chip = load_chip(name)
        if not around.sequence:
            SURROUNDINGS.set(around._replace(settings={**around.settings, "hw": chip}))
        elif chip.name != around.sequence.options.chip.based_on:
            raise Error(f"a sequence cannot move to {chip.name}. Pass that to perfmodel.sequence.")
