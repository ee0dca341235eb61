"""Giving each value of a schedule its place in UB."""

from __future__ import annotations

import dataclasses
import enum
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel import Error

from .nodes import Kind, Node
from .steps import Counts, Schedule

LEVELS = (0, 1, 2)
_COMFORTABLE_BUFFERS = 10
MOST_BUFFERS = 32


class Role(enum.Enum):
    INPUT = "input"
    OUTPUT = "output"
    TEMPORARY = "temporary"
    SPARE = "spare"
    """The second copy of an output slot, which level 0 lends out."""


class Slot(NamedTuple):
    role: Role
    rank: int
    """Its number among the slots of that role."""


_IN, _OUT, _TEMPORARY, _SPARE = Role
_PREFERENCES = {
    2: {_IN: [_IN], _OUT: [_OUT], _TEMPORARY: [_TEMPORARY]},
    1: {_IN: [_IN, _TEMPORARY], _OUT: [_OUT], _TEMPORARY: [_TEMPORARY, _IN]},
    0: {
        _IN: [_IN, _TEMPORARY, _SPARE],
        _OUT: [_OUT, _TEMPORARY, _SPARE, _IN],
        _TEMPORARY: [_TEMPORARY, _SPARE, _IN],
    },
}
"""By level and by what a value is for, the free lists to take its slot from."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Buffers are numbered: inputs, outputs, temporaries, then further copies of the first two."""

    slots: dict[Node, Slot]
    inputs: int
    outputs: int
    temporaries: int
    buffer_num: int
    local_variables: int
    """The slots whose first use is a result that is not copied out."""
    level: int | None
    """None for the manual policy."""

    @property
    def buffers(self) -> int:
        return self.buffer_num * (self.inputs + self.outputs) + self.temporaries

    def buffer(self, node: Node, tile: int) -> int:
        """Return the buffer of a value in a tile. The first tile uses the second copies."""
        role, rank = self.slots[node]
        rotating = self.inputs + self.outputs
        if role is Role.TEMPORARY:
            return rotating + rank
        first = rank if role is Role.INPUT else self.inputs + rank
        copy = (tile + 1 + (role is Role.SPARE)) % self.buffer_num
        return first + copy * rotating + (self.temporaries if copy else 0)


def choose_level(counts: Counts) -> int:
    """Return the highest level that needs at most ten buffers when double buffered, else 0."""
    return next((each for each in (2, 1) if counts.buffers(each) <= _COMFORTABLE_BUFFERS), 0)


def automatic_layout(
    schedule: Schedule, level: int = 0, buffer_num: int = 2, *, scalars_take_slots: bool = False
) -> Layout:
    """Hand out slots from first-in first-out free lists. Level 0 asks for a choice of level."""
    counts = schedule.counts
    if scalars_take_slots:
        scalars = {each.name for each in schedule.graph.nodes if each.kind is Kind.SCALAR}
        counts = dataclasses.replace(counts, inputs=counts.inputs + len(scalars))
    level = level or choose_level(counts)
    if counts.buffers(level) > MOST_BUFFERS:
        raise Error(
            f"the formula needs {counts.buffers(level)} buffers at memory level {level}, and the "
            f"limit is {MOST_BUFFERS}. Use mem_level=0 with fuse=False, or split the formula."
        )
    inputs, outputs, temporaries = counts.slots(level)
    sizes = {_IN: inputs, _OUT: outputs, _TEMPORARY: temporaries}
    sizes[_SPARE] = outputs if buffer_num > 1 else 0
    free = {role: deque(Slot(role, rank) for rank in range(size)) for role, size in sizes.items()}
    slots: dict[Node, Slot] = {}
    first_uses: dict[Slot, Role] = {}
    for step in schedule.steps:
        for node in step.results:
            use = _use_of(node, schedule)
            choices = [free[role] for role in _PREFERENCES[level][use] if free[role]]
            if choices:
                slots[node] = choices[0].popleft()
            else:  # the counts assume two copies, and outputs that nothing else reads
                slots[node] = Slot(_TEMPORARY, temporaries)
                temporaries += 1
            first_uses.setdefault(slots[node], use)
        for node in schedule.dying[step]:
            free[slots[node].role].append(slots[node])
    local_variables = list(first_uses.values()).count(_TEMPORARY)
    return Layout(slots, inputs, outputs, temporaries, buffer_num, local_variables, level)


def manual_layout(schedule: Schedule, buffer_num: int = 2) -> Layout:
    """Give every parameter and every temporary a slot of its own."""
    graph = schedule.graph
    slots: dict[Node, Slot] = {}
    live: set[str] = set()
    outputs = temporaries = 0
    own_slots = {}
    for step in schedule.steps:
        live.update(each.name for each in step.results if each.is_input)
        live.difference_update(each.name for each in schedule.dying[step] if each.is_input)
        for node in step.results:
            if node.is_input:
                slots[node] = own_slots[node.name] = Slot(_IN, graph.positions[node.name])
            elif node not in schedule.stored:
                slots[node] = Slot(_TEMPORARY, temporaries)
                temporaries += 1
            else:
                overwritten = graph.in_out.get(schedule.stored.index(node))
                name = "" if overwritten is None else graph.inputs[overwritten].name
                # An in-out parameter has one slot, unless its old value is still needed.
                if name in own_slots and name not in live:
                    slots[node] = own_slots[name]
                else:
                    slots[node] = Slot(_OUT, outputs)
                    outputs += 1
    needed = 2 * (len(graph.inputs) + outputs) + temporaries
    if needed > MOST_BUFFERS:
        raise Error(
            f"the formula needs {needed} buffers under the manual policy, and the limit is "
            f"{MOST_BUFFERS}. Use mem_policy='auto', which reuses them."
        )
    return Layout(slots, len(graph.inputs), outputs, temporaries, buffer_num, temporaries, None)


def _use_of(node: Node, schedule: Schedule) -> Role:
    if node.is_input:
        return _IN
    return _OUT if node in schedule.stored else _TEMPORARY
