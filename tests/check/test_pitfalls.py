"""Mistakes that kernel authors have made on boards. Each kernel is run faulty, then mended."""

import numpy as np
import pytest
from workbench import (
    compute,
    copy_exactly,
    drain,
    findings_of,
    flag,
    kinds_of,
    launch,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

import perfmodel
from perfmodel import asc


def assert_clean(body, *arrays, **settings):
    assert launch(body, *arrays, **settings).findings == []


def test_double_buffering_overflows_ub():
    def kernel(tile):
        def body():
            pipe = asc.TPipe()
            in_x = asc.TQue(asc.TPosition.VECIN, 1)
            in_y = asc.TQue(asc.TPosition.VECIN, 1)
            out_z = asc.TQue(asc.TPosition.VECOUT, 1)
            for queue in (in_x, in_y, out_z):
                pipe.init_buffer(queue, 2, tile * 4)
            asc.duplicate(out_z.alloc_tensor(asc.float32), 0, 8)

        return body

    for settings in ({}, {"timing_only": True}, {"check": "off"}):
        with pytest.raises(perfmodel.HazardError) as caught:
            launch(kernel(16384), **settings)
        [finding] = caught.value.findings
        assert finding.kind == "ub_overflow"
        for text in ("393216 B", "253952 B", "in_x: 2 x 65536 B", "in_y: 2 x", "out_z: 2 x"):
            assert text in str(finding)
    assert_clean(kernel(4096))


@pytest.mark.parametrize(("count", "arrive"), [(3, 0), (20, 16)])
def test_data_copy_drops_a_ragged_tail(count, arrive):
    def kernel(copy):
        def body(x, y):
            tile = scratch(asc.float32, 24)
            asc.duplicate(tile, 0, 24)
            flag("V_MTE2")
            copy(tile, x, count)
            store(y, tile)

        return body

    x, y = ramp(count), zeros(count)
    [finding] = launch(kernel(asc.data_copy), x, y).findings  # a warning, so nothing is raised
    assert finding.kind == "truncated_copy"
    assert y.tolist() == [*x[:arrive], *[0] * (count - arrive)]
    assert_clean(kernel(copy_exactly), x, y)
    assert np.array_equal(y, x)


def test_rounding_the_tail_up_overwrites_the_neighbour():
    def kernel(stored):
        def body(y):
            tile = scratch(asc.float16, 16)
            asc.duplicate(tile, asc.get_block_idx(), 16)
            store(y[asc.get_block_idx() * 11 :], tile, stored)

        return body

    y = zeros(22, np.float16)
    assert kinds_of(kernel(16), y, cores=2) == ["out_of_bounds", "race"]
    assert_clean(kernel(11), y, cores=2)
    assert y.tolist() == [0] * 11 + [1] * 11


def test_rows_are_padded_in_ub():
    def kernel(pitch):
        def body(x, y):
            rows, total = scratch(asc.float16, 32), scratch(asc.float16, 16)
            asc.data_copy_pad(rows, x, asc.DataCopyExtParams(2, 18))
            flag("MTE2_V")
            asc.add(total, rows, rows[pitch:], 9)
            store(y, total)

        return body

    x, y = ramp(18, np.float16), zeros(9, np.float16)
    [finding] = findings_of(kernel(9), x, y)
    assert finding.kind == "misaligned"
    assert "byte 32" in finding.remedy
    assert_clean(kernel(16), x, y)
    assert np.array_equal(y, x[:9] + x[9:])


@pytest.mark.parametrize("timing_only", [False, True])
def test_a_reduction_reads_ub_that_nobody_wrote(timing_only):
    def kernel(summed):
        def body(x, y):
            row, total = scratch(asc.float32, 64, "row"), scratch(asc.float32, 8)
            padding = asc.DataCopyPadParams(True, 0, 4, 0)
            asc.data_copy_pad(row, x, asc.DataCopyExtParams(1, 80), padding)
            flag("MTE2_V")
            asc.reduce_sum(total, row, total, summed)
            store(y, total)

        return body

    x, y = ramp(20), zeros(1)
    [finding] = findings_of(kernel(64), x, y, timing_only=timing_only)
    assert (finding.kind, finding.byte_range) == ("uninitialized", (24 * 4, 64 * 4))
    assert finding.buffer == "UB buffer row"
    assert_clean(kernel(24), x, y)
    assert y[0] == x.sum()


def test_a_pipe_barrier_where_a_flag_is_needed():
    def kernel(order):
        def body(x, y):
            tile = scratch(asc.float32, 8)
            for offset in (0, 8):
                asc.data_copy(tile, x[offset:], 8)
                order("MTE2_MTE3")
                asc.data_copy(y[offset:], tile, 8)
                order("MTE3_MTE2")

        return body

    x, y = ramp(16), zeros(16)
    stale, overwritten = findings_of(kernel(lambda _: asc.pipe_barrier(asc.PipeID.PIPE_MTE2)), x, y)
    assert "read-after-write" in stale.message
    assert "HardEvent.MTE2_MTE3" in stale.remedy
    assert "write-after-read" in overwritten.message
    assert "HardEvent.MTE3_MTE2" in overwritten.remedy
    assert_clean(kernel(flag), x, y)
    assert np.array_equal(y, x)


def test_the_only_wait_sits_in_a_loop_that_runs_zero_times():
    def kernel(first):
        def body(x, y):
            tile = scratch(asc.float32, 8)
            asc.data_copy(tile, x, 8)
            for _ in range(first, 1):
                flag("MTE2_V")
            asc.div(tile, tile, tile, 8)
            store(y, tile)

        return body

    assert kinds_of(kernel(1), ramp(8), zeros(8)) == ["race"]
    assert_clean(kernel(0), ramp(8), zeros(8))


def test_the_scalar_unit_reads_an_index_before_it_has_landed():
    def kernel(waits):
        def body(x):
            tile = scratch(asc.int32, 8)
            asc.data_copy(tile, x, 8)
            if waits:
                flag("MTE2_S")
            tile.get_value(0)

        return body

    [finding] = findings_of(kernel(False), ramp(8, np.int32), auto_sync=False)
    assert (finding.kind, finding.pipe) == ("race", "S")
    assert "HardEvent.MTE2_S" in finding.remedy
    assert_clean(kernel(True), ramp(8, np.int32), auto_sync=False)


def test_a_wait_with_no_first_set():
    def kernel(primed):
        def body(x):
            tiles = scratch(asc.float32, 16)
            for number in primed:
                asc.set_flag(asc.HardEvent.V_MTE2, number)
            for number in (2, 3, 2, 3):
                tile = tiles[number % 2 * 8 :]
                asc.wait_flag(asc.HardEvent.V_MTE2, number)
                asc.data_copy(tile, x, 8)
                flag("MTE2_V")
                asc.abs(tile, tile, 8)
                asc.set_flag(asc.HardEvent.V_MTE2, number)
            for number in primed:
                asc.wait_flag(asc.HardEvent.V_MTE2, number)

        return body

    [finding] = findings_of(kernel([2]), ramp(8))
    assert (finding.kind, finding.pipe) == ("deadlock", "MTE2")
    assert "flag V_MTE2 3" in finding.message
    assert_clean(kernel([2, 3]), ramp(8))


@pytest.mark.parametrize(
    ("faulty", "mended", "kind", "culprit"),
    [((5, 2), (4, 2), "doubtful", "queue4"), ((1, 3), (1, 2), "deadlock", "queue0")],
)
def test_too_many_queue_buffers_held_at_once(faulty, mended, kind, culprit):
    def kernel(queues, taken):
        def body():
            for number in range(queues):
                queue = asc.TQue(asc.TPosition.VECIN, name=f"queue{number}")
                asc.get_tpipe_ptr().init_buffer(queue, 2, 32)
                for _ in range(taken):
                    queue.alloc_tensor(asc.float32)

        return body

    [finding] = findings_of(kernel(*faulty))
    assert finding.kind == kind
    assert culprit in finding.message
    assert_clean(kernel(*mended))


@pytest.mark.parametrize("spacing", [1, 8])
def test_cores_overwrite_each_other_through_the_scalar_cache(spacing):
    def kernel(spacing):
        return lambda y: y.set_value(asc.get_block_idx() * spacing, asc.get_block_idx())

    y = zeros(256, np.int32)
    [finding] = findings_of(kernel(spacing), y, cores=16)
    assert finding.kind == "race"
    assert "64 bytes apart" in finding.remedy
    assert_clean(kernel(16), y, cores=16)
    assert y[::16].tolist() == list(range(16))


@pytest.mark.parametrize(
    ("body", "cores", "absent"),
    [
        (lambda: asc.get_block_idx() in (2, 5, 6, 7) or asc.sync_all(), 8, "cores 2, 5-7 never"),
        (lambda: asc.sync_all(None, None, 48), 24, "cores 24-47 never"),
        (asc.sync_all, 66, "blocks 64-65 never"),
    ],
)
def test_not_every_core_reaches_sync_all(body, cores, absent):
    [finding] = findings_of(body, cores=cores)
    assert finding.kind == "deadlock"
    assert absent in finding.message
    assert_clean(asc.sync_all, cores=min(cores, 64))


def test_ceiling_division_gives_a_negative_tail():
    rows, cores, share = 10, 8, 2

    def kernel(rows_of):
        def body(x, y):
            core = asc.get_block_idx()
            count, start = rows_of(core) * 8, core * share * 8
            tile = scratch(asc.float32, share * 8)
            asc.data_copy(tile, x[start:], count)
            drain()
            asc.data_copy(y[start:], tile, count)

        return body

    x, y = ramp(rows * 8), zeros(rows * 8)
    careless = kernel(lambda core: share if core < cores - 1 else rows - share * core)
    findings = findings_of(careless, x, y, cores=cores)
    assert {(each.kind, each.core, each.count) for each in findings} == {("out_of_bounds", 5, 3)}
    assert_clean(kernel(lambda core: max(min(share, rows - share * core), 0)), x, y, cores=cores)
    assert np.array_equal(y, x)


def test_a_32_bit_offset_wraps():
    @asc.jit
    def kernel(x, y, row, columns, widens: asc.ConstExpr[bool]):
        tensor = asc.GlobalTensor()
        tensor.set_global_buffer(x + (row.cast(asc.int64) if widens else row) * columns)
        load(tensor, 16)

    @perfmodel.operator()
    def row_of(target, x, *, widens=False):
        return perfmodel.Launch(
            kernel, 1, [perfmodel.TensorSpec(0, x.dtype)], (40000, 65536, widens)
        )

    arguments = {"shapes": [(40001, 65536)], "timing_only": True}
    with pytest.raises(perfmodel.HazardError) as caught:
        perfmodel.run(row_of, **arguments)
    overflow, outside = caught.value.findings
    assert (overflow.kind, outside.kind) == ("overflow", "out_of_bounds")
    assert "2621440000" in overflow.message
    assert "-1673527296" in overflow.message
    assert perfmodel.run(row_of, widens=True, **arguments).findings == []


def test_saturation_swallows_inf_and_nan():
    def narrow(dst, src):
        asc.cast(dst, src, asc.RoundMode.CAST_RINT, 3)

    arrays = zeros(3, np.float16), np.float32([70000, -np.inf, np.nan])
    np.testing.assert_array_equal(compute(narrow, *arrays), [np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(compute(narrow, *arrays, saturate=True), [65504, -65504, 0])
