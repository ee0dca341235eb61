"""Loads and stores at any address, by index, and of masks, within a whole vector function."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import Array, DataType
from ...isa.fused import RegisterStep
from ...isa.operations import Operation
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from ...isa.registers.forms import BYTES, NOTHING, Access, Lanewise, PortUse, Shuffle
from ...isa.registers.program import UNSET
from ..limits import check_type
from ..tensors import LocalTensor
from .access import BITS, aligned, stored_type, widest_alignment
from .enums import MaskDist, require_option
from .fusion import nest
from .index import Number
from .lanes import first_lanes, lane_bytes, unsigned
from .nests import RegTensor, require_register, require_tensor
from .shuffles import pick, widened

_PRIME, _FLUSH = PortUse(stores=False), PortUse(stores=True)
_STREAM = dtypes.uint8
"""The type given to what an unaligned access hands to the next."""


def unalign_reg() -> RegTensor:
    """Return an empty register for a stream of unaligned stores."""
    nest("unalign_reg")
    return RegTensor(UNSET, _STREAM)


def load_unalign_pre(src: LocalTensor, offset: Number = 0) -> RegTensor:
    """Start a stream of unaligned loads."""
    require_tensor(src)
    return nest("load_unalign_pre").emit(_PRIME, _STREAM)


def load_unalign(src: LocalTensor, stream: RegTensor, offset: Number = 0) -> RegTensor:
    """Load from any address: where the stream started, or where the load before left off."""
    form = _unaligned(require_tensor(src).itemsize, stores=False)
    return nest("load_unalign").access(form, src, offset, after=stream)


def load(src: LocalTensor, offset: Number = 0) -> RegTensor:
    """Load one register from any address."""
    return load_unalign(src, load_unalign_pre(src, offset), offset)


def store_unalign(
    dst: LocalTensor, value: RegTensor, stream: RegTensor, count: Number, offset: Number = 0
) -> RegTensor:
    """Store `count` elements where the stream's last store ended, and return the stream."""
    function, dtype = nest("store_unalign"), stored_type(dst, value)
    if isinstance(count, int) and not 0 <= count <= REPEAT_BYTES // dtype.itemsize:
        function.core.report(
            "illegal",
            f"an unaligned store takes {count} elements of a register that holds "
            f"{REPEAT_BYTES // dtype.itemsize}.",
            "store a register at a time.",
        )
    mask = first_lanes(function, count, dtype)
    form = _unaligned(dtype.itemsize, stores=True)
    return function.access(form, dst, offset, value, mask=mask, after=stream)


def store_unalign_post(stream: RegTensor) -> RegTensor:
    """Write out the part of a block that a stream still holds, and return the empty stream."""
    nest("store_unalign_post").emit(_FLUSH, _STREAM, after=stream)
    return unalign_reg()


def store(
    dst: LocalTensor, value: RegTensor, count: Number | None = None, offset: Number = 0
) -> None:
    """Store `count` elements, or all, at any address."""
    count = REPEAT_BYTES // require_tensor(dst).itemsize if count is None else count
    store_unalign_post(store_unalign(dst, value, unalign_reg(), count, offset))


@functools.cache
def _unaligned(size: int, *, stores: bool) -> Access:
    return Access(
        stores=stores, sources=stores, lane=size, offsets=BYTES, alignment=size, stream=size
    )


def gather(
    src: LocalTensor | RegTensor,
    index: RegTensor,
    offset: Number = 0,
    *,
    mask: RegTensor | None = None,
) -> RegTensor:
    """Fetch an element for each lane, from UB or from a register. Bytes are widened to 16 bits."""
    function = nest("gather")
    if isinstance(src, RegTensor):
        if mask is not None or offset != 0:
            raise Error("a gather from a register takes no mask and no offset. Use select.")
        return pick(src, index)
    dtype = require_tensor(src)
    check_type(function.core, "reg_gather", dtype)
    form = _indexed(dtype.itemsize, _index_type(dtype, index), stores=False)
    result = function.access(form, src, offset, index, mask=mask)
    if dtype.itemsize > 1:
        return result
    return result._replace(dtype=dtypes.int16 if dtype.is_signed() else dtypes.uint16)


_LANES_AS_BLOCKS = Shuffle(sources=1, table=BYTES // BLOCK_BYTES * dtypes.uint32.itemsize)
"""The mask of a gather of blocks goes by the lanes of its indexes."""


def gather_b(
    src: LocalTensor, index: RegTensor, offset: Number = 0, *, mask: RegTensor | None = None
) -> RegTensor:
    """Fetch eight blocks, whose distances in bytes are the first eight lanes of `index`."""
    function = nest("gather_b")
    require_tensor(src)
    form = _indexed(BLOCK_BYTES, _index_type(dtypes.uint32, index), stores=False)
    if mask is not None:
        mask = function.emit(_LANES_AS_BLOCKS, mask.dtype, mask)
    return function.access(form, src, offset, index, mask=mask)


def scatter(
    dst: LocalTensor,
    value: RegTensor,
    index: RegTensor,
    offset: Number = 0,
    *,
    mask: RegTensor | None = None,
) -> None:
    """Store each lane at the element that its index names. Of bytes, the even ones are stored."""
    function, dtype = nest("scatter"), stored_type(dst, value)
    check_type(function.core, "reg_scatter", dtype)
    form = _indexed(dtype.itemsize, _index_type(dtype, index), stores=True)
    function.access(form, dst, offset, value, index, mask=mask)


def _index_type(dtype: DataType, index: RegTensor) -> DataType:
    given, wanted = require_register(index).dtype, unsigned(max(lane_bytes(dtype), 2))
    if given is not wanted and (given, wanted) != (dtypes.uint32, dtypes.uint64):
        raise Error(f"elements of {dtype} take {wanted} indexes, not {given}. Reinterpret them.")
    return given


@functools.cache
def _indexed(size: int, index: DataType, *, stores: bool) -> Access:
    lane = max(size, 2)
    operation = Operation("scatter" if stores else "gather", costs_as="gather", flops=0)
    return Access(
        cost=RegisterStep(operation, (), dtypes.uint8, dtypes.uint8),
        stores=stores,
        sources=1 + stores,
        lane=lane,
        offsets=np.where(BYTES % lane < size, BYTES % lane, NOTHING),
        alignment=BLOCK_BYTES,
        index=index,
        index_bytes=1 if size == BLOCK_BYTES else size,
    )


def _bit_form(
    name: str, compute: Callable[[Array], Array], source: DataType, target: DataType
) -> Lanewise:
    operation = Operation(name, compute, flops=0)
    return Lanewise(sources=1, lane=BITS, operation=operation, source=source, target=target)


def _spread_bits(packed: Array) -> Array:
    """Give a byte to each bit of a byte, or to each even bit of two."""
    bits = np.unpackbits(np.ascontiguousarray(packed).view(np.uint8), bitorder="little")
    return np.ascontiguousarray(bits[:: packed.itemsize]).view(np.uint64)


def _pack_bits(spread: Array) -> Array:
    return np.packbits(np.ascontiguousarray(spread).view(np.uint8), bitorder="little")


_FROM_BITS = {
    size: _bit_form("bits", _spread_bits, unsigned(size), dtypes.uint64) for size in (1, 2)
}
_TO_BITS = _bit_form("bits", _pack_bits, dtypes.uint64, dtypes.uint8)
_DOUBLED = Shuffle(sources=1, table=BYTES // 2)
_HALVED = Shuffle(sources=1, table=np.where(BYTES < REPEAT_BYTES // 2, BYTES * 2, NOTHING))


def load_mask(
    src: LocalTensor, offset: Number = 0, *, dist: MaskDist = MaskDist.DIST_NORM
) -> RegTensor:
    """Load the 256 bits of a mask: a lane obeys the bit with the number of its first byte."""
    function = nest("load_mask")
    require_tensor(src)
    require_option("dist", dist, MaskDist)
    if dist is MaskDist.DIST_PACK:
        raise Error("DIST_PACK is for storing a mask. Load that with DIST_US.")
    packed = function.access(_mask_form(dist, widest_alignment(function), False), src, offset)
    mask = function.emit(_FROM_BITS[2 if dist is MaskDist.DIST_DS else 1], dtypes.bit, packed)
    return function.emit(_DOUBLED, dtypes.bit, mask) if dist is MaskDist.DIST_US else mask


def store_mask(
    dst: LocalTensor, mask: RegTensor, offset: Number = 0, *, dist: MaskDist = MaskDist.DIST_NORM
) -> None:
    """Store the 256 bits of a mask, or every other one."""
    function = nest("store_mask")
    require_tensor(dst)
    if require_register(mask).dtype is not dtypes.bit:
        raise Error(f"store_mask needs a mask, not a register of {mask.dtype}. Use store_align.")
    if dist not in (MaskDist.DIST_NORM, MaskDist.DIST_PACK):
        raise Error(f"a mask is stored with MaskDist.DIST_NORM or DIST_PACK, not {dist}.")
    if dist is MaskDist.DIST_PACK:
        mask = function.emit(_HALVED, dtypes.bit, mask)
    packed = function.emit(_TO_BITS, dtypes.uint8, mask)
    function.access(_mask_form(dist, widest_alignment(function), True), dst, offset, packed)


@functools.cache
def _mask_form(dist: MaskDist, widest: int, stores: bool) -> Access:
    size = 2 if dist is MaskDist.DIST_DS else 1
    offsets = widened(size, BITS // size)
    if dist in (MaskDist.DIST_US, MaskDist.DIST_PACK):
        offsets[REPEAT_BYTES // 2 :] = NOTHING
    return aligned(offsets, widest, stores=stores, sources=stores)
