"""Queues: buffers in UB, and the flags or mutexes that hand them from pipe to pipe.

A 910B takes a flag id for each handover, and gives it back at the wait. A 950 gives each buffer a
mutex for good, and so uses no flag.
"""

from __future__ import annotations

from typing import Any, NoReturn, overload

from ...errors import Error
from ...isa.dtypes import DataType
from ...isa.regions import Buffer
from ...record.ordering import Signal
from ...record.scalars import as_index
from ..enums import TPosition
from ..state.flags import FlagIds
from ..state.mutexes import Gate
from ..tensors import LocalTensor, is_local, whole_tensor
from .owners import Owner
from .rings import Ring, Route, Slot, named_route, pipes_between, route_of

_GM, _IN, _OUT, _CALC = TPosition.GM, TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC
_FED_FROM = {
    **dict.fromkeys([_IN, TPosition.A1, TPosition.B1, TPosition.C1, TPosition.TSCM], _GM),
    TPosition.A2: TPosition.A1,
    TPosition.B2: TPosition.B1,
    TPosition.C2: TPosition.C1,
    TPosition.C2PIPE2GM: TPosition.B1,
}
"""Where the data of a `TQue` comes from, unless that is its own position."""


class TQueBind(Owner):
    """Buffers that the pipe behind `src` fills and the pipe behind `dst` empties.

    `depth` is how many may be enqueued at once; the number of buffers is `init_buffer`'s.
    At depth 0, `alloc_tensor` and `deque` are given a tensor in place of a type.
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
        super().__init__(name, src if dst == _GM or src == TPosition.CO1 else dst)
        core = self._core
        producer, consumer = pipes_between(core, src, dst)
        self._forth = route_of(core, producer, consumer)
        self._back = route_of(core, consumer, producer)
        self._depth = as_index(depth)
        self._is_in_place = self._depth < 1
        # In place, a buffer has the ids of both its flags for good.
        self._data_ids = None if self._is_in_place else self._forth.ids
        self._buffer_ids = None if self._is_in_place else self._back.ids
        self._ring = Ring(core, self.name, core.where())
        self._slots: dict[Buffer, Slot] = {}
        self._data_label = f"data in {self.name}"
        self._buffer_label = f"a free buffer of {self.name}"
        self._counted = 0
        core.queues.append(self._ring)

    def receive(self, buffers: list[Buffer], gates: list[Gate]) -> None:
        self._adopt(buffers)
        ring = self._ring
        ring.report_leftovers()
        self._slots = {each: Slot(each, gate) for each, gate in zip(buffers, gates, strict=True)}
        ring.slots, ring.next = list(self._slots.values()), 0
        self._counted = len(buffers)
        if self._is_in_place:
            self._depth = len(buffers)
        for buffer in buffers:
            if self._core.inserted:
                self._core.inserted.watch(buffer)
            if self._is_in_place and self._forth.ids and self._back.ids:
                self._forth.ids.take(self.name)
                self._back.ids.take(self.name)

    def buffers_beside(self, other: TQueBind) -> int:
        """Return how many of its buffers count against the limit of another's position."""
        return self._counted if other._position == self._position else 0

    @overload
    def alloc_tensor(self, dtype: DataType) -> LocalTensor: ...
    @overload
    def alloc_tensor(self, tensor: LocalTensor, /) -> LocalTensor: ...
    @overload
    def alloc_tensor(self, *, tensor: LocalTensor) -> LocalTensor: ...
    def alloc_tensor(self, dtype: Any = None, *, tensor: Any = None) -> LocalTensor:
        """Take the next free buffer. The producing pipe waits until its last user is done."""
        core, ring = self._core, self._ring
        if self._is_in_place or type(dtype) is not DataType:
            dtype, tensor = self._checked_form("alloc_tensor", dtype, tensor)
        core.queue_calls += 1
        slots = ring.slots
        for _ in slots:
            slot = slots[ring.next]
            ring.next = (ring.next + 1) % len(slots)
            if slot.tensor is None:
                break
        else:
            self._exhausted()
        if freed := slot.gate.opened:
            core.ordering.wait(self._back.target, freed)
        if ids := self._buffer_ids:
            ids.taken &= ~slot.flag
            slot.flag = 0
        taken = slot.tensor = whole_tensor(slot.buffer, dtype)
        if tensor is not None:
            tensor.buffer, tensor.address = taken.buffer, taken.address
            tensor.size, tensor.lease = taken.size, taken.lease
        return taken

    def enque(
        self,
        tensor: LocalTensor,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> bool:
        """Mark a buffer ready once the producing pipe has finished what it was given so far.

        Two positions choose the pipes for this one handover, and `deque` must name the same.
        """
        core, ready, buffer = self._core, self._ring.ready, tensor.buffer
        if buffer not in self._slots or tensor.lease != buffer.lease:
            self._not_held(tensor, "enque")
        core.queue_calls += 1
        if ready:
            self._check_room(buffer)
        route, ids = self._forth, self._data_ids
        if src_user_pos is not None or dst_user_pos is not None:
            route = self._named_route(src_user_pos, dst_user_pos)
            ids = route.ids
        filled = Signal(self._data_label, "data")
        core.ordering.signal(route.source, filled)
        flag = ids.take(self.name) if ids else 0
        ready.append((self._slots[buffer].tensor or tensor, filled, route, flag))
        return True

    @overload
    def deque(
        self,
        dtype: DataType,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> LocalTensor: ...
    @overload
    def deque(self, tensor: LocalTensor, /) -> LocalTensor: ...
    @overload
    def deque(self, *, tensor: LocalTensor) -> LocalTensor: ...
    def deque(
        self,
        dtype: Any = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        *,
        tensor: Any = None,
    ) -> LocalTensor:
        """Take the oldest ready buffer, or `tensor`'s. The consuming pipe waits for its data."""
        core, ready = self._core, self._ring.ready
        if self._is_in_place or type(dtype) is not DataType:
            dtype, tensor = self._checked_form("deque", dtype, tensor)
            if tensor is not None:
                self._bring_forward(tensor)
        core.queue_calls += 1
        if not ready:
            self._never_enqueued("which is empty")
        oldest, filled, route, flag = ready.popleft()
        expected = self._forth
        if src_user_pos is not None or dst_user_pos is not None:
            expected = self._named_route(src_user_pos, dst_user_pos)
        if route.ids:
            route.ids.taken &= ~flag
            if route.ids is not expected.ids:
                self._report_other_flag(route.ids)
        core.ordering.wait(expected.target, filled)
        return oldest if oldest.dtype is dtype else oldest.reinterpret_cast(dtype)

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back, to be refilled once the consuming pipe has finished with it."""
        core, buffer = self._core, tensor.buffer
        if buffer not in self._slots or tensor.lease != buffer.lease:
            self._not_held(tensor, "free_tensor")
        core.queue_calls += 1
        buffer.lease += 1
        slot = self._slots[buffer]
        slot.tensor = None
        if ids := self._buffer_ids:
            slot.flag = ids.take(self.name)
        freed = slot.gate.opened = Signal(self._buffer_label, "buffer")
        core.ordering.signal(self._back.source, freed)

    def has_idle_buffer(self) -> bool:
        self._require_depth("has_idle_buffer")
        return any(slot.tensor is None for slot in self._ring.slots)

    def has_tensor_in_que(self) -> bool:
        return self.get_tensor_count_in_que() > 0

    def get_tensor_count_in_que(self) -> int:
        self._require_depth("a count of its tensors")
        return len(self._ring.ready)

    def vacant_in_que(self) -> bool:
        return self.get_tensor_count_in_que() < self._depth

    def free_all_event(self) -> None:
        """Wait for each freed buffer's flag, and give its id back. With mutexes there are none."""
        self._require_depth("free_all_event")
        self._counted = 0
        self.await_freed(gives_ids_back=True)

    def await_freed(self, *, gives_ids_back: bool) -> None:
        """Hold the producing pipe for the flag of each buffer that is free."""
        if ids := self._back.ids:
            for slot in self._ring.slots:
                if slot.tensor is None and slot.gate.opened:
                    self._core.ordering.wait(self._back.target, slot.gate.opened)
                    if gives_ids_back:
                        ids.taken &= ~slot.flag
                    slot.gate.opened, slot.flag = None, 0

    def has_flags_set(self) -> bool:
        return any(slot.flag for slot in self._ring.slots)

    def _named_route(self, src: TPosition | None, dst: TPosition | None) -> Route:
        if src is None or dst is None:
            raise Error("give enque and deque both positions, such as GM and VECIN, or neither.")
        self._require_depth("positions for enque and deque")
        return named_route(self._core, src, dst)

    def _checked_form(self, call: str, first: Any, tensor: Any) -> tuple[DataType, Any]:
        """Return the type, and the tensor if the call is in place. That must suit the depth."""
        if is_local(first):
            tensor = first
        if not (is_local(tensor) or (tensor is None and isinstance(first, DataType))):
            raise Error(f"{call} takes a type such as asc.float32, or at depth 0 a LocalTensor.")
        if (tensor is not None) != self._is_in_place:
            self._core.report(
                "illegal",
                f"{call} on {self.name} does not compile: it takes a tensor at depth 0, and a type "
                "at any other.",
                f"declare the queue with depth {1 if self._is_in_place else 0}.",
            )
        return (first, None) if tensor is None else (tensor.dtype, tensor)

    def _require_depth(self, what: str) -> None:
        if self._is_in_place:
            self._core.report(
                "illegal",
                f"{self.name} has depth 0, where {what} does not compile.",
                "declare the queue with depth 1.",
            )

    def _bring_forward(self, tensor: LocalTensor) -> None:
        ready = self._ring.ready
        found = [each for each in ready if each[0].buffer is tensor.buffer]
        if not found:
            self._never_enqueued("which does not hold that tensor")
        ready.remove(found[0])
        ready.appendleft(found[0])

    def _check_room(self, buffer: Buffer) -> None:
        core, ready = self._core, self._ring.ready
        if len(ready) >= self._depth and not self._is_in_place:
            problem = f"when it already holds its depth of {self._depth}; a board drops the tensor."
            remedy = "deque first, or declare the queue with a greater depth."
        elif any(each[0].buffer is buffer for each in ready):
            problem, remedy = "of a tensor that is in it already.", "deque it first."
        else:
            return
        core.report("sync", f"enque on {self.name} {problem}", remedy, buffer=f"queue {self.name}")
        if len(ready) > core.session.max_instructions:
            core.exceed_limit()

    def _report_other_flag(self, ids: FlagIds) -> None:
        self._core.report(
            "sync",
            f"deque on {self.name} waits for another flag than the {ids.name} that enque set; a "
            "board hangs.",
            "give enque and deque the same positions.",
            buffer=f"queue {self.name}",
        )

    def _never_enqueued(self, state: str) -> NoReturn:
        self._core.fail(
            "deadlock",
            f"deque on {self.name}, {state}.",
            "enque a tensor before each deque.",
            buffer=f"queue {self.name}",
        )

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
    """A queue into the vector unit (``VECIN``), out of it (``VECOUT``), or in a cube core."""

    def __init__(
        self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0, *, name: str = ""
    ) -> None:
        target = _GM if pos in (_OUT, TPosition.CO1) else pos
        super().__init__(_FED_FROM.get(pos, pos), target, depth, name=name)
        if pos == _CALC:
            self._core.report(
                "doubtful",
                "a TQue at VECCALC fails the library's debug check. Without that check its flags "
                "lead from MTE2 to MTE3, and order no vector call.",
                "use a TBuf for scratch, or a TQue at VECIN or VECOUT.",
            )
