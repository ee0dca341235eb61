"""Following the tensors of a step through L2, from task to task.

A profile holds no addresses, so two rules stand in for them:

- An input is the latest result of its dtype and size that no task has read yet. The right
  operand of a weight's gradient is none: it was saved in the forward pass.
- A result that has been read is free, and the next output of as many bytes takes its place, as
  under a caching allocator.

L2 is followed a whole tensor at a time, which takes no simulation. Beside the order of its
tensors it has one number, the bytes that are still to be written back.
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
_DIRTY_STEPS = 4
"""The dirty share is rounded to quarters, for the same reason."""
_UPDATED_BY_ADAM = 3
"""Its first inputs are the weights and their two moments."""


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
    is_dirty: bool = False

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
    is_updated: bool
    """Whether it is an input that the task overwrites, without listing it as an output."""


class _Device:
    def __init__(self, capacity: int) -> None:
        self._capacity = self._room = capacity
        self._dirty_bytes = capacity / 2  # nothing tells what came before the first task
        self._contents: OrderedDict[_Tensor, None] = OrderedDict()
        """The least recently used first."""
        self._unread: defaultdict[Hashable, list[_Tensor]] = defaultdict(list)
        self._free: defaultdict[int, list[_Tensor]] = defaultdict(list)

    def run(self, number: int, inputs: list[_Use], outputs: list[_Use]) -> Start:
        read = [_latest(self._unread[use.likeness]) for use in inputs]
        written = [_latest(self._free[use.slot.nbytes]) for use in outputs]
        pairs = zip(inputs + outputs, read + written, strict=True)
        found = [(use, tensor) for use, tensor in pairs if tensor and tensor.is_held]
        slots = frozenset(use.slot for use, _ in found if use.matters)
        dirty = self._dirty_share([tensor for _, tensor in found])
        producers = tuple(dict.fromkeys(tensor.producer for tensor in read if tensor))
        used = [self._read(number, *each) for each in zip(inputs, read, strict=True)]
        used += [self._write(number, *each) for each in zip(outputs, written, strict=True)]
        self._evict()
        self._mix(used, dirty)
        return Start(Held(slots, round(_DIRTY_STEPS * dirty) / _DIRTY_STEPS), producers)

    def _read(self, number: int, use: _Use, result: _Tensor | None) -> _Tensor:
        if result:
            self._free[result.nbytes].append(result)
        # Of a result that has left L2, a slice or a gather fetches only its own part again.
        is_whole = result and (result.is_held or use.moved == result.nbytes)
        tensor = result if result and is_whole else _Tensor(use.moved, number)
        self._use(tensor, use.is_updated)
        return tensor

    def _write(self, number: int, use: _Use, place: _Tensor | None) -> _Tensor:
        result = place or _Tensor(use.slot.nbytes, number)
        result.producer = number
        self._use(result, is_written=True)
        self._unread[use.likeness].append(result)
        return result

    def _dirty_share(self, own: list[_Tensor]) -> float:
        """Return how much is dirty of what L2 holds beside a task's own tensors."""
        dirty = self._dirty_bytes - sum(x.nbytes for x in own if x.is_dirty)
        return min(max(dirty / max(self._capacity - sum(x.nbytes for x in own), 1), 0), 1)

    def _mix(self, own: list[_Tensor], others_dirty: float) -> None:
        """A task works through its tensors side by side, so L2 keeps the same share of each."""
        total, dirty = sum(x.nbytes for x in own), sum(x.nbytes for x in own if x.is_dirty)
        kept = min(total, self._capacity)
        self._dirty_bytes = dirty * kept / max(total, 1) + others_dirty * (self._capacity - kept)

    def _use(self, tensor: _Tensor, is_written: bool) -> None:
        tensor.is_dirty = is_written or (tensor.is_dirty and tensor.is_held)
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
    in_place = _UPDATED_BY_ADAM * (op.type.lower().startswith("applyadam") and not op.outputs)
    uses = [
        _Use(slot, (x.dtype.name, x.size), nbytes, nbytes >= _SLIGHT * sum(moved), place < in_place)
        for place, (slot, x, nbytes) in enumerate(zip(slots_in(op), specs, moved, strict=True))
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
    pairs = zip(names, slots_in(op), strict=True)
    return " ".join(name for name, slot in pairs if slot in held.slots)


def from_words(words: str, op: VendorOp) -> frozenset[Slot]:
    """Return the tensors that `in_words` has named."""
    slots = slots_in(op)
    names = in_words(Held(frozenset(slots)), op).split()
    return frozenset(slots[names.index(word)] for word in words.split())
