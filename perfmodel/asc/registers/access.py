"""Loads, stores and barriers within a whole vector function. Offsets count elements."""

from __future__ import annotations

import functools
from typing import Any, TypeVar

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import Array, DataType
from ...isa.regions import BLOCK_BYTES
from ...isa.registers.forms import BYTES, NOTHING, Access, Barrier
from ...record.scalars import as_index
from ..limits import check_range
from ..tensors import LocalTensor
from .enums import LoadDist, MemType, StoreDist, require_option
from .fusion import nest
from .index import Number
from .nests import Nest, RegTensor, require_register, require_tensor
from .shuffles import widened

Dist = TypeVar("Dist", LoadDist, StoreDist)

BITS = 8


def widest_alignment(function: Nest) -> int:
    return function.core.chip.limits["register_alignment"].most


def aligned(offsets: Array, widest: int, **details: Any) -> Access:
    """An aligned access starts on a multiple of what it spans, up to the chip's limit."""
    alignment = min(1 << int(offsets.max()).bit_length(), widest)
    return Access(offsets=offsets, alignment=alignment, **details)


def _mode_and_size(dist: LoadDist | StoreDist, default: int) -> tuple[str, int]:
    mode, _, bits = dist.name.removeprefix("DIST_").rpartition("_B")
    return (
        (mode, int(bits) // BITS) if bits.isdigit() else (dist.name.removeprefix("DIST_"), default)
    )


def load_aligned(function: Nest, src: LocalTensor, offset: Number, dist: LoadDist) -> RegTensor:
    require_tensor(src)
    require_option("dist", dist, LoadDist)
    forms = _load_forms(dist, widest_alignment(function))
    if len(forms) > 1:
        raise Error(f"{dist.name} fills two registers. Use asc.reg.load_pair.")
    return function.access(forms[0], src, offset)


def load_pair(
    src: LocalTensor, offset: Number = 0, *, dist: LoadDist | None = None
) -> tuple[RegTensor, RegTensor]:
    """Load two registers' worth, and return the even elements and the odd ones."""
    function = nest("load_pair")
    dist = dist or sized(LoadDist, "DINTLV", require_tensor(src))
    require_option("dist", dist, LoadDist)
    forms = _load_forms(dist, widest_alignment(function))
    if len(forms) == 1:
        raise Error(f"{dist.name} fills one register. Use asc.reg.load_align.")
    return function.access(forms[0], src, offset), function.access(forms[1], src, offset)


def sized(kind: type[Dist], mode: str, dtype: DataType) -> Dist:
    """Return the distribution of a mode for elements of a type."""
    name = f"DIST_{mode}_B{BITS * dtype.itemsize}"
    if name not in kind.__members__:
        raise Error(f"a board has no {name}, which {dtype} would need. Use a narrower type.")
    return kind[name]


@functools.cache
def _load_forms(dist: LoadDist, widest: int) -> tuple[Access, ...]:
    mode, size = _mode_and_size(dist, 1)
    element, byte = np.divmod(BYTES, size)
    tables = {
        "NORM": [BYTES],
        "BRC": [byte],
        "US": [element // 2 * size + byte],
        "DS": [element * 2 * size + byte],
        "UNPACK": [widened(size, 2)],
        "UNPACK4": [widened(size, 4)],
        "BLK": [BYTES % BLOCK_BYTES],
        "E2B": [BYTES // BLOCK_BYTES * size + byte],
        "DINTLV": [(element * 2 + odd) * size + byte for odd in (0, 1)],
    }[mode]
    cycles = 2 if mode == "DS" else 1  # it reads two registers' worth
    return tuple(aligned(table, widest, stores=False, cycles=cycles) for table in tables)


def store_aligned(
    function: Nest,
    dst: LocalTensor,
    value: RegTensor,
    offset: Number,
    mask: RegTensor | None,
    dist: StoreDist,
) -> None:
    require_option("dist", dist, StoreDist)
    forms = _store_forms(dist, stored_type(dst, value).itemsize, widest_alignment(function))
    if len(forms) > 1:
        raise Error(f"{dist.name} takes two registers. Use asc.reg.store_pair.")
    ignores_mask = "FIRST_ELEMENT" in dist.name
    function.access(forms[0], dst, offset, value, mask=None if ignores_mask else mask)


def store_pair(
    dst: LocalTensor,
    even: RegTensor,
    odd: RegTensor,
    offset: Number = 0,
    *,
    dist: StoreDist | None = None,
) -> None:
    """Store two whole registers, an element of each in turn. A board ignores any mask here."""
    function = nest("store_pair")
    dist = dist or sized(StoreDist, "INTLV", require_tensor(dst))
    require_option("dist", dist, StoreDist)
    forms = _store_forms(dist, 1, widest_alignment(function))
    if len(forms) == 1:
        raise Error(f"{dist.name} takes one register. Use asc.reg.store_align.")
    for form, value in zip(forms, (even, odd), strict=True):
        stored_type(dst, value)
        function.access(form, dst, offset, value)


def stored_type(dst: LocalTensor, value: RegTensor) -> DataType:
    dtype = require_tensor(dst)
    if require_register(value).dtype is not dtype:
        raise Error(f"a {value.dtype} register cannot be stored as {dtype}. Cast it first.")
    return dtype


@functools.cache
def _store_forms(dist: StoreDist, own_size: int, widest: int) -> tuple[Access, ...]:
    mode, size = _mode_and_size(dist, own_size)
    element, byte = np.divmod(BYTES, size)
    kept = size // (4 if mode == "PACK4" else 2)
    packed = np.where(byte < kept, element * kept + byte, NOTHING)
    tables = {
        "NORM": [BYTES],
        "FIRST_ELEMENT": [np.where(element == 0, byte, NOTHING)],
        "PACK": [packed],
        "PACK4": [packed],
        "INTLV": [(element * 2 + odd) * size + byte for odd in (0, 1)],
    }[mode]
    return tuple(aligned(table, widest, stores=True, sources=1, lane=size) for table in tables)


def load_blocks(
    src: LocalTensor, offset: Number = 0, *, block_stride: int, mask: RegTensor | None = None
) -> RegTensor:
    """Load eight blocks, `block_stride` apart: each whole, or as zeros if it has no lane on."""
    function = nest("load_blocks")
    require_tensor(src)
    form = _block_form(_block_stride(function, block_stride), BLOCK_BYTES, stores=False)
    return function.access(form, src, offset, mask=mask)


def store_blocks(
    dst: LocalTensor,
    value: RegTensor,
    offset: Number = 0,
    *,
    block_stride: int,
    mask: RegTensor | None = None,
) -> None:
    """Store eight blocks, `block_stride` apart."""
    function = nest("store_blocks")
    lane = stored_type(dst, value).itemsize
    form = _block_form(_block_stride(function, block_stride), lane, stores=True)
    function.access(form, dst, offset, value, mask=mask)


def _block_stride(function: Nest, stride: int) -> int:
    stride, limit = as_index(stride), "register_block_stride"
    check_range(function.core, limit, stride, "the block stride", "use gather or scatter.")
    return stride % (function.core.chip.limits[limit].most + 1)


@functools.lru_cache(maxsize=1024)
def _block_form(stride: int, lane: int, *, stores: bool) -> Access:
    block, byte = np.divmod(BYTES, BLOCK_BYTES)
    offsets = block * stride * BLOCK_BYTES + byte
    return Access(
        stores=stores, sources=stores, lane=lane, offsets=offsets, alignment=BLOCK_BYTES, cycles=2
    )


def local_mem_bar(src: MemType = MemType.VEC_STORE, dst: MemType = MemType.VEC_LOAD) -> None:
    """Make later accesses of kind `dst` wait for earlier ones of kind `src`."""
    function = nest("local_mem_bar")
    require_option("src", src, MemType)
    require_option("dst", dst, MemType)
    sides = src.name.split("_"), dst.name.split("_")
    units, kinds = zip(*sides, strict=True)
    if "VEC" not in units or kinds == ("LOAD", "LOAD") or kinds.count("ALL") == 1:
        function.core.report(
            "illegal",
            f"a board has no barrier from {src.name} to {dst.name}.",
            "name a store on one side, or use VEC_ALL on both.",
        )
    function.emit(_barrier(src, dst), dtypes.uint8)


@functools.cache
def _barrier(src: MemType, dst: MemType) -> Barrier:
    stores = {MemType.VEC_STORE: [True], MemType.VEC_LOAD: [False], MemType.VEC_ALL: [True, False]}
    pairs = [(first, second) for first in stores.get(src, []) for second in stores.get(dst, [])]
    return Barrier(orders=frozenset(pairs))
