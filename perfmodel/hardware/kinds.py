"""A kind of core, as the rest of the model sees it: its pipes, its spaces and their routes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import Error

GM = "GM"
"""The one space that every core shares. A kind's other spaces are local to each core."""
PROGRAM = 0
"""The pipe that runs a core's program. Pipes are small integers because they index clocks."""


class Pipe(NamedTuple):
    name: str
    units: tuple[str, ...]
    """The timing units behind it. An instruction goes to the first that takes it."""
    reaches: frozenset[str]
    """The local spaces that its instructions may touch."""
    in_order: bool
    """Whether each instruction sees all that the one before it did."""
    auto_barriers: bool
    """Whether the compiler puts barriers between its dependent instructions."""
    profiler: str
    """The profiler's name for it, if the profiler reports it."""
    queue_depth: int
    """How many of its instructions the program may have issued that have not ended."""


class Space(NamedTuple):
    name: str
    size: int
    positions: tuple[str, ...]
    """The `TPosition`s that lie in it."""


@dataclass(frozen=True, eq=False)
class CoreKind:
    name: str
    title: str
    count: int
    dispatch: str
    issue_cycles: float
    flag_cycles: float
    queue_cycles: float
    pipes: tuple[Pipe, ...]
    spaces: tuple[Space, ...]
    routes: Mapping[tuple[str, str], int]
    """For a source and a target space, the pipe that moves bytes between them."""

    @property
    def pipe_names(self) -> tuple[str, ...]:
        return tuple(pipe.name for pipe in self.pipes)

    @property
    def has_auto_flags(self) -> bool:
        """Whether, with auto-sync, a scalar access waits for the other pipes by itself.

        The compiler's one pass inserts barriers and flags, and leaves a cube core alone. A
        thread's work is in order in any case.
        """
        return self.dispatch == "threads" or any(pipe.auto_barriers for pipe in self.pipes)

    @property
    def load_pipes(self) -> list[str]:
        pipes = {pipe for (source, _), pipe in self.routes.items() if source == GM}
        return [self.pipes[pipe].name for pipe in sorted(pipes)]

    @property
    def store_pipes(self) -> list[str]:
        return [self.pipes[pipe].name for (_, target), pipe in self.routes.items() if target == GM]

    def pipe_named(self, name: str) -> int:
        if name not in self.pipe_names:
            names = ", ".join(self.pipe_names)
            raise Error(f"the {self.title} has no pipe {name}. Its pipes are {names}.")
        return self.pipe_names.index(name)

    def pipe_with(self, unit: str) -> int | None:
        """Return the first pipe that has a unit, if any does."""
        return next((n for n, pipe in enumerate(self.pipes) if unit in pipe.units), None)
