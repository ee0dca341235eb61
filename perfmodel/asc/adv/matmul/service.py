"""A cube core that multiplies for its vector cores, which send it their calls as messages."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ....arithmetic import round_down, round_up
from ....errors import Error
from ....findings import Site
from ....hardware.kinds import PROGRAM
from ....isa.dtypes import DataType, uint8
from ....isa.roster import CUBE, VECTOR
from ....isa.signals import Channel, Signalling, signalling
from ...copies import data_copy_pad
from ...core import Core
from ...params import DataCopyExtParams
from ...tensors import GlobalAddress, GlobalTensor, LocalTensor
from .engine import Engine
from .problem import Declaration
from .slots import hand_over
from .tiling import Cuts

Job = Callable[[Engine, int | None], None]
"""Work for the cube core. It is also told which vector core it is for, if any."""

_SYSTEM_WORKSPACE_BYTES = 16 << 20
_ROOM_ALIGNMENT = 512


class _Message(NamedTuple):
    site: Site
    sender: int
    """The vector core's place in its block."""
    matmul: int
    """The object's place among those registered."""
    declared: Declaration
    cuts: Cuts
    job: Job
    request: Channel
    answer: Channel | None


@dataclass
class _Mailbox:
    senders: int
    """The vector cores that have yet to return."""
    messages: deque[_Message] = field(default_factory=deque)


def _mailbox(core: Core) -> _Mailbox:
    empty = _Mailbox(core.session.roster.vector_cores)
    box: _Mailbox = core.session.shared.setdefault((_Mailbox, core.seat.block), empty)
    return box


@functools.cache
def _channel(name: str, sender: str, place: int, lane: int) -> Channel:
    return Channel(
        name + "'" * lane,
        0,
        "launch.pair_flag_ns",
        f"send {name}",
        "call register_matmul on every core, before the kernel branches on their kind.",
        kind=sender,
        to=VECTOR if sender == CUBE else CUBE,
        place=place,
    )


def _end(channel: Channel, raises: bool) -> Signalling:
    name = "matmul_send" if raises else "matmul_receive"
    return signalling(name, channel, raises=raises, awaits=not raises)


def serve(core: Core) -> None:
    """Do each job as it comes, until all of this cube core's vector cores have returned."""
    box, engines, own_site = _mailbox(core), dict[object, Engine](), core.site
    while True:
        core.park(lambda: bool(box.messages) or not box.senders)
        if not box.messages:
            break
        message = box.messages.popleft()
        core.site = message.site
        core.signal_cores(PROGRAM, _end(message.request, raises=False))
        half = message.sender if any(message.cuts.second_halves) else 0
        if (key := (message.matmul, message.cuts, half)) not in engines:
            engines[key] = Engine(core, message.declared, message.cuts, half)
        message.job(engines[key], message.sender)
        if message.answer:
            core.signal_cores(core.kind.pipe_named("FIX"), _end(message.answer, raises=True))
    core.site = own_site


def tensor_at(address: GlobalAddress, dtype: DataType) -> GlobalTensor:
    tensor = GlobalTensor()
    tensor.set_global_buffer(address.reinterpret_cast(dtype))
    return tensor


class Connection:
    """A vector core's way to its cube core, and its part of the workspace."""

    def __init__(self, core: Core, workspace: GlobalAddress | None, via_ssbuf: bool) -> None:
        self.core, self.box, self._workspace = core, _mailbox(core), workspace
        has_both = core.session.roster.vector_cores == 2
        self.is_direct = via_ssbuf and has_both and core.chip.holds("direct_paths")
        """Whether a board would pass messages and local tensors within the block, not by GM."""
        self._rooms: dict[object, range] = {}
        self._taken = 0
        if isinstance(workspace, GlobalAddress) and not workspace.buffer.role:
            workspace.buffer.role = "workspace"  # so an operand's unwritten padding may pass
        core.on_finish.append(self._close)
        core.session.assumed.add("cross-core flags")

    def _close(self) -> None:
        self.box.senders -= 1

    def room(self, purpose: object, count: int, dtype: DataType) -> GlobalTensor:
        """Return GM for a local tensor to pass through."""
        core, workspace, nbytes = self.core, self._workspace, count * dtype.bits // 8
        if not isinstance(workspace, GlobalAddress):
            raise Error(
                "a Matmul passes local tensors through the workspace in GM, and has none. Give "
                "the kernel a workspace of 16 MiB, and register_matmul its address."
            )
        if nbytes > len(self._rooms.get(purpose, ())):
            self._rooms[purpose] = range(self._taken, self._taken + nbytes)
            self._taken += round_up(nbytes, _ROOM_ALIGNMENT)
        size = min(workspace.buffer.end - workspace.address, _SYSTEM_WORKSPACE_BYTES)
        cores = len(core.session.roster.of_kind(VECTOR))
        part = round_down(size // cores, _ROOM_ALIGNMENT)
        if self._taken > part:
            core.fail(
                "out_of_bounds",
                f"each of {cores} vector cores passes {self._taken} B through the Matmul's "
                f"workspace, which has {size} B in all.",
                "give register_matmul a workspace of 16 MiB, or use a smaller base.",
            )
        start = core.seat.number * part + self._rooms[purpose].start
        return tensor_at(workspace.reinterpret_cast(uint8) + start, dtype)


class Client:
    """One Matmul object's messages. Each request has at most one answer, and they keep order."""

    def __init__(self, connection: Connection, number: int) -> None:
        self._connection, self._core, self._number = connection, connection.core, number
        self._answers: deque[Channel] = deque()
        self._unconfirmed = 0
        """The requests since the program last knew that the cube core had caught up."""
        self._unanswered = 0
        """Those since any pipe knew it."""
        self.is_direct, pipe_named = connection.is_direct, connection.core.kind.pipe_named
        # Through GM a request is a copy from UB, which follows the kernel's own stores, and the
        # program waits for the answer. Otherwise the program writes it, and only loads wait.
        self._sender = PROGRAM if self.is_direct else pipe_named("MTE3")
        self._waiter = pipe_named("MTE2") if self.is_direct else PROGRAM

    def post(self, declared: Declaration, cuts: Cuts, job: Job, is_answered: bool = True) -> None:
        core = self._core
        if core.session.predictor:  # the cube core must get every message, so none is skipped
            core.session.predictor.depends_on_data()
        # Messages queue up in memory, so they are not held to what one flag's counter can count.
        lane = self._unconfirmed // core.chip.limits["cross_core_sets_ahead"].most
        self._unconfirmed += 1
        self._unanswered += 1
        place, name = core.seat.place, f"Matmul {self._number}"
        request = _channel(f"a request to {name}", VECTOR, place, lane)
        answer = _channel(f"the answer of {name}", CUBE, place, lane) if is_answered else None
        if answer:
            self._answers.append(answer)
        core.signal_cores(self._sender, _end(request, raises=True))
        self._connection.box.messages.append(
            _Message(core.where(), place, self._number, declared, cuts, job, request, answer)
        )

    def await_answer(self) -> None:
        """Wait for the earliest answer, unless `await_all` has taken it."""
        if self._answers:
            self._core.signal_cores(self._waiter, _end(self._answers.popleft(), raises=False))
            if not self._answers:
                self._unanswered = 0
                self._unconfirmed *= self._waiter != PROGRAM

    def await_all(self) -> None:
        while self._answers:
            self.await_answer()

    def _room(self, role: str, count: int, dtype: DataType) -> GlobalTensor:
        return self._connection.room((self._number, role), count, dtype)

    def room_for_result(self, count: int, dtype: DataType) -> GlobalTensor:
        """Return where the next request is to leave a result that is meant for UB."""
        if self.is_direct:  # on a board the Fixpipe waits for V, and then writes UB itself
            if self._sender == self._core.kind.pipe_named("MTE3"):
                hand_over(self._core, "room for the Matmul's result", "V", "MTE3", "buffer")
            else:
                self._sender = self._core.kind.pipe_named("V")
        return self._room("c", count, dtype)

    def sent(self, role: str, tensor: LocalTensor, unposted: int) -> GlobalTensor:
        """Copy an operand to GM, clear of those of the products that are still to be done."""
        place = self._room(f"{role} {unposted + self._unanswered}", tensor.size, tensor.dtype)
        hand_over(self._core, "the Matmul's operand", "V", "MTE3")
        if self.is_direct:  # on a board MTE3 waits for room in L1, and the cube core for MTE3
            hand_over(self._core, "room for the Matmul's operand", "MTE2", "MTE3", "buffer")
            self._sender = self._core.kind.pipe_named("MTE3")
        data_copy_pad(place, tensor, DataCopyExtParams(1, tensor.get_length()))
        return place

    def fetch(self, tensor: LocalTensor, place: GlobalTensor, count: int) -> None:
        """Copy a result into UB. The library orders it before vector calls, and nothing else."""
        if inserted := self._core.inserted:
            inserted.is_paused = True
        data_copy_pad(tensor, place, DataCopyExtParams(1, count * tensor.dtype.itemsize))
        if inserted:
            inserted.is_paused = False
        hand_over(self._core, "the Matmul's result", "MTE2", "V")
