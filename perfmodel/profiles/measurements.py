"""A time measured on a board, with the run that should predict it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..launch.held import Held
from ..launch.options import CHOICES
from .vendor import Case

PIPES = ("vec", "mte2", "mte3")
"""The pipes whose busy times a profiler gives, under its names for them."""
CUBE_PIPES = {"mac": "mac", "mte1": "mte1", "aic_mte2": "mte2", "fixpipe": "fixpipe"}
"""The same for a cube core: by a name that no vector pipe has, its name after ``aic_``."""
FITTED_PIPES = (*PIPES, "aic_mte2")
"""Those whose times depend on fitted figures."""
CACHE_RULES = ("auto", *CHOICES["l2"])
"""A run's `l2` settings. ``auto`` is ``busy``, with what earlier tasks have left in L2."""


@dataclass(frozen=True, eq=False)
class Measurement:
    name: str
    chip: str
    """The shipped chip that it was measured on."""
    suite: str
    """The set of rows that it is reported with."""
    family: str
    """Its kernel family, or its operator."""
    time_us: float
    case: Case | None
    skipped: str = ""
    """Why there is no case."""
    l2: str = "cold"
    """One of `CACHE_RULES`."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """Figures in which this board differed from the chip file."""
    pipes_us: Mapping[str, float] = field(default_factory=dict)
    group: str = ""
    """Rows of one group are held out together in cross-validation."""
    ladder: str = ""
    """Rows of one ladder do the same work in different ways."""
    source: str = ""
    first_launch: bool = False
    """Whether the program launched its kernel only once, so that its code was in no cache."""
    parts: tuple[tuple[float, Case], ...] = ()
    """Smaller cases whose weighted sum stands for one that is too long to replay."""
    peers_us: Mapping[str, float] = field(default_factory=dict)
    """What other models predict. It is only compared with, and never fitted."""
    held: Held | None = None
    """Inside a model, what the tasks before it have left in L2."""

    @property
    def is_on_cube(self) -> bool:
        return self.case is not None and self.case.is_on_cube
