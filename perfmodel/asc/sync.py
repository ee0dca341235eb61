"""Flags, mutexes and barriers."""

from __future__ import annotations

from ..errors import Error
from ..isa.operations import CLEAN_CACHE
from ..isa.regions import Region
from ..record.scalars import as_index
from .core import Core, current
from .enums import CacheLine, DcciDst, HardEvent, PipeID
from .tensors import GlobalTensor, LocalTensor

_CROSS_CORE_IDS = 16
_PIPE_NAMES = {pipe: pipe.name.removeprefix("PIPE_") for pipe in PipeID if pipe != PipeID.PIPE_ALL}


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Raise a flag once everything so far on its source pipe has finished."""
    current().flags.set(event, as_index(event_id))


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Hold the destination pipe until the flag is raised, then clear it."""
    current().flags.wait(event, as_index(event_id))


def _pipe_number(core: Core, pipe: PipeID) -> int:
    if pipe not in _PIPE_NAMES:
        raise Error(f"expected PipeID.PIPE_S, PIPE_MTE2, PIPE_V or PIPE_MTE3, not {pipe!r}.")
    return core.kind.pipe_named(_PIPE_NAMES[pipe])


def pipe_barrier(pipe: PipeID) -> None:
    """Let one pipe finish its work before it starts more, or with ``PIPE_ALL`` every pipe."""
    core = current()
    core.count_call()
    if pipe == PipeID.PIPE_ALL:
        core.drain("barrier PIPE_ALL")
    else:
        core.ordering.barrier(_pipe_number(core, pipe))


def sync_all(
    gm_workspace: GlobalTensor | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
) -> None:
    """Drain this core's pipes, then wait until every launched core has done the same."""
    core = current()
    expected, launched = as_index(used_cores), core.session.block_count
    if expected > launched:
        core.fail(
            "deadlock",
            f"sync_all expects {expected} cores, but cores {launched}-{expected - 1} never arrive: "
            f"only {launched} were launched.",
            "pass asc.get_block_num() as used_cores.",
        )
    if 0 < expected < launched:
        raise Error("sync_all over only some of the launched cores is unsupported. Use them all.")
    if core.kind.dispatch == "threads":
        raise Error(f"threads of the {core.kind.title} cannot wait for each other. Launch twice.")
    core.cross_core.sync_all()


def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Tell other cores that everything so far on `pipe` has finished. This holds nothing up.

    The flag rises once every core of a group has set it: in mode 0 all that were launched, and in
    mode 1 blocks 0 and 1, 2 and 3, and so on.
    """
    core = current()
    if pipe in (PipeID.PIPE_S, PipeID.PIPE_ALL):
        raise Error(
            f"a cross-core flag cannot be set on {PipeID(pipe).name}. Name the pipe whose work the "
            "other cores need, such as PIPE_MTE3 after a store."
        )
    core.cross_core.set(*_cross_core_flag(flag_id, mode_id), _pipe_number(core, pipe))


def cross_core_wait_flag(flag_id: int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None:
    """Wait until a cross-core flag has risen. A 950 holds only `pipe`, and a 910B the program."""
    core = current()
    core.cross_core.wait(*_cross_core_flag(flag_id, mode_id), _pipe_number(core, pipe))


def _cross_core_flag(flag_id: int, mode_id: int) -> tuple[int, int]:
    mode = as_index(mode_id)
    if mode not in (0, 1):
        meaning = "is between a cube core and vector cores" if mode in (2, 4) else "does not exist"
        raise Error(f"cross-core mode {mode} {meaning}. Among vector cores, use mode 0 or 1.")
    return as_index(flag_id) % _CROSS_CORE_IDS, mode  # a board drops the higher bits


def data_cache_clean_and_invalid(
    entire_type: CacheLine,
    dst: GlobalTensor | DcciDst | None = None,
    dcci_dst: DcciDst | GlobalTensor | None = None,
) -> None:
    """Write the scalar cache back to GM: the line at `dst`, or all of it."""
    tensor = dst if isinstance(dst, GlobalTensor) else dcci_dst
    lines: tuple[Region, ...] = ()
    if entire_type == CacheLine.SINGLE_CACHE_LINE and isinstance(tensor, GlobalTensor):
        lines = (tensor.element(0),)
    core = current()
    core.issue(core.pipe_of["scalar"], CLEAN_CACHE, (), (), lines)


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
