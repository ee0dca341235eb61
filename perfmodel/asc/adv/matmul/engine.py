"""A Matmul object's work on the cube core: the sums of one tile, and storing them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ....arithmetic import ceil_div, round_up
from ....isa import dtypes
from ....isa.cube import fractal_width
from ....isa.dtypes import DataType
from ...control import get_block_idx
from ...copies import data_copy
from ...copying.modes import set_atomic_add, set_atomic_max, set_atomic_min, set_atomic_none
from ...core import Core
from ...cube.fixpipe import fixpipe
from ...cube.mmad import mmad, mmad_with_sparse, set_hf32_mode, set_hf32_trans_mode
from ...cube.params import FixpipeConfig, MmadParams, Nd2NzParams
from ...enums import TPosition
from ...properties import cube_of
from ...tensors import GlobalTensor, LocalTensor
from .feeding import fed_size, feed
from .problem import Declaration, Operand, Problem, Span, Tile, predicted
from .results import ResultLayout, Target, may_scale, sum_type
from .settings import CubeFormat
from .slots import Arena, Ring, Slot, hand_over, place, same_bytes, spend
from .sparse import SparseStage
from .staging import Source
from .stays import PreloadingStage, stage_for
from .tiling import FRACTAL_ROWS, Cuts

_KEEP_FULL_BIT, _FLIP_FULL_BIT = 2, 3
_SHARED_SPACES = "L1", "L0C"
_SCALES = "matmul scales"
_TABLE_BURST = 32
"""Columns are loaded into the bias and scale tables in multiples of this."""
ATOMICS = {1: set_atomic_add, 2: set_atomic_max, 3: set_atomic_min}


class _Step(NamedTuple):
    number: int
    phase: int
    """Its place among the steps after which the loads come round again."""
    depth: int
    is_first: bool
    ends_k: bool
    is_last: bool
    """Of those issued, which need not be in the order of K."""


class _User(NamedTuple):
    engine: Engine
    client: int
    """The vector core that is being served."""


class _Common:
    """What the objects of one cube core have between them."""

    def __init__(self, core: Core) -> None:
        self.latest: Engine | None = None
        self.holders: dict[tuple[int, ...], _User] = {}
        """Who was last served in each part of L1 and L0C, by where that starts."""
        self.starts = [core.spaces.spare_from(space) for space in _SHARED_SPACES]
        self.table_slot = Slot(core, "matmul bias", "MTE1", "M")

    def state(self) -> object:
        return self.latest, dict(self.holders)

    def report_leftovers(self) -> None:
        """The objects' flags have no ids, and so cannot be left set."""


class Engine:
    """Owns an object's buffers. It is told everything else with each call."""

    def __init__(self, core: Core, declared: Declaration, cuts: Cuts, sub_block: int) -> None:
        self._core, self._declared, self.cuts = core, declared, cuts
        core.session.assumed.add("the scalar code of the Matmul object")
        # Beside the queues, so that a loop is predicted only when their turns come round too.
        self._common = next((x for x in core.queues if isinstance(x, _Common)), _Common(core))
        core.queues += [self] if self._common in core.queues else [self, self._common]
        self._offsets = tuple(sub_block * each for each in cuts.second_halves)
        starts = map(sum, zip(self._common.starts, self._offsets, strict=True))
        self._l1, l0c = map(partial(Arena, core), _SHARED_SPACES, starts)
        a, b, c, bias, config, _ = declared
        self._a, self._b = (stage_for(self._l1, declared, cuts, role) for role in "ab")
        self._sum_type, self._layout = sum_type(a.dtype), ResultLayout(declared)
        self._l0a = self._operand_slots(TPosition.A2, "matmul A", cuts.a.base, a.dtype)
        l0b = self._operand_slots(TPosition.B2, "matmul B", cuts.b.base, b.dtype)
        self._l0 = Ring(core, "matmul L0A and L0B", l0b, "MTE1", "M")
        nbytes = cuts.a.base * cuts.b.base * self._sum_type.itemsize
        nbytes *= 2 if config.schedule_type else 1
        slots = 0 if c.position == TPosition.CO1 else 1 if config.en_unit_flag else cuts.l0c_slots
        sums = l0c.take("matmul C", slots, nbytes, self._sum_type)
        self._l0c = Ring(core, "matmul C", sums, "M", "FIX")
        self._rows: dict[str, Ring] = {}
        self._rows_in_l0c = 0
        self._uses_unit_flag = False
        column_bytes = bias.dtype.itemsize if bias and cuts.has_bias else 0
        if may_scale(declared):
            column_bytes += dtypes.uint64.itemsize
        self._l1.keep_from_tpipe(column_bytes * round_up(cuts.b.base, _TABLE_BURST))
        l0c.keep_from_tpipe()

    def _operand_slots(
        self, position: TPosition, name: str, size: int, dtype: DataType
    ) -> list[LocalTensor]:
        core, slots = self._core, self.cuts.l0_slots
        nbytes = size * self.cuts.base_k * dtype.bits // 8
        apart = max(core.spaces.memories[core.space_at(position)].size // 2, nbytes)
        return [
            place(core, position, f"{name}[{slot}]", slot * apart, nbytes, dtype)
            for slot in range(slots)
        ]

    def _row_in_l1(self, name: str, dtype: DataType, reader: str) -> Ring:
        """Return a buffer for a value a column. Tilings often leave no room for an unused one."""
        if name not in self._rows:
            nbytes = round_up(self.cuts.b.base, _TABLE_BURST) * dtype.itemsize
            tensors = self._l1.take(name, 1, nbytes, dtype)
            self._rows[name] = Ring(self._core, name, tensors, "MTE2", reader)
        return self._rows[name]

    def state(self) -> object:
        return self._a.state(), self._b.state(), self._l0.turn, self._l0c.turn, self._rows_in_l0c

    def report_leftovers(self) -> None:
        """See `_Common`."""

    def _take_over(self, user: int | None) -> None:
        """Make the buffers safe to use, whichever object or vector core used them last."""
        common = self._common
        if common.latest not in (None, self):
            hand_over(self._core, "another matmul's L0A and L0B", "M", "MTE1", "buffer")
        common.latest = self
        if user is None:  # only a serving cube core ends an object's turn by itself
            return
        previous, common.holders[self._offsets] = (
            common.holders.get(self._offsets),
            _User(self, user),
        )
        if previous and previous != (self, user):
            self._a.forget()
            self._b.forget()
            if previous.engine is not self:
                previous.engine.end()

    def end(self) -> None:
        """Have whatever next writes L1 or L0C wait until they have been read."""
        core, name = self._core, "the end of a matmul"
        hand_over(core, name, "MTE1", "MTE2", "buffer")
        hand_over(core, name, "FIX", "M", "buffer")
        if _SCALES in self._rows:
            hand_over(core, name, "FIX", "MTE2", "buffer")

    def multiply(self, problem: Problem, tile: Tile, adds: bool, user: int | None) -> None:
        """Leave a tile's sums over all of K in L0C. If it `adds`, to those that are there."""
        core, declared = self._core, self._declared
        self._take_over(user)
        a, b = self._sources(problem)
        for stage, span in ((self._a, tile.rows), (self._b, tile.columns)):
            if span.is_new:
                stage.forget()
        if tile.is_skipped:
            return
        m = fed_size(tile.rows.size, self._l0a[0], a.k_runs_down)
        n = fed_size(tile.columns.size, self._l0.tensor, b.k_runs_down)
        if problem.sums:
            self._uses_unit_flag = declared.config.en_unit_flag
        elif not adds and not tile.follows:
            self._take_l0c(tile, m, n)
        sums = self._sums_of(problem, tile)
        m = FRACTAL_ROWS if m == 1 else m  # a single row would mean another layout of A
        self._rows_in_l0c = round_up(m, FRACTAL_ROWS)
        fractals = (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS)
        is_small = fractals < core.chip.limits["mmad_unbarriered_fractals"].least
        pads_k = declared.a.dtype.bits == 32 and a.k_runs_down
        if problem.hf32_rounding is not None:
            set_hf32_mode(True)
            set_hf32_trans_mode(bool(problem.hf32_rounding))
        for step, phase, depth, starts, ends_k, is_last in self._steps(a, b, tile.step):
            is_first = starts and not adds
            block_a = self._a.block(a, tile.rows, step, phase)
            block_b = self._b.block(b, tile.columns, step, phase)
            if starts and declared.config.preloaded:
                for stage, source, span, _ in self._preloading(a, b, tile):
                    stage.look_ahead(source, span)
            bias = problem.bias if is_first else None
            table = None if bias is None else self._load_bias(bias, tile)
            spend(core, cube_of(core.chip).object_step_cycles)
            slot = self._l0.advance()
            left, right = self._l0a[self._l0.turn], self._l0.tensor
            slot.await_free()
            feed(core, left, block_a, m, depth, is_a=True, is_turned=a.k_runs_down)
            if isinstance(self._b, SparseStage):
                self._b.feed(right, block_b, n, depth)
            else:
                feed(core, right, block_b, n, depth, is_a=False, is_turned=b.k_runs_down)
            slot.pass_on()
            self._a.after_step(phase, ends_k)
            self._b.after_step(phase, ends_k)
            params = MmadParams(
                m=m,
                n=n,
                k=depth,
                cmatrix_init_val=is_first and table is None,
                cmatrix_source=table is not None,
                unit_flag=self._unit_flag(is_last),
                k_direction_align=pads_k,
            )
            if declared.b.is_sparse:  # which finds any bias at the start of the table
                mmad_with_sparse(sums, left, right, params)
            elif table is not None:
                mmad(sums, left, right, table, params)
            else:
                mmad(sums, left, right, params)
            if table is not None:
                self._common.table_slot.free()
            if is_small:
                core.ordering.barrier(core.kind.pipe_named("M"))
            slot.free()
        if problem.hf32_rounding is not None:
            set_hf32_mode(False)
        for stage, _, _, across in self._preloading(a, b, tile):
            if across.ends_group:
                stage.await_ahead()

    def _preloading(
        self, a: Source, b: Source, tile: Tile
    ) -> Iterator[tuple[PreloadingStage, Source, Span, Span]]:
        """Yield the stage that loads ahead, if any: with its operand, its span and the other."""
        if isinstance(self._a, PreloadingStage):
            yield self._a, a, tile.rows, tile.columns
        if isinstance(self._b, PreloadingStage):
            yield self._b, b, tile.columns, tile.rows

    def _sums_of(self, problem: Problem, tile: Tile) -> LocalTensor:
        sums = problem.sums or self._l0c.tensor
        return sums[self.cuts.a.base * self.cuts.b.base :] if tile.follows else sums

    def _steps(self, a: Source, b: Source, only: int | None) -> Iterator[_Step]:
        base_k, period = self.cuts.base_k, math.lcm(self._a.period, self._b.period)
        k, steps = a.depth, ceil_div(a.depth, base_k)
        if only is not None:
            depth = min(base_k, k - only * base_k)
            yield _Step(only, only % period, depth, True, only == steps - 1, True)
            return
        is_alike = not any(x.loader or isinstance(x.tensor, LocalTensor) for x in (a, b))
        turns, first = ceil_div(steps, period), 0
        is_streamed = max(self.cuts.a.step_k, self.cuts.b.step_k) < self.cuts.steps
        if self._declared.config.reorders_k and is_streamed:
            first = int(get_block_idx()) % turns  # so that cores do not read one address at once
        for position in (predicted if is_alike else range)(turns):
            turn = position + first - (turns if position + first >= turns else 0)
            count = int(min(period, steps - turn * period))
            for phase in range(count):
                step = turn * period + phase
                ends_k, is_last = step == steps - 1, phase == count - 1 and position == turns - 1
                depth = k - (steps - 1) * base_k if ends_k else base_k
                yield _Step(step, phase, depth, not phase and position == 0, ends_k, is_last)

    def _take_l0c(self, tile: Tile, m: int, n: int) -> None:
        sizes = (m, tile.rows.size), (n, tile.columns.size)
        # Fixpipe clears only the bits of what it stores, so a padded Mmad must not set any.
        is_exact = all(round_up(true, FRACTAL_ROWS) >= fed for fed, true in sizes)
        used_unit_flag = self._uses_unit_flag
        self._uses_unit_flag = self._declared.config.en_unit_flag and is_exact
        slot = self._l0c.advance()
        if not (used_unit_flag and self._uses_unit_flag):
            slot.await_free()

    def _unit_flag(self, flips: bool) -> int:
        if not self._uses_unit_flag:
            return 0
        return _FLIP_FULL_BIT if flips else _KEEP_FULL_BIT

    def _sources(self, problem: Problem) -> tuple[Source, Source]:
        whole, (a, b) = problem.whole, self._declared[:2]
        assert problem.a is not None and problem.b is not None

        def source(operand: Operand, form: CubeFormat, down: bool, axis: int, k: int) -> Source:
            size, k = (
                (problem.share[axis], problem.share.k) if operand.is_share else (whole[axis], k)
            )
            rows, columns = (k, size) if down else (size, k)
            if operand.is_share:
                columns = round_up(columns, fractal_width(operand.tensor.dtype))
            splits = self._declared.config.intrinsics_check
            share = problem.share[axis], problem.share.k
            return Source(
                operand.tensor, down, form, rows, columns, *share, splits, not axis, operand.loader
            )

        right = source(problem.b, b.format, not problem.b.is_transposed, 1, whole.k_b)
        if b.is_sparse:
            columns, depth = right.columns // 2, right.depth // 2
            right = right._replace(columns=columns, depth=depth, indexes=problem.indexes)
        return source(problem.a, a.format, problem.a.is_transposed, 0, whole.k_a), right

    def _load_row(self, into: Ring, row: GlobalTensor, count: int) -> None:
        """Load exactly `count` elements, as a matrix of one row."""
        words = row.dtype if row.dtype.itemsize < 8 else dtypes.uint32
        count = count * row.dtype.itemsize // words.itemsize
        into.slot.await_free()
        params = Nd2NzParams(1, 1, count, 0, count, 1, 1, 0)
        data_copy(into.tensor.reinterpret_cast(words), row.reinterpret_cast(words), params)
        into.slot.pass_on()

    def _load_bias(self, bias: GlobalTensor, tile: Tile) -> LocalTensor:
        """Return the bias table, with a tile's columns in it."""
        row = self._row_in_l1("matmul bias", bias.dtype, "MTE1")
        nbytes = row.tensor.size * self._sum_type.itemsize
        table = place(self._core, TPosition.C2, "matmul bias", 0, nbytes, self._sum_type)
        self._load_row(row, bias[tile.columns.start :], tile.columns.size)
        self._common.table_slot.await_free()
        data_copy(table, row.tensor, round_up(tile.columns.size, _TABLE_BURST))
        row.slot.free()
        return table

    def store(self, problem: Problem, tile: Tile, target: Target) -> None:
        """Send the sums in L0C to GM, through Fixpipe's cast and scale."""
        if tile.is_skipped:
            return
        c, scale, sums = self._declared.c, problem.scale, self._sums_of(problem, tile)
        params = self._layout.fixpipe_params(self._core, tile, target, scale)
        params.src_stride, params.unit_flag = self._rows_in_l0c, self._unit_flag(True)
        into = target.tensor
        if isinstance(into, LocalTensor):
            into = same_bytes(self._core, TPosition.VECIN, into)
        layout = FixpipeConfig(self._layout.order, isinstance(into, LocalTensor))
        if not self._uses_unit_flag and not tile.follows:
            self._l0c.slot.pass_on()
        if target.atomic:
            ATOMICS[target.atomic](c.dtype)
        if isinstance(scale, GlobalTensor):
            scales = self._row_in_l1(_SCALES, dtypes.uint64, "FIX")
            self._load_row(scales, scale[tile.columns.start :], tile.columns.size)
            fixpipe(into, sums, scales.tensor, params, layout)
            scales.slot.free()
        else:
            fixpipe(into, sums, params, layout)
        if target.atomic:
            set_atomic_none()
        self._l0c.slot.free()
