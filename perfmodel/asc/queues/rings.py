"""The ring of buffers behind a queue, and the ways in which they go from pipe to pipe."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import Error
from ...findings import Site
from ...hardware.kinds import GM, PROGRAM
from ...isa.regions import Buffer
from ...record.ordering import Signal
from ..core import Core
from ..enums import HardEvent, TPosition
from ..state.flags import FlagIds
from ..state.mutexes import Gate
from ..tensors import LocalTensor

_GM, _IN, _OUT, _CALC = TPosition.GM, TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC
_PIPE_AT = {
    (_GM, _IN): "MTE2",
    (_GM, _OUT): "MTE3",
    (_GM, _CALC): "MTE3",
    (_IN, _IN): "MTE2",
    (_IN, _OUT): "MTE2",
    (_IN, _CALC): "MTE2",
    (_OUT, _IN): "MTE3",
    (_OUT, _OUT): "MTE3",
    (_OUT, _CALC): "MTE3",
}
"""With mutexes, the pipe at the first of two positions that a call names, where it is not V."""
_CUBE_PIPES = {
    (GM, "L1"): ("MTE2", "MTE1"),
    (GM, "L0A"): ("MTE2", "M"),
    (GM, "L0B"): ("MTE2", "M"),
    ("L1", "L0A"): ("MTE1", "M"),
    ("L1", "L0B"): ("MTE1", "M"),
    ("L1", "BT"): ("MTE1", "M"),
    ("L1", "FB"): ("MTE1", "FIX"),
}
"""By the spaces at the two ends of a cube core's queue, the pipes that fill and empty it."""


class Route(NamedTuple):
    """One way for a buffer to go: who has had it, who waits for it, and the ids of that flag."""

    source: int
    target: int
    ids: FlagIds | None


def route_of(core: Core, source: str, target: str) -> Route:
    if not {source, target} <= set(core.kind.pipe_names):
        return Route(PROGRAM, PROGRAM, None)  # both kinds of core declare a mixed kernel's queues
    has_flags = not core.chip.holds("queues_use_mutexes")
    ids = core.flags.ids(HardEvent[f"{source}_{target}"]) if has_flags else None
    return Route(core.kind.pipe_named(source), core.kind.pipe_named(target), ids)


def pipes_between(core: Core, src: TPosition, dst: TPosition) -> tuple[str, str]:
    """Return the pipes that fill and empty a buffer. Only the memory at each end counts."""
    if core.cube and not {src, dst} & {_IN, _OUT, _CALC}:
        return _pipes_of_cube(core, src, dst)
    if src == dst == _GM:
        raise Error("a queue cannot lead from GM to GM. Use VECIN to VECOUT.")
    for position in {src, dst} - {_GM}:
        core.space_at(position)
    if dst == TPosition.TSCM and not core.cube:
        return "MTE2", "MTE1"  # the cube core's, which orders them as it takes each message
    if src == _GM:
        return "MTE2", "V"
    return ("V", "MTE3") if dst == _GM else ("MTE2", "MTE3")


def _pipes_of_cube(core: Core, src: TPosition, dst: TPosition) -> tuple[str, str]:
    source, target = (GM if x in (_GM, TPosition.CO2) else core.space_at(x) for x in (src, dst))
    if source == "L0C":
        return "M", "FIX"
    if (source, target) not in _CUBE_PIPES:
        raise Error(f"a queue cannot lead from {source} to {target}. Follow the way of the data.")
    return _CUBE_PIPES[source, target]


def named_route(core: Core, src: TPosition, dst: TPosition) -> Route:
    """Return the way of a buffer whose `enque` or `deque` names two positions."""
    pipes = pipes_between(core, src, dst)
    if core.chip.holds("queues_use_mutexes") and not core.cube:
        pipes = _PIPE_AT.get((src, dst), "V"), _PIPE_AT.get((dst, src), "V")
    return route_of(core, *pipes)


@dataclass(eq=False, slots=True)
class Slot:
    buffer: Buffer
    gate: Gate
    tensor: LocalTensor | None = None
    """What `alloc_tensor` returned, while the buffer is taken."""
    flag: int = 0
    """The bit of the flag id that it keeps from `free_tensor` to `alloc_tensor`."""


Ready = tuple[LocalTensor, Signal, Route, int]
"""An enqueued tensor, its signal, the way that it goes, and the bit of its flag id.

One is made for every tile, which a named tuple would slow down.
"""


@dataclass(eq=False, slots=True)
class Ring:
    """The buffers of a queue, which are taken round robin, and those that are enqueued."""

    core: Core
    name: str
    site: Site
    slots: list[Slot] = field(default_factory=list)
    next: int = 0
    ready: deque[Ready] = field(default_factory=deque)

    def state(self) -> object:
        ready = [each[0].buffer.start for each in self.ready]
        return self.next, [slot.tensor is None for slot in self.slots], ready

    def report_leftovers(self) -> None:
        if any(route.ids for _, _, route, _ in self.ready):
            self.core.report(
                "sync",
                f"a tensor is left in {self.name}, so its flag stays set for the id's next user.",
                "deque every tensor that is enqueued.",
                sites=(self.site,),
                buffer=f"queue {self.name}",
            )
        self.ready.clear()
