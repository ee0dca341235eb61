"""Loading a 2:4 sparse right operand: the kept half of its elements, and where each stood."""

from __future__ import annotations

from ...errors import Error
from ...isa import dtypes
from ...isa.cube import FRACTAL_BYTES, INDEXES_PER_BYTE
from ..core import Core
from ..tensors import LocalTensor, whole_tensor
from .load_forms import UNCHANGED
from .loads import move
from .operands import field, on_cube, pipe_between, place, region_of, require, require_space
from .params import LoadData2DParams


def indexes_of(core: Core, right: LocalTensor) -> LocalTensor:
    """Return the part of the index buffer that goes with a tensor in L0B."""
    require(core, "cube_takes_sparse", "sparse products", "multiply the whole matrix with mmad.")
    size = core.spaces.memories["INDEX"].size
    table = whole_tensor(core.spaces.at("INDEX", "indexes", 0, size, core.where()), dtypes.uint8)
    part: LocalTensor = table[right.address // INDEXES_PER_BYTE :]
    return part


def load_data_with_sparse(
    dst: LocalTensor, src: LocalTensor, idx: LocalTensor, load_data_params: LoadData2DParams
) -> None:
    """Move `repeat_times` fractals from `start_index` on to L0B, each with 128 bytes of `idx`."""
    call, params = "load_data_with_sparse", load_data_params
    core, _ = on_cube(call)
    for tensor, name, space in ((dst, "dst", "L0B"), (src, "src", "L1"), (idx, "idx", "L1")):
        place(tensor, call)
        require_space(core, tensor, f"the {name} of {call}", space)
    if (dst.dtype, src.dtype, idx.dtype) != (dtypes.int8, dtypes.int8, dtypes.uint8):
        raise Error(f"{call} takes a dst and a src of int8, and an idx of uint8.")
    if type(params) is not LoadData2DParams:
        raise Error(f"{call} takes LoadData2DParams, not {type(params).__name__}.")
    repeats = field(core, "load_repeats", params, "repeat_times")
    start = field(core, "load_stride", params, "start_index")
    if repeats <= 0:
        return
    pipe, operation = pipe_between(core, "L1", "L0B"), move(call, UNCHANGED)
    pieces = (
        (dst, src, FRACTAL_BYTES),
        (indexes_of(core, dst), idx, FRACTAL_BYTES // INDEXES_PER_BYTE),
    )
    for target, source, unit in pieces:
        reads = (region_of(core, source, repeats * unit, (), start * unit),)
        writes = (region_of(core, target, repeats * unit, (), 0, unit),)
        core.issue(pipe, operation, writes, reads, reads, repeats)
