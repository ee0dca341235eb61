"""Where a kernel's tiles lie in UB, and how their buffers pass between pipes."""

from __future__ import annotations

from collections import Counter

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, round_up

from ..common.buffers import scratch
from ..common.flags import hand_over

_IN, _OUT = asc.TPosition.VECIN, asc.TPosition.VECOUT
_FLAGS = {
    # a queue's ends: the flag that says a buffer is filled, and the one that says it is free
    (_IN, _IN): (asc.HardEvent.MTE2_V, asc.HardEvent.V_MTE2),
    (_OUT, _OUT): (asc.HardEvent.V_MTE3, asc.HardEvent.MTE3_V),
    (_IN, _OUT): (asc.HardEvent.MTE2_MTE3, asc.HardEvent.MTE3_MTE2),
}


class PipedUb:
    """A `TPipe` and its queues, as in the vendor's Ascend C kernels."""

    def __init__(self) -> None:
        self._pipe = asc.TPipe()

    def scratch(self, name: str, nbytes: int) -> asc.LocalTensor:
        return scratch(self._pipe, name, asc.uint8, nbytes)

    def queue(
        self, name: str, source: asc.TPosition, target: asc.TPosition, count: int, nbytes: int
    ) -> asc.TQueBind:
        is_plain = source is target
        queue = asc.TQue(source, name=name) if is_plain else asc.TQueBind(source, target, name=name)
        self._pipe.init_buffer(queue, count, nbytes)
        return queue

    def hand_over(self, event: asc.HardEvent) -> None:
        hand_over(event)

    def close(self) -> None:
        """The `TPipe` waits for its own flags."""


class Ring:
    """Buffers that are used in turn, with the calls of a queue that holds one at a time."""

    def __init__(
        self,
        slots: list[tuple[asc.LocalTensor, int]],
        filled: asc.HardEvent,
        freed: asc.HardEvent,
    ) -> None:
        """Each slot is a buffer and the id of its `freed` flag."""
        self._slots, self._filled, self._freed = slots, filled, freed
        for _, flag in slots:
            asc.set_flag(freed, flag)

    def alloc_tensor(self, dtype: asc.DataType) -> asc.LocalTensor:
        self._slots.append(self._slots.pop(0))
        tensor, flag = self._slots[-1]
        asc.wait_flag(self._freed, flag)
        if tensor.dtype is not dtype:
            tensor = tensor.reinterpret_cast(dtype)
            self._slots[-1] = tensor, flag
        return tensor

    def enque(self, _: asc.LocalTensor) -> None:
        asc.set_flag(self._filled, 0)

    def deque(self, _: asc.DataType) -> asc.LocalTensor:
        asc.wait_flag(self._filled, 0)
        return self._slots[-1][0]

    def free_tensor(self, _: asc.LocalTensor) -> None:
        asc.set_flag(self._freed, self._slots[-1][1])

    def close(self) -> None:
        for _, flag in self._slots:
            asc.wait_flag(self._freed, flag)


class StaticUb:
    """Fixed addresses and flags with no `TPipe`, as a code generator leaves them."""

    def __init__(self) -> None:
        asc.init_soc_state()
        self._end = 0
        self._flags_taken: Counter[asc.HardEvent] = Counter()
        self._rings: list[Ring] = []

    def scratch(self, name: str, nbytes: int) -> asc.LocalTensor:
        start, size = self._end, round_up(nbytes, BLOCK_BYTES)
        self._end += size
        return asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, start, size, name=name)

    def queue(
        self, name: str, source: asc.TPosition, target: asc.TPosition, count: int, nbytes: int
    ) -> Ring:
        filled, freed = _FLAGS[source, target]
        names = [name] if count == 1 else [f"{name}[{slot}]" for slot in range(count)]
        first = self._flags_taken[freed]
        self._flags_taken[freed] += count
        slots = [(self.scratch(each, nbytes), flag) for flag, each in enumerate(names, first)]
        self._rings.append(Ring(slots, filled, freed))
        return self._rings[-1]

    def hand_over(self, event: asc.HardEvent) -> None:
        asc.set_flag(event, self._flags_taken[event])
        asc.wait_flag(event, self._flags_taken[event])

    def close(self) -> None:
        """Take down the flags, which would otherwise leak into the next kernel."""
        for ring in self._rings:
            ring.close()


Ub = PipedUb | StaticUb


def built_in_ub(has_mutexes: bool) -> Ub:
    """The vendor's element-wise operators are Ascend C on the 950, but TBE's output on the 910B."""
    return PipedUb() if has_mutexes else StaticUb()
