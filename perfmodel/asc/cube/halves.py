"""The dual mode of `fixpipe`, which gives each of a block's vector cores half of the sums."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import Error
from ...isa.cube import SIDE
from ..core import Core

_BY_ROWS, _BY_COLUMNS = 1, 2


class Half(NamedTuple):
    m: int
    n: int
    first_row: int
    first_column: int


def halves(core: Core, mode: int, m: int, n: int, is_plain: bool) -> list[Half]:
    """Return each vector core's share. A copy `is_plain` if it neither converts nor transposes."""
    if mode not in (_BY_ROWS, _BY_COLUMNS):
        raise Error(f"dual_dst_ctl is {mode}. Give 1 to halve the rows, 2 the columns, or 0.")
    if not is_plain:
        core.report(
            "illegal",
            "in dual mode a fixpipe cannot cast, scale, apply ReLU or write by columns.",
            "give dual_dst_ctl=0, and make one fixpipe for each sub_block_id.",
        )
    name, size, step = ("m_size", m, 2) if mode == _BY_ROWS else ("n_size", n, 2 * SIDE)
    if size % step:
        message = f"{name} is {size}, but dual_dst_ctl={mode} needs a multiple of {step}."
        core.report("illegal", message, "round it up.")
    half = -(-size // step) * step // 2
    if mode == _BY_ROWS:
        return [Half(half, n, first, 0) for first in (0, half)]
    return [Half(m, half, 0, first) for first in (0, half)]
