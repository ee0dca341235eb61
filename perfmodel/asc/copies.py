"""Copies between GM and UB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..arithmetic import round_up
from ..errors import Error
from ..isa.regions import BLOCK_BYTES, Axes
from ..record.scalars import as_index
from .copying.bursts import bursts_of, check_element, check_start_in_gm, check_written_once, issue
from .copying.modes import (
    Loops,
    checked_loops,
)
from .copying.nddma import copy_by_nddma
from .copying.padding import PadParams, filling, padding_bytes
from .copying.slices import copy_slices
from .core import Core, current
from .cube.copies import copy_on_cube
from .cube.params import CubeCopyParams
from .limits import check_range, in_field
from .params import DataCopyExtParams, DataCopyParams, LoopModeParams, NdDmaParams, SliceInfo
from .tensors import GlobalTensor, LocalTensor, Tensor, is_local, require_bound

_SOURCES: dict[type, tuple[type, ...]] = {
    LocalTensor: (GlobalTensor, LocalTensor),
    GlobalTensor: (LocalTensor,),
}
"""What a copy to each kind of tensor can come from."""


def data_copy(
    dst: Tensor,
    src: Tensor,
    count: int | DataCopyParams | NdDmaParams | CubeCopyParams | Sequence[SliceInfo] | None = None,
    slice_list2: Sequence[SliceInfo] | None = None,
    dim_value: int = 1,
    *,
    repeat_params: DataCopyParams | None = None,
    slice_list1: Sequence[SliceInfo] | None = None,
    intri_params: CubeCopyParams | None = None,
) -> None:
    """Copy whole 32-byte blocks: `count` elements rounded down, bursts or slices; or by NDDMA.

    Slices come as two lists, the destination's and then the source's, of `dim_value` axes.
    """
    core = current()
    if core.cube and copy_on_cube(
        core, core.cube, dst, src, intri_params or repeat_params or count
    ):
        return None
    if (
        core.send_to_l1
        and type(dst) is LocalTensor
        and dst.buffer.memory.space == "L1"
        and core.send_to_l1(dst, src, intri_params or repeat_params or count)
    ):
        return None
    if type(src) not in _SOURCES.get(type(dst), ()) or dst.dtype is not src.dtype:
        _check_types(dst, src)
    if type(count) is not int or count < 0 or slice_list2 or repeat_params:
        form: Any = repeat_params or slice_list1 or intri_params or count
        if isinstance(form, CubeCopyParams):
            raise Error(
                f"the model has data_copy with {type(form).__name__} only on a cube core. Here, "
                "make one copy of bursts for each block of columns."
            )
        if type(form) is DataCopyParams and not slice_list2:
            return _copy_blocks(core, dst, src, form)
        if isinstance(form, list | tuple):
            return copy_slices(core, dst, src, form, slice_list2, dim_value)
        if slice_list2:
            raise Error("data_copy takes a fourth argument only after a list of SliceInfo.")
        if type(form) is NdDmaParams:
            return copy_by_nddma(core, dst, src, form)
        count = _length(core, form)
    dtype, modes = src.dtype, core.modes
    nbytes = count * dtype.itemsize  # the vendor counts int4 here by the byte, too
    if core.has_values:  # otherwise the address may be symbolic
        check_start_in_gm(core, dst, src)
    if ragged := nbytes % BLOCK_BYTES:
        core.report(
            "truncated_copy",
            f"data_copy moves {nbytes - ragged} of the {nbytes} bytes asked for: "
            "whole blocks only.",
            "use data_copy_pad, which takes any length in bytes.",
            buffer=dst.buffer.describe(),
        )
        nbytes -= ragged
    if modes.load_loops or modes.store_loops:
        _copy_blocks(core, dst, src, DataCopyParams(1, nbytes // BLOCK_BYTES))
    elif length := nbytes // dtype.itemsize:
        issue(core, dst, src, (dst.first(length),), src.first(length), 1)
    return None


def _copy_blocks(core: Core, dst: Tensor, src: Tensor, params: DataCopyParams) -> None:
    limits = core.chip.limits
    most = limits["short_copy_field"].most
    if core.has_values:
        check_start_in_gm(core, dst, src)
    bursts = _within("block_count", params.block_count, limits["copy_bursts"].most)
    run = _within("block_len", params.block_len, most) * BLOCK_BYTES
    dst_axes: Axes = ((bursts, run + _within("dst_stride", params.dst_stride, most) * BLOCK_BYTES),)
    src_axes: Axes = ((bursts, run + _within("src_stride", params.src_stride, most) * BLOCK_BYTES),)
    if loops := _loops_in_force(core, dst, src):
        bursts, dst_axes, src_axes = (
            bursts * loops.steps,
            loops.dst + dst_axes,
            loops.src + src_axes,
        )
        if bursts and run:
            check_written_once(core, dst, run, dst_axes)
    if bursts and run:
        target = bursts_of(dst, run, dst_axes)
        issue(core, dst, src, (target,), bursts_of(src, run, src_axes), bursts)


def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: PadParams | None = None,
    *,
    loop: LoopModeParams | None = None,
    compact: bool = False,
) -> None:
    """Copy bursts of any length. In UB each starts on a block, unless `compact` packs them."""
    core, params = current(), data_copy_params
    if type(src) not in _SOURCES.get(type(dst), ()) or dst.dtype is not src.dtype:
        _check_types(dst, src)
    inward, dtype, limits = type(dst) is LocalTensor, dst.dtype, core.chip.limits
    if type(dst) is type(src):
        raise Error("data_copy_pad copies between GM and UB. Within UB, use data_copy.")
    if compact and not core.chip.features.nddma:
        raise Error(f"{core.chip.name} has no loop or compact copy mode. Issue several copies.")
    loops = checked_loops(core, loop, inward) if loop else _loops_in_force(core, dst, src)
    bursts = _within("block_count", params.block_count, limits["copy_bursts"].most)
    run = _length(core, params.block_len)
    if type(params) is DataCopyParams:
        run = _short(core, "block_len", run)
    if _within("block_len", run, limits["copy_burst_bytes"].most) % dtype.itemsize:
        raise Error(f"block_len is in bytes, and {run} is no whole number of {dtype} elements.")
    if not bursts or not run or (loops and not loops.steps):
        return
    if dtype.itemsize > 4:
        check_element(core, dtype)
    pad = pad_params if inward else None
    left, right = padding_bytes(pad, dtype) if pad and not compact else (0, 0)
    slot = run if compact else round_up(left + run + right, BLOCK_BYTES)
    # With one burst there is no gap, and real kernels leave a stride that has underflowed there.
    ub_gap, gm_gap = _gaps(core, params, run, inward, compact) if bursts > 1 else (0, 0)
    ub_axes: Axes = ((bursts, slot + ub_gap * BLOCK_BYTES),)
    gm_axes: Axes = ((bursts, run + gm_gap),)
    dst_axes, src_axes = (ub_axes, gm_axes) if inward else (gm_axes, ub_axes)
    if loops:
        bursts, dst_axes, src_axes = (
            bursts * loops.steps,
            loops.dst + dst_axes,
            loops.src + src_axes,
        )
        check_written_once(core, dst, slot if inward else run, dst_axes)
    writes, source = [bursts_of(dst, run, dst_axes, left)], bursts_of(src, run, src_axes)
    fill = None
    if inward:
        if compact:  # the packed bursts are padded as one
            dst_axes, run = dst_axes[:-1], run * dst_axes[-1][0]
            slot = round_up(run, BLOCK_BYTES)
        if slot != run:
            pads = ((0, left), (left + run, slot - left - run))
            writes += [bursts_of(dst, size, dst_axes, offset) for offset, size in pads if size]
            fill = filling(core, pad, dtype, bool(left or right))
        elif pad and core.modes.pad_value:  # it pads nothing, but may set the register
            filling(core, pad, dtype, has_sides=False)
    issue(core, dst, src, tuple(writes), source, bursts, fill)


def _loops_in_force(core: Core, dst: Tensor, src: Tensor) -> Loops | None:
    loops: Loops | None = None
    if type(src) is GlobalTensor:
        loops = core.modes.load_loops
    elif type(dst) is GlobalTensor:
        loops = core.modes.store_loops
    return loops


def _gaps(
    core: Core, params: DataCopyExtParams | DataCopyParams, run: int, inward: bool, compact: bool
) -> tuple[int, int]:
    """Return the gaps between bursts: in blocks of UB, and in bytes of GM."""
    ub_name, gm_name = ("dst_stride", "src_stride") if inward else ("src_stride", "dst_stride")
    ub_gap = 0 if compact else as_index(getattr(params, ub_name))
    gm_gap = as_index(getattr(params, gm_name))
    if ub_gap < 0 or gm_gap < (-run if inward and core.chip.features.nddma else 0):
        raise Error(
            "a stride is the gap from one burst's end to the next one's start: not negative."
        )
    if type(params) is DataCopyParams:
        return _short(core, ub_name, ub_gap), _short(core, gm_name, gm_gap)
    # A gap in UB that its field cannot hold is far out of bounds, and is reported as that.
    check_range(core, "copy_gm_gap", max(gm_gap, 0), gm_name, "make one copy for each burst.")
    return ub_gap, gm_gap


def _short(core: Core, name: str, value: int) -> int:
    remedy = "use DataCopyExtParams, whose fields are wider."
    return in_field(core, "short_copy_field", value, f"the {name} of DataCopyParams", remedy)


def _check_types(dst: Tensor, src: Tensor) -> None:
    kinds = [LocalTensor if is_local(each) else type(each) for each in (dst, src)]
    if kinds[1] not in _SOURCES.get(kinds[0], ()):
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
