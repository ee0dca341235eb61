"""The time of a cube core's instructions, and of long matmuls on the fast engine."""

import numpy as np
import pytest
from cube_bench import Matmul, launch, loaded, local
from workbench import A2, A5

import perfmodel
from perfmodel import asc
from perfmodel.calibration import published_cube
from perfmodel.hardware.figures import with_figures
from perfmodel.hardware.loading import load_chip
from perfmodel.kernels.common.buffers import global_tensor
from perfmodel.timing.cache import Cache
from perfmodel.timing.memory import MemorySystem, Port
from perfmodel.timing.timeline import Transfer


def timed(matmul, cores=1, **settings):
    shapes = (matmul.m, matmul.k), (matmul.k, matmul.n)
    a, b = (np.zeros(each, np.float16) for each in shapes)
    c = np.zeros((matmul.m, matmul.n), np.float32)
    return matmul.run(a, b, c, cores=cores, timing_only=True, **{"engine": "exact"} | settings)


def test_int4_goes_twice_as_deep_a_cycle_as_int8():
    def body(a):
        for dtype in (asc.int8, asc.int8, asc.int4b_t):  # the first also has the latency
            operands = (local(each, dtype, 64 * 256) for each in ("A2", "B2"))
            asc.mmad(local("CO1", asc.int32, 4096), *operands, asc.MmadParams(64, 64, 256))

    _, wide, packed = launch(body, np.ones(1), hw=A2, timing_only=True).trace["busy"].tolist()
    assert wide - packed == pytest.approx(16 * (256 / 32 - 256 / 64))


@pytest.mark.parametrize(
    ("hw", "dtype", "hf32", "depth"),
    [
        (A2, np.float16, False, 16),
        (A2, np.int8, False, 32),
        (A2, np.float32, False, 4),
        (A5, np.float32, False, 1),
        (A5, np.float32, True, 8),
    ],
)
def test_mmads_in_a_stream_hide_their_latency(hw, dtype, hf32, depth):
    def body(a):
        asc.set_hf32_mode(hf32)
        operands = loaded(a, a, 64, 64, 128, hw)
        sums = local("CO1", asc.float32 if a.dtype.is_float() else asc.int32, 4096)
        for _ in range(3):
            asc.mmad(sums, *operands, asc.MmadParams(50, 64, 128))

    figures = load_chip(hw).cube
    each = 16 * 128 / depth + figures.mmad_gap_cycles
    busy = launch(body, np.ones((64, 128), dtype), hw=hw).trace.query("pipe == 'M'")["busy"]
    assert busy.tolist() == pytest.approx([each + figures.mmad_latency_cycles, each, each])


@pytest.mark.parametrize("hw", [A2, A5])
def test_the_unit_flag_overlaps_a_fixpipe_with_the_mmads_on_both_sides(hw):
    def spans(unit_flag):
        trace = timed(Matmul(128, 512, 256, hw, (128, 256, 64), 2, unit_flag=unit_flag)).trace
        mmads = trace.query("pipe == 'M'")
        return mmads.iloc[3], trace.query("pipe == 'FIX'").iloc[0], mmads.iloc[4]

    last, store, following = spans(False)
    assert last.end <= store.start < store.end <= following.start
    last, store, following = spans(True)
    assert last.start < store.start < last.end < store.end
    assert following.start < store.end


def test_slots_in_one_bank_of_l1_slow_the_loads():
    def loading(banks, factor):
        matmul = Matmul(128, 128, 2048, base=(128, 128, 64), steps=2, banks=banks)
        trace = timed(matmul, set={"cube.l1_conflict_factor": factor}).trace
        return trace.query("pipe == 'MTE1'")["busy"].sum()

    assert loading(True, 2) == pytest.approx(loading(True, 1), rel=0.02)
    assert loading(False, 2) > 1.7 * loading(False, 1)


def test_cube_cores_are_half_the_vector_cores_unless_a_file_says(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('format = 1\ninherits = "ascend910b1"\n[core]\ncount = 10\n')
    assert load_chip(path).kind("cube").count == 5
    assert with_figures(load_chip(path), {"cube.count": 3}).kind("cube").count == 3


@pytest.mark.parametrize(("sizes", "l2_bytes"), [((1000, 630, 704), 1 << 20)])
def test_a_few_rounds_stand_for_all(sizes, l2_bytes):
    matmul = Matmul(*sizes, base=(128, 64, 16), steps=22, turns_b=True, unit_flag=True)
    settings = {"set": {"l2.bytes": l2_bytes, "hbm.peak_gb_s": 100}, "cores": 2}
    exact, fast = (timed(matmul, engine=each, **settings) for each in ("exact", "fast"))
    assert len(fast.trace) < 0.5 * len(exact.trace)
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.05)
    assert fast.trace["weight"].sum() == pytest.approx(len(exact.trace), rel=0.03)


def test_rounds_stand_for_all_where_a_core_finishes_early():
    row = next(each for each in published_cube.measurements() if each.name == "mmbasic_a2_s1")
    sizes = {"base_m": 16, "base_n": 32, "single_m": 128, "single_n": 192}
    knobs = {"variant": row.case.knobs["variant"] | sizes, "cores": 2, "timing_only": True}
    exact, fast = (
        perfmodel.run(row.case.kernel, shapes=[(128, 2560), (256, 2560)], hw=A2, engine=x, **knobs)
        for x in ("exact", "fast")
    )
    assert len(fast.trace) < 0.7 * len(exact.trace)
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)


def loads(pitch):
    def body(a):
        rows = asc.Nd2NzParams(1, 64, 256, 0, pitch, 64, 1, 0)
        asc.data_copy(local("A1", asc.float16, 64 * 256), a, rows)

    return body


def load_times(pitch, cores=1, **settings):
    """Return the trace of cores that all load the same 64 rows of 256 elements."""
    source = np.zeros((64, pitch), np.float16)
    return launch(loads(pitch), source, cores=cores, timing_only=True, **settings).trace


def test_a_load_cannot_hit_what_is_still_on_its_way_from_hbm():
    first, second = load_times(256, cores=2, set={"hbm.peak_gb_s": 10})["end"]
    assert second >= first


@pytest.mark.parametrize("cores", [2, 6, 24])
def test_a_load_loses_more_for_each_core_that_waits_for_its_lines(cores):
    def last_end(share):
        figures = {"l2.same_line_ns": 10, "cube.same_line_share": share, "l2.peak_gb_s": 1e9}
        figures |= {"launch.per_block_ns": 0, "launch.first_access_ns": 0, "l2.shared_read_ns": 0}
        return load_times(256, cores, hw=A2, l2="warm", set=figures)["end"].max()

    rivals_met, lines, cycles_a_line = sum(range(cores)), 64, 10 * 1.85
    assert last_end(46) - last_end(23) == pytest.approx(rivals_met * lines * cycles_a_line)


def test_a_load_that_has_ended_is_no_rival():
    memory = MemorySystem(chip := load_chip(A2), Cache(chip.l2))
    row = launch(loads(256), np.zeros((64, 256), np.float16)).simulation.program.rows[0]
    source, port = row.first.reads[0], Port(loss_per_rival=1)
    memory.cache.access(source, 0, allocate=True, writing=False)
    first, second = (Transfer(*memory.load(0, source, 0, port, True, core)) for core in (0, 1))
    assert first.end < second.end
    third = Transfer(*memory.load(first.end, source, 0, port, True, 2))
    assert third.l2_busy == pytest.approx(second.l2_busy)
    assert second.l2_busy > first.l2_busy


def test_rows_that_collide_in_memory_are_slower():
    def busy(pitch, hw):
        return load_times(pitch, hw=hw, l2="warm", set={"cube.aliasing_loss": 1})["busy"].sum()

    assert busy(16384, A2) > 1.3 * busy(16384 + 256, A2)
    assert busy(16384, A5) == pytest.approx(busy(16384 + 256, A5))


def test_a_full_queue_delays_the_loads_of_the_next_tile():
    def time_us(steps):
        figures = {"cube.steps_ahead": steps}
        settings = {"hw": A2, "cores": 1, "l2": "warm", "timing_only": True, "set": figures}
        return perfmodel.run("matmul", shapes=[(512, 1024), (1024, 256)], **settings).time_us

    assert time_us(2) > 1.03 * time_us(32)


def test_the_profiler_counts_a_fixpipes_wait_under_the_unit_flag():
    def fixpipe_us(unit_flag):
        settings = {"hw": A2, "cores": 1, "timing_only": True, "unit_flag": unit_flag}
        result = perfmodel.run("matmul", shapes=[(128, 1024), (1024, 256)], **settings)
        return result.summary["aic_fixpipe_time_us"]

    four_steps_us = 4 * 512 / 1850
    assert fixpipe_us(True) > fixpipe_us(False) + 0.7 * four_steps_us


@pytest.mark.parametrize("pitch", [256, 512])
@pytest.mark.parametrize("is_rewritten", [False, True])
def test_l2_keeps_a_workspace_that_is_written_again(pitch, is_rewritten):
    @asc.jit
    def kernel(ring, stream):
        tile = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, 0, 4096)
        ring, stream = map(global_tensor, (ring, stream))
        rows = asc.DataCopyParams(16, 16, 0, (pitch - 256) // 16)
        for turn in range(32):
            if turn < 1 or is_rewritten:
                asc.data_copy(ring, tile, rows)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(tile, stream[turn * 4096 :], 4096)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    arrays = np.zeros(16 * pitch, np.float16), np.zeros(32 * 4096, np.float16)
    with perfmodel.device(A2, timing_only=True, set={"l2.bytes": 65536}):
        result = kernel[1](*arrays)
    assert result.summary["hbm_write_bytes"] == (0 if is_rewritten else 8192)
