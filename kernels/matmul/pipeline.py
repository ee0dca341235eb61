"""One cube core's loop over K: GM to L1 in chunks, L1 to L0 in steps, and the sums back to GM.

Every slot has a flag forward that says "ready" and one back that says "free".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import Chip, ceil_div, round_up

from .operands import Operand, load_step, load_step_in_one, rows_in_l1
from .problem import FRACTAL_ROWS, Problem, Tiling

_EVENT, _AT = asc.HardEvent, asc.TPosition
_BIAS_IN_L1, _FIRST_STEP, _BIAS_IN_TABLE = 4, 3, 5
_A_CHUNKS, _B_CHUNKS = (0, 1, 5), (2, 3)
"""The numbers of flags. A TPipe has the first three of M_MTE1."""
LONGEST_REACH = 6
"""How many tiles back the waits of a tile may lead, if each is as short as a step."""
_BIAS_BURST_BYTES = 64
_KEEP, _FLIP = 2, 3
"""What an instruction does to the unit flag of each block of L0C."""
_CASTS = {asc.float16: asc.QuantModes.F322F16, asc.bfloat16: asc.QuantModes.F322BF16}


class Extent(NamedTuple):
    """The size of one tile's work."""

    m: int
    n: int
    k: int


Source = asc.GlobalTensor | int
"""An operand of a tile: where it starts in GM, or the slot of L1 in which the caller has it."""


class Pipeline:
    """Takes the core's buffers and flags. `finish` gives the flags back."""

    def __init__(
        self, problem: Problem, tiling: Tiling, chip: Chip, *, pairs_slots: bool = False
    ) -> None:
        """With `pairs_slots`, L1 holds A and B of one slot side by side, and so in one bank."""
        self._problem, self._tiling, self._pipe = problem, tiling, asc.TPipe()
        self._load_step = load_step_in_one if chip.holds("cube_has_v2_forms") else load_step
        # A transposing load of float32 pads K to 16, which shows if K is the inner axis of L0A.
        self._pads_k = problem.itemsize == 4 and not (
            problem.a.runs_along_k or chip.holds("l0a_is_nz")
        )
        self._bias_unit = chip.limits["bias_burst_bytes"].most
        self._fewest_fractals = chip.limits["mmad_unbarriered_fractals"].least
        self.a = Operand(problem.a, True, tiling.base_m, tiling.step_ka, _A_CHUNKS)
        self.b = Operand(problem.b, False, tiling.base_n, tiling.step_kb, _B_CHUNKS)
        self._free: list[tuple[asc.HardEvent, int]] = []
        self._take_operands(pairs_slots)
        area, slots = tiling.base_m * tiling.base_n, range(tiling.l0c_buffers)
        names = [f"sums[{slot}]" for slot in slots] if len(slots) > 1 else ["sums"]
        self._sums = [self._take(name, _AT.CO1, problem.sum_dtype, area) for name in names]
        self._sums_slot = 0
        self._free += [(_EVENT.M_MTE1, _FIRST_STEP + slot) for slot in range(tiling.l0_buffers)]
        if not tiling.unit_flag:
            self._free += [(_EVENT.FIX_M, slot) for slot in slots]
        if problem.bias_dtype is not None:
            columns = round_up(tiling.base_n, _BIAS_BURST_BYTES // problem.bias_dtype.itemsize)
            self._bias = self._take("bias", _AT.C1, problem.bias_dtype, columns)
            self._bias_table = self._take("bias_table", _AT.C2, problem.sum_dtype, columns)
            self._free += [(_EVENT.MTE1_MTE2, _BIAS_IN_L1), (_EVENT.M_MTE1, _BIAS_IN_TABLE)]
        for flag in self._free:
            asc.set_flag(*flag)
        if problem.hf32:
            asc.set_hf32_mode(True)

    def _take_operands(self, pairs_slots: bool) -> None:
        problem, tiling = self._problem, self._tiling
        operands, chunks = (self.a, self.b), [tiling.l1_buffers] * 2
        in_l1, in_l0 = (_AT.A1, _AT.B1), (_AT.A2, _AT.B2)
        if tiling.schedule == "slabs":
            chunks[0] = tiling.step_m
        if (index := tiling.whole) is not None:
            held, chunks[index] = operands[index], 0
            size, depth = problem.whole_size(held.matrix), round_up(problem.k, problem.k_grain)
            whole = self._take(f"{'ab'[index]}_whole", in_l1[index], held.matrix.dtype, size)
            held.l1 += [whole[start:] for start in range(0, size, held.base * depth)]
        wanted = [(slot, index) for index in range(2) for slot in range(len(_A_CHUNKS))]
        for slot, index in sorted(wanted) if pairs_slots else wanted:
            operand, name = operands[index], "ab"[index]
            dtype, step = operand.matrix.dtype, operand.base * tiling.base_k
            if slot < chunks[index]:
                size = operand.steps * step
                operand.l1.append(self._take(f"{name}_chunk[{slot}]", in_l1[index], dtype, size))
                self._free.append((_EVENT.MTE1_MTE2, operand.flags[slot]))
            if slot < tiling.l0_buffers:
                operand.l0.append(self._take(f"{name}_step[{slot}]", in_l0[index], dtype, step))

    def _take(
        self, name: str, at: asc.TPosition, dtype: asc.DataType, size: int
    ) -> asc.LocalTensor:
        buffer = asc.TBuf(at, name=name)
        self._pipe.init_buffer(buffer, size * dtype.itemsize)
        return buffer.get(dtype)

    @property
    def sums(self) -> asc.LocalTensor:
        """Those of the latest tile."""
        return self._sums[self._sums_slot]

    def finish(self) -> None:
        for flag in self._free:
            asc.wait_flag(*flag)
        if self._problem.hf32:
            asc.set_hf32_mode(False)

    def reach(self, k: int) -> int:
        """Return how many tiles back the waits of a tile may lead, if all are at least so deep."""
        # A load waits for the chunk before last, that for an earlier step, and that for a store.
        tiling = self._tiling
        return 2 if k > 2 * tiling.base_k * max(tiling.step_ka, tiling.step_kb) else LONGEST_REACH

    def multiply(
        self, a: Source, b: Source, bias: asc.GlobalTensor | None, extent: Extent, turn: int = 0
    ) -> None:
        """Leave a tile's sums in L0C. The tensors start at its corner.

        `turn` alternates from tile to tile, so that slots alternate even if a tile has one chunk.
        """
        tiling, operands = self._tiling, ((self.a, a, extent.m), (self.b, b, extent.n))
        base_k, slots = tiling.base_k, tiling.l1_buffers
        steps = ceil_div(extent.k, base_k)
        fed = [operand.steps for operand, source, _ in operands if not isinstance(source, int)]
        round_steps = max(fed, default=steps)
        feeds = [
            self._held(operand, source, side, extent.k, round_steps)
            if isinstance(source, int)
            else self._feed(operand, source, side, extent.k, round_steps, turn)
            for operand, source, side in operands
        ]
        self._sums_slot = turn % len(self._sums)
        if bias is not None:
            self._load_bias(bias, extent.n)
        for feed in feeds:
            feed.fetch(0)
        for number in asc.range(ceil_div(steps, round_steps)):
            for place in range(min(round_steps, steps - number * round_steps)):
                step = number * round_steps + place
                slot = int((turn * steps + step) % tiling.l0_buffers)
                depth = int(min(base_k, extent.k - step * base_k))
                is_first, is_last = step == 0, step == steps - 1
                asc.wait_flag(_EVENT.M_MTE1, _FIRST_STEP + slot)
                for feed in feeds:
                    feed.advance(number, place, slot, depth, is_last)
                self._step(slot, extent._replace(k=depth), is_first, is_last, bias is not None)
                for feed in reversed(feeds):
                    if is_first and slots > 1:
                        feed.fetch(1)
                    if (place + 1) % feed.steps == 0:
                        feed.fetch(
                            number * (round_steps // feed.steps) + place // feed.steps + slots
                        )

    def _held(self, operand: Operand, slot: int, side: int, k: int, round_steps: int) -> _Feed:
        rows = rows_in_l1(operand.matrix, side, k)

        def advance(number: int, place: int, l0_slot: int, depth: int, _: bool) -> None:
            step = int(number * round_steps + place)
            self._move(operand, slot, l0_slot, side, rows, step, depth)

        return _Feed(round_steps, lambda _: None, advance)

    def _move(
        self, operand: Operand, slot: int, l0_slot: int, side: int, rows: int, step: int, depth: int
    ) -> None:
        self._load_step(
            operand.l0[l0_slot],
            operand.l1[slot],
            operand.matrix,
            is_left=operand.is_left,
            side=side,
            rows=rows,
            start=step * self._tiling.base_k,
            depth=depth,
        )

    def _feed(
        self,
        operand: Operand,
        source: asc.GlobalTensor,
        side: int,
        k: int,
        round_steps: int,
        turn: int,
    ) -> _Feed:
        matrix, chunk_k = operand.matrix, operand.steps * self._tiling.base_k
        chunks, each_round = ceil_div(k, chunk_k), round_steps // operand.steps

        def slot_and_depth(chunk: int) -> tuple[int, int]:
            slot = (turn * chunks + chunk) % len(operand.l1)
            return int(slot), int(min(chunk_k, k - chunk * chunk_k))

        def fetch(chunk: int) -> None:
            if chunk < chunks:
                slot, depth = slot_and_depth(chunk)
                operand.fetch(slot, source[matrix.offset(0, chunk * chunk_k) :], side, depth)

        held = [0, 0]  # the slot and the padded rows of the chunk in use

        def advance(number: int, place: int, l0_slot: int, depth: int, is_last: bool) -> None:
            within = place % operand.steps
            if within == 0:
                slot, chunk_depth = slot_and_depth(number * each_round + place // operand.steps)
                held[:] = slot, rows_in_l1(matrix, side, chunk_depth)
                operand.acquire(slot)
            slot, rows = held
            self._move(operand, slot, l0_slot, side, rows, within, depth)
            if is_last or within == operand.steps - 1:
                operand.release(slot)

        return _Feed(operand.steps, fetch, advance)

    def _load_bias(self, bias: asc.GlobalTensor, n: int) -> None:
        asc.wait_flag(_EVENT.MTE1_MTE2, _BIAS_IN_L1)
        asc.data_copy(self._bias, bias, asc.Nd2NzParams(1, 1, n, 0, n, 1, 1, 0))
        asc.set_flag(_EVENT.MTE2_MTE1, _BIAS_IN_L1)

    def _fill_bias_table(self, n: int) -> None:
        bursts = ceil_div(n * self._bias.dtype.itemsize, _BIAS_BURST_BYTES)
        length = bursts * _BIAS_BURST_BYTES // self._bias_unit
        asc.wait_flag(_EVENT.MTE2_MTE1, _BIAS_IN_L1)
        asc.wait_flag(_EVENT.M_MTE1, _BIAS_IN_TABLE)
        asc.data_copy(self._bias_table, self._bias, asc.DataCopyParams(1, length, 0, 0))
        asc.set_flag(_EVENT.MTE1_MTE2, _BIAS_IN_L1)

    def _step(self, slot: int, extent: Extent, is_first: bool, is_last: bool, biased: bool) -> None:
        problem, unit_flag = self._problem, self._tiling.unit_flag
        m, n = computed_size(problem, extent.m, extent.n)
        bias = biased and is_first
        if bias:
            self._fill_bias_table(extent.n)
        asc.set_flag(_EVENT.MTE1_M, slot)
        asc.wait_flag(_EVENT.MTE1_M, slot)
        if is_first and not unit_flag:
            asc.wait_flag(_EVENT.FIX_M, self._sums_slot)
        params = asc.MmadParams(
            m=m,
            n=n,
            k=extent.k,
            unit_flag=(_FLIP if is_last else _KEEP) if unit_flag else 0,
            cmatrix_source=bias,
            cmatrix_init_val=is_first and not bias,
            k_direction_align=self._pads_k,
        )
        if bias:
            asc.mmad(self.sums, self.a.l0[slot], self.b.l0[slot], self._bias_table, params)
        else:
            asc.mmad(self.sums, self.a.l0[slot], self.b.l0[slot], params)
        asc.set_flag(_EVENT.M_MTE1, _FIRST_STEP + slot)
        if bias:
            asc.set_flag(_EVENT.M_MTE1, _BIAS_IN_TABLE)
        # A small step is still in the cube when the next one reads its sums.
        if (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) < self._fewest_fractals:
            asc.pipe_barrier(asc.PipeID.PIPE_M)

    def store(self, target: asc.GlobalTensor, m: int, n: int, pitch: int) -> None:
        """Write the sums to GM as rows `pitch` elements apart, in the type of `target`."""
        params = asc.FixpipeParamsV220(
            n_size=n,
            m_size=m,
            src_stride=round_up(m, self._problem.a.side_grain),
            dst_stride=pitch,
            quant_pre=_CASTS.get(target.dtype, asc.QuantModes.NoQuant),
            unit_flag=self.storing_unit_flag,
        )
        if self._tiling.unit_flag:
            asc.fixpipe(target, self.sums, params)
            return
        asc.set_flag(_EVENT.M_FIX, self._sums_slot)
        asc.wait_flag(_EVENT.M_FIX, self._sums_slot)
        asc.fixpipe(target, self.sums, params)
        asc.set_flag(_EVENT.FIX_M, self._sums_slot)

    @property
    def storing_unit_flag(self) -> int:
        return _FLIP if self._tiling.unit_flag else 0


class _Feed(NamedTuple):
    """One operand of one tile."""

    steps: int
    fetch: Callable[[int], None]
    """Brings a chunk to L1, if the tile has one of that number."""
    advance: Callable[[int, int, int, int, bool], None]
    """Moves a step to L0."""


def computed_size(problem: Problem, m: int, n: int) -> tuple[int, int]:
    """Return the m and n of the mmads for a tile, which may exceed what is stored of it."""
    # Their layouts follow from m and n, so these must count the squares that a load has turned.
    m, n = (
        side if matrix.side_grain == FRACTAL_ROWS else round_up(side, matrix.side_grain)
        for side, matrix in ((m, problem.a), (n, problem.b))
    )
    return max(m, 2), n  # with m = 1 the cube would read A as a vector, and not as fractals
