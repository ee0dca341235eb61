"""Choosing the chip the way a pyasc launch script does."""

from __future__ import annotations

import enum

from ...errors import Error
from ...hardware.loading import load_chip
from ...launch.sequence import SURROUNDINGS


class Backend(enum.Enum):
    """Both run on the model."""

    Model = "Model"
    NPU = "NPU"


class Platform(enum.Enum):
    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend950PR = "Ascend950PR"
    Ascend950DT = "Ascend950DT"


class KernelType(enum.Enum):
    AIV_ONLY = 0
    MIX_AIV_HARD_SYNC = 2
    MIX_AIV_1_0 = 4


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: int | None = None,
    check: bool = True,
) -> None:
    """Launch later kernels on `soc_version`. Without one, the chip stays as it is."""
    if soc_version is not None:
        name = soc_version.value if isinstance(soc_version, Platform) else soc_version
        chip, around = load_chip(name), SURROUNDINGS.get()
        if not around.sequence:
            SURROUNDINGS.set(around._replace(settings={**around.settings, "hw": chip}))
        elif chip.name != around.sequence.options.chip.based_on:
            raise Error(f"a sequence cannot move to {chip.name}. Pass that to perfmodel.sequence.")
