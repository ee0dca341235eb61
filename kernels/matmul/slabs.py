"""The schedule that splits K within a core, so that a slab of A serves a whole row of tiles.

A *band* is up to three rows of tiles. For each *slab* of K, the band's A stays in L1 while B
passes, and every tile's sums are added to those in GM. The vector cores finish each band while the
cube works on the next. If K is also split across cores, each has its own sums for every band.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import ceil_div

from ..common.shares import share
from .adding import Adder, Portion, Sums, portion
from .order import Tile
from .pipeline import LONGEST_REACH, Extent, Pipeline
from .plan import (
    ADDED,
    ALL_ADDED,
    ALL_STORED,
    STORED,
    Plan,
    Tensors,
    tell_block,
    wait_for_all,
    wait_for_block,
)

_AHEAD = 2
"""The bands by which the cube may lead the vector cores. Split sums have so many slots."""


def _bands_of(plan: Plan, block: int) -> list[Tile]:
    tiling, height = plan.tiling, plan.tiling.step_m * plan.tiling.base_m
    assert tiling.shares
    rows, columns = map(itertools.pairwise, tiling.shares)
    rectangles = list(itertools.product(columns, rows))
    return [
        Tile(batch, row, left, min(height, bottom - row), right - left)
        for batch in range(plan.problem.batches)
        for (left, right), (top, bottom) in (
            rectangles if tiling.split_k > 1 else [rectangles[block]]
        )
        for row in range(top, bottom, height)
    ]


def _sums_of(plan: Plan, tensors: Tensors, band: Tile, number: int) -> Sums:
    parts, pitch = plan.tiling.split_k, plan.sums_pitch if plan.sums_size else plan.problem.n
    start = number % _AHEAD * parts * plan.part_size if parts > 1 else plan.place(band, pitch)
    return Sums(tensors.sums[start:], pitch, parts, plan.part_size)


def multiply(plan: Plan, tensors: Tensors) -> None:
    problem, tiling, block = plan.problem, plan.tiling, int(asc.get_block_idx())
    pipeline, depth = Pipeline(problem, tiling, plan.room.chip), tiling.step_ka * tiling.base_k
    part = block % tiling.split_k
    first, slabs = share(ceil_div(problem.k, depth), tiling.split_k, part)
    k = min(slabs * depth, problem.k - first * depth)

    def compute(
        a: asc.GlobalTensor,
        b: asc.GlobalTensor,
        bias: asc.GlobalTensor | None,
        sums: asc.GlobalTensor,
        pitch: int,
        extent: Extent,
        must_wait: bool,
    ) -> None:
        if must_wait:
            wait_for_block(ADDED)
        _Band(plan, pipeline, a, b, bias, sums, pitch, extent).multiply()
        if plan.sums_size:
            tell_block(STORED, asc.PipeID.PIPE_FIX)

    calls = []
    for number, band in enumerate(_bands_of(plan, block)):
        sums = _sums_of(plan, tensors, band, number)
        target, extent = sums.first[part * sums.part_size :], Extent(band.m, band.n, k)
        must_wait = bool(plan.sums_size) and number >= _AHEAD
        corners = plan.corners(tensors, band, first * depth)
        calls.append((*corners, target, sums.pitch, extent, must_wait))
    # A band of several slabs has used every slot, so no later wait leads back beyond it.
    asc.call_each(compute, calls, reach=1 if slabs > LONGEST_REACH else LONGEST_REACH, is_last=True)
    pipeline.finish()


class _Band(NamedTuple):
    """One core's work on a band. The tensors start at its corner."""

    plan: Plan
    pipeline: Pipeline
    a: asc.GlobalTensor
    b: asc.GlobalTensor
    bias: asc.GlobalTensor | None
    sums: asc.GlobalTensor
    pitch: int
    extent: Extent

    @property
    def rows(self) -> int:
        return ceil_div(self.extent.m, self.plan.tiling.base_m)

    @property
    def columns(self) -> int:
        return ceil_div(self.extent.n, self.plan.tiling.base_n)

    @property
    def depth(self) -> int:
        return self.plan.tiling.step_ka * self.plan.tiling.base_k

    @property
    def keeps_b(self) -> bool:
        """Whether a chunk of B is as deep as a slab, and so serves all rows of tiles."""
        return self.plan.tiling.step_kb == self.plan.tiling.step_ka

    def multiply(self) -> None:
        self._fetch_a(0, 0)
        self._fetch_b(0, 0, 0)
        for row in range(1, self.rows):
            self._fetch_a(0, row)
        for slab in asc.range(ceil_div(self.extent.k, self.depth)):
            if slab > 0:
                # Stores may overtake each other, and the first slab's must land before any adds.
                asc.pipe_barrier(asc.PipeID.PIPE_FIX)
                asc.set_atomic_add(self.sums.dtype)
            before = int(slab * self.columns % 2)
            for column in asc.range(self.columns):
                self._column(slab, column, int((before + column) % 2))
            asc.set_atomic_none()

    def _column(self, slab: int, column: int, turn: int) -> None:
        pipeline, tiling, is_last = self.pipeline, self.plan.tiling, column == self.columns - 1
        slot, left = turn % tiling.l1_buffers, column * tiling.base_n
        following = (slab + 1, 0) if is_last else (slab, column + 1)
        if tiling.l1_buffers > 1:
            self._fetch_b(*following, 1 - slot)
        if self.keeps_b:
            pipeline.b.acquire(slot)
        b = slot if self.keeps_b else self._b_at(slab, column)
        bias = self.bias[left:] if self.bias is not None and slab == 0 else None
        for row in range(self.rows):
            if column == 0:
                pipeline.a.acquire(row)
            extent = self._extent(slab, row, column)
            pipeline.multiply(row, b, bias, extent, (turn * self.rows + row) % 2)
            target = self.sums[row * tiling.base_m * self.pitch + left :]
            pipeline.store(target, extent.m, extent.n, self.pitch)
            if is_last:
                pipeline.a.release(row)
                self._fetch_a(slab + 1, row)
        if self.keeps_b:
            pipeline.b.release(slot)
        if tiling.l1_buffers == 1:
            self._fetch_b(*following, slot)

    def _extent(self, slab: int, row: int, column: int) -> Extent:
        sizes = self.plan.tiling.base_m, self.plan.tiling.base_n, self.depth
        axes = zip(sizes, self.extent, (row, column, slab), strict=True)
        return Extent(*(int(min(size, whole - number * size)) for size, whole, number in axes))

    def _b_at(self, slab: int, column: int) -> asc.GlobalTensor:
        b = self.pipeline.b
        return self.b[b.matrix.offset(column * b.base, slab * self.depth) :]

    def _fetch_a(self, slab: int, row: int) -> None:
        if slab * self.depth < self.extent.k:
            a, (m, _, k) = self.pipeline.a, self._extent(slab, row, 0)
            a.fetch(row, self.a[a.matrix.offset(row * a.base, slab * self.depth) :], m, k)

    def _fetch_b(self, slab: int, column: int, slot: int) -> None:
        if self.keeps_b and slab * self.depth < self.extent.k:
            _, n, k = self._extent(slab, 0, column)
            self.pipeline.b.fetch(slot, self._b_at(slab, column), n, k)


def add(plan: Plan, tensors: Tensors, pipe: asc.TPipe) -> None:
    """A block's two vector cores cast its band. If K is split across cores, all add up each."""
    index, parts, pitch = int(asc.get_block_idx()), plan.tiling.split_k, plan.problem.n
    adder = Adder(pipe, tensors.sums.dtype, tensors.output.dtype)
    bands, cores = _bands_of(plan, index // 2), 2 * parts

    def finish(
        output: asc.GlobalTensor, first: asc.GlobalTensor, mine: Portion, is_awaited: bool
    ) -> None:
        wait_for_block(STORED)
        if parts > 1:
            wait_for_all(ALL_STORED, asc.PipeID.PIPE_MTE3)
        adder.add(output, pitch, Sums(first, plan.sums_pitch, parts, plan.part_size), mine)
        if is_awaited:
            if parts > 1:
                wait_for_all(ALL_ADDED, asc.PipeID.PIPE_MTE2)
            tell_block(ADDED, asc.PipeID.PIPE_MTE2)

    calls = [
        (
            tensors.output[plan.place(band, pitch) :],
            _sums_of(plan, tensors, band, number).first,
            portion(band.m, band.n, cores, index % cores),
            number + _AHEAD < len(bands),
        )
        for number, band in enumerate(bands)
    ]
    asc.call_each(finish, calls, reach=LONGEST_REACH, is_last=True)
