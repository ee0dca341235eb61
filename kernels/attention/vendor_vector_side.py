"""A vector core under the vendor's schedule. Every buffer is single, and the output lies in GM."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES

from ..common.buffers import scratch
from ..common.flags import WITHIN_BLOCK, hand_over
from ..common.wide import LANES, WIDE, WIDE_BLOCK
from .plan import PARTIAL_READY, SCORES_READY, WEIGHTS_READY
from .vendor_plan import MASK_PITCH, MOST_KEYS, SCORES_WANTED, Shape, VendorPlan, area

_STRIP = 8192
_LOWEST = -(2.0**127)
_EVENT, _PIPE = asc.HardEvent, asc.PipeID


class VendorHalf:
    def __init__(self, plan: VendorPlan) -> None:
        self._plan, self._sizes, self._areas = plan, plan.sizes, plan.areas
        half, pipe = int(asc.get_sub_block_idx()), asc.TPipe()
        self._first_row = half * plan.rows_of_half
        self._mask_table = plan.areas.masks + half * WIDE_BLOCK * MASK_PITCH

        def queue(name: str, position: asc.TPosition, itemsize: int) -> asc.TQue:
            made = asc.TQue(position, name=name)
            pipe.init_buffer(made, 1, _STRIP * itemsize)
            return made

        self._scores = queue("scores", asc.TPosition.VECIN, WIDE.itemsize)
        self._masks = queue("mask", asc.TPosition.VECIN, 1)
        self._weights = queue("weights", asc.TPosition.VECOUT, plan.sizes.dtype.itemsize)
        self._work, self._spare, self._running = (
            scratch(pipe, name, WIDE, _STRIP) for name in ("work", "spare", "running")
        )
        self._peaks, *others = (
            scratch(pipe, name, WIDE, plan.rows_of_half * WIDE_BLOCK)
            for name in ("peaks", "sums[0]", "sums[1]", "decays[0]", "decays[1]")
        )
        self._sums, self._decays = others[:2], others[2:]

    def run(self, out: asc.GlobalTensor, workspace: asc.GlobalTensor, block: int) -> None:
        if self._sizes.causal:
            self._write_masks(workspace[self._mask_table :])
        steps = self._plan.steps(block)
        shapes = [None, None, *(step.shape for step in steps), None]
        starts = [0, 0, *(step.query * self._sizes.width for step in steps)]
        turns = [
            (
                workspace,
                out[start:],
                self._first_row,
                turn < len(steps),
                shapes[turn + 1],
                shapes[turn],
            )
            for turn, start in enumerate(starts)
        ]
        asc.call_each(self._turn, turns, reach=2, is_last=True)

    def _turn(
        self,
        workspace: asc.GlobalTensor,
        out: asc.GlobalTensor,
        _first_row: int,
        has_next: bool,
        scored: Shape | None,
        weighed: Shape | None,
    ) -> None:
        """Ask for a step's scores, soften those of the one before, and add the one before that.

        `_first_row` tells the two halves apart, since calls with equal arguments count as alike.
        """
        if scored:
            asc.cross_core_wait_flag(SCORES_READY, WITHIN_BLOCK, _PIPE.PIPE_S)
        if has_next:
            asc.cross_core_set_flag(SCORES_WANTED, WITHIN_BLOCK, _PIPE.PIPE_MTE3)
        if scored:
            self._soften(workspace, scored)
        if weighed:
            asc.cross_core_wait_flag(PARTIAL_READY, WITHIN_BLOCK, _PIPE.PIPE_S)
        if scored:
            asc.cross_core_set_flag(WEIGHTS_READY, WITHIN_BLOCK, _PIPE.PIPE_MTE3)
        if weighed:
            self._accumulate(workspace, out, weighed)

    def _strips(self, shape: Shape, pitch: int) -> Iterator[tuple[int, int]]:
        """Yield the first row and the height of each."""
        rows = min(shape.rows - self._first_row, self._plan.rows_of_half)
        height = MOST_KEYS // pitch * WIDE_BLOCK
        for row in range(0, rows, height):
            yield row, min(height, rows - row)

    def _write_masks(self, table: asc.GlobalTensor) -> None:
        """The vendor's caller provides a triangle in GM. Eight of its rows serve here."""
        seen, hidden = (each.reinterpret_cast(asc.int16) for each in (self._work, self._spare))
        asc.duplicate(seen, 0, MASK_PITCH // 2)
        asc.duplicate(hidden, 0x0101, MASK_PITCH // 2)
        hand_over(_EVENT.V_MTE3)
        for row in range(WIDE_BLOCK):
            edge = MOST_KEYS + row + 1
            for start, stop, values in ((0, edge, seen), (edge, MASK_PITCH, hidden)):
                copy = asc.DataCopyExtParams(1, stop - start)
                asc.data_copy_pad(
                    table[row * MASK_PITCH + start :], values.reinterpret_cast(asc.uint8), copy
                )
        asc.pipe_barrier(_PIPE.PIPE_ALL)

    def _load_mask(
        self, workspace: asc.GlobalTensor, last_seen: int, rows: int, pitch: int
    ) -> asc.LocalTensor:
        mask = self._masks.alloc_tensor(asc.uint8)
        for row in range(0, rows, WIDE_BLOCK):
            shift = MOST_KEYS - min(max(last_seen + row, -WIDE_BLOCK), MOST_KEYS)
            copy = asc.DataCopyExtParams(min(WIDE_BLOCK, rows - row), pitch, MASK_PITCH - pitch)
            asc.data_copy_pad(mask[row * pitch :], workspace[self._mask_table + shift :], copy)
        self._masks.enque(mask)
        return self._masks.deque(asc.uint8)

    def _soften(self, workspace: asc.GlobalTensor, shape: Shape) -> None:
        sizes, pitch, work = self._sizes, shape.pitch, self._work
        scores, weights = (
            area(workspace, self._areas.scores[shape.slot], each) for each in (WIDE, sizes.dtype)
        )
        for row, rows in self._strips(shape, pitch):
            first, count = self._first_row + row, rows * pitch
            loaded = self._scores.alloc_tensor(WIDE)
            asc.data_copy(loaded, scores[first * pitch :], count)
            self._scores.enque(loaded)
            loaded = self._scores.deque(WIDE)
            asc.muls(work, loaded, sizes.scale, count)
            if self._plan.whole_mask or shape.last_seen + first < shape.columns:
                mask = self._load_mask(workspace, shape.last_seen + first, rows, pitch)
                asc.adv.select(work, work, _LOWEST, mask, (rows, pitch, pitch), self._spare)
                self._masks.free_tensor(mask)
            self._scores.free_tensor(loaded)
            sums, peaks, decays = (
                each[row * WIDE_BLOCK :]
                for each in (self._sums[shape.task_slot], self._peaks, self._decays[shape.slot])
            )
            asc.adv.softmax_flash_v2(
                *(work, sums, peaks, work, decays, sums, peaks, self._spare),
                is_update=not shape.is_first,
                shape_info=(rows, pitch, rows, shape.columns),
            )
            narrow = self._weights.alloc_tensor(sizes.dtype)
            asc.cast(narrow, work, asc.RoundMode.CAST_ROUND, count)
            self._weights.enque(narrow)
            narrow = self._weights.deque(sizes.dtype)
            blocks = pitch * sizes.dtype.itemsize // BLOCK_BYTES
            copy = asc.DataCopyParams(rows, blocks, 0, blocks)
            asc.data_copy(weights[first * 2 * pitch :], narrow, copy)
            self._weights.free_tensor(narrow)

    def _accumulate(self, workspace: asc.GlobalTensor, out: asc.GlobalTensor, shape: Shape) -> None:
        """A strip is loaded only when every earlier store has ended."""
        width, running = self._sizes.width, self._running
        partial = area(workspace, self._areas.partial[shape.slot], WIDE)
        kept = area(workspace, self._areas.running, WIDE)
        for row, rows in self._strips(shape, width):
            start, count = (self._first_row + row) * width, rows * width
            hand_over(_EVENT.MTE3_MTE2)
            asc.data_copy(self._spare, partial[start:], count)
            asc.data_copy(running, kept[start:], count)  # the vendor's does, even the first time
            hand_over(_EVENT.MTE2_V)
            if shape.is_first:
                asc.adds(running, self._spare, 0, count)
            else:
                self._by_rows(asc.mul, self._decays[shape.slot][row * WIDE_BLOCK :], rows)
                asc.add(running, running, self._spare, count)
            target, result = kept, running
            if shape.is_last:
                self._by_rows(asc.div, self._sums[shape.task_slot][row * WIDE_BLOCK :], rows)
                target, result = out, running.reinterpret_cast(out.dtype)
                asc.cast(result, running, asc.RoundMode.CAST_ROUND, count)
            hand_over(_EVENT.V_MTE3)
            asc.data_copy(target[start:], result, count)
        hand_over(_EVENT.MTE3_V if shape.is_last else _EVENT.MTE3_MTE2)

    def _by_rows(self, call: Callable[..., None], blocks: asc.LocalTensor, rows: int) -> None:
        """Combine each row of the running output with its block."""
        width = self._sizes.width
        params = asc.BinaryRepeatParams(1, 1, 0, width // WIDE_BLOCK, width // WIDE_BLOCK, 1)
        for column in range(0, width, LANES):
            part = self._running[column:]
            call(part, part, blocks, min(LANES, width - column), rows, params)
