"""Following the tensors of a step through L2, from task to task.

A profile holds no addresses, so two rules stand in for them:

- An input is the latest result of its dtype and size that no task has read yet. The right
  operand of a weight's gradient is none: it was saved in the forward pass.
- A result that has been read is free, and the next output of as many bytes takes its place, as
  under a caching allocator.

L2 is followed a whole tensor at a time, which takes no simulation.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..hardware.schema import Chip
from ..isa.specs import TensorSpec
from ..launch.held import Held, Slot, slots_of
from .bounds import least_read
from .vendor import VendorOp

_SLIGHT = 0.02
"""A tensor with less than this share of a task's bytes counts as absent. Its place makes little
difference, and every distinct state of L2 costs a simulation."""


class Start(NamedTuple):
    """What a task finds."""

    held: Held
    producers: tuple[int, ...]
    """The numbers of the tasks whose results it reads."""


@dataclass(eq=False, slots=True)
class _Tensor:
    nbytes: int
    producer: int
    in_l2: int = 0
    """Its bytes there. Unless that is all, its start has left, and reading it evicts the rest."""

    @property
    def is_held(self) -> bool:
        return self.in_l2 == self.nbytes


class _Use(NamedTuple):
    """An input or an output of an operator, worked out once for all of its tasks."""

    slot: Slot
    likeness: Hashable
    """What a result must share with it, to be taken for it. A reshape launches no task."""
    moved: int
    """The bytes of it that pass through L2."""
    matters: bool


class _Device:
    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._contents: OrderedDict[_Tensor, None] = OrderedDict()
        """The least recently used first."""
        self._unread: defaultdict[Hashable, list[_Tensor]] = defaultdict(list)
        self._free: defaultdict[int, list[_Tensor]] = defaultdict(list)

    def run(self, number: int, inputs: list[_Use], outputs: list[_Use]) -> Start:
        read = [_latest(self._unread[use.likeness]) for use in inputs]
        written = [_latest(self._free[use.slot.nbytes]) for use in outputs]
        found = zip(inputs + outputs, read + written, strict=True)
        held = frozenset(use.slot for use, x in found if x and x.is_held and use.matters)
        producers = tuple(dict.fromkeys(tensor.producer for tensor in read if tensor))
        for use, tensor in zip(inputs, read, strict=True):
            # Of a result that has left L2, a slice or a gather fetches only its own part again.
            is_whole = tensor and (tensor.is_held or use.moved == tensor.nbytes)
            self._use(tensor if tensor and is_whole else _Tensor(use.moved, number))
            if tensor:
                self._free[tensor.nbytes].append(tensor)
        for use, place in zip(outputs, written, strict=True):
            result = place or _Tensor(use.slot.nbytes, number)
            result.producer = number
            self._use(result)
            self._unread[use.likeness].append(result)
        self._evict()
        return Start(held, producers)

    def _use(self, tensor: _Tensor) -> None:
        self._room -= tensor.nbytes - tensor.in_l2
        tensor.in_l2 = tensor.nbytes
        self._contents[tensor] = None
        self._contents.move_to_end(tensor)

    def _evict(self) -> None:
        while self._room < 0:
            oldest = next(iter(self._contents))
            freed = min(oldest.in_l2, -self._room)
            oldest.in_l2 -= freed
            self._room += freed
            if not oldest.in_l2:
                del self._contents[oldest]


def _latest(tensors: list[_Tensor]) -> _Tensor | None:
    return tensors.pop() if tensors else None


def slots_in(op: VendorOp) -> list[Slot]:
    """Return the slots of an operator's inputs, and then those of its outputs."""
    roles = (("input", op.inputs), ("output", op.outputs))
    return slots_of((role, spec.nbytes) for role, specs in roles for spec in specs)


def _uses_of(op: VendorOp) -> tuple[list[_Use], list[_Use]]:
    specs: tuple[TensorSpec, ...] = (*op.inputs, *op.outputs)
    moved = [*least_read(op), *(spec.nbytes for spec in op.outputs)]
    uses = [
        _Use(slot, (spec.dtype.name, spec.size), nbytes, nbytes >= _SLIGHT * sum(moved))
        for slot, spec, nbytes in zip(slots_in(op), specs, moved, strict=True)
        if nbytes
    ]
    inputs = [use for use in uses if use.slot.role == "input"]
    if _is_gradient_of_weight(op):  # or it would take the activation's gradient, of the same size
        inputs[1:2] = [use._replace(likeness=None) for use in inputs[1:2]]
    return inputs, uses[len(inputs) :]


def _is_gradient_of_weight(op: VendorOp) -> bool:
    """Whether it is a product of two matrices whose shapes show the left one to be transposed."""
    shapes = [spec.shape for spec in (*op.inputs[:2], *op.outputs[:1])]
    if not op.type.lower().startswith("matmul") or list(map(len, shapes)) != [2, 2, 2]:
        return False
    (k, m), right, result = shapes
    return k != m and right[0] == k and result == (m, right[1])


def follow(ops: list[VendorOp], tasks: Iterable[tuple[int, int]], chip: Chip) -> Iterator[Start]:
    """Yield what each task finds. A task is its operator's position in `ops`, and its device."""
    uses = [_uses_of(op) for op in ops]
    capacity = round(chip.l2.bytes * chip.l2.usable_fraction)
    devices: defaultdict[int, _Device] = defaultdict(lambda: _Device(capacity))
    for number, (operator, device) in enumerate(tasks):
        yield devices[device].run(number, *uses[operator])


def in_words(held: Held, op: VendorOp) -> str:
    """Return the tensors held by their positions, as in ``in0 out0``."""
    names = [f"in{number}" for number in range(len(op.inputs))]
    names += [f"out{number}" for number in range(len(op.outputs))]
    return " ".join(name for name, slot in zip(names, slots_in(op), strict=True) if slot in held)


def from_words(words: str, op: VendorOp) -> Held:
    """Return what `in_words` was given."""
    slots = slots_in(op)
    names = in_words(frozenset(slots), op).split()
    return frozenset(slots[names.index(word)] for word in words.split())
