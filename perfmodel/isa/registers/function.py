"""A whole vector function as one instruction, for the values and the checker to apply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..access import read
from ..casts import Saturation
from ..dtypes import Array
from ..fused import FusedFunction
from ..operations import Flow
from ..regions import Memory, Region
from . import machine
from .program import Program


class Binding(NamedTuple):
    """The only operand of a vector function: what differs from one call of it to the next."""

    memory: Memory
    bases: Array
    """The address of each slot."""
    scalars: Array | None
    """As bit patterns, if the run has values."""


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorFunction(FusedFunction):
    """Its `steps` only list the kinds of arithmetic in it, and its `flops` are its whole count."""

    program: Program
    flow: Flow = Flow.MOVE  # no lane of a result goes with any one lane of an operand

    def apply(self, binding: Binding, saturate: Saturation) -> None:
        assert binding.memory.data is not None
        machine.run(self.program, binding.memory.data, binding.bases, binding.scalars, saturate)

    def rehearse(self, binding: Binding, saturate: Saturation) -> machine.Registers:
        """Return the values that it would compute, as far as they are known."""
        memory, bases, scalars = binding
        if memory.data is None:
            return machine.without_data(self.program)
        return machine.Registers(
            machine.run(self.program, memory.data.copy(), bases, scalars, saturate)
        )

    def undefined(
        self, binding: Binding, shadow: Array, writes: Sequence[Region], saturate: Saturation
    ) -> list[Array]:
        """Return which elements it leaves undefined in each region, given a shadow of UB."""
        tainted = shadow != 0
        machine.taint(self.program, self.rehearse(binding, saturate), tainted, binding.bases)
        return [read(tainted.view(np.uint8), region).reshape(-1) != 0 for region in writes]
