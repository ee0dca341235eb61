"""How the vendor's FlashAttentionScore cuts up its work on a 910B.

The rules are those of its template for long keys, S1s2Bn2gs1, in hicann/ops-transformer@c29bc10.
"""

from __future__ import annotations

import bisect
import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_up

from ..common.wide import WIDE, WIDE_BLOCK
from .plan import Plan

MOST_KEYS = 1024
SCORES_WANTED = 3
"""The id of a flag, beside those of `plan`."""
MASK_PITCH = 2 * MOST_KEYS + 2 * BLOCK_BYTES
"""The table of masks has eight rows. Row r hides every key after number MOST_KEYS + r."""


class Shape(NamedTuple):
    """What the instructions of a step depend on. Its place in the tensors is not part of that."""

    slot: int
    task_slot: int
    """Steps alternate between two slots of the workspace, and tasks between two of UB."""
    rows: int
    columns: int
    last_seen: int
    is_first: bool
    is_last: bool

    @property
    def pitch(self) -> int:
        """That of the scores, and in bytes that of their mask."""
        return round_up(self.columns, BLOCK_BYTES)


class Step(NamedTuple):
    query: int
    key: int
    shape: Shape


class Areas(NamedTuple):
    """Where a block's parts of the workspace start, in bytes."""

    scores: tuple[int, int]
    """A row of weights overwrites the first half of its row of scores."""
    partial: tuple[int, int]
    running: int
    masks: int
    end: int


@dataclass(frozen=True)
class VendorPlan:
    sizes: Plan
    whole_mask: bool

    @cached_property
    def most_rows(self) -> int:
        return min(self.sizes.queries, self.sizes.block_m)

    @cached_property
    def rows_of_half(self) -> int:
        return round_up(ceil_div(self.most_rows, 2), WIDE_BLOCK)

    @cached_property
    def areas(self) -> Areas:
        scores, output = (
            round_up(self.most_rows * columns * WIDE.itemsize, 512)
            for columns in (self.sizes.block_n, self.sizes.width)
        )
        masks = round_up(2 * WIDE_BLOCK * MASK_PITCH, 512)
        starts = list(itertools.accumulate([scores] * 2 + [output] * 3 + [masks]))
        return Areas((0, starts[0]), (starts[1], starts[2]), *starts[3:])

    def _keys_seen(self, task: int) -> int:
        sizes = self.sizes
        after = (task % sizes.row_blocks + 1) * sizes.block_m + sizes.keys - sizes.queries
        return min(after, sizes.keys) if sizes.causal else sizes.keys

    @cached_property
    def starts(self) -> list[int]:
        """The first task of each block, and the end. The block with most keys has the fewest."""
        tasks, cores = self.sizes.heads * self.sizes.row_blocks, self.sizes.cores
        totals = [0, *itertools.accumulate(map(self._keys_seen, range(tasks)))]

        def cut(most: int) -> list[int]:
            starts = [0]
            while starts[-1] < tasks and len(starts) <= cores:
                starts.append(bisect.bisect_right(totals, totals[starts[-1]] + most) - 1)
            return starts

        loads = range(totals[-1] + 1)
        return cut(bisect.bisect_left(loads, True, key=lambda most: cut(most)[-1] == tasks))

    @property
    def blocks(self) -> int:
        return len(self.starts) - 1

    def steps(self, block: int) -> list[Step]:
        """A task is a block of one head's queries, of which each vector core takes half."""
        sizes, steps = self.sizes, list[Step]()
        for number, task in enumerate(range(*self.starts[block : block + 2])):
            head, query = task // sizes.row_blocks, task % sizes.row_blocks * sizes.block_m
            rows, seen = min(sizes.block_m, sizes.queries - query), self._keys_seen(task)
            last_seen = query + sizes.keys - sizes.queries if sizes.causal else sizes.keys
            for key in range(0, seen, sizes.block_n):
                columns = min(sizes.block_n, seen - key)
                slots, ends = (len(steps) % 2, number % 2), (key == 0, key + columns == seen)
                shape = Shape(*slots, rows, columns, min(last_seen - key, columns), *ends)
                first_key = head // sizes.group * sizes.keys + key
                steps.append(Step(head * sizes.queries + query, first_key, shape))
        return steps


def area(workspace: asc.GlobalTensor, start: int, dtype: asc.DataType) -> asc.GlobalTensor:
    tensor: asc.GlobalTensor = workspace[start:].reinterpret_cast(dtype)
    return tensor
