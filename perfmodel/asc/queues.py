"""TPipe and its queues: buffers in UB, and the flags that hand them from pipe to pipe."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from ..errors import Error
from ..findings import describe_site
from ..isa.dtypes import DataType
from ..isa.instructions import MTE2, MTE3, VECTOR, Signal
from ..isa.regions import Buffer
from ..record.core import Core, current
from ..record.scalars import as_index
from ..record.sites import calling_site
from .enums import HardEvent, TPosition, require_vector_position
from .naming import assigned_name
from .tensors import LocalTensor

_MOST_BUFFERS = 64
_MOST_HELD_AT_A_POSITION = 8
_USABLE_EVENT_IDS = range(6)

_ROUTES = {
    (TPosition.GM, TPosition.VECIN): (MTE2, VECTOR),
    (TPosition.VECOUT, TPosition.GM): (VECTOR, MTE3),
    (TPosition.VECIN, TPosition.VECOUT): (MTE2, MTE3),
    (TPosition.VECOUT, TPosition.VECIN): (MTE3, MTE2),
    (TPosition.VECCALC, TPosition.VECCALC): (VECTOR, VECTOR),
}
"""For a pair of positions, the pipe that fills a buffer and the pipe that empties it."""


@dataclass(eq=False, slots=True)
class _Slot:
    buffer: Buffer
    held: bool = False
    freed: Signal | None = None


class _Owner:
    """Something that `TPipe.init_buffer` gives UB to."""

    def __init__(self, name: str) -> None:
        site = calling_site()
        self._name = (
            name or assigned_name(site) or f"{type(self).__name__} at {describe_site(site)}"
        )
        self._core: Core = current()
        self._slots: list[_Slot] = []

    def _uninitialised(self) -> Error:
        return Error(f"{self._name} has no buffers. Pass it to TPipe.init_buffer first.")


class TQueBind(_Owner):
    """Buffers that the pipe behind `src` fills and the pipe behind `dst` empties.

    `depth` is how many may be enqueued at once; the number of buffers is `init_buffer`'s.
    `name` appears in reports, and defaults to the variable that the queue is assigned to.
    """

    def __init__(
        self,
        src: TPosition = TPosition.VECIN,
        dst: TPosition = TPosition.VECOUT,
        depth: int = 1,
        mask: int = 0,
        *,
        name: str = "",
    ) -> None:
        super().__init__(name)
        if (src, dst) not in _ROUTES:
            raise Error(f"a queue from {src!r} to {dst!r} is unsupported. Use VECIN to VECOUT.")
        self._producer, self._consumer = _ROUTES[src, dst]
        self._position = dst if src == TPosition.GM else src
        self._depth = max(as_index(depth), 1)
        self._next = 0
        self._ready: deque[tuple[_Slot, Signal]] = deque()
        self._labels = f"data in {self._name}", f"a free buffer of {self._name}"
        self._core.queues.append(self)

    def alloc_tensor(self, dtype: DataType) -> LocalTensor:
        """Take the next free buffer. The producing pipe waits until its last user is done."""
        core, slots = self._core, self._slots
        core.count_call(queue=True)
        for _ in slots:
            slot = slots[self._next]
            self._next = (self._next + 1) % len(slots)
            if not slot.held:
                break
        else:
            if not slots:
                raise self._uninitialised()
            core.fail(
                "deadlock",
                f"alloc_tensor spins for ever: all {len(slots)} buffers of {self._name} are taken.",
                "call free_tensor when done with a tensor, or give init_buffer more buffers.",
                buffer=f"queue {self._name}",
            )
        slot.held = True
        held = core.held[self._position] = core.held.get(self._position, 0) + 1
        if held > _MOST_HELD_AT_A_POSITION:
            core.fail(
                "sync",
                f"{self._name} takes buffer {held} at {self._position.name}, where only "
                f"{_MOST_HELD_AT_A_POSITION} can be held at once; a board hangs.",
                "merge small buffers into one and address them by offset.",
                buffer=f"queue {self._name}",
            )
        if slot.freed:
            core.ordering.wait(self._producer, slot.freed)
        return _whole(slot.buffer, dtype)

    def enque(self, tensor: LocalTensor) -> bool:
        """Mark a buffer ready once the producing pipe has finished what it was given so far."""
        core, slot = self._core, self._slot_of(tensor, "enque")
        core.count_call(queue=True)
        if len(self._ready) >= self._depth:
            core.report(
                "sync",
                f"enque on {self._name} when it already holds its depth of {self._depth}; a board "
                "drops the tensor.",
                "deque first, or declare the queue with a greater depth.",
                buffer=f"queue {self._name}",
            )
        ready = Signal(self._labels[0], "data")
        core.ordering.signal(self._producer, ready)
        self._ready.append((slot, ready))
        return True

    def deque(self, dtype: DataType) -> LocalTensor:
        """Take the oldest ready buffer. The consuming pipe waits for its data."""
        core = self._core
        core.count_call(queue=True)
        if not self._ready:
            core.fail(
                "deadlock",
                f"deque on {self._name}, which is empty.",
                "enque a tensor before each deque.",
                buffer=f"queue {self._name}",
            )
        slot, ready = self._ready.popleft()
        core.ordering.wait(self._consumer, ready)
        return _whole(slot.buffer, dtype)

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back, to be refilled once the consuming pipe has finished with it."""
        core, slot = self._core, self._slot_of(tensor, "free_tensor")
        core.count_call(queue=True)
        core.held[self._position] -= 1
        slot.held = False
        slot.buffer.lease += 1
        slot.freed = Signal(self._labels[1], "buffer")
        core.ordering.signal(self._consumer, slot.freed)

    def has_idle_buffer(self) -> bool:
        return not all(slot.held for slot in self._slots)

    def has_tensor_in_que(self) -> bool:
        return bool(self._ready)

    def get_tensor_count_in_que(self) -> int:
        return len(self._ready)

    def vacant_in_que(self) -> bool:
        return len(self._ready) < self._depth

    def free_all_event(self) -> None:
        """Wait for every buffer's last user."""
        for slot in self._slots:
            if slot.freed:
                self._core.ordering.wait(self._producer, slot.freed)

    def _slot_of(self, tensor: LocalTensor, call: str) -> _Slot:
        for slot in self._slots:
            if slot.buffer is tensor._buffer and slot.held and tensor._lease == slot.buffer.lease:
                return slot
        return self._core.fail(
            "sync",
            f"{call} on {self._name} is given a tensor that is already freed or not its own.",
            "pass a tensor from this queue's alloc_tensor or deque, and free it once.",
            buffer=tensor._buffer.describe(),
        )

    def state(self) -> object:
        """Return what decides this queue's future behaviour, for comparing loop iterations."""
        slots = self._slots
        ready = [slots.index(slot) for slot, _ in self._ready]
        return self._next, [slot.held for slot in slots], ready


class TQue(TQueBind):
    """A queue into the vector unit (``VECIN``) or out of it (``VECOUT``)."""

    def __init__(
        self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0, *, name: str = ""
    ) -> None:
        require_vector_position(pos)
        src = TPosition.GM if pos == TPosition.VECIN else pos
        dst = TPosition.GM if pos == TPosition.VECOUT else pos
        super().__init__(src, dst, depth, name=name)


class TBuf(_Owner):
    """Scratch space in UB, with no synchronisation at all."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, *, name: str = "") -> None:
        require_vector_position(pos)
        super().__init__(name)

    def get(self, dtype: DataType, len: int | None = None) -> LocalTensor:
        """Return the buffer, or its first `len` elements."""
        if not self._slots:
            raise self._uninitialised()
        tensor = _whole(self._slots[0].buffer, dtype)
        if len is not None:
            tensor.set_size(len)
        return tensor

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """Return `size` elements from byte `buf_offset`."""
        tensor = self.get(dtype, size)
        tensor._address += as_index(buf_offset)
        return tensor


class TPipe:
    """Hands out UB, from address 0 upwards, and flag ids."""

    def __init__(self) -> None:
        self._core = current()
        self._core.pipe = self
        self._buffer_count = 0

    def init_buffer(
        self,
        que: _Owner | None = None,
        num: int = 0,
        len: int | None = None,
        *,
        buf: TBuf | None = None,
    ) -> None:
        """Give a queue `num` buffers of `len` bytes, or a `TBuf` its bytes."""
        owner = que or buf
        if isinstance(owner, TBuf):
            num, len = 1, num if len is None else len
        if not isinstance(owner, _Owner) or len is None:
            raise Error("call init_buffer(queue, buffers, bytes) or init_buffer(tbuf, bytes).")
        count, nbytes = as_index(num), as_index(len)
        if count < 1 or nbytes < 0:
            raise Error(f"{owner._name} cannot have {count} buffers of {nbytes} bytes.")
        self._buffer_count += count
        if self._buffer_count > _MOST_BUFFERS:
            self._core.fail(
                "sync",
                f"{owner._name} brings the kernel to {self._buffer_count} buffers, and the limit "
                f"is {_MOST_BUFFERS}.",
                "use fewer buffers a queue, or merge small ones and address them by offset.",
            )
        buffers = self._core.ub.allocate(owner._name, count, nbytes, calling_site())
        owner._slots = [_Slot(buffer) for buffer in buffers]

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Return a flag id that is not reserved, without reserving it."""
        taken = self._core.event_ids.setdefault(event, set())
        for event_id in _USABLE_EVENT_IDS:
            if event_id not in taken:
                return event_id
        raise Error(
            f"every {event.name} flag id is taken. Call release_event_id when done with one."
        )

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Reserve a flag id until `release_event_id`."""
        event_id = self.fetch_event_id(event)
        self._core.event_ids[event].add(event_id)
        return event_id

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        self._core.event_ids.get(event, set()).discard(id)

    def reset(self) -> None:
        """Wait for every pipe, then hand out UB from address 0 again."""
        self._core.drain("TPipe.reset")
        self._core.ub.used = self._buffer_count = 0
        self._core.held.clear()

    destroy = reset


def get_tpipe_ptr() -> TPipe:
    """Return the kernel's `TPipe`."""
    pipe: TPipe | None = current().pipe
    return pipe or TPipe()


def _whole(buffer: Buffer, dtype: DataType) -> LocalTensor:
    size = (buffer.end - buffer.start) // dtype.itemsize
    return LocalTensor._of(buffer, dtype, buffer.start, size, buffer.lease)
