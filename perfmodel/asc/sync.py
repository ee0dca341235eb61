"""Flags, mutexes and barriers."""

from __future__ import annotations

from ..errors import Error
from ..hardware.kinds import PROGRAM
from ..isa.access import bytes_of
from ..isa.operations import CLEAN_CACHE
from ..isa.regions import BLOCK_BYTES, Region
from ..isa.roster import CUBE
from ..record.scalars import as_index
from .copies import data_copy
from .core import Core, current
from .enums import CacheLine, DcciDst, HardEvent, MemDsbT, PipeID
from .limits import check_type
from .state.cross_core import ACROSS, IDS, ONE_TO_ONE
from .tensors import GlobalTensor, LocalTensor, is_local

_PIPE_NAMES = {pipe: pipe.name.removeprefix("PIPE_") for pipe in PipeID if pipe != PipeID.PIPE_ALL}


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Raise a flag once everything so far on its source pipe has finished."""
    core = current()
    if core.inserted:
        core.report(
            "doubtful",
            "pyasc's insert_sync, which LocalTensorAuto implies, removes a kernel's own flags. "
            "The model keeps them.",
            "remove the flag, and see whether the kernel is still clean.",
        )
    core.flags.set(event, as_index(event_id))


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Hold the destination pipe until the flag is raised, then clear it."""
    current().flags.wait(event, as_index(event_id))


def _pipe_number(core: Core, pipe: PipeID) -> int:
    if pipe not in _PIPE_NAMES:
        *names, last = (f"PIPE_{name}" for name in core.kind.pipe_names)
        raise Error(f"expected PipeID.{', '.join(names)} or {last}, not {pipe!r}.")
    return core.kind.pipe_named(_PIPE_NAMES[pipe])


def pipe_barrier(pipe: PipeID) -> None:
    """Let one pipe finish its work before it starts more, or with ``PIPE_ALL`` every pipe."""
    core = current()
    core.count_call()
    if pipe == PipeID.PIPE_ALL:
        core.drain("barrier PIPE_ALL")
    elif pipe == PipeID.PIPE_S:
        core.report(
            "illegal",
            "there is no barrier on PIPE_S.",
            "remove it: the scalar unit keeps its own instructions in order.",
        )
    elif pipe != PipeID.PIPE_V or not core.chip.holds("vector_barrier_is_dropped"):
        core.ordering.barrier(_pipe_number(core, pipe))


def data_sync_barrier(arg0: MemDsbT) -> None:
    """Wait for the scalar unit's own accesses, which the model finishes one by one in any case."""
    if arg0 not in list(MemDsbT):
        raise Error(f"data_sync_barrier takes a MemDsbT, such as MemDsbT.DDR, not {arg0!r}.")
    current().count_call()


def init_soc_state() -> None:
    """Turn atomics and loop modes off, and restore the mask, as a new `TPipe` does."""
    current().reset_modes()


def sync_all(
    gm_workspace: GlobalTensor | bool | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
    *,
    trigger_pipe: PipeID = PipeID.PIPE_ALL,
    wait_pipe: PipeID = PipeID.PIPE_ALL,
) -> None:
    """Drain this core's pipes, then wait until every launched core has done the same.

    With workspaces it is the software barrier, which may span just the first `used_cores`.
    Without, a 950 can wait for just `trigger_pipe`, and hold just `wait_pipe`. In a mixed kernel
    it spans the vector cores, and the cube cores too unless `is_aiv_only`.
    """
    core = current()
    if isinstance(gm_workspace, bool):  # the form without workspaces
        is_aiv_only = gm_workspace
    shared = None if isinstance(gm_workspace, bool) else gm_workspace
    roster = core.session.roster
    launched = len(roster.of_kind(core.seat.kind))
    expected = as_index(used_cores) or launched
    if expected > launched:
        core.fail(
            "deadlock",
            f"sync_all expects {expected} cores, but cores {launched}-{expected - 1} never arrive: "
            f"only {launched} were launched.",
            "pass asc.get_block_num() as used_cores.",
        )
    if core.kind.dispatch == "threads":
        raise Error(f"threads of the {core.kind.title} cannot wait for each other. Launch twice.")
    if not is_aiv_only and not roster.is_mixed:
        lacking = "vector" if roster.kind == CUBE else "cube"
        core.report(
            "deadlock" if shared is None else "illegal",
            f"sync_all with is_aiv_only=False is for kernels with {lacking} cores, and this has "
            "none.",
            "use a cross-core flag of mode 0."
            if lacking == "vector"
            else "leave is_aiv_only at True.",
        )
    if roster.is_mixed and not is_aiv_only:
        if shared is not None or not trigger_pipe == wait_pipe == PipeID.PIPE_ALL:
            raise Error("sync_all across both kinds of core takes no workspaces and no pipes.")
        core.cross_core.sync_all(in_hardware=True, with_other_kind=True)
    elif core.seat.kind == CUBE and (shared is not None or core.chip.holds("sync_all_skips_cube")):
        core.count_call()
    elif shared is not None and ub_workspace is not None:
        _sync_in_software(core, shared, ub_workspace, expected)
    elif expected != launched:
        raise Error("only the software sync_all can span some of the cores. Give both workspaces.")
    elif trigger_pipe == wait_pipe == PipeID.PIPE_ALL:
        core.cross_core.sync_all(in_hardware=True)
    else:
        _sync_pipes(core, trigger_pipe, wait_pipe)


def _sync_pipes(core: Core, trigger: PipeID, waiter: PipeID) -> None:
    if not core.chip.holds("sync_all_names_pipes"):
        raise Error(f"sync_all on {core.chip.name} cannot name pipes. Use cross-core flags.")
    if not {trigger, waiter} <= {PipeID.PIPE_MTE2, PipeID.PIPE_MTE3, PipeID.PIPE_ALL}:
        raise Error("the pipes of sync_all are PipeID.PIPE_MTE2, PIPE_MTE3 or PIPE_ALL.")
    pipe_barrier(trigger)
    core.cross_core.sync_pipes(
        *(PROGRAM if x == PipeID.PIPE_ALL else _pipe_number(core, x) for x in (trigger, waiter))
    )


def _sync_in_software(core: Core, shared: GlobalTensor, own: LocalTensor, count: int) -> None:
    """Each core counts up its own block of `shared`, and polls everybody's through `own`."""
    if count < 1 or not isinstance(shared, GlobalTensor) or not is_local(own):
        raise Error("call sync_all(gm_workspace, ub_workspace, used_cores), with 0 for all cores.")
    needed = BLOCK_BYTES * max(count, core.seat.number + 1)
    is_usable = [holds_counters(core, "sync_all", each, needed) for each in (shared, own)]
    if all(is_usable):
        core.drain("sync_all")
        words = BLOCK_BYTES // shared.dtype.itemsize
        counter = shared[core.seat.number * words :]
        require_zero(core, "sync_all", counter)
        _poll(core, own[core.seat.number * words :], counter, words)
    # The signal stands for the counters' stores, whose races with the polling are meant.
    if count == len(core.session.roster.of_kind(core.seat.kind)):
        core.cross_core.sync_all(in_hardware=False)
    else:
        core.cross_core.sync_first(count)
    if all(is_usable):
        _poll(core, own, shared, count * words)


def _poll(core: Core, own: LocalTensor, shared: GlobalTensor, words: int) -> None:
    data_copy(own, shared, words)
    core.flags.set_and_wait(HardEvent.MTE2_S)


def require_zero(core: Core, call: str, counter: GlobalTensor) -> None:
    if core.has_values and bytes_of(counter.first(1))[counter.address :][:4].any():
        core.report(
            "illegal",
            f"the GM workspace of {call} is not zero, so a core may pass too early, or hang.",
            "zero it on the host, or with Launch(zeroed=True).",
            buffer=counter.buffer.describe(),
        )


def holds_counters(
    core: Core, call: str, workspace: GlobalTensor | LocalTensor, needed: int
) -> bool:
    buffer = workspace.buffer
    if (room := buffer.end - workspace.address) < needed:
        core.report(
            "out_of_bounds",
            f"{call} needs {needed} bytes of {buffer.name}, which has {room}.",
            f"make it larger: each core's counter takes {BLOCK_BYTES} bytes.",
            buffer=buffer.describe(),
        )
    return check_type(core, "sync_all", workspace.dtype) and room >= needed


def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Tell other cores that everything so far on `pipe` has finished. This holds nothing up.

    The flag rises once every core of a group has set it. In mode 0 that is all the cores of its
    kind, and in mode 1 vector cores 0 and 1, 2 and 3, and so on. In mode 2 it rises on a block's
    vector cores when its cube core has set it, and on that when they all have. Mode 4, on the
    950, is between the cube core and one vector core; the cube core adds 16 for the second.
    """
    core = current()
    number, mode = _cross_core_flag(core, flag_id, mode_id)
    if pipe == PipeID.PIPE_ALL or (pipe == PipeID.PIPE_S and mode != ONE_TO_ONE):
        example = (
            "PIPE_FIX after a fixpipe" if core.seat.kind == CUBE else "PIPE_MTE3 after a store"
        )
        raise Error(
            f"a cross-core flag cannot be set on {PipeID(pipe).name}. Name the pipe whose work the "
            f"other cores need, such as {example}."
        )
    core.cross_core.set(number, mode, _pipe_number(core, pipe))


def cross_core_wait_flag(flag_id: int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None:
    """Wait until a cross-core flag has risen. A 950 holds only `pipe`, and a 910B the program."""
    core = current()
    is_ignored = pipe in _PIPE_NAMES and not core.chip.features.pipe_waits
    held = PROGRAM if is_ignored else _pipe_number(core, pipe)
    core.cross_core.wait(*_cross_core_flag(core, flag_id, mode_id), held)


def _cross_core_flag(core: Core, flag_id: int, mode_id: int) -> tuple[int, int]:
    mode, roster, is_cube = as_index(mode_id), core.session.roster, core.seat.kind == CUBE
    if mode not in (0, 1, ACROSS, ONE_TO_ONE):
        raise Error(f"cross-core mode {mode} does not exist. Use 0, 1, 2 or 4.")
    if mode == 1 and is_cube:
        raise Error("cross-core mode 1 is between two vector cores. A cube core uses 0, 2 or 4.")
    if mode >= ACROSS and not roster.is_mixed:
        raise Error(
            f"cross-core mode {mode} is between a cube core and vector cores. Give the kernel "
            "kernel_type=KernelType.MIX_AIC_1_2, or among cores of one kind use mode 0."
        )
    if mode == ONE_TO_ONE and not core.chip.holds("one_to_one_flags"):
        raise Error(f"{core.chip.name} has no cross-core mode 4. Use mode 2.")
    has_two_sets = mode == ONE_TO_ONE and is_cube
    number = as_index(flag_id) % (2 * IDS if has_two_sets else IDS)  # a board drops the higher bits
    if number >= IDS * roster.vector_cores and has_two_sets:
        raise Error(f"cross-core flag {number} is for a second vector core. Use MIX_AIC_1_2.")
    return number, mode


def data_cache_clean_and_invalid(
    entire_type: CacheLine,
    dst: GlobalTensor | LocalTensor | DcciDst | None = None,
    dcci_dst: DcciDst | GlobalTensor | LocalTensor | None = None,
) -> None:
    """Write the scalar cache back to GM, and forget it: the line at `dst`, or all of it."""
    core = current()
    tensor, target = (dcci_dst, dst) if isinstance(dst, int) else (dst, dcci_dst)
    if target == DcciDst.CACHELINE_ATOMIC and not core.chip.holds("cleans_for_atomics"):
        core.report(
            "illegal", f"{core.chip.name} has no CACHELINE_ATOMIC.", "use DcciDst.CACHELINE_OUT."
        )
    is_one_line = entire_type == CacheLine.SINGLE_CACHE_LINE
    if target == DcciDst.CACHELINE_UB or (is_one_line and isinstance(tensor, LocalTensor)):
        core.count_call()  # GM is not concerned, and the scalar unit reaches UB directly
        return
    lines: tuple[Region, ...] = ()
    if is_one_line and isinstance(tensor, GlobalTensor):
        lines = (tensor.element(0),)
    core.issue(core.pipe_of["scalar"], CLEAN_CACHE, (), (), lines)


def alloc_mutex_id() -> int:
    """Reserve a mutex that no queue uses, until `release_mutex_id`."""
    mutexes = current().mutexes
    mutexes.require()
    return mutexes.reserve().number


def release_mutex_id(id: int) -> None:
    current().mutexes.release(as_index(id))


class Mutex:
    """The 950's buffer locks. Pipes obtain a lock in program order."""

    @staticmethod
    def lock(pipe: PipeID, mutex_id: int) -> None:
        """Hold `pipe` until the lock's previous holder has unlocked it."""
        core = current()
        core.mutexes.lock(_pipe_number(core, pipe), as_index(mutex_id))

    @staticmethod
    def unlock(pipe: PipeID, mutex_id: int) -> None:
        """Release the lock once everything so far on `pipe` has finished."""
        core = current()
        core.mutexes.unlock(_pipe_number(core, pipe), as_index(mutex_id))
