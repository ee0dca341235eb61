"""The Matmul object's calls that differ in C++, where a tiling is bytes, and may be a constant."""

from __future__ import annotations

from dataclasses import dataclass

from ..asc.adv.matmul.object import Matmul
from ..asc.adv.matmul.register import register
from ..asc.kernel_types import require_cube
from ..asc.lib.constant_tiling import completed
from ..isa.dtypes import uint8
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
