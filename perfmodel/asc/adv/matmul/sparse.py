"""A 2:4 sparse B, of which GM has half of K, and two bits of index for each element kept."""

from __future__ import annotations

from ....arithmetic import ceil_div, round_up
from ....isa import dtypes
from ....isa.cube import INDEXES_PER_BYTE, fractal_width
from ....isa.dtypes import DataType
from ....isa.regions import BLOCK_BYTES
from ...copies import data_copy
from ...core import Core
from ...cube.params import LoadData2DParams
from ...cube.sparse import load_data_with_sparse
from ...params import DataCopyParams
from ...tensors import LocalTensor
from .problem import Problem
from .slots import Arena
from .staging import MdlStage, Source, Window
from .tiling import FRACTAL_ROWS, Cuts, Side

_WIDTH = fractal_width(dtypes.int8)
STEP_GRAIN = 2 * _WIDTH
"""A step of K is whole fractals of what is kept."""
_INDEX_ROW_BYTES = _WIDTH // INDEXES_PER_BYTE
"""The indexes lie in NZ too, with so many bytes in the row of a fractal."""


def check_sparse(core: Core, cuts: Cuts, problem: Problem) -> None:
    assert problem.b is not None
    needs = {
        "call set_sparse_index": problem.indexes is not None,
        "give B as [N, K / 2], with transpose=True": problem.b.is_transposed,
        f"make base_k a multiple of {STEP_GRAIN} (set_sparse)": not cuts.base_k % STEP_GRAIN,
        "pad K to a multiple of 8": not (problem.share.k % 8 or problem.whole.k_b % 8),
    }
    if unmet := [need for need, is_met in needs.items() if not is_met]:
        core.fail("illegal", "this Matmul cannot take its sparse B.", f"{'; '.join(unmet)}.")


class SparseStage(MdlStage):
    """Its sources and its steps count the elements kept. Each slot has its indexes beside it."""

    def __init__(self, l1: Arena, name: str, cuts: Cuts, side: Side, dtype: DataType) -> None:
        super().__init__(l1, name, cuts._replace(base_k=cuts.base_k // 2), side, dtype)
        slots, nbytes = len(self._ring.tensors), self._ring.tensor.size // INDEXES_PER_BYTE
        self._indexes = l1.take(f"{name} indexes", slots, nbytes, dtypes.uint8)

    def _load(self, source: Source, into: Window, along: slice, down_k: slice) -> None:
        super()._load(source, into, along, down_k)
        assert source.indexes is not None
        pitch = round_up(source.rows, FRACTAL_ROWS)
        first = (down_k.start // _WIDTH * pitch + along.start) * _INDEX_ROW_BYTES
        length, gap = (x * _INDEX_ROW_BYTES // BLOCK_BYTES for x in (into.rows, pitch - into.rows))
        bursts = DataCopyParams(into.columns // _WIDTH, length, gap, 0)
        data_copy(self._indexes[self._ring.turn], source.indexes[first:], bursts)

    def feed(self, l0: LocalTensor, block: Window, size: int, depth: int) -> None:
        """Load `size` columns over `depth` of the whole K: at once if they are all that L1 has."""
        rows, columns = round_up(size, FRACTAL_ROWS), ceil_div(depth, STEP_GRAIN)
        together = columns if rows == block.rows else 1
        params = LoadData2DParams(repeat_times=together * rows // FRACTAL_ROWS)
        for column in range(0, columns * _WIDTH, together * _WIDTH):
            start = (block.column + column) * block.rows + block.row * _WIDTH
            indexes = self._indexes[self._ring.turn][start // INDEXES_PER_BYTE :]
            load_data_with_sparse(l0[column * rows :], block.tensor[start:], indexes, params)
