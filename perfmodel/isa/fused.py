"""A fused vector function: one loop whose intermediate values stay in registers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .dtypes import DataType
from .operations import Operation


class RegisterStep(NamedTuple):
    """One arithmetic instruction of the loop's body.

    Values are numbered: first the instruction's operands, then the result of each step.
    """

    operation: Operation
    sources: tuple[int, ...]
    source_dtype: DataType
    dtype: DataType


@dataclass(frozen=True, eq=False, kw_only=True)
class FusedFunction(Operation):
    """The body of the loop. `results` numbers the value stored to each written region."""

    steps: tuple[RegisterStep, ...]
    results: tuple[int, ...] = ()
    streamed: tuple[bool, ...] = ()
    """For each operand, whether it is loaded in every iteration rather than once."""
    widest: int = 0
    """Bytes in the widest element, which sets the lanes of an iteration."""
