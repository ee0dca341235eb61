"""The Matmul object's calls that differ in C++, where a tiling is bytes, and may be a constant."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass

from ..asc.adv.matmul.object import Matmul
from ..asc.adv.matmul.register import register
from ..asc.kernel_types import require_cube
from ..asc.lib.constant_tiling import completed
from ..asc.tensors import GlobalTensor, LocalTensor
from ..isa.dtypes import int8, uint8
from .matmul_tiling import fields_of
from .replay import Replay, adapter


@dataclass
class _Enlisted:
    matmul: Matmul
    fixed: bytes
    given: bytes = b""


@adapter
def matmul_list(replay: Replay) -> list[_Enlisted]:
    return []


@adapter
def enlist_matmul(replay: Replay, listed: list[_Enlisted], matmul: Matmul, fixed: bytes) -> None:
    listed.append(_Enlisted(matmul, fixed))


@adapter
def enlist_tiling(replay: Replay, listed: list[_Enlisted], given: bytes) -> None:
    listed[-1].given = given


@adapter
def register_matmul(
    replay: Replay, listed: list[_Enlisted], pointer: int, is_served: bool, via_ssbuf: bool
) -> bool:
    core = replay.core
    require_cube(core, "REGIST_MATMUL_OBJ")
    workspace = replay.address_in_gm(pointer, uint8) if pointer else None
    is_served = is_served and core.session.roster.is_mixed
    if register(core, workspace, [(each.matmul, None) for each in listed], is_served, via_ssbuf):
        return True
    for each in listed:
        if each.fixed or each.given:
            init_matmul(replay, each.matmul, each.fixed, each.given)
    return False


@adapter
def init_matmul(replay: Replay, matmul: Matmul, fixed: bytes, given: bytes) -> None:
    core = replay.core
    require_cube(core, "Init of a Matmul")
    if core.cube or matmul.client:
        matmul.init(completed(core.chip, matmul.declared, fields_of(fixed), fields_of(given)))


@adapter
def batch_result(
    replay: Replay,
    matmul: Matmul,
    workspace: GlobalTensor,
    batch_a: int,
    batch_b: int,
    is_packed: bool,
    sync: bool,
) -> int:
    """Return how many elements into the workspace the next batch's result starts."""
    result = matmul.get_batch_tensor_c(batch_a, batch_b, is_packed, sync)
    return int(result.address - workspace.address) // result.dtype.itemsize


_NO_BLOCK = -1, 0, 0, 0, 0


@dataclass
class _Callbacks:
    """What a block's product has stopped for."""

    block: tuple[int, ...] = _NO_BLOCK
    tensor: LocalTensor | None = None
    had_tile: bool = False


class _Copied(Exception):
    """A callback has returned."""


def _callbacks(replay: Replay) -> _Callbacks:
    core = replay.core
    state: _Callbacks = core.session.shared.setdefault((_Callbacks, core.index), _Callbacks())
    return state


def _call_back(replay: Replay, operand: int, l1: LocalTensor, *block: int) -> None:
    """Follow the child's calls, in the middle of one of them, until its callback returns."""
    state, site = _callbacks(replay), replay.core.site
    state.block, state.tensor = (operand, *block), l1.reinterpret_cast(int8)
    with contextlib.suppress(_Copied):
        replay.follow(replay.core)
    state.block, replay.core.site = _NO_BLOCK, site


@adapter
def use_callbacks(replay: Replay, matmul: Matmul, *are_given: bool) -> None:
    for operand, role in enumerate("ab"):
        if are_given[operand]:
            matmul.loaders[role] = functools.partial(_call_back, replay, operand)


@adapter
def next_callback(replay: Replay) -> tuple[int, ...]:
    return _callbacks(replay).block


@adapter
def callback_tensor(replay: Replay) -> LocalTensor | None:
    return _callbacks(replay).tensor


@adapter
def end_callback(replay: Replay) -> None:
    raise _Copied


@adapter
def start_iterate(replay: Replay, matmul: Matmul, adds: bool, sums: LocalTensor | None) -> None:
    _callbacks(replay).had_tile = matmul.advance(adds, True, sums)


@adapter
def finish_iterate(replay: Replay) -> bool:
    return _callbacks(replay).had_tile
