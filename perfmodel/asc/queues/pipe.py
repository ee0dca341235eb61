"""`TPipe`, which hands out UB, and the pools that hand out a part of it again and again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from ...arithmetic import round_up
from ...errors import Error
from ...isa.regions import BLOCK_BYTES, Buffer
from ...record.ordering import Signal
from ...record.scalars import as_index
from ..core import Core, current
from ..enums import HardEvent, TPosition
from ..limits import check_range
from ..state.mutexes import Gate
from .owners import Owner, TBuf
from .queue import TQueBind

_OWN_FLAGS = 3


class _Allocator:
    """What a `TPipe` and a pool have in common."""

    _core: Core
    _queues: list[TQueBind]

    def init_buffer(
        self,
        que: TQueBind | TBuf | None = None,
        num: int = 0,
        len: int | None = None,
        *,
        buf: TBuf | None = None,
    ) -> None:
        """Give a queue `num` buffers of `len` bytes, or a `TBuf` its bytes."""
        owner = que or buf
        if isinstance(owner, TBuf):
            num, len = 1, num if len is None else len
        if not isinstance(owner, TQueBind | TBuf) or len is None:
            raise Error("call init_buffer(queue, buffers, bytes) or init_buffer(tbuf, bytes).")
        count, size = as_index(num), round_up(as_index(len), BLOCK_BYTES)
        if count < 1 or len < 0:
            raise Error(f"{owner.name} cannot have {count} buffers of {len} bytes.")
        self._count(owner, count)
        core, first = self._core, self._take(owner, count * size)
        buffers = core.spaces.lay_out(owner.space, owner.name, first, count, size, core.where())
        self._give(owner, buffers)

    def init_buf_pool(
        self, buf_pool: TBufPool, len: int = 0, share_buf: TBufPool | None = None
    ) -> None:
        """Give a pool `len` bytes of its own, or else the same bytes as `share_buf`."""
        if not isinstance(buf_pool, TBufPool) or not isinstance(share_buf, TBufPool | None):
            raise Error("call init_buf_pool(pool, bytes) or init_buf_pool(pool, bytes, other).")
        size = round_up(as_index(len), BLOCK_BYTES)
        if size < 1:
            raise Error(f"{buf_pool.name} cannot have {len} bytes.")
        if share_buf:
            buf_pool.share(share_buf, size)
        else:
            buf_pool.receive(self._take(buf_pool, size), size, self._mutexes_for(buf_pool))

    def _give(self, owner: TQueBind | TBuf, buffers: list[Buffer]) -> None:
        if isinstance(owner, TBuf):
            owner.receive(buffers)
            return
        has_mutexes = self._core.chip.holds("queues_use_mutexes")
        owner.receive(buffers, [self._mutex(owner) if has_mutexes else Gate() for _ in buffers])
        if owner not in self._queues:
            self._queues.append(owner)

    def _await_freed(self) -> None:
        for queue in self._queues:
            queue.await_freed(gives_ids_back=False)
        self._queues = []

    def _barriers(self, *pipes: str) -> None:
        for name in pipes:
            self._core.count_call()
            self._core.ordering.barrier(self._core.kind.pipe_named(name))

    def _count(self, owner: Owner, buffers: int) -> None:
        raise NotImplementedError

    def _take(self, owner: Owner, nbytes: int) -> int:
        raise NotImplementedError

    def _mutex(self, queue: TQueBind) -> Gate:
        raise NotImplementedError

    def _mutexes_for(self, pool: TBufPool) -> list[Gate]:
        raise NotImplementedError


class TPipe(_Allocator):
    """Hands out UB, from address 0 upwards, and flag ids."""

    _buffer_count: int
    _is_alive: bool
    _holds_flags: bool
    _tscm_bytes = 0
    _is_declared: bool
    """Whether the kernel has made it, rather than just asked for it with `get_tpipe_ptr`."""

    def __new__(cls) -> Self:
        """A core has one UB and one set of ids, so all its `TPipe`s are the same object."""
        core = current()
        if isinstance(core.tpipe, cls):
            return core.tpipe
        self = core.tpipe = super().__new__(cls)
        core.block.has_pipe = True
        self._core, self._queues, self._buffer_count = core, [], 0
        self._is_alive, self._is_declared, self._holds_flags = True, False, False
        return self

    def __init__(self) -> None:
        if not self._is_alive:
            self._start_again()
        elif self._is_declared:
            self._core.report(
                "illegal",
                "a second TPipe is made while the first is alive, which can hang a board.",
                "use the first, from get_tpipe_ptr(), or call its destroy() before.",
            )
        self._is_declared = True
        self._core.reset_modes()
        self._set_own_flags()

    def _set_own_flags(self) -> None:
        """On a cube core, take and set the flags that the Matmul object starts by waiting for."""
        core = self._core
        if core.cube and not self._holds_flags:
            self._holds_flags = True
            for _ in range(_OWN_FLAGS):
                core.flags.set(HardEvent.M_MTE1, core.flags.reserve(HardEvent.M_MTE1))

    def finish(self) -> None:
        """Wait for the flags that it set itself, as its destructor does."""
        if self._holds_flags:
            self._holds_flags = False
            for number in range(_OWN_FLAGS):
                self._core.flags.wait(HardEvent.M_MTE1, number)
                self._core.flags.release(HardEvent.M_MTE1, number)

    def init_buffer_at(self, que: TQueBind, places: Sequence[tuple[int, int]]) -> None:
        """Give a queue buffers of the kernel's own choosing, each an address and a size."""
        core = self._core
        places = [(as_index(address), as_index(size)) for address, size in places]
        if not isinstance(que, TQueBind) or not places or min(map(min, places)) < 0:
            raise Error("call init_buffer_at(queue, [(address, bytes), ...]).")
        self._count(que, len(places))
        buffers = []
        for slot, (address, size) in enumerate(places):
            name = f"{que.name}[{slot}]"
            buffers += core.spaces.lay_out(que.space, name, address, 1, size, core.where())
        self._give(que, buffers)

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Return the lowest flag id that nobody has taken, without taking it."""
        return self._core.flags.free_id(event)

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """Reserve a flag id until `release_event_id`."""
        return self._core.flags.reserve(event)

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        self._core.flags.release(event, as_index(id))

    def reset(self) -> None:
        """Hand out UB and ids from 0 again, and turn modes off. This is no barrier."""
        core = self._core
        self._await_freed()
        self.finish()
        if core.chip.holds("queues_use_mutexes") and not core.cube:
            computed = Signal("TPipe.reset", "data")
            core.ordering.signal(core.kind.pipe_named("V"), computed)
            core.ordering.wait(core.kind.pipe_named("MTE3"), computed)
            self._barriers("MTE2", "MTE3")
        core.reset_modes()
        self._start_again()

    def destroy(self) -> None:
        """Wait for every pipe. After that, `init` or a new `TPipe` starts afresh."""
        self._await_freed()
        self.finish()
        self._core.drain("TPipe.destroy")
        self._is_alive = False

    def init(self) -> None:
        """Hand out UB and ids from 0 again, without waiting for anything."""
        if any(queue.has_flags_set() for queue in self._queues):
            self._core.report(
                "sync",
                "TPipe.init forgets the flags of freed buffers, which stay set for the next user "
                "of their ids.",
                "call destroy first, or use reset.",
            )
        self.finish()
        self._start_again()

    def _start_again(self) -> None:
        core = self._core
        for queue in core.queues:
            queue.report_leftovers()
        core.spaces.start_again()
        core.flags.release_all()
        core.mutexes.release_all()
        self._queues, self._buffer_count, self._is_alive = [], 0, True
        self._tscm_bytes = 0
        self._set_own_flags()

    def _count(self, owner: Owner, buffers: int) -> None:
        core = self._core
        if not self._is_alive:
            core.report(
                "illegal", "the TPipe is used after destroy.", "call its init() after destroy()."
            )
            self._start_again()
        self._buffer_count += buffers
        if self._buffer_count > (most := core.chip.limits["pipe_buffers"].most):
            core.fail(
                "sync",
                f"{owner.name} brings the kernel to {self._buffer_count} buffers, and the limit "
                f"is {most}.",
                "use fewer buffers a queue, or merge small ones and address them by offset.",
            )
        if isinstance(owner, TQueBind) and core.chip.holds("queues_use_mutexes"):
            self._check_position(owner, buffers)

    def _check_position(self, queue: TQueBind, buffers: int) -> None:
        """With flags, this limit is the ids' own, and is reported when they run out."""
        core = self._core
        buffers += sum(each.buffers_beside(queue) for each in self._queues if each is not queue)
        if buffers > (most := core.chip.limits["position_buffers"].most):
            core.report(
                "doubtful",
                f"{queue.name} brings its position to {buffers} buffers. The vendor's manual "
                f"allows {most}, though its library for {core.chip.name} has no such limit.",
                "use fewer buffers a queue, or merge small ones and address them by offset.",
            )

    def _take(self, owner: Owner, nbytes: int) -> int:
        if self._core.allocated:
            report_two_allocators(self._core)
        core = self._core
        if owner.is_at(TPosition.TSCM) and not core.cube:
            # From the top of L1, clear of the Matmul objects, with a part for each vector core.
            cores = core.session.roster.vector_cores
            self._tscm_bytes += cores * nbytes
            first = core.spaces.memories[owner.space].size - self._tscm_bytes
            if first < 0:
                core.fail(
                    "ub_overflow",
                    f"the TSCM buffers of {cores} vector cores need {self._tscm_bytes} B, but the "
                    f"limit of L1 is {first + self._tscm_bytes} B.",
                    "shrink them. Each vector core has its own.",
                )
            return first + core.seat.place * nbytes
        return core.spaces.take(owner.space, nbytes)

    @property
    def has_buffers(self) -> bool:
        """One that has no buffers is in no allocator's way."""
        return self._buffer_count > 0

    def _mutex(self, queue: TQueBind) -> Gate:
        return self._core.mutexes.reserve(queue.name)

    def _mutexes_for(self, pool: TBufPool) -> list[Gate]:
        if not self._core.chip.holds("queues_use_mutexes"):
            return []
        return [self._core.mutexes.reserve(pool.name) for _ in range(pool.buf_id_size)]


def get_tpipe_ptr() -> TPipe:
    """Return the kernel's `TPipe`."""
    pipe: TPipe = current().tpipe or TPipe.__new__(TPipe)
    return pipe


def report_two_allocators(core: Core) -> None:
    core.report(
        "illegal",
        "a memory has one LocalMemAllocator or one TPipe: each hands it out from address 0.",
        "take every buffer from the first.",
    )


class TBufPool(Owner, _Allocator):
    """A part of UB with room for `buf_id_size` buffers. Pools may share their bytes in turn."""

    def __init__(
        self, pos: TPosition = TPosition.VECCALC, buf_id_size: int = 4, *, name: str = ""
    ) -> None:
        super().__init__(name, pos)
        self.buf_id_size = as_index(buf_id_size)
        remedy = "split the buffers between two pools."
        check_range(self._core, "pool_buffers", self.buf_id_size, "buf_id_size", remedy)
        self._queues = []
        self._bytes: range | None = None
        self._next = self._buffer_count = 0
        self._gates: list[Gate] = []
        """The mutexes that it has left to give."""
        self._is_lost = False

    def receive(self, start: int, size: int, gates: list[Gate]) -> None:
        self._bytes, self._next, self._gates = range(start, start + size), start, gates
        self._is_lost = False

    def share(self, other: TBufPool, size: int) -> None:
        shared = other._range()
        if size > len(shared):
            self._core.report(
                "ub_overflow",
                f"{self.name} asks for {size} B of {other.name}, which has {len(shared)} B.",
                "give the first of the pools that share the size of the largest.",
            )
        other._require_place()
        self.receive(shared.start, len(shared), other._gates.copy())

    def reset(self) -> None:
        """End the pool's turn. This is no barrier between pipes."""
        self._await_freed()
        if self._core.chip.holds("queues_use_mutexes"):
            self._barriers("MTE2", "MTE3", "V")
        self._next, self._buffer_count = self._range().start, 0
        self._is_lost = self._core.chip.holds("pool_reset_forgets_place")

    def _range(self) -> range:
        if self._bytes is None:
            raise Error(f"{self.name} has no bytes. Pass it to init_buf_pool first.")
        return self._bytes

    def _require_place(self) -> None:
        if self._is_lost and self._range().start:
            self._core.report(
                "illegal",
                f"on {self._core.chip.name}, reset made {self.name} forget its place, so a board "
                "would hand out UB from address 0.",
                "go on with the buffers that it had, or pass it to init_buf_pool again.",
            )

    def _count(self, owner: Owner, buffers: int) -> None:
        self._buffer_count += buffers
        if self._buffer_count > self.buf_id_size:
            self._core.report(
                "illegal",
                f"{owner.name} brings {self.name} to {self._buffer_count} buffers, and it has room "
                f"for {self.buf_id_size}.",
                "declare the pool with a greater buf_id_size.",
            )

    def _take(self, owner: Owner, nbytes: int) -> int:
        span, first = self._range(), self._next
        self._require_place()
        self._next += nbytes
        if self._next > span.stop:
            self._core.report(
                "ub_overflow",
                f"{owner.name} brings {self.name} to {self._next - span.start} B, and it has "
                f"{len(span)} B.",
                "give the pool more bytes in init_buf_pool, or shrink the buffers.",
            )
        return first

    def _mutex(self, queue: TQueBind) -> Gate:
        if self._gates:
            return self._gates.pop(0)
        if self._buffer_count <= self.buf_id_size:
            self._core.report(
                "sync",
                f"{self.name} has no mutex left for {queue.name}: reset gives none back, and a "
                "shared pool gets only those that the other has not used.",
                "call init_buf_pool for all pools first, and init_buffer once for each queue.",
            )
        return Gate()

    def _mutexes_for(self, pool: TBufPool) -> list[Gate]:
        if self._core.chip.holds("queues_use_mutexes"):
            self._count(pool, pool.buf_id_size)
        return self._gates.copy()
