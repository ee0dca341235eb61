"""Copies between GM and UB."""

from __future__ import annotations

from typing import Any

from ..arithmetic import round_up
from ..errors import Error
from ..isa.dtypes import DataType
from ..isa.operations import ATOMICS, COPY_IN, COPY_LOCAL, COPY_OUT, VECTOR_OPERATIONS, Padding
from ..isa.regions import BLOCK_BYTES, MOST_BURSTS, Axes, Region
from ..record.scalars import as_index
from .core import Core, current
from .nddma import copy_by_nddma
from .params import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    LoopModeParams,
    NdDmaParams,
)
from .tensors import GlobalTensor, LocalTensor, Tensor, require_bound, scalar_operand

_MOST_BLOCKS = 65535
_MOST_PADDED_BYTES = (1 << 21) - 1
_SOURCES: dict[type, tuple[type, ...]] = {
    LocalTensor: (GlobalTensor, LocalTensor),
    GlobalTensor: (LocalTensor,),
}
"""What a copy to each kind of tensor can come from."""
_NO_PADDING = DataCopyPadParams()


def data_copy(
    dst: Tensor,
    src: Tensor,
    count: int | DataCopyParams | NdDmaParams | None = None,
    *,
    repeat_params: DataCopyParams | None = None,
) -> None:
    """Copy whole 32-byte blocks: `count` elements rounded down, or bursts, or by NDDMA."""
    core, form = current(), repeat_params or count
    _check_types(dst, src)
    if type(form) is NdDmaParams:
        copy_by_nddma(core, dst, src, form)
    elif type(form) is DataCopyParams:
        _copy_blocks(core, dst, src, form)
    else:
        length = form if type(form) is int and form >= 0 else _length(core, form)
        itemsize = src.dtype.itemsize
        if ragged := length * itemsize % BLOCK_BYTES:
            core.report(
                "truncated_copy",
                f"data_copy moves {length * itemsize - ragged} of the {length * itemsize} bytes "
                "asked for: whole blocks only.",
                "use data_copy_pad, which takes any length in bytes.",
                buffer=dst.buffer.describe(),
            )
            length -= ragged // itemsize
        if length:
            _issue(core, dst, src, (dst.first(length),), src.first(length), 1)


def _copy_blocks(core: Core, dst: Tensor, src: Tensor, params: DataCopyParams) -> None:
    bursts = _within("block_count", params.block_count, MOST_BURSTS)
    run = _within("block_len", params.block_len, _MOST_BLOCKS) * BLOCK_BYTES
    dst_pitch = run + _within("dst_stride", params.dst_stride, _MOST_BLOCKS) * BLOCK_BYTES
    src_pitch = run + _within("src_stride", params.src_stride, _MOST_BLOCKS) * BLOCK_BYTES
    if bursts and run:
        target = _bursts(dst, run, ((bursts, dst_pitch),))
        _issue(core, dst, src, (target,), _bursts(src, run, ((bursts, src_pitch),)), bursts)


def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | None = None,
    *,
    loop: LoopModeParams | None = None,
    compact: bool = False,
) -> None:
    """Copy bursts of any length. In UB each starts on a block, unless `compact` packs them."""
    core, params = current(), data_copy_params
    _check_types(dst, src)
    inward = isinstance(dst, LocalTensor)
    if inward == isinstance(src, LocalTensor):
        raise Error("data_copy_pad copies between GM and UB. Within UB, use data_copy.")
    if (loop or compact) and not core.chip.features.nddma:
        raise Error(f"{core.chip.name} has no loop or compact copy mode. Issue several copies.")
    bursts = _within("block_count", params.block_count, MOST_BURSTS)
    run = _within("block_len", _length(core, params.block_len), _MOST_PADDED_BYTES)
    if run % src.dtype.itemsize:
        raise Error(f"block_len is in bytes, and {run} is no whole number of {src.dtype} elements.")
    if not bursts or not run:
        return
    pad = pad_params if inward and pad_params else _NO_PADDING
    left, right = _padding_bytes(pad, src.dtype)
    slot = run if compact else round_up(left + run + right, BLOCK_BYTES)
    ub_gap, gm_gap = _gaps(core, params, run, inward)
    ub_axes: Axes = ((bursts, slot if compact else slot + ub_gap * BLOCK_BYTES),)
    gm_axes: Axes = ((bursts, run + gm_gap),)
    dst_axes, src_axes = (ub_axes, gm_axes) if inward else (gm_axes, ub_axes)
    if loop:
        outer, inner = as_index(loop.loop2_size), as_index(loop.loop1_size)
        if outer < 0 or inner < 0:
            raise Error(f"a copy cannot loop {min(outer, inner)} times. Clamp the size at 0.")
        if not outer or not inner:
            return
        bursts *= outer * inner
        dst_axes = (*_loops(outer, inner, loop.loop2_dst_stride, loop.loop1_dst_stride), *dst_axes)
        src_axes = (*_loops(outer, inner, loop.loop2_src_stride, loop.loop1_src_stride), *src_axes)
        if any(stride % BLOCK_BYTES for _, stride in (dst_axes if inward else src_axes)[:2]):
            raise Error(f"the loop strides in UB must be multiples of {BLOCK_BYTES} bytes.")
    writes, source = [_bursts(dst, run, dst_axes, left)], _bursts(src, run, src_axes)
    fill = None
    if inward and (compact or slot != run):
        if compact:  # the packed bursts are padded as one
            dst_axes, run = dst_axes[:-1], run * dst_axes[-1][0]
            slot = round_up(left + run, BLOCK_BYTES)
        pads = ((0, left), (left + run, slot - left - run))
        writes += [_bursts(dst, size, dst_axes, offset) for offset, size in pads if size]
        if not left and not right:
            fill = Padding.FIRST_ELEMENT
        else:
            fill = (
                scalar_operand(core, pad.padding_value, dst.dtype) if pad.is_pad else Padding.JUNK
            )
    _issue(core, dst, src, tuple(writes), source, bursts, fill)


def set_atomic_add(dtype: DataType | None = None) -> None:
    """Make later copies to GM add to what is there, until `set_atomic_none`."""
    current().modes.atomic = ATOMICS["add"]


def set_atomic_max(dtype: DataType | None = None) -> None:
    """Make later copies to GM keep the greater value, until `set_atomic_none`."""
    current().modes.atomic = ATOMICS["max"]


def set_atomic_min(dtype: DataType | None = None) -> None:
    """Make later copies to GM keep the lesser value, until `set_atomic_none`."""
    current().modes.atomic = ATOMICS["min"]


def set_atomic_type(dtype: DataType | None = None) -> None:
    """Do nothing: an atomic copy takes its type from its tensors."""


def set_atomic_none() -> None:
    """Make later copies to GM overwrite."""
    current().modes.atomic = None


def _issue(
    core: Core,
    dst: Tensor,
    src: Tensor,
    writes: tuple[Region, ...],
    source: Region,
    bursts: int,
    fill: Any = None,
) -> None:
    reads, spaces = (source,), (src.buffer.memory.space, dst.buffer.memory.space)
    pipe = core.kind.routes.get(spaces)
    if pipe is None:
        routes = ", ".join(" to ".join(each) for each in core.kind.routes)
        raise Error(
            f"the {core.kind.title} cannot copy from {' to '.join(spaces)}. It has {routes}."
        )
    if type(src) is GlobalTensor:
        operands = reads if fill is None else (source, fill)
        core.issue(pipe, COPY_IN, writes, reads, operands, bursts, 0, src.caching.reads)
    elif type(dst) is GlobalTensor:
        atomic = core.modes.atomic
        if atomic and core.chip.rate("atomic", dst.dtype.name) is None:
            raise Error(f"{core.chip.name} has no atomic operations on {dst.dtype}. Use float32.")
        core.issue(pipe, atomic or COPY_OUT, writes, reads, reads, bursts, 0, dst.caching.writes)
    elif "vector" in core.kind.pipes[pipe].units:
        lanes = source.nbytes // src.dtype.itemsize
        core.issue(pipe, VECTOR_OPERATIONS["copy"], writes, reads, reads, lanes)
    else:
        core.issue(pipe, COPY_LOCAL, writes, reads, reads, bursts)


def _bursts(tensor: Tensor, run: int, axes: Axes, offset: int = 0) -> Region:
    address = tensor.address + offset
    buffer, dtype = tensor.buffer, tensor.dtype
    if len(axes) != 1:
        elements = (run // dtype.itemsize, dtype.itemsize)
        return tensor.checked(Region.strided(buffer, dtype, address, (*axes, elements)))
    [(count, pitch)] = axes  # as in most copies, which are spared the general search for runs
    if count == 1 or pitch == run:
        return tensor.checked(Region(buffer, dtype, address, count * run))
    return tensor.checked(Region(buffer, dtype, address, run, axes))


def _gaps(
    core: Core, params: DataCopyExtParams | DataCopyParams, run: int, inward: bool
) -> tuple[int, int]:
    """Return the gaps between bursts: in blocks of UB, and in bytes of GM."""
    dst_gap, src_gap = as_index(params.dst_stride), as_index(params.src_stride)
    ub_gap, gm_gap = (dst_gap, src_gap) if inward else (src_gap, dst_gap)
    least_gm_gap = -run if inward and core.chip.features.nddma else 0
    if ub_gap < 0 or gm_gap < least_gm_gap:
        raise Error(
            "a stride is the gap from one burst's end to the next one's start: not negative."
        )
    return ub_gap, gm_gap


def _loops(outer: int, inner: int, outer_stride: int, inner_stride: int) -> Axes:
    return (outer, as_index(outer_stride)), (inner, as_index(inner_stride))


def _padding_bytes(
    pad: DataCopyPadExtParams | DataCopyPadParams, dtype: DataType
) -> tuple[int, int]:
    if pad is _NO_PADDING:
        return 0, 0
    most = BLOCK_BYTES // dtype.itemsize
    return (
        _within("left_padding", pad.left_padding, most) * dtype.itemsize,
        _within("right_padding", pad.right_padding, most) * dtype.itemsize,
    )


def _check_types(dst: Tensor, src: Tensor) -> None:
    if type(src) not in _SOURCES.get(type(dst), ()):
        raise Error(
            f"a copy cannot go from {type(src).__name__} to {type(dst).__name__}. Give it a "
            "LocalTensor, and a second one or a GlobalTensor; from GM to GM, go through UB."
        )
    if dst.dtype is not src.dtype:
        require_bound(dst)
        require_bound(src)
        raise Error(
            f"a copy cannot convert {src.dtype} to {dst.dtype}. Copy within one type, then cast."
        )


def _length(core: Core, value: Any) -> int:
    length = as_index(value)
    if length < 0:
        core.report(
            "out_of_bounds",
            f"a copy has length {length}, which a board reads as a huge unsigned number.",
            "give each core min(share, total - start) elements, and none if that is not positive.",
        )
    return max(length, 0)


def _within(name: str, value: Any, most: int) -> int:
    number = as_index(value)
    if not 0 <= number <= most:
        raise Error(f"{name} is {number}, but the hardware takes 0 to {most}. Split the copy.")
    return number
