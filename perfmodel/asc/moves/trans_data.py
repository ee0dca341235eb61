"""`trans_data_to_5hd`, which transposes 16 blocks that may lie anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.rearranging import transposition
from ...isa.regions import BLOCK_BYTES, Region
from ...record.scalars import as_index
from ...record.unknown import Unknown, ValuesNeededError
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise.support import require_local
from ..limits import check_type
from ..tensors import LocalTensor, is_local, whole_tensor
from .issuing import check_apart, common_type, held_in

ROWS = 16
"""The blocks that a repeat reads, and that it writes."""
_BLOCK_NUMBERS = 1 << 13
"""How many blocks an address register can tell apart."""


@dataclass(slots=True)
class TransDataTo5HDParams:
    """Which half of each block 8-bit data uses, and the repeats with their strides in blocks."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


def trans_data_to_5hd(
    dst_or_list: Any, src_or_list: Any, params: TransDataTo5HDParams, dtype: DataType | None = None
) -> None:
    """Transpose 16 blocks a repeat: 16 x 16 elements or, of 32-bit ones, 16 x 8.

    Each side is a list of 16 tensors, a list of 16 addresses, or a uint64 tensor of addresses.
    Addresses are of `dtype`, by default the type of the tensor that `get_phy_addr` was called on.
    """
    core = current()
    tables: tuple[Region, ...] = ()
    if is_local(dst_or_list):
        require_local("trans_data_to_5hd", src_or_list)
        lists = [_load_addresses(each) for each in (dst_or_list, src_or_list)]
        core.flags.set_and_wait(HardEvent.S_V)
        # As bits, since they are loaded once and so have no part in a repeat's bank conflicts.
        tables = tuple(
            each.checked(Region(each.buffer, dtypes.bit, each.address, BLOCK_BYTES))
            for each in (dst_or_list, src_or_list)
        )
        dst_or_list, src_or_list = lists
    targets, sources = (_rows(core, each, dtype) for each in (dst_or_list, src_or_list))
    transpose_rows(core, targets, sources, params, tables)


def _load_addresses(table: LocalTensor) -> list[int]:
    """Return a tensor's 16 addresses. Like the vendor's call, pack them over its first four."""
    if table.dtype is not dtypes.uint64:
        raise Error(
            f"trans_data_to_5hd takes lists, or uint64 addresses, not a {table.dtype} tensor."
        )
    given = [table.get_value(row) for row in range(ROWS)]
    if any(isinstance(each, Unknown) for each in given):
        raise ValuesNeededError(
            "trans_data_to_5hd takes its addresses from a tensor, which a timing-only run does not "
            "have. Pass them in lists, or run with values."
        )
    blocks = [int(address) // BLOCK_BYTES % _BLOCK_NUMBERS for address in given]
    for number, word in enumerate(np.array(blocks, np.uint16).view(np.uint64)):
        table.set_value(number, word)
    return [int(address) % (_BLOCK_NUMBERS * BLOCK_BYTES) for address in given]


def _rows(core: Core, given: Any, dtype: DataType | None) -> list[LocalTensor]:
    if not isinstance(given, Sequence) or len(given) != ROWS:
        raise Error(f"trans_data_to_5hd needs {ROWS} tensors, or {ROWS} addresses, on each side.")
    return [each if is_local(each) else _tensor_at(core, as_index(each), dtype) for each in given]


def _tensor_at(core: Core, address: int, dtype: DataType | None) -> LocalTensor:
    holders = [each for each in core.buffers_in("UB") if each.start <= address < each.end]
    if not holders:
        core.fail(
            "out_of_bounds",
            f"trans_data_to_5hd is given address {address}, which is in no buffer.",
            "take each from get_phy_addr. A tensor of addresses must be filled again for every "
            "call, which overwrites its first four.",
        )
    # Buffers may share bytes, as after a reset: then it is the latest whose address was taken.
    buffer = next((each for each in reversed(holders) if each.addressed_as), holders[-1])
    dtype = dtype or buffer.addressed_as
    if dtype is None:
        raise Error(f"trans_data_to_5hd cannot tell the type at address {address}. Pass dtype.")
    row = whole_tensor(buffer, dtype)
    row.address = address
    return row


def transpose_rows(
    core: Core,
    targets: Sequence[LocalTensor],
    sources: Sequence[LocalTensor],
    params: TransDataTo5HDParams,
    tables: tuple[Region, ...] = (),
) -> None:
    """Issue the instruction. `tables` are where it finds its addresses, if they are in UB."""
    dtype = common_type("trans_data_to_5hd", *targets, *sources)
    if not check_type(core, "trans_data_to_5hd", dtype):
        return
    if dtype.itemsize > 1 and (params.dst_high_half or params.src_high_half):
        core.report(
            "doubtful",
            f"trans_data_to_5hd ignores the choice of a half on {dtype}, which fills whole blocks.",
            "set dst_high_half and src_high_half for 8-bit types only.",
        )
    times = held_in(core, "move_repeats", params.repeat_times, "repeat_times of trans_data_to_5hd")
    dst_stride = held_in(core, "move_stride", params.dst_rep_stride, "dst_rep_stride")
    src_stride = held_in(core, "move_stride", params.src_rep_stride, "src_rep_stride")
    if not times:
        return
    target = _blocks(targets, times, dst_stride, params.dst_high_half)
    source = _blocks(sources, times, src_stride, params.src_high_half)
    if {each.address for each in targets} != {each.address for each in sources}:
        check_apart(core, "trans_data_to_5hd", target.slice(0), source.slice(0))
    operation = transposition("trans_data_to_5hd", min(ROWS, BLOCK_BYTES // dtype.itemsize))
    lanes = target.nbytes // dtype.itemsize
    core.issue(
        core.pipe_of["vector"], operation, (target,), (source, *tables), (source,), lanes, times
    )


def _blocks(rows: Sequence[LocalTensor], times: int, stride: int, is_high: bool) -> Region:
    """Return what the repeats touch of one side. A single repeat takes its stride first."""
    first, stride = rows[0], stride * BLOCK_BYTES
    itemsize = first.dtype.itemsize
    run = min(BLOCK_BYTES, ROWS * itemsize)
    shift = (stride if times == 1 else 0) + (BLOCK_BYTES - run if is_high else 0)
    repeats = times, stride
    for row in rows:
        row.checked(Region(row.buffer, row.dtype, row.address + shift, run, (repeats,)))
    place = first.buffer, first.dtype, first.address + shift
    offsets = [row.address - first.address for row in rows]
    if offsets == [number * offsets[1] for number in range(ROWS)]:
        return Region(*place, run, (repeats, (ROWS, offsets[1])))
    one_repeat = np.add.outer(offsets, np.arange(0, run, itemsize)).reshape(-1)
    return Region(*place, itemsize, (), np.add.outer(np.arange(times) * stride, one_repeat))
