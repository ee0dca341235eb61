"""A kind of core as a chip file gives it, and how that becomes a `CoreKind`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

from .kinds import GM, CoreKind, Pipe, Space
from .section import Section


class PipeEntry(Section):
    """The fields of `kinds.Pipe`. A string stands for the figure of that name, here and below."""

    units: tuple[str, ...] = ()
    reaches: tuple[str, ...] = ()
    """Beside the spaces of its routes."""
    in_order: bool | str = False
    auto_barriers: bool = False
    profiler: str = ""
    queue_depth: int | str = "core.queue_depth"


class SpaceEntry(Section):
    bytes: PositiveInt | str
    positions: tuple[str, ...] = ()


class KindEntry(Section):
    title: str
    count: PositiveInt | str
    dispatch: Literal["blocks", "threads"] = "blocks"
    issue_cycles: NonNegativeFloat | str = 0.0
    flag_cycles: NonNegativeFloat | str = 0.0
    queue_cycles: NonNegativeFloat | str = 0.0
    pipes: dict[str, PipeEntry]
    spaces: dict[str, SpaceEntry] = {}
    routes: dict[str, dict[str, str]] = {}
    """By source space and then by target space, the pipe that moves the bytes."""

    def check_routes(self, name: str) -> None:
        spaces, pipes = {GM, *map(str.upper, self.spaces)}, set(map(str.upper, self.pipes))
        for source, targets in self.routes.items():
            for target, pipe in targets.items():
                if not {source.upper(), target.upper()} <= spaces or pipe.upper() not in pipes:
                    raise ValueError(
                        f"kinds.{name}.routes.{source}.{target} names a space or a pipe that "
                        "the kind lacks; add it to its spaces or pipes"
                    )

    def resolved(self, name: str, figure: Callable[[Any], Any]) -> CoreKind:
        """Return the kind, with each name of a figure replaced by what `figure` gives for it."""
        # Files are read without regard to the case of their keys, and these names are capitals.
        numbers = {pipe.upper(): number for number, pipe in enumerate(self.pipes)}
        routes = {
            (source.upper(), target.upper()): numbers[pipe.upper()]
            for source, targets in self.routes.items()
            for target, pipe in targets.items()
        }
        pipes = []
        for (pipe, number), given in zip(numbers.items(), self.pipes.values(), strict=True):
            routed = [space for ends, by in routes.items() if by == number for space in ends]
            reaches = frozenset([*map(str.upper, given.reaches), *routed]) - {GM}
            traits = figure(given.in_order), given.auto_barriers, given.profiler
            pipes.append(Pipe(pipe, given.units, reaches, *traits, figure(given.queue_depth)))
        spaces = [
            Space(space.upper(), figure(given.bytes), given.positions)
            for space, given in self.spaces.items()
        ]
        return CoreKind(
            name,
            self.title,
            figure(self.count),
            self.dispatch,
            figure(self.issue_cycles),
            figure(self.flag_cycles),
            figure(self.queue_cycles),
            tuple(pipes),
            tuple(spaces),
            routes,
        )
