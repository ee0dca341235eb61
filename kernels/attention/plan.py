"""How attention is cut into steps, and the order in which a core takes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.buffers import global_tensor
from ..common.wide import WIDE, WIDE_BLOCK

SLOTS = 4
"""The steps whose scores, weights and partial outputs the workspace holds for each block."""
SCORES_READY, WEIGHTS_READY, PARTIAL_READY = range(3)
"""The ids of the flags between a cube core and its vector cores."""


class Step(NamedTuple):
    """Some queries against some keys. Both are counted in rows of the whole tensor."""

    slot: int
    query: int
    rows: int
    key: int
    columns: int
    last_seen: int
    """The last of these keys that the first query may see. Past them all, nothing is masked."""
    is_first: bool
    is_last: bool
    """Whether these are the queries' first keys, and their last."""


class Handover(NamedTuple):
    """One slot of the workspace."""

    scores: asc.GlobalTensor
    weights: asc.GlobalTensor
    partial: asc.GlobalTensor


@dataclass(frozen=True)
class Plan:
    dtype: asc.DataType
    heads: int
    """Those of q, over all batches."""
    group: int
    """The heads of q for each head of k and v."""
    queries: int
    keys: int
    width: int
    causal: bool
    scale: float
    block_m: int
    block_n: int
    lookahead: int
    strip: int
    """The elements that a vector core works on at a time."""
    cores: int

    @cached_property
    def folded(self) -> int:
        """How many heads share a step. Short ones of a group do, since they read the same keys."""
        most = max(min(self.block_m // self.queries, self.group), 1)
        return max(count for count in range(1, most + 1) if self.group % count == 0)

    @cached_property
    def row_blocks(self) -> int:
        return ceil_div(self.queries, self.block_m)

    @cached_property
    def is_paired(self) -> bool:
        """Under a mask, a task has an early block of rows and a late one, so that all are alike."""
        enough = self.heads // self.folded * self.row_blocks >= 2 * self.cores
        return self.causal and self.row_blocks > 1 and enough

    @cached_property
    def tasks_per_head(self) -> int:
        return ceil_div(self.row_blocks, 2) if self.is_paired else self.row_blocks

    @cached_property
    def tasks(self) -> int:
        return self.heads // self.folded * self.tasks_per_head

    @cached_property
    def blocks(self) -> int:
        return min(self.cores, self.tasks)

    @cached_property
    def steps_per_task(self) -> int:
        """The most that any has. The others leave some turns empty."""
        return max(len(self._pieces(part)) for part in range(self.tasks_per_head))

    @cached_property
    def most_rows(self) -> int:
        return self.folded * min(self.queries, self.block_m)

    @cached_property
    def most_rows_of_half(self) -> int:
        return round_up(ceil_div(self.most_rows, 2), WIDE_BLOCK)

    @cached_property
    def _part_bytes(self) -> list[int]:
        row_bytes = WIDE.itemsize * self.block_n, 2 * self.block_n, WIDE.itemsize * self.width
        return [round_up(self.most_rows * each, 512) for each in row_bytes]

    @property
    def workspace_bytes(self) -> int:
        return self.blocks * SLOTS * sum(self._part_bytes)

    def handovers(self, workspace: asc.GlobalAddress, block: int) -> list[Handover]:
        address, slots = workspace + block * SLOTS * sum(self._part_bytes), []
        for _ in range(SLOTS):
            parts = []
            for dtype, nbytes in zip((WIDE, self.dtype, WIDE), self._part_bytes, strict=True):
                parts.append(global_tensor(address, dtype))
                address += nbytes
            slots.append(Handover(*parts))
        return slots

    def _pieces(self, part: int) -> list[Step]:
        """Return the steps of one task, with rows counted from the start of its head."""
        blocks = sorted({part, self.row_blocks - 1 - part}) if self.is_paired else [part]
        steps = []
        for query in (block * self.block_m for block in blocks):
            rows = min(self.block_m, self.queries - query)
            last_seen = query + self.keys - self.queries if self.causal else self.keys
            seen = min(last_seen + rows, self.keys)
            for key in range(0, seen, self.block_n):
                columns = min(self.block_n, seen - key)
                ends = key == 0, key + columns == seen
                steps.append(
                    Step(0, query, rows * self.folded, key, columns, last_seen - key, *ends)
                )
        return steps

    def _steps(self, block: int, turn: int) -> list[Step | None]:
        """Return the steps of a block's task. Tasks are dealt round robin, head by head."""
        task = block + turn * self.blocks
        steps: list[Step | None] = []
        if 0 <= task < self.tasks:
            bundle, part = divmod(task, self.tasks_per_head)
            head = bundle * self.folded
            steps += [
                step._replace(
                    slot=int((turn * self.steps_per_task + number) % SLOTS),
                    query=head * self.queries + step.query,
                    key=head // self.group * self.keys + step.key,
                )
                for number, step in enumerate(self._pieces(int(part)))
            ]
        return steps + [None] * (self.steps_per_task - len(steps))

    def pipeline(self, block: int) -> Iterator[tuple[Step | None, Step | None]]:
        """Yield each step to start, with the one to finish, which is `lookahead` behind it."""
        behind = ceil_div(self.lookahead, self.steps_per_task)
        for turn in asc.range(ceil_div(self.tasks, self.blocks) + behind):
            # Earlier turns are worked out again, so that a turn depends on its index alone.
            recent = [x for back in range(behind, -1, -1) for x in self._steps(block, turn - back)]
            for place in range(len(recent) - self.steps_per_task, len(recent)):
                yield recent[place], recent[place - self.lookahead]
