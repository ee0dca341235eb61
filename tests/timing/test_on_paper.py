"""Small cases on a chip of round numbers, whose times are worked out in the comments."""

import numpy as np
import pytest

import perfmodel
from perfmodel import asc
from perfmodel.hardware.figures import with_figures
from perfmodel.hardware.loading import load_chip

LAUNCH, LOAD_LATENCY, HIT_LATENCY, STORE_LATENCY = 1000, 100, 40, 50
TILE = 3200  # float16: 6400 bytes, so 100 cycles at a port, and 25 repeats
FREE = (
    *("launch.per_block_ns", "launch.first_access_ns", "hbm.loaded_latency_ns", "l2.same_line_ns"),
    *("scalar.issue_cycles", "scalar.flag_cycles", "scalar.queue_cycles", "scalar.signal_cycles"),
    *("mte.min_cycles", "mte.misaligned_bytes", "vector.gap_cycles", "hbm.short_burst_bytes"),
    *("launch.arguments_ns", "launch.code_turn_ns", "hbm.turnaround", "l2.shared_write_ns"),
    *("l2.shared_read_ns", "launch.pipe_setup_ns", "launch.pipe_turn_ns"),
    *("mte.miss_cycles_per_kib", "l2.peak_needs_mhz"),
)
PAPER = dict.fromkeys(FREE, 0) | {
    "core.clock_mhz": 1000,
    "launch.fixed_ns": LAUNCH,
    "launch.next_block_ns": 7,
    "launch.sync_all_ns": 500,
    "launch.code_fetch_ns": 300,
    "launch.calls_per_fetch": 2,
    "mte.in_bytes_per_cycle": 64,
    "mte.out_bytes_per_cycle": 64,
    "mte.burst_cycles": 5,
    "mte.store_latency_ns": STORE_LATENCY,
    "hbm.latency_ns": LOAD_LATENCY,
    "hbm.peak_gb_s": 1e9,
    "hbm.read_efficiency": 1,
    "hbm.write_efficiency": 1,
    "l2.latency_ns": HIT_LATENCY,
    "l2.peak_gb_s": 1e9,
    "l2.write_peak_gb_s": 1e9,
    "l2.usable_fraction": 1,
    "operations.exp.latency": 0,
    "operations.exp.cycles.float16": 16,  # 400 cycles a tile
}


def launch(body, blocks=1, figures=(), hw="ascend910b1", **settings):
    @asc.jit
    def kernel(x, y):
        source, target = asc.GlobalTensor(), asc.GlobalTensor()
        source.set_global_buffer(x)
        target.set_global_buffer(y)
        body(source, target)

    arrays = np.zeros((2, 64 * TILE), np.float16)
    with perfmodel.device(hw, set=PAPER | dict(figures), timing_only=True, **settings):
        return kernel[blocks](*arrays)


def local(address=0, length=TILE):
    return asc.LocalTensor(asc.float16, asc.TPosition.VECIN, address, length)


def load_own_tile(source, _):
    asc.data_copy(local(), source[asc.get_block_idx() * TILE :], TILE)


def pipeline(buffers, tiles):
    def body(source, target):
        pipe, loaded, done = (
            asc.TPipe(),
            asc.TQue(asc.TPosition.VECIN),
            asc.TQue(asc.TPosition.VECOUT),
        )
        pipe.init_buffer(loaded, buffers, 2 * TILE)
        pipe.init_buffer(done, buffers, 2 * TILE)
        for tile in range(tiles):
            x = loaded.alloc_tensor(asc.float16)
            asc.data_copy(x, source[tile * TILE :], TILE)
            loaded.enque(x)
            x, y = loaded.deque(asc.float16), done.alloc_tensor(asc.float16)
            asc.exp(y, x, TILE)
            done.enque(y)
            loaded.free_tensor(x)
            y = done.deque(asc.float16)
            asc.data_copy(target[tile * TILE :], y, TILE)
            done.free_tensor(y)

    return body


def test_a_load_takes_its_port_time_and_its_latency():
    assert launch(load_own_tile).cycles == LAUNCH + 100 + LOAD_LATENCY
    assert launch(load_own_tile, l2="warm").cycles == LAUNCH + 100 + HIT_LATENCY


def test_bytes_from_hbm_hold_the_port_for_longer():
    figures = {"mte.miss_cycles_per_kib": 8}
    assert launch(load_own_tile, figures=figures).cycles == LAUNCH + 150 + LOAD_LATENCY
    assert launch(load_own_tile, figures=figures, l2="warm").cycles == LAUNCH + 100 + HIT_LATENCY


@pytest.mark.parametrize(("miss_cycles", "port"), [(8, 200), (24, 250)])
def test_nddma_takes_the_longer_of_its_own_time_and_a_plain_copys(miss_cycles, port):
    def body(source, _):
        asc.data_copy(local(), source, asc.NdDmaParams([1], [1], [TILE]))

    figures = {"mte.miss_cycles_per_kib": miss_cycles, "nddma.efficiency": 0.5}
    figures |= {"nddma.setup_cycles": 0}
    assert launch(body, figures=figures, hw="ascend950pr").cycles == LAUNCH + port + LOAD_LATENCY


@pytest.mark.parametrize(
    ("count", "clock_mhz", "share"),
    [(48, 1000, 1), (96, 1000, 1), (24, 1000, 0.5), (48, 250, 0.25)],
)
def test_fewer_or_slower_cores_reach_their_share_of_l2(count, clock_mhz, share):
    figures = {"l2.peak_gb_s": 8, "l2.write_peak_gb_s": 2, "l2.efficiency": 1}
    figures |= {"l2.peak_needs_mhz": 48_000, "core.count": count, "core.clock_mhz": clock_mhz}
    result = launch(load_own_tile, figures=figures, l2="warm")
    assert result.time_us * 1000 == pytest.approx(LAUNCH + 6400 / (8 * share) + HIT_LATENCY)
    assert result.summary["l2_peak_gb_s"] == 10 * share


def test_cube_cores_keep_their_way_to_l2_without_vector_cores():
    few = with_figures(load_chip("ascend910b1"), {"core.count": 8, "cube.count": 24})
    assert few.l2_read_gb_s == few.l2.peak_gb_s


def test_the_latencies_of_back_to_back_loads_overlap():
    def body(source, _):
        for tile in range(4):
            asc.data_copy(local(), source[tile * TILE :], TILE)

    assert launch(body).cycles == LAUNCH + 4 * 100 + LOAD_LATENCY
    # With room for one unfinished copy, each waits for the whole of the one before.
    assert launch(body, figures={"core.queue_depth": 1}).cycles == LAUNCH + 4 * (100 + LOAD_LATENCY)


@pytest.mark.parametrize(("buffers", "period"), [(1, 600), (2, 400), (3, 400)])
def test_overlap_follows_from_the_number_of_buffers(buffers, period):
    # Load 200, compute 400, store 150. One buffer puts each load after the previous compute.
    assert launch(pipeline(buffers, 8)).cycles == LAUNCH + 200 + 400 + 150 + 7 * period


def test_stalls_name_what_was_waited_for():
    stalls = launch(pipeline(1, 8)).stalls.set_index(["pipe", "stall_reason"])
    assert stalls.loc[("MTE2", "buffer"), "time_us"] == pytest.approx(7 * 0.4)
    assert stalls.loc[("V", "data"), "time_us"] == pytest.approx(8 * 0.2)


def test_a_stall_behind_a_barrier_is_not_blamed_on_issue():
    def body(source, target):
        load_own_tile(source, target)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.exp(local(), local(), TILE)

    trace = launch(body, figures={"scalar.issue_cycles": 10}).trace.set_index("pipe")
    assert trace["stall_reason"].to_dict() == {"MTE2": "issue", "V": "barrier"}


def test_cores_take_turns_at_hbm():
    # 6400 bytes at 32 GB/s hold HBM for 200 cycles.
    ends = launch(load_own_tile, 3, {"hbm.peak_gb_s": 32}).trace["end"]
    assert list(ends) == pytest.approx([LAUNCH + turn * 200 + LOAD_LATENCY for turn in (1, 2, 3)])


def test_blocks_beyond_the_cores_run_in_waves():
    result = launch(load_own_tile, 5, {"core.count": 2})
    assert result.cycles == LAUNCH + 3 * 200 + 2 * 7
    assert set(result.trace["core"]) == {0, 1}


def test_dispatch_costs_each_block_its_turn():
    assert launch(load_own_tile, 10, {"launch.per_block_ns": 30}).cycles == LAUNCH + 300 + 200


def test_only_a_kernel_that_does_something_reads_its_arguments():
    figures = {"launch.arguments_ns": 250}
    assert launch(load_own_tile, figures=figures).cycles == LAUNCH + 250 + 200
    assert launch(lambda *_: None, figures=figures).cycles == LAUNCH


def test_a_barrier_waits_for_the_slowest_core():
    def body(source, target):
        if asc.get_block_idx() == 1:
            load_own_tile(source, target)
        asc.sync_all()

    assert launch(body, 2).cycles == LAUNCH + 200 + 500


def test_short_bursts_cost_more_than_their_bytes():
    def body(source, _):
        asc.data_copy(local(), source, asc.DataCopyParams(100, 1, 3, 0))

    result = launch(body)
    assert result.cycles == LAUNCH + 100 * 5 + LOAD_LATENCY
    assert (result.summary["requested_bytes"], result.summary["hbm_bytes"]) == (3200, 100 * 128)


@pytest.mark.parametrize(("run", "gap", "each"), [(14, 0, 70), (32, 0, 5), (14, 18, 5)])
def test_the_bursts_of_a_store_wait_for_each_other_if_they_share_blocks(run, gap, each):
    def store(_, target):
        asc.data_copy_pad(target, local(), asc.DataCopyExtParams(100, run, 0, gap))

    def load(source, _):
        asc.data_copy_pad(local(), source, asc.DataCopyExtParams(100, run, gap, 0))

    figures = {"mte.ragged_store_cycles": 70}
    assert launch(store, figures=figures).cycles == LAUNCH + 100 * each + STORE_LATENCY
    assert launch(load, figures=figures).cycles == LAUNCH + 100 * 5 + LOAD_LATENCY


@pytest.mark.parametrize(("computes_after", "awaited"), [(True, 1), (False, 2)])
def test_a_wait_is_left_out_only_if_another_implies_it(computes_after, awaited):
    """The store hears of the load through V, which has waited for it only if it then computes."""

    def body(source, target):
        tile, other = local(), asc.LocalTensor(asc.float16, addr=2 * TILE, tile_size=TILE)
        asc.data_copy(tile, source, TILE)
        if not computes_after:
            asc.duplicate(other, 0, 128)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        if computes_after:
            asc.exp(tile, tile, TILE)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)
        asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(target, tile, TILE)

    result = launch(body)
    assert len(result.simulation.program.rows[-1].waits) == awaited
    assert result.cycles == LAUNCH + 200 + 400 * computes_after + 150


def test_a_first_launch_fetches_each_call_once():
    def body(source, _):
        for tile in range(3):
            asc.data_copy(local(), source[tile * TILE :], TILE)

    assert launch(body, first_launch=True).cycles == launch(body).cycles + 300
    assert launch(body, l2="busy").cycles == launch(body).cycles + HIT_LATENCY / 2


def test_cores_take_turns_at_code_that_they_do_not_hold():
    def cycles(**settings):
        return launch(load_own_tile, 10, {"launch.code_turn_ns": 30}, **settings).cycles

    assert cycles() == LAUNCH + 200
    assert cycles(first_launch=True) == LAUNCH + 9 * 30 + 300 + 200


@pytest.mark.parametrize(
    ("settings", "code_turn", "added"),
    [
        ({}, 30, 9 * 70),
        ({"l2": "warm"}, 30, 0),
        ({"l2": "busy"}, 30, 9 * (70 - 30)),  # only the slower queue puts the cores out of step
        ({"l2": "busy"}, 90, 0),
    ],
)
def test_a_tpipe_takes_a_set_up_and_a_turn(settings, code_turn, added):
    def piped(source, target):
        asc.TPipe()
        load_own_tile(source, target)

    figures = {"launch.pipe_setup_ns": 500, "launch.pipe_turn_ns": 70}
    figures["launch.code_turn_ns"] = code_turn
    static = launch(load_own_tile, 10, figures, **settings).cycles
    assert launch(piped, 10, figures, **settings).cycles == static + 500 + added


@pytest.mark.parametrize(("pitch", "turns"), [(0, 7), (TILE, 0)])
def test_cores_take_turns_at_an_address_that_they_all_load(pitch, turns):
    def body(source, _):
        asc.data_copy(local(), source[asc.get_block_idx() * pitch :], TILE)

    cycles = launch(body, 8, {"l2.shared_read_ns": 20}, l2="warm").cycles
    assert cycles == LAUNCH + turns * 20 + 100 + HIT_LATENCY


@pytest.mark.parametrize(("pitch", "turns"), [(16, 7), (128, 1), (256, 0)])
def test_small_writes_of_several_cores_take_turns_at_a_line(pitch, turns):
    def body(_, target):
        asc.data_copy(target[asc.get_block_idx() * pitch :], local(), 16)

    cycles = launch(body, 8, {"l2.shared_write_ns": 60}).cycles
    assert cycles == pytest.approx(LAUNCH + 5 + turns * 60 + STORE_LATENCY)


def test_small_writes_of_one_core_do_not_wait_for_each_other():
    def body(_, target):
        for part in range(8):
            asc.data_copy(target[part * 16 :], local(), 16)

    assert launch(body, figures={"l2.shared_write_ns": 60}).cycles == launch(body).cycles


@pytest.mark.parametrize(("reads", "added"), [(0, 0), (1, 100)])
def test_a_write_pays_the_turnaround_only_after_reads(reads, added):
    def body(source, target):
        for _ in range(reads):
            load_own_tile(source, target)
        asc.data_copy(target, local(8192), TILE)

    def cycles(turnaround):
        # Each tile holds HBM for 200 cycles, and only the last traffic is remembered.
        figures = {"hbm.peak_gb_s": 32, "hbm.load_window_ns": 1, "hbm.turnaround": turnaround}
        return launch(body, figures=figures, l2_bypass="all").cycles

    assert cycles(0.5) - cycles(0) == pytest.approx(added)


@pytest.mark.parametrize(("run", "misaligned"), [(160, 0), (136, 15)])
def test_ragged_bursts_stay_apart_although_they_touch_in_gm(run, misaligned):
    def body(source, _):
        asc.data_copy_pad(local(), source, asc.DataCopyExtParams(16, run))

    # One in 16 of the ragged bursts starts on a sector. Each of the others costs a cycle more.
    slower = launch(body, figures={"mte.burst_cycles": 0, "mte.misaligned_bytes": 64})
    assert slower.cycles - launch(body, figures={"mte.burst_cycles": 0}).cycles == misaligned


def test_one_short_ragged_burst_on_a_sector_is_not_misaligned():
    def body(source, _):
        asc.data_copy_pad(local(), source, asc.DataCopyExtParams(1, 136))

    assert launch(body, figures={"mte.misaligned_bytes": 640}).cycles == launch(body).cycles


def test_a_scalar_read_of_gm_finds_what_l2_holds():
    def body(source, _):
        source.get_value(0)

    assert launch(body).cycles - launch(body, l2="warm").cycles == LOAD_LATENCY - HIT_LATENCY


@pytest.mark.parametrize(("second", "per_repeat"), [(8192, 2), (8192 + 256, 1)])
def test_sources_in_the_same_bank_groups_halve_the_rate(second, per_repeat):
    result = launch(lambda *_: asc.add(local(1 << 16), local(), local(second), TILE))
    assert result.cycles == LAUNCH + 22 + 25 * per_repeat


def test_only_evicted_dirty_bytes_reach_hbm():
    def body(_, target):
        for tile in range(10):
            asc.data_copy(target[tile * TILE :], local(), TILE)

    assert launch(body).summary["hbm_bytes"] == 0
    assert launch(body, figures={"l2.bytes": 4 * 6400}).summary["hbm_write_bytes"] == 6 * 6400
    assert launch(body, l2="busy").summary["hbm_write_bytes"] == 10 * 6400
    assert launch(body, l2_bypass="all").summary["hbm_write_bytes"] == 10 * 6400


@pytest.mark.parametrize(("capacity", "misses"), [(4, 4), (3, 8)])
def test_a_second_pass_hits_only_if_the_first_fitted(capacity, misses):
    def body(source, _):
        for tile in [*range(4)] * 2:
            asc.data_copy(local(), source[tile * TILE :], TILE)

    assert (
        launch(body, figures={"l2.bytes": capacity * 6400}).summary["hbm_read_bytes"]
        == misses * 6400
    )


def test_each_instruction_in_registers_wastes_some_of_its_port():
    def body(*_):
        def iteration():
            value = asc.reg.load_align(local())
            for _ in range(20):
                value = asc.reg.max(value, value)
            asc.reg.store_align(local(), value)

        asc.vf_call(iteration, count=TILE)

    def cycles(stall):
        figures = {"registers.stall_cycles": stall, "registers.window": 1000}
        return launch(body, figures=figures, hw="ascend950pr").cycles

    assert cycles(0.5) - cycles(0) == pytest.approx(25 * 20 * 0.5 / 2)  # there are two ports
