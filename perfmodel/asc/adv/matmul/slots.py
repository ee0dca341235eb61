"""The buffers of a Matmul object, and the flags that pass each from pipe to pipe."""

from __future__ import annotations

from ....arithmetic import round_up
from ....isa.dtypes import DataType
from ....isa.regions import BLOCK_BYTES
from ....record.ordering import Signal
from ...core import Core
from ...enums import TPosition
from ...tensors import LocalTensor, whole_tensor


def hand_over(core: Core, name: str, source: str, target: str, reason: str = "data") -> None:
    """Hold the pipe `target` until `source` has finished all that it has been given."""
    signal = Signal(name, reason)
    core.ordering.signal(core.kind.pipe_named(source), signal)
    core.ordering.wait(core.kind.pipe_named(target), signal)


class Slot:
    """A buffer that one pipe fills and another reads, with a flag each way.

    The flags take no ids. Their time is part of the library's scalar cost for a step or a load.
    """

    def __init__(self, core: Core, name: str, writer: str, reader: str) -> None:
        self._ordering, self._name = core.ordering, name
        self._writer, self._reader = core.kind.pipe_named(writer), core.kind.pipe_named(reader)
        self._freed: Signal | None = None

    def await_free(self) -> None:
        if self._freed:
            self._ordering.wait(self._writer, self._freed)

    def pass_on(self) -> None:
        self.announce()
        self.receive()

    def announce(self) -> None:
        self._filled = Signal(self._name, "data")
        self._ordering.signal(self._writer, self._filled)

    def receive(self) -> None:
        self._ordering.wait(self._reader, self._filled)

    def free(self) -> None:
        self._freed = Signal(self._name, "buffer")
        self._ordering.signal(self._reader, self._freed)


class Ring:
    """Slots that are taken in turn."""

    def __init__(
        self, core: Core, name: str, tensors: list[LocalTensor], writer: str, reader: str
    ) -> None:
        self.tensors = tensors
        self._slots = [Slot(core, name, writer, reader) for _ in tensors]
        self.turn = len(tensors) - 1

    def advance(self) -> Slot:
        self.turn = (self.turn + 1) % len(self._slots)
        return self._slots[self.turn]

    def other(self) -> tuple[Slot, LocalTensor]:
        """Return the slot whose turn is next, and its buffer."""
        turn = (self.turn + 1) % len(self._slots)
        return self._slots[turn], self.tensors[turn]

    @property
    def slot(self) -> Slot:
        return self._slots[self.turn]

    @property
    def tensor(self) -> LocalTensor:
        return self.tensors[self.turn]


class Arena:
    """An object's part of L1 or L0C. Other objects may have the same bytes."""

    def __init__(self, core: Core, space: str, start: int) -> None:
        self.core, self._space, self._next = core, space, start

    def take(self, name: str, count: int, nbytes: int, dtype: DataType) -> list[LocalTensor]:
        core = self.core
        buffers = core.spaces.lay_out(self._space, name, self._next, count, nbytes, core.where())
        self._next += count * round_up(nbytes, BLOCK_BYTES)
        return [whole_tensor(each, dtype) for each in buffers]

    def keep_from_tpipe(self, more: int = 0) -> None:
        """Have TPipe hand out only what lies past these buffers, and `more` bytes."""
        spaces = self.core.spaces
        spaces.take(self._space, max(self._next + more - spaces.spare_from(self._space), 0))


def place(
    core: Core, position: TPosition, name: str, address: int, nbytes: int, dtype: DataType
) -> LocalTensor:
    """Return a buffer at a fixed address, which every object of the core shares."""
    space = core.space_at(position)
    return whole_tensor(core.spaces.at(space, name, address, nbytes, core.where()), dtype)


def same_bytes(core: Core, position: TPosition, tensor: LocalTensor) -> LocalTensor:
    """Return a tensor as this core has it. One from a vector core only names an address."""
    buffer = tensor.buffer
    if buffer.memory is core.spaces.memories[buffer.memory.space]:
        return tensor
    nbytes = buffer.end - buffer.start
    own = place(core, position, buffer.name, buffer.start, nbytes, tensor.dtype)
    own.address, own.size = tensor.address, tensor.size
    return own


def spend(core: Core, cycles: float) -> None:
    """Charge the program for the library's own scalar code, as so many queue calls."""
    core.queue_calls += round(cycles / (core.kind.queue_cycles or 1))
