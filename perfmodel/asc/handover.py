"""One core waiting for one other: `ib_set` and `ib_wait`, and taking turns by block number.

On a board these poll counters in GM. Here a signal stands for each counter, as in the software
`sync_all`, so the workspaces are checked but not written.
"""

from __future__ import annotations

from collections import Counter

from ..errors import Error
from ..hardware.kinds import PROGRAM
from ..isa.regions import BLOCK_BYTES
from ..isa.roster import CUBE, VECTOR
from ..isa.signals import Channel, signalling
from ..record.scalars import as_index
from .core import Core, current
from .sync import holds_counters, require_zero
from .tensors import GlobalTensor, LocalTensor, is_local


def ib_set(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    block_idx: int,
    event_id: int,
    is_aiv_only: bool = True,
) -> None:
    """Drain this core's pipes, and raise its flag `event_id` for the `ib_wait` of another."""
    _use_flag("ib_set", gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only)


def ib_wait(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    block_idx: int,
    event_id: int,
    is_aiv_only: bool = True,
) -> None:
    """Drain this core's pipes, and wait for the `ib_set` of core `block_idx`."""
    _use_flag("ib_wait", gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only)


def _use_flag(
    call: str, shared: GlobalTensor, own: LocalTensor, block: int, event: int, is_aiv_only: bool
) -> None:
    core = current()
    if core.seat.kind == CUBE:
        core.count_call()
        return
    block, event, cores, raises = as_index(block), as_index(event), _cores(core), call == "ib_set"
    if not 0 <= block < cores or event < 0:
        raise Error(
            f"{call} names flag {event} of core {block}, and {cores} were launched. Check both."
        )
    if raises and block != core.seat.number:
        raise Error("ib_set on another core's flag is unsupported. Pass asc.get_block_idx().")
    # A second set would wait for whichever core clears the first, which no signal can say.
    if _count(core, call, block, event) > 1:
        raise Error(
            f"a second {call} of flag {event} of core {block} in one launch is unsupported. Give "
            "each its own event_id."
        )
    slot = core.session.block_count * (1 if is_aiv_only else 2) * event + block
    if _are_usable(core, call, shared, own, slot + 1, 1) and raises:
        require_zero(core, call, shared[slot * BLOCK_BYTES // shared.dtype.itemsize :])
    remedy = f"call ib_set with block_idx {block} and event_id {event} on that core."
    _signal(core, call, _channel(f"flag {event}", block, "call ib_set", remedy), raises)


def init_determine_compute_workspace(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Prepare for `wait_pre_block` and `notify_next_block`. Every core calls it first."""
    if core := _taking_turns("init_determine_compute_workspace", gm_workspace, ub_workspace):
        core.drain("init_determine_compute_workspace")


def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Wait for the core before this one to notify it. Core 0 follows the last of a round."""
    if not (core := _taking_turns("wait_pre_block", gm_workspace, ub_workspace)):
        return
    number = core.seat.number
    if number == 0 and _count(core, "wait_pre_block") == 1:
        core.drain("wait_pre_block")
    else:
        _signal(core, "wait_pre_block", _turn((number - 1) % _cores(core)), raises=False)


def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Drain this core's pipes, and let the next core past its `wait_pre_block`."""
    if core := _taking_turns("notify_next_block", gm_workspace, ub_workspace):
        _signal(core, "notify_next_block", _turn(core.seat.number), raises=True)


def _taking_turns(call: str, shared: GlobalTensor, own: LocalTensor) -> Core | None:
    """Return the core if it takes part, as cube cores do not."""
    core = current()
    if core.seat.kind == CUBE:
        core.count_call()
        return None
    if core.session.roster.is_mixed:
        raise Error(f"{call} in a mixed kernel is unsupported. Use cross-core flags.")
    # UB has one more block, for the number of the round.
    _are_usable(core, call, shared, own, _cores(core), _cores(core) + 1)
    return core


def _cores(core: Core) -> int:
    return len(core.session.roster.of_kind(core.seat.kind))


def _count(core: Core, *key: object) -> int:
    """Return how often the launch has come here with `key`, this time included."""
    counts: Counter[object] = core.session.shared.setdefault(_count, Counter())
    counts[key] += 1
    return counts[key]


def _are_usable(
    core: Core, call: str, shared: GlobalTensor, own: LocalTensor, in_gm: int, in_ub: int
) -> bool:
    """`in_gm` and `in_ub` are the blocks of 32 bytes that each workspace needs."""
    if not isinstance(shared, GlobalTensor) or not is_local(own):
        raise Error(f"{call} takes a workspace in GM, and then one in UB.")
    fits = holds_counters(core, call, shared, in_gm * BLOCK_BYTES)
    return holds_counters(core, call, own, in_ub * BLOCK_BYTES) and fits


def _turn(block: int) -> Channel:
    remedy = "on every core, follow each wait_pre_block with one notify_next_block."
    return _channel("turn", block, "call notify_next_block", remedy)


def _channel(name: str, block: int, act: str, remedy: str) -> Channel:
    return Channel(
        f"{name} of core {block}",
        1,
        "launch.sync_all_ns",
        f"{act}, which is waited for",
        remedy,
        is_one_group=True,
        kind=VECTOR,
        first=block,
    )


def _signal(core: Core, call: str, channel: Channel, raises: bool) -> None:
    core.session.assumed.add("signals through GM, which are given the time of sync_all")
    core.drain(call)
    core.signal_cores(PROGRAM, signalling(call, channel, raises=raises, awaits=not raises))
