"""pyasc's kernel types, and the cores that each gives a block."""

from __future__ import annotations

import enum
from dataclasses import replace
from typing import Any

from ..errors import Error, one_of
from ..isa.roster import CUBE, VECTOR
from ..launch.job import Job
from ..record.recorder import Recorder
from ..record.session import CubeNeededError


class KernelType(enum.Enum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7

    @property
    def kind(self) -> str:
        """The kind of core of which a block has one."""
        return CUBE if "AIC" in self.name else VECTOR

    @property
    def vector_cores(self) -> int:
        """How many go with each cube core."""
        return {"MIX_AIC_1_1": 1, "MIX_AIC_1_2": 2}.get(self.name, 0)


def as_kernel_type(given: Any) -> KernelType | None:
    """Take a `KernelType`, ours or pyasc's, or the name of one."""
    if given is None:
        return None
    name = str(getattr(given, "name", given)).upper()
    return KernelType[one_of("kernel type", name, tuple(KernelType.__members__))]


def on_cores_of(kernel_type: KernelType | None, job: Job) -> Job:
    if kernel_type is None:
        return replace(job, is_undeclared=job.kind == VECTOR)
    return replace(job, kind=kernel_type.kind, vector_cores=kernel_type.vector_cores)


def require_cube(core: Recorder, call: str) -> None:
    """Start a vector launch again as ``MIX_AIC_1_2``, as pyasc compiles it, if it named no type."""
    if core.session.roster.kind == CUBE:
        return
    message = f"{call} needs a cube core. Give the kernel kernel_type=KernelType.MIX_AIC_1_2."
    has_changed_gm = core.has_values and core.session.rows.written
    raise Error(message) if has_changed_gm else CubeNeededError(message)
