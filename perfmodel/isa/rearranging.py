"""Operations that move elements between lanes, and where each leaves undefined ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .dtypes import Array
from .operations import Flow, Operation


@dataclass(frozen=True, eq=False, kw_only=True)
class Rearrangement(Operation):
    """A move whose course depends on an operand's values: on offsets, a pattern or keys."""

    trace: Callable[[list[Array], list[Any]], Array]
    """Given each operand's undefined lanes, and the values if the run has them, the result's."""
    flops: int = 0
    flow: Flow = Flow.MOVE
