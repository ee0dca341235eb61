"""The fast engine against the exact one."""

import awkward
import field_kernels
import pytest
from workbench import drain, launch, scratch, zeros

import perfmodel
from perfmodel import asc
from perfmodel.sample.periods import Loop, loops_in
from perfmodel.sample.reuse import streamed


def both(kernel, *inputs, **arguments):
    return [
        perfmodel.run(kernel, *inputs, timing_only=True, engine=engine, **arguments)
        for engine in ("fast", "exact")
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"hw": "ascend910b1", "buffer_num": 1},
        {"hw": "ascend950pr", "buffer_num": 3, "l2_bypass": "inputs"},
        {"hw": "ascend950pr", "scheduler": "uniform", "in_place": True},
        {"hw": "ascend910b4", "set": {"l2.bytes": 4 << 20}},  # L2 fills in mid-run
    ],
)
def test_fast_is_close_to_exact_and_covers_the_whole_run(arguments):
    fast, exact = both("add", shapes=[(20 * 2048 * 130 + 777,)], tile=2048, cores=20, **arguments)
    assert (fast.engine, exact.engine) == ("fast", "exact")
    assert len(fast.trace) < len(exact.trace) / 2
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.04)
    for figure in ("requested_bytes", "hbm_bytes", "flops", "instructions", "aiv_vec_time_us"):
        assert fast.summary[figure] == pytest.approx(exact.summary[figure], rel=0.02)
    assert "simulated" in " ".join(fast.notes)


@pytest.mark.parametrize(("hw", "most"), [("ascend910b1", 1.5), ("ascend950pr", 2)])
def test_a_hundred_times_the_data_is_little_more_work(hw, most):
    """A pace that must hold for longer is measured for longer, up to a limit."""
    small, large = (
        perfmodel.run("add", shapes=[(rows, 8192)], hw=hw, tile=4096, timing_only=True)
        for rows in (8192, 819200)
    )
    assert large.engine == small.engine == "fast"
    assert len(large.trace) < most * len(small.trace)


@pytest.mark.parametrize(
    "arguments",
    [{"l2": "warm"}, {"l2": "busy"}, {"cores": 200}, {"timing_only": False}, {"check": "raise"}],
)
def test_nothing_about_a_run_keeps_it_from_being_sampled(arguments):
    settings = {"shapes": [(1 << 20,)], "tile": 256, "cores": 4, "set": {"core.count": 4}}
    settings |= {"timing_only": True} | arguments
    fast, exact = (perfmodel.run("add", engine=each, **settings) for each in ("fast", "exact"))
    assert len(fast.trace) < len(exact.trace) / 2
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.02)
    assert fast.summary["instructions"] == exact.summary["instructions"]
    assert fast.correct is exact.correct


@pytest.mark.parametrize("lag", [1, 40])
def test_a_stencil_finds_in_l2_what_it_has_just_read(lag):
    fast, exact = both(field_kernels.stencil, shapes=[(4 * 1200 * 256,)], cores=4, lag=lag)
    assert len(fast.trace) < len(exact.trace) / 2
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)
    assert fast.summary["hbm_read_bytes"] == pytest.approx(
        exact.summary["hbm_read_bytes"], rel=0.03
    )


@pytest.mark.parametrize(("hbm_gb_s", "simulated"), [(1600, 16), (200, 6)])
def test_few_cores_stand_for_many_and_fewer_if_hbm_is_saturated(hbm_gb_s, simulated):
    chip = {"hw": "ascend910b1", "set": {"hbm.peak_gb_s": hbm_gb_s}, "l2_bypass": "all"}
    fast, exact = both("add", shapes=[(48 * 256 * 160,)], tile=256, **chip)
    assert (len(fast.cores), fast.cores["stands_for"].sum()) == (simulated, 48)
    for column in ("time_us", "mte2_us", "vec_us"):
        assert fast.cores[column].mean() == pytest.approx(exact.cores[column].mean(), rel=0.05)


def test_a_sampled_launch_leaves_l2_as_the_exact_engine_does():
    def second_launch(engine):
        small_l2 = {"l2.bytes": 6 << 20, "l2.usable_fraction": 0.85}
        with perfmodel.sequence(timing_only=True, set=small_l2) as step:
            x = step.tensor((1 << 21,), "float16")
            first = step.run("abs", x, cores=4, tile=256, engine=engine)
            assert first.engine == engine
            dirty = step.device.cache.dirty_bytes()
            second = step.run("add", first.outputs[0], x, engine="exact", l2_bypass="all")
            return dirty, second.summary["hbm_read_bytes"], second.time_us

    fast, exact = second_launch("fast"), second_launch("exact")
    assert 0 < exact[1] < 4 << 20
    assert fast == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("seed", range(24))
def test_generated_kernels_keep_their_time(seed):
    inputs, settings = awkward.draw(seed, most_tiles=1200)
    fast, exact = both(awkward.awkward, *inputs, **settings)
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)
    assert fast.summary["instructions"] == exact.summary["instructions"]


def test_loops_are_found_in_rows_and_may_nest():
    a, b, c, edge = (object() for _ in range(4))
    rows = [edge, *([a, b] * 10 + [c]) * 9, edge]
    found = loops_in(rows)
    assert found[0] == Loop(1, 190, 21)
    assert sorted(found[1:]) == [Loop(1 + 21 * turn, 21 + 21 * turn, 2) for turn in range(9)]


@pytest.mark.parametrize(
    ("starts", "is_streamed"),
    [(range(0, 4096, 256), True), (range(0, 2048, 128), False), ([0, 256, 512, 0], False)],
)
def test_a_tensor_is_streamed_only_if_no_byte_comes_twice(starts, is_streamed):
    def body(x):
        tile = scratch(x.dtype, 256)
        for start in starts:
            asc.data_copy(tile, x[start:], 256)
            drain()

    program = launch(body, zeros(4096)).simulation.program
    assert bool(streamed(program, 128)) == is_streamed


def test_a_run_beyond_the_limits_is_refused_with_the_estimate():
    with pytest.raises(perfmodel.Error, match=r"about 6[\d,]{9} instructions.*limit is 2,000,000"):
        perfmodel.run("add", shapes=[(1 << 33,)], tile=512, timing_only=True, engine="exact")
    with pytest.raises(perfmodel.Error, match=r"need 6,144 GiB.*timing_only"):
        perfmodel.run("add", shapes=[(1 << 40,)])


def test_hits_that_eviction_is_about_to_overtake_are_not_taken_for_granted():
    """The stores evict the warm input just behind the loads. Cores that fall behind then miss."""
    inputs, settings = awkward.draw(5093)
    settings["set"] = settings.get("set", {}) | {"l2.usable_fraction": 0.7}  # whatever a fit says
    fast, exact = both(awkward.awkward, *inputs, **settings)
    assert exact.summary["hbm_read_bytes"] > 50e6
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)


def test_stand_ins_start_over_the_same_time_as_all_the_cores():
    chip = {"hw": "ascend910b3", "set": {"launch.per_block_ns": 1000}}
    fast, exact = both("add", shapes=[(40 * 256 * 80,)], tile=256, **chip)
    assert len(fast.cores) < 40
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.005)


def test_few_cores_do_not_stand_for_many_while_hbm_has_gaps():
    knobs = {"hw": "ascend910b2", "dtype": "float32", "l2_bypass": "outputs", "tile": 4096}
    knobs |= {"buffer_num": 2, "scheduler": "uniform", "shapes": [(48 * 4096 * 100,)]}
    knobs["set"] = {"hbm.latency_ns": 250, "hbm.loaded_latency_ns": 600}  # busy for nine tenths
    knobs["set"] |= {"mte.in_bytes_per_cycle": 70, "mte.miss_cycles_per_kib": 0}
    fast, exact = both("maximum", **knobs)
    assert len(fast.cores) == 16
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)
