"""A cube core that multiplies for its vector cores, which send it their calls as messages."""

from __future__ import annotations

import copy
import functools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from ....arithmetic import round_down, round_up
from ....errors import Error
from ....findings import Site
from ....hardware.kinds import PROGRAM
from ....isa.dtypes import DataType, uint8
from ....isa.roster import CUBE, VECTOR
from ....isa.signals import Channel, Signalling, signalling
from ....record.scalars import as_index
from ...copies import data_copy, data_copy_pad
from ...core import Core
from ...enums import TPosition
from ...params import DataCopyExtParams
from ...tensors import GlobalAddress, GlobalTensor, LocalTensor, Tensor
from .engine import Engine
from .problem import Declaration
from .settings import unsupported
from .slots import hand_over, same_bytes
from .tiling import Cuts

Job = Callable[[Engine, int | None], None]
"""Work for the cube core. It is also told which vector core it is for, if any."""

_SYSTEM_WORKSPACE_BYTES = 16 << 20
_ROOM_ALIGNMENT = 512


class Turn(Enum):
    """When the cube core takes a message. An operand that is `ib_share` ties the vector cores."""

    ANY = "as it comes"
    ALTERNATE = "from each vector core in turn"
    JOINT = "from both vector cores at once"


class _Task(NamedTuple):
    matmul: int
    """The object's place among those registered."""
    declared: Declaration
    cuts: Cuts
    job: Job


class _Message(NamedTuple):
    site: Site
    sender: int
    """The vector core's place in its block."""
    work: _Task | Callable[[Core], None]
    turn: Turn
    request: Channel
    answer: Channel | None


@dataclass
class _Mailbox:
    senders: set[int]
    """The vector cores that have yet to return."""
    messages: deque[_Message] = field(default_factory=deque)
    latest: int = 1
    """The vector core that was last served in turn."""

    def ready(self) -> list[_Message]:
        """Return what the cube core may take next: nothing, a message, or a joint pair."""
        firsts: dict[int, _Message] = {}
        for message in self.messages:
            if firsts.setdefault(message.sender, message) is not message:
                continue
            if message.turn is Turn.ANY:
                return [message]
            if message.turn is Turn.ALTERNATE and message.sender != self.latest:
                return [message]
        if [each.turn for each in firsts.values()] == [Turn.JOINT] * 2:
            return [firsts[0], firsts[1]]
        return []

    def is_closed(self) -> bool:
        """Return whether no message can come but behind one that is already waiting."""
        return self.senders <= {each.sender for each in self.messages}


def _mailbox(core: Core) -> _Mailbox:
    empty = _Mailbox(set(range(core.session.roster.vector_cores)))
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
        core.park(lambda: bool(box.ready()) or box.is_closed())
        if not (taken := box.ready()):
            break
        for message in taken:
            box.messages.remove(message)
            core.site = message.site
            core.signal_cores(PROGRAM, _end(message.request, raises=False))
        first = taken[0]  # of a joint pair, the second vector core's arguments are never sent
        if first.turn is Turn.ALTERNATE:
            box.latest = first.sender
        if isinstance(task := first.work, _Task):
            half = first.sender if any(task.cuts.second_halves) else 0
            if (key := (task.matmul, task.cuts, half)) not in engines:
                engines[key] = Engine(core, task.declared, task.cuts, half)
            task.job(engines[key], first.sender)
        else:
            task(core)
        for message in taken:
            if message.answer:
                core.signal_cores(core.kind.pipe_named("FIX"), _end(message.answer, raises=True))
    if box.messages:
        core.site, turn = box.messages[0].site, box.messages[0].turn
        core.fail(
            "deadlock",
            f"with ib_share the cube core takes calls {turn.value}, and the other vector "
            "core makes no call to match this one.",
            "call it as often on both. One that has no work passes fake_msg=True.",
        )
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
        self._courier = Client(self, None)
        core.send_to_l1 = self._send_to_l1
        core.on_finish.append(self._close)
        core.session.assumed.add("cross-core flags")

    def _close(self) -> None:
        self.box.senders.remove(self.core.seat.place)

    def _send_to_l1(self, dst: LocalTensor, src: Tensor, form: Any) -> bool:
        """Have the cube core make a copy to L1. Return False if MTE3 has a path of its own."""
        core = self.core
        if isinstance(src, LocalTensor):
            if core.chip.holds("direct_paths") and core.session.roster.vector_cores == 2:
                return False
            if not hasattr(form, "__index__"):
                raise unsupported(f"a copy from UB to L1 with {type(form).__name__}, through GM")
            form = as_index(form)
            room = self.room(("L1", dst.address), form, src.dtype)
            hand_over(core, "a copy to L1", "V", "MTE3")
            data_copy(room, src, form)
            src = room
        target, source, form = dst[0:], src[0:], copy.copy(form)

        def copy_to_l1(cube: Core) -> None:
            data_copy(same_bytes(cube, TPosition.A1, target), source, form)
            hand_over(cube, "a vector core's copy to L1", "MTE2", "MTE1")

        self._courier.follow_stores()
        self._courier.send(copy_to_l1, False, Turn.ANY)
        return True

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
    """One Matmul object's messages, or without a `number` those that ask for copies to L1.

    Each request has at most one answer, and they keep order.
    """

    def __init__(self, connection: Connection, number: int | None) -> None:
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

    def post(
        self,
        declared: Declaration,
        cuts: Cuts,
        job: Job,
        is_answered: bool = True,
        turn: Turn = Turn.ANY,
    ) -> None:
        assert self._number is not None
        self.send(_Task(self._number, declared, cuts, job), is_answered, turn)

    def follow_stores(self) -> None:
        """Have the next requests wait for MTE3, which may be writing what they read."""
        self._sender = self._core.kind.pipe_named("MTE3")

    def send(self, work: _Task | Callable[[Core], None], is_answered: bool, turn: Turn) -> None:
        core = self._core
        if core.session.roster.vector_cores == 1:
            turn = Turn.ANY
        if core.session.predictor:  # the cube core must get every message, so none is skipped
            core.session.predictor.depends_on_data()
        # Messages queue up in memory, so they are not held to what one flag's counter can count.
        lane = self._unconfirmed // core.chip.limits["cross_core_sets_ahead"].most
        self._unconfirmed += 1
        self._unanswered += 1
        place, name = core.seat.place, "L1" if self._number is None else f"Matmul {self._number}"
        request = _channel(f"a request to {name}", VECTOR, place, lane)
        answer = _channel(f"the answer of {name}", CUBE, place, lane) if is_answered else None
        if answer:
            self._answers.append(answer)
        core.signal_cores(self._sender, _end(request, raises=True))
        message = _Message(core.where(), place, work, turn, request, answer)
        self._connection.box.messages.append(message)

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
            self.follow_vector_calls()
        return self._room("c", count, dtype)

    def follow_vector_calls(self) -> None:
        if self._sender == self._core.kind.pipe_named("MTE3"):
            hand_over(self._core, "room for the Matmul's result", "V", "MTE3", "buffer")
        else:
            self._sender = self._core.kind.pipe_named("V")

    def sent(self, role: str, tensor: LocalTensor, unposted: int) -> GlobalTensor:
        """Copy an operand to GM, clear of those of the products that are still to be done."""
        place = self._room(f"{role} {unposted + self._unanswered}", tensor.size, tensor.dtype)
        hand_over(self._core, "the Matmul's operand", "V", "MTE3")
        if self.is_direct:  # on a board MTE3 waits for room in L1, and the cube core for MTE3
            hand_over(self._core, "room for the Matmul's operand", "MTE2", "MTE3", "buffer")
            self.follow_stores()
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
