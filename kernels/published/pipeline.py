"""The load, compute, store loop that the samples share, synchronised with raw flags."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from perfmodel import asc

from ..common.buffers import global_tensor

Variant = Mapping[str, Any]
Stage = Callable[[int, int], None]
"""Takes a tile's number and its buffer set."""

_EVENT = asc.HardEvent


def tensors(
    variant: Variant, inputs: Sequence[asc.GlobalAddress], *outputs: asc.GlobalAddress
) -> list[asc.GlobalTensor]:
    """Return a tensor for each address, with the row's L2 hints."""
    made = []
    for addresses, hints in (
        (inputs, ("bypass_in", "bypass_in_out")),
        (outputs, ("bypass_in_out",)),
    ):
        for address in addresses:
            tensor = global_tensor(address)
            if variant["l2_hint"] in hints:
                tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
            made.append(tensor)
    return made


def slots(dtype: asc.DataType, addresses: Sequence[int], length: int) -> list[asc.LocalTensor]:
    return [asc.LocalTensor(dtype, asc.TPosition.VECCALC, address, length) for address in addresses]


def handover(event: asc.HardEvent, number: int) -> None:
    asc.set_flag(event, number)
    asc.wait_flag(event, number)


def run_tiles(variant: Variant, tiles: int, load: Stage, compute: Stage, store: Stage) -> None:
    """``set`` sync reuses a buffer set as a whole; ``split``, its input and output apart."""
    sets, is_split = variant["buffer_num"], variant["sync"] != "set"
    frees = (_EVENT.V_MTE2, _EVENT.MTE3_V) if is_split else (_EVENT.MTE3_MTE2,)
    for number in range(sets):
        for event in frees:
            asc.set_flag(event, number)
    for tile in asc.range(tiles):
        number = tile % sets
        asc.wait_flag(frees[0], number)
        load(tile, number)
        handover(_EVENT.MTE2_V, number)
        if is_split:
            asc.wait_flag(_EVENT.MTE3_V, number)
        compute(tile, number)
        if is_split:
            asc.set_flag(_EVENT.V_MTE2, number)
        handover(_EVENT.V_MTE3, number)
        store(tile, number)
        asc.set_flag(frees[-1], number)
    for number in range(sets):
        for event in frees:
            asc.wait_flag(event, number)


def copy_rows(dst: Any, src: Any, rows: int, row_bytes: int, gm_pitch: int) -> None:
    """Copy rows that lie `gm_pitch` bytes apart in GM and back to back in UB."""
    gap = gm_pitch - row_bytes
    gaps = (gap, 0) if isinstance(dst, asc.LocalTensor) else (0, gap)
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, row_bytes, *gaps))
