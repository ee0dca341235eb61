"""The strategies that need no tiles: empty, zero-stride and SIMT."""

from __future__ import annotations

from dataclasses import dataclass

from perfmodel import Target, asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_down

from .copies import copy_run
from .plan import Record, Unsuitable, left_aligned, useful_cores
from .view import View

_MOST_SIMT_BYTES = 1 << 20


@dataclass(frozen=True)
class Empty:
    view: View
    key = 1000
    blocks = 1

    def record(self) -> Record:
        return {}

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        """Do nothing."""


def plan_empty(view: View, target: Target, forced: bool) -> Empty:
    if view.elements:
        raise Unsuitable(f"the output has {view.elements} elements")
    return Empty(view)


@dataclass(frozen=True)
class _FlatSplit:
    """Each core takes `share` consecutive output elements, and the last what is left."""

    view: View
    share: int

    @property
    def blocks(self) -> int:
        return ceil_div(self.view.elements, self.share)

    def part(self, core: int) -> tuple[int, int]:
        """Return a core's first element, and how many it has."""
        first = core * self.share
        return first, min(self.share, self.view.elements - first)

    def record(self) -> Record:
        return {
            "blockNum": self.blocks,
            "storageOffset": self.view.offset,
            "mainBlockFactor": self.share,
            "tailBlockFactor": self.part(self.blocks - 1)[1],
        }


def _share(view: View, target: Target) -> int:
    return ceil_div(view.elements, useful_cores(view, target))


@dataclass(frozen=True)
class ZeroStride(_FlatSplit):
    """Fill one buffer with the only element viewed, and write it out again and again."""

    ub_bytes: int
    key = 300

    @property
    def tile(self) -> int:
        itemsize = self.view.itemsize
        return round_down((self.ub_bytes - itemsize) // 2, BLOCK_BYTES) // itemsize

    def record(self) -> Record:
        return super().record() | {"ubSizePlatForm": self.ub_bytes}

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        first, count = self.part(asc.get_block_idx())
        tile, dtype = min(self.tile, count), source.dtype
        pipe = asc.TPipe()
        inward = asc.TQue(asc.TPosition.VECIN)
        outward = asc.TQue(asc.TPosition.VECOUT)
        pipe.init_buffer(inward, 1, dtype.sizeof())
        pipe.init_buffer(outward, 1, tile * dtype.sizeof())

        element = inward.alloc_tensor(dtype)
        copy_run(element, source, 1)
        inward.enque(element)
        filled = outward.alloc_tensor(dtype)
        asc.duplicate(filled, inward.deque(dtype).get_value(0), tile)
        outward.enque(filled)
        filled = outward.deque(dtype)
        for start in asc.range(0, count, tile):
            copy_run(output[first + start :], filled, min(tile, count - start))


def plan_zero_stride(view: View, target: Target, forced: bool) -> ZeroStride:
    if any(view.strides):
        raise Unsuitable(f"the merged strides {list(view.strides)} are not all 0")
    plan = ZeroStride(view, _share(view, target), target.ub_bytes)
    if plan.tile < 1:
        raise Unsuitable(f"{target.ub_bytes} B of UB leave no block to fill")
    return plan


@dataclass(frozen=True)
class Simt(_FlatSplit):
    """Each thread works out where its element comes from, and moves it from GM to GM."""

    key = 400
    threads = 512

    def record(self) -> Record:
        view = self.view
        return super().record() | {
            "outDimNum": view.rank,
            "sizeArr": left_aligned(view.sizes, 0),
            "strideArr": left_aligned(view.strides, 0),
            "outSizeStride": left_aligned(view.output_strides, 1),
        }

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        view = self.view
        first, count = self.part(asc.get_block_idx())

        def move(item: asc.simt.PerThread) -> None:
            rest, terms = item + first, []
            for volume, stride in zip(view.output_strides[:-1], view.strides[:-1], strict=True):
                index, rest = divmod(rest, volume)
                terms.append(index * stride)
            position = sum(terms, rest * view.strides[-1])
            asc.simt.store(output[first:], item, asc.simt.load(source, position))

        asc.simt.call(move, count=count, threads=self.threads)


def plan_simt(view: View, target: Target, forced: bool) -> Simt:
    if not target.chip.features.simt:
        raise Unsuitable(f"{target.chip.name} has no SIMT")
    if view.nbytes > _MOST_SIMT_BYTES and not forced:
        raise Unsuitable(f"the output has {view.nbytes} B, more than {_MOST_SIMT_BYTES} B")
    if view.elements > asc.simt.MOST_ITEMS:
        raise Unsuitable(
            f"the model follows every thread's address, for at most {asc.simt.MOST_ITEMS} "
            f"elements, and the output has {view.elements}"
        )
    return Simt(view, _share(view, target))
