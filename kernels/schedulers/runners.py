"""Running a tile's steps on a core, with buffers handed between pipes by queues or by locks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from perfmodel import asc

from ..graph.lowering import Values
from ..graph.nodes import Node
from ..graph.promotion import storage
from ..graph.steps import Action
from .placement import Ring, Ub
from .program import TileProgram
from .transfers import Transfers

_MUTEXES = 28
_PIPES = {
    Action.COPY_IN: asc.PipeID.PIPE_MTE2,
    Action.COMPUTE: asc.PipeID.PIPE_V,
    Action.COPY_OUT: asc.PipeID.PIPE_MTE3,
}
_COPY_IN, _COPY_OUT = Action.COPY_IN, Action.COPY_OUT


class QueuedTiles:
    """Each input and output has a queue of its own, so the pipes overlap on every chip."""

    def __init__(self, ub: Ub, program: TileProgram, transfers: Transfers, tile: int) -> None:
        self._transfers = transfers
        schedule, buffers = program.schedule, program.phases[0]
        queues: dict[Node, asc.TQueBind | Ring] = {}
        for node in sorted(dict.fromkeys(program.copied), key=lambda each: not each.is_input):
            source = asc.TPosition.VECIN if node.is_input else asc.TPosition.VECOUT
            target = asc.TPosition.VECOUT if node in schedule.stored else source
            count, nbytes = program.layout.buffer_num, tile * node.dtype.itemsize
            queues[node] = ub.queue(program.name_of(node), source, target, count, nbytes)
        between = [node for node in schedule.values if node not in queues]
        scratch = {
            number: ub.scratch(program.names[number], tile * program.widths[number])
            for number in dict.fromkeys(buffers[node] for node in between)
        }
        self._given = transfers.given | {
            node: scratch[buffers[node]].reinterpret_cast(storage(node.dtype)) for node in between
        }

        def queued(nodes: Sequence[Node]) -> list[tuple[Node, asc.TQueBind | Ring]]:
            return [(node, queues[node]) for node in nodes if node in queues]

        self._steps = [
            (
                step,
                program.calls.get(step),
                queued(step.operands if step.action is _COPY_OUT else step.results),
                queued(schedule.dying[step]),
            )
            for step in schedule.steps
        ]

    def run(self, index: int, place: Any, lanes: int) -> None:
        """Issue the tile at `place`, computing on `lanes` elements."""
        values = self._given.copy()
        for step, call, handled, released in self._steps:
            if call:
                for node, queue in handled:
                    values[node] = queue.alloc_tensor(node.dtype)
                call(values, lanes)
            elif step.action is _COPY_IN:
                [(node, queue)] = handled
                local = queue.alloc_tensor(node.dtype)
                self._transfers.copy_in(step.position, local, place)
                queue.enque(local)
                values[node] = queue.deque(node.dtype)
            else:
                [(node, queue)] = handled
                target = place
                if not node.is_input:
                    if released:
                        target = self._transfers.packed(values[node], place)
                    queue.enque(values[node])
                    values[node] = queue.deque(node.dtype)
                self._transfers.copy_out(step.position, values[node], target)
            for node, queue in released:
                queue.free_tensor(values[node])


class LockedTiles:
    """Any buffer can hold any value. A pipe locks what it touches, or else all pipes drain.

    `sizes` has the bytes of each buffer, and may go on beyond those that the program uses.
    """

    def __init__(
        self, ub: Ub, program: TileProgram, transfers: Transfers, sizes: Sequence[int]
    ) -> None:
        self._transfers = transfers
        names = dict(enumerate(program.names))
        buffers = {
            number: ub.scratch(names.get(number, "unused"), size)
            for number, size in enumerate(sizes)
            if size
        }
        shared = sorted({phase[node] for phase in program.phases for node in program.copied})
        self._drains = not program.has_mutexes or len(shared) > _MUTEXES
        mutexes = {} if self._drains else {number: rank for rank, number in enumerate(shared)}
        self._phases = []
        for phase in program.phases:
            values: Values = transfers.given | {
                node: buffers[number].reinterpret_cast(storage(node.dtype))
                for node, number in phase.items()
            }
            steps = []
            for step in program.schedule.steps:
                touched = dict.fromkeys(phase[node] for node in step.operands + step.results)
                locks = [mutexes[number] for number in touched if number in mutexes]
                steps.append((step, program.calls.get(step), _PIPES[step.action], locks))
            self._phases.append((values, steps))

    def run(self, index: int, place: Any, lanes: int) -> None:
        """Issue this core's tile number `index`, at `place`, computing on `lanes` elements."""
        values, steps = self._phases[index % len(self._phases)]
        for step, call, pipe, locks in steps:
            for mutex in locks:
                asc.Mutex.lock(pipe, mutex)
            if call:
                call(values, lanes)
            elif step.action is _COPY_IN:
                self._transfers.copy_in(step.position, values[step.results[0]], place)
            else:
                self._transfers.copy_out(step.position, values[step.operands[0]], place)
            for mutex in locks:
                asc.Mutex.unlock(pipe, mutex)
            if self._drains:
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def runner(
    ub: Ub, program: TileProgram, transfers: Transfers, tile: int
) -> QueuedTiles | LockedTiles:
    """Take the UB for tiles of up to `tile` elements, and return what runs them."""
    tile = program.room(tile)
    if program.uses_queues:
        return QueuedTiles(ub, program, transfers, tile)
    return LockedTiles(ub, program, transfers, [tile * width for width in program.widths])
