"""The matmul samples. They share the library's loop over K, each with its own tiles and order.

Where a sample moves a step of B to L0 in several loads, one load moves the same bytes here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Chip, as_dtype, ceil_div

from ..common.buffers import global_tensor
from ..matmul.order import Tile, bands
from ..matmul.pipeline import Extent, Pipeline
from ..matmul.problem import Matrix, Problem, Tiling
from .pipeline import Variant


class Sample(NamedTuple):
    problem: Problem
    tiling: Tiling
    variant: Variant
    chip: Chip
    cores: int

    @classmethod
    def of(cls, target: Target, a: TensorSpec, b: TensorSpec, variant: Variant) -> Sample:
        (m, k), is_turned = a.shape, bool(variant["trans_b"])
        n = b.shape[-2 if is_turned else -1]
        right = Matrix(b.dtype, n, k, is_turned, variant["b_format"] == "NZ")
        sizes = {x: variant[x] for x in ("base_m", "base_n", "base_k", "step_ka", "step_kb")}
        buffers = variant["l1_buffers"]
        # The Matmul object's slots in L0 are unpublished, and taken to be two.
        l0_buffers = 2 if variant["kernel"] == "matmul_object" else buffers
        # Its Norm template has the unit flag on, whatever the sample says of its last case.
        unit_flag = bool(variant["unit_flag"]) or variant.get("template") == "norm"
        tiling = Tiling(**sizes, l1_buffers=buffers, l0_buffers=l0_buffers, unit_flag=unit_flag)
        problem = Problem(Matrix(a.dtype, m, k, True), right, as_dtype(variant["out_dtype"]))
        return cls(problem, tiling, variant, target.chip, target.cores)

    @property
    def output(self) -> TensorSpec:
        return TensorSpec((self.problem.m, self.problem.n), self.problem.out_dtype)

    def tile(self, row: int, column: int, right: int) -> Tile:
        """Return the tile with this corner, in a share that ends before column `right`."""
        m, n = (
            min(self.tiling.base_m, self.problem.m - row),
            min(self.tiling.base_n, right - column),
        )
        return Tile(0, row, column, m, n)


def share_of(sample: Sample, core: int) -> Iterator[Tile]:
    """Each core has one rectangle in each pass, and goes down it and then across."""
    problem, tiling, variant = sample.problem, sample.tiling, sample.variant
    height, width, rows = variant["single_m"], variant["single_n"], problem.m // variant["passes"]
    across, down = divmod(core, rows // height)
    right = min((across + 1) * width, problem.n)
    for top in range(down * height, problem.m, rows):
        for column in range(across * width, right, tiling.base_n):
            for row in range(top, top + height, tiling.base_m):
                yield sample.tile(row, column, right)


def _dealt_to(sample: Sample, core: int) -> Iterator[Tile]:
    """Tiles are numbered in bands of rows, or else row by row, and dealt round robin."""
    problem, tiling, variant = sample.problem, sample.tiling, sample.variant
    rows, columns = ceil_div(problem.m, tiling.base_m), ceil_div(problem.n, tiling.base_n)
    places = [(row, column) for row in range(rows) for column in range(columns)]
    if "swizzle" in variant:
        places = list(bands(rows, columns, int(variant["swizzle"].partition("/")[0])))
    elif variant.get("order") == "window4":
        places = list(bands(rows, columns, 4))
    for row, column in places[core :: sample.cores]:
        yield sample.tile(row * tiling.base_m, column * tiling.base_n, problem.n)


Store = Callable[[Pipeline, asc.GlobalTensor, Extent], None]


def multiply_tiles(
    sample: Sample, tiles: Iterator[Tile], addresses: tuple[asc.GlobalAddress, ...], store: Store
) -> None:
    problem = sample.problem
    a, b, c = map(global_tensor, addresses)
    pairs_slots = sample.variant.get("l1_layout") == "by_bank"
    pipeline = Pipeline(problem, sample.tiling, sample.chip, pairs_slots=pairs_slots)

    def compute(left: Any, right: Any, result: Any, extent: Extent) -> None:
        pipeline.multiply(left, right, None, extent)
        store(pipeline, result, extent)

    calls = [
        (
            a[problem.a.offset(tile.row, 0) :],
            b[problem.b.offset(tile.column, 0) :],
            c[tile.row * problem.n + tile.column :],
            Extent(tile.m, tile.n, problem.k),
        )
        for tile in tiles
    ]
    asc.call_each(compute, calls, reach=pipeline.reach(problem.k), is_last=True)
    pipeline.finish()


@asc.jit(index_bits=64, kernel_type=asc.KernelType.AIC_ONLY)
def _product(
    a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, sample: Sample
) -> None:
    def store(pipeline: Pipeline, result: asc.GlobalTensor, extent: Extent) -> None:
        pipeline.store(result, extent.m, extent.n, sample.problem.n)

    walk = share_of if "passes" in sample.variant else _dealt_to
    multiply_tiles(sample, walk(sample, int(asc.get_block_idx())), (a, b, c), store)


@operator(name="_cube_sample", kind="cube")
def _matmul(target: Target, a: TensorSpec, b: TensorSpec, *, variant: Variant) -> Launch:
    sample = Sample.of(target, a, b, variant)
    tiles = sample.problem.tiles(sample.tiling.base_m, sample.tiling.base_n)
    return Launch(_product, min(target.cores, tiles), [sample.output], (sample,))
