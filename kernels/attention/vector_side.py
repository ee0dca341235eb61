"""A vector core's half of the rows: the online softmax, and the running output."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_down, round_up

from ..common.buffers import scratch
from ..common.flags import WITHIN_BLOCK
from ..common.wide import LANES, WIDE, WIDE_BLOCK
from .plan import PARTIAL_READY, SCORES_READY, SLOTS, WEIGHTS_READY, Handover, Plan, Step

_HUGE = 2.0**100
"""Beyond any score, yet finite when multiplied by a length."""
_BUFFERS = 2


def buffer_sizes(plan: Plan) -> dict[str, int]:
    """Return the float32 elements of each buffer but the two queues."""
    rows = plan.most_rows_of_half
    sizes = {"output": rows * plan.width, "block_results": plan.strip // WIDE_BLOCK}
    sizes |= {"spread": rows * WIDE_BLOCK, "peak": rows, "new_peak": rows, "total": rows}
    sizes |= {"decay": SLOTS * rows, "sums": SLOTS * rows}
    return sizes | ({"triangle": rows * LANES, "ceiling": rows * LANES} if plan.causal else {})


def ub_bytes(plan: Plan) -> int:
    queued = _BUFFERS * plan.strip * (WIDE.itemsize + plan.dtype.itemsize)
    return queued + WIDE.itemsize * sum(buffer_sizes(plan).values())


class Half:
    def __init__(self, plan: Plan, out: asc.GlobalTensor, slots: list[Handover]) -> None:
        self._plan, self._out, self._slots = plan, out, slots
        self._first_row = int(asc.get_sub_block_idx()) * plan.most_rows_of_half
        pipe = asc.TPipe()
        self._loads = asc.TQue(asc.TPosition.VECIN, name="loads")
        self._stores = asc.TQue(asc.TPosition.VECOUT, name="stores")
        pipe.init_buffer(self._loads, _BUFFERS, plan.strip * WIDE.itemsize)
        pipe.init_buffer(self._stores, _BUFFERS, plan.strip * plan.dtype.itemsize)
        sizes = buffer_sizes(plan)
        self._ub = {name: scratch(pipe, name, WIDE, size) for name, size in sizes.items()}
        # Statistics are spread in whole blocks, whose spare lanes must hold something.
        for name in ("new_peak", "total", "decay", "sums"):
            asc.duplicate(self._ub[name], 1, self._ub[name].get_size())
        if plan.causal:
            self._draw_triangle()

    def run(self, block: int) -> None:
        for new, old in self._plan.pipeline(block):
            if new:
                asc.cross_core_wait_flag(SCORES_READY, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
                if self._rows_of(new):
                    self._soften(new)
                else:  # with no store to follow them, the flag would not cover its earlier loads
                    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
                asc.cross_core_set_flag(WEIGHTS_READY, WITHIN_BLOCK, asc.PipeID.PIPE_MTE3)
            if old:
                asc.cross_core_wait_flag(PARTIAL_READY, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
                if self._rows_of(old):
                    self._accumulate(old)

    def _rows_of(self, step: Step) -> int:
        return max(min(step.rows - self._first_row, self._plan.most_rows_of_half), 0)

    def _strips(self, step: Step, pitch: int) -> Iterator[tuple[int, int]]:
        """Yield the first row and the height of each."""
        rows, height = self._rows_of(step), round_down(self._plan.strip // pitch, WIDE_BLOCK)
        height = min(height, 2 * LANES)  # a row is a repeat, of which a call has at most 255
        for row in range(0, rows, height):
            yield row, min(height, rows - row)

    def _of_slot(self, name: str, step: Step) -> asc.LocalTensor:
        tensor: asc.LocalTensor = self._ub[name][step.slot * self._plan.most_rows_of_half :]
        return tensor

    def _draw_triangle(self) -> None:
        """Fill in (query - key + 1/2) x huge, which is negative where a query may not look."""
        plan, triangle, keys = self._plan, self._ub["triangle"], self._ub["ceiling"]
        rows, positions = plan.most_rows_of_half, self._ub["peak"]
        if plan.folded == 1:
            asc.create_vec_index(positions, self._first_row + 0.5, rows)
        else:
            for row in range(rows):
                positions.set_value(row, (self._first_row + row) % plan.queries + 0.5)
        asc.create_vec_index(keys, 0, LANES)
        params = asc.BinaryRepeatParams(1, 0, 1, WIDE_BLOCK, 1, 0)
        asc.sub(triangle, self._spread(positions, rows), keys, LANES, rows, params)
        asc.muls(triangle, triangle, _HUGE, rows * LANES)

    def _spread(self, values: asc.LocalTensor, rows: int) -> asc.LocalTensor:
        """Return a block for each row, filled with that row's value."""
        asc.brcb(self._ub["spread"], values, ceil_div(rows, WIDE_BLOCK), asc.BrcbRepeatParams())
        return self._ub["spread"]

    def _by_rows(
        self,
        call: Callable[..., None],
        matrix: asc.LocalTensor,
        values: asc.LocalTensor,
        rows: int,
        pitch: int,
    ) -> None:
        """Combine each row of a matrix, in place, with its one value."""
        spread, stride = self._spread(values, rows), pitch // WIDE_BLOCK
        params = asc.BinaryRepeatParams(1, 1, 0, stride, stride, 1)
        for column in range(0, pitch, LANES):
            part = matrix[column:]
            call(part, part, spread, min(LANES, pitch - column), rows, params)

    def _load(self, source: asc.GlobalTensor, copy: asc.DataCopyExtParams) -> asc.LocalTensor:
        tile = self._loads.alloc_tensor(WIDE)
        asc.data_copy_pad(tile, source, copy)
        self._loads.enque(tile)
        return self._loads.deque(WIDE)

    def _store(
        self,
        target: asc.GlobalTensor,
        wide: asc.LocalTensor,
        count: int,
        copy: asc.DataCopyExtParams,
    ) -> None:
        narrow = self._stores.alloc_tensor(self._plan.dtype)
        asc.cast(narrow, wide, asc.RoundMode.CAST_RINT, count)
        self._stores.enque(narrow)
        narrow = self._stores.deque(self._plan.dtype)
        asc.data_copy_pad(target, narrow, copy)
        self._stores.free_tensor(narrow)

    def _soften(self, step: Step) -> None:
        """Turn scores into weights, relative to the highest score that each row has had so far."""
        plan, slot, columns = self._plan, self._slots[step.slot], step.columns
        peak, new_peak, sums = self._ub["peak"], self._ub["new_peak"], self._of_slot("sums", step)
        pitch = round_up(columns, LANES)
        stride = pitch // WIDE_BLOCK
        blocks, only_value = self._ub["block_results"], asc.ReduceOrder.ORDER_ONLY_VALUE

        def gaps(size: int) -> tuple[int, int, int]:
            in_ub = (pitch - columns) * size // BLOCK_BYTES
            return columns * size, (plan.block_n - columns) * size, in_ub

        for row, rows in self._strips(step, pitch):
            start, count = (self._first_row + row) * plan.block_n, rows * pitch
            scores = self._load(
                slot.scores[start:], asc.DataCopyExtParams(rows, *gaps(WIDE.itemsize))
            )
            self._mask(step, scores, row, rows, pitch)
            asc.block_reduce_max(blocks, scores, count // LANES, LANES, 1, 1, WIDE_BLOCK)
            highest = new_peak[row:]
            asc.whole_reduce_max(highest, blocks, stride, rows, 1, 1, pitch // LANES, only_value)
            if not step.is_first:
                asc.max(highest, highest, peak[row:], rows)
            self._by_rows(asc.sub, scores, highest, rows, pitch)
            asc.muls(scores, scores, plan.scale, count)
            asc.exp(scores, scores, count)
            length, in_gm, in_ub = gaps(plan.dtype.itemsize)
            copy = asc.DataCopyExtParams(rows, length, in_ub, in_gm)
            self._store(slot.weights[start:], scores, count, copy)
            asc.block_reduce_sum(blocks, scores, count // LANES, LANES, 1, 1, WIDE_BLOCK)
            self._loads.free_tensor(scores)
            asc.whole_reduce_sum(sums[row:], blocks, stride, rows, 1, 1, pitch // LANES)
        rows = self._rows_of(step)
        if not step.is_first:
            decay = self._of_slot("decay", step)
            asc.sub(decay, peak, new_peak, rows)
            asc.muls(decay, decay, plan.scale, rows)
            asc.exp(decay, decay, rows)
        if not step.is_last:
            asc.adds(peak, new_peak, 0, rows)

    def _mask(self, step: Step, scores: asc.LocalTensor, row: int, rows: int, pitch: int) -> None:
        """Push down the padding of each row, and the scores of keys that come after its query."""
        stride = pitch // WIDE_BLOCK
        if spare := pitch - step.columns:
            lanes = [(1 << LANES) - (1 << LANES - spare), 0]
            asc.duplicate(scores[pitch - LANES :], -_HUGE, lanes, rows, 1, stride)
        earliest = self._first_row + row if self._plan.folded == 1 else 0
        if (hidden := max(step.last_seen + earliest + 1, 0)) >= step.columns:
            return
        ceiling, triangle = self._ub["ceiling"], self._ub["triangle"][row * LANES :]
        params = asc.BinaryRepeatParams(1, 1, 1, stride, stride, WIDE_BLOCK)
        for column in range(round_down(hidden, LANES), pitch, LANES):
            asc.adds(ceiling, triangle, (step.last_seen - column) * _HUGE, rows * LANES)
            asc.min(scores[column:], scores[column:], ceiling, LANES, rows, params)

    def _accumulate(self, step: Step) -> None:
        """Add a step's weighted values to the output, which is first scaled to the new peak."""
        plan, total, width = self._plan, self._ub["total"], self._plan.width
        decay, sums = self._of_slot("decay", step), self._of_slot("sums", step)
        if step.is_first:
            asc.adds(total, sums, 0, self._rows_of(step))
        else:
            asc.mul(total, total, decay, self._rows_of(step))
            asc.add(total, total, sums, self._rows_of(step))
        for row, rows in self._strips(step, width):
            start, count = (self._first_row + row) * width, rows * width
            source, output = (
                self._slots[step.slot].partial[start:],
                self._ub["output"][row * width :],
            )
            partial = self._load(source, asc.DataCopyExtParams(1, count * WIDE.itemsize))
            if step.is_first:
                asc.adds(output, partial, 0, count)
            else:
                self._by_rows(asc.mul, output, decay[row:], rows, width)
                asc.add(output, output, partial, count)
            self._loads.free_tensor(partial)
            if step.is_last:
                self._by_rows(asc.div, output, total[row:], rows, width)
                copy = asc.DataCopyExtParams(1, count * plan.dtype.itemsize)
                self._store(self._out[step.query * width + start :], output, count, copy)
