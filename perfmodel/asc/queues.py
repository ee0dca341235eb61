"""TPipe and its queues: buffers in UB, and the flags that hand them from pipe to pipe."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import NoReturn

from ..errors import Error
from ..findings import describe_site
from ..isa.dtypes import DataType
from ..isa.regions import Buffer
from ..record.ordering import Signal
from ..record.scalars import as_index
from .core import current
from .enums import HardEvent, TPosition
from .naming import assigned_name
from .tensors import LocalTensor, whole_tensor

_MOST_BUFFERS = 64
_MOST_HELD_AT_A_POSITION = 8

_ROUTES = {
    (TPosition.GM, TPosition.VECIN): ("MTE2", "V"),
    (TPosition.VECOUT, TPosition.GM): ("V", "MTE3"),
    (TPosition.VECIN, TPosition.VECOUT): ("MTE2", "MTE3"),
    (TPosition.VECOUT, TPosition.VECIN): ("MTE3", "MTE2"),
    (TPosition.VECCALC, TPosition.VECCALC): ("V", "V"),
}
"""For a pair of positions, the pipe that fills a buffer and the pipe that empties it."""


@dataclass(eq=False, slots=True)
class _Slot:
    buffer: Buffer
    tensor: LocalTensor | None = None
    """What `alloc_tensor` returned, while the buffer is taken."""
    freed: Signal | None = None


@dataclass(eq=False, slots=True)
class _Ring:
    """The buffers of a queue, which are taken round robin, and those that are enqueued."""

    slots: list[_Slot] = field(default_factory=list)
    next: int = 0
    ready: deque[tuple[LocalTensor, Signal]] = field(default_factory=deque)

    def state(self) -> object:
        ready = [tensor.buffer.start for tensor, _ in self.ready]
        return self.next, [slot.tensor is None for slot in self.slots], ready


class _Owner:
    """Something that `TPipe.init_buffer` gives UB to."""

    def __init__(self, name: str, position: TPosition) -> None:
        self._core = current()
        self.space = self._core.space_at(position)
        site = self._core.where()
        self.name = name or assigned_name(site) or f"{type(self).__name__} at {describe_site(site)}"

    def receive(self, buffers: list[Buffer]) -> None:
        raise NotImplementedError

    def _uninitialised(self) -> Error:
        return Error(f"{self.name} has no buffers. Pass it to TPipe.init_buffer first.")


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
        self._position = dst if src == TPosition.GM else src
        super().__init__(name, self._position)
        if (src, dst) not in _ROUTES:
            raise Error(f"a queue from {src!r} to {dst!r} is unsupported. Use VECIN to VECOUT.")
        self._producer, self._consumer = map(self._core.kind.pipe_named, _ROUTES[src, dst])
        self._depth = max(as_index(depth), 1)
        self._ring = _Ring()
        self._slots: dict[Buffer, _Slot] = {}
        self._data_label = f"data in {self.name}"
        self._buffer_label = f"a free buffer of {self.name}"
        self._core.queues.append(self._ring)

    def receive(self, buffers: list[Buffer]) -> None:
        self._slots = {buffer: _Slot(buffer) for buffer in buffers}
        self._ring.slots, self._ring.next = list(self._slots.values()), 0

    def alloc_tensor(self, dtype: DataType) -> LocalTensor:
        """Take the next free buffer. The producing pipe waits until its last user is done."""
        core, ring = self._core, self._ring
        core.queue_calls += 1
        slots = ring.slots
        for _ in slots:
            slot = slots[ring.next]
            ring.next = (ring.next + 1) % len(slots)
            if slot.tensor is None:
                break
        else:
            self._exhausted()
        held = core.held[self._position] = core.held[self._position] + 1
        if held > _MOST_HELD_AT_A_POSITION:
            core.fail(
                "sync",
                f"{self.name} takes buffer {held} at {self._position.name}, where only "
                f"{_MOST_HELD_AT_A_POSITION} can be held at once; a board hangs.",
                "merge small buffers into one and address them by offset.",
                buffer=f"queue {self.name}",
            )
        if slot.freed is not None:
            core.ordering.wait(self._producer, slot.freed)
        tensor = slot.tensor = whole_tensor(slot.buffer, dtype)
        return tensor

    def enque(self, tensor: LocalTensor) -> bool:
        """Mark a buffer ready once the producing pipe has finished what it was given so far."""
        core, ready, buffer = self._core, self._ring.ready, tensor.buffer
        if buffer not in self._slots or tensor.lease != buffer.lease:
            self._not_held(tensor, "enque")
        core.queue_calls += 1
        if len(ready) >= self._depth:
            core.report(
                "sync",
                f"enque on {self.name} when it already holds its depth of {self._depth}; a board "
                "drops the tensor.",
                "deque first, or declare the queue with a greater depth.",
                buffer=f"queue {self.name}",
            )
            if len(ready) > core.session.max_instructions:
                core.exceed_limit()
        filled = Signal(self._data_label, "data")
        core.ordering.signal(self._producer, filled)
        ready.append((self._slots[buffer].tensor or tensor, filled))
        return True

    def deque(self, dtype: DataType) -> LocalTensor:
        """Take the oldest ready buffer. The consuming pipe waits for its data."""
        core, ready = self._core, self._ring.ready
        core.queue_calls += 1
        if not ready:
            core.fail(
                "deadlock",
                f"deque on {self.name}, which is empty.",
                "enque a tensor before each deque.",
                buffer=f"queue {self.name}",
            )
        tensor, filled = ready.popleft()
        core.ordering.wait(self._consumer, filled)
        return tensor if tensor.dtype is dtype else tensor.reinterpret_cast(dtype)

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back, to be refilled once the consuming pipe has finished with it."""
        core, buffer = self._core, tensor.buffer
        if buffer not in self._slots or tensor.lease != buffer.lease:
            self._not_held(tensor, "free_tensor")
        core.queue_calls += 1
        core.held[self._position] -= 1
        buffer.lease += 1
        slot = self._slots[buffer]
        slot.tensor = None
        freed = slot.freed = Signal(self._buffer_label, "buffer")
        core.ordering.signal(self._consumer, freed)

    def has_idle_buffer(self) -> bool:
        return any(slot.tensor is None for slot in self._ring.slots)

    def has_tensor_in_que(self) -> bool:
        return bool(self._ring.ready)

    def get_tensor_count_in_que(self) -> int:
        return len(self._ring.ready)

    def vacant_in_que(self) -> bool:
        return len(self._ring.ready) < self._depth

    def free_all_event(self) -> None:
        """Wait for every buffer's last user."""
        for slot in self._ring.slots:
            if slot.freed:
                self._core.ordering.wait(self._producer, slot.freed)

    def _exhausted(self) -> NoReturn:
        if not self._slots:
            raise self._uninitialised()
        self._core.fail(
            "deadlock",
            f"alloc_tensor spins for ever: all {len(self._slots)} buffers of {self.name} are "
            "taken.",
            "call free_tensor when done with a tensor, or give init_buffer more buffers.",
            buffer=f"queue {self.name}",
        )

    def _not_held(self, tensor: LocalTensor, call: str) -> NoReturn:
        self._core.fail(
            "sync",
            f"{call} on {self.name} is given a tensor that is already freed or not its own.",
            "pass a tensor from this queue's alloc_tensor or deque, and free it once.",
            buffer=tensor.buffer.describe(),
        )


class TQue(TQueBind):
    """A queue into the vector unit (``VECIN``) or out of it (``VECOUT``)."""

    def __init__(
        self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0, *, name: str = ""
    ) -> None:
        src = TPosition.GM if pos == TPosition.VECIN else pos
        dst = TPosition.GM if pos == TPosition.VECOUT else pos
        super().__init__(src, dst, depth, name=name)


class TBuf(_Owner):
    """Scratch space in UB, with no synchronisation at all."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, *, name: str = "") -> None:
        super().__init__(name, pos)
        self._buffer: Buffer | None = None

    def receive(self, buffers: list[Buffer]) -> None:
        [self._buffer] = buffers

    def get(self, dtype: DataType, len: int | None = None) -> LocalTensor:
        """Return the buffer, or its first `len` elements."""
        if self._buffer is None:
            raise self._uninitialised()
        tensor = whole_tensor(self._buffer, dtype)
        if len is not None:
            tensor.set_size(len)
        return tensor

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """Return `size` elements from byte `buf_offset`."""
        tensor = self.get(dtype, size)
        tensor.address += as_index(buf_offset)
        return tensor


class TPipe:
    """Hands out UB, from address 0 upwards, and flag ids."""

    def __init__(self) -> None:
        self._core = current()
        self._core.tpipe = self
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
            raise Error(f"{owner.name} cannot have {count} buffers of {nbytes} bytes.")
        self._buffer_count += count
        if self._buffer_count > _MOST_BUFFERS:
            self._core.fail(
                "sync",
                f"{owner.name} brings the kernel to {self._buffer_count} buffers, and the limit "
                f"is {_MOST_BUFFERS}.",
                "use fewer buffers a queue, or merge small ones and address them by offset.",
            )
        core = self._core
        owner.receive(core.spaces.allocate(owner.space, owner.name, count, nbytes, core.where()))

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Return a flag id that is not reserved, without reserving it."""
        return self._core.flags.free_id(event)

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Reserve a flag id until `release_event_id`."""
        return self._core.flags.reserve(event)

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        self._core.flags.release(event, id)

    def reset(self) -> None:
        """Wait for every pipe, then hand out UB from address 0 again."""
        self._core.drain("TPipe.reset")
        self._core.spaces.start_again()
        self._buffer_count = 0
        self._core.held.clear()

    init = destroy = reset


def get_tpipe_ptr() -> TPipe:
    """Return the kernel's `TPipe`."""
    pipe: TPipe | None = current().tpipe
    return pipe or TPipe()
