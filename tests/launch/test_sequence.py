"""Launches that keep GM, L2 and the clock."""

import json

import numpy as np
import pytest
from field_kernels import kv_scatter
from workbench import global_tensor, load, ramp, store, zeros

import perfmodel
from perfmodel import asc

HW, SHAPE, NBYTES = "ascend910b3", (256, 1024), 1 << 19
SMALL_L2 = {"l2.bytes": 8 * NBYTES}
EITHER_WAY = pytest.mark.parametrize("timing_only", [True, False])


def fetched(result):
    return result.summary["hbm_read_bytes"]


@asc.jit
def double(x, y):
    tile = load(global_tensor(x), 4096)
    asc.muls(tile, tile, 2, 4096)
    store(global_tensor(y), tile, 4096)


@EITHER_WAY
@pytest.mark.parametrize(("rows_between", "inputs_fetched"), [(0, 1), (256, 1), (2304, 2)])
def test_what_was_just_written_is_in_l2_until_more_than_l2_has_passed(
    timing_only, rows_between, inputs_fetched
):
    with perfmodel.sequence(HW, timing_only=timing_only, set=SMALL_L2) as step:
        written = step.run("relu", step.tensor(SHAPE)).outputs[0]
        step.run("tensor_move", step.tensor((rows_between, 1024)))
        last = step.run("mul", written, step.tensor(SHAPE))
    assert fetched(last) == inputs_fetched * NBYTES


@pytest.mark.parametrize("l2", ["cold", "warm", "busy"])
def test_the_first_launch_is_as_it_is_alone(l2):
    with perfmodel.sequence(HW, l2=l2, timing_only=True) as step:
        first = step.run("add", step.tensor(SHAPE), step.tensor(SHAPE))
    alone = perfmodel.run("add", shapes=[SHAPE], hw=HW, l2=l2, timing_only=True)
    assert first.trace.equals(alone.trace)


def test_values_flow_and_change_no_time():
    def run(timing_only):
        with perfmodel.sequence(HW, timing_only=timing_only) as step:
            x = step.tensor(SHAPE, "float32")
            squares = step.run("mul", x, x).outputs[0]
            step.run("reduce_max", squares.reshape(-1, 512), axes=(1,))
        return x, step

    (x, with_values), (_, without) = run(False), run(True)
    assert np.array_equal(with_values.results[1].outputs[0], (x * x).reshape(-1, 512).max(1))
    assert [each.correct for each in with_values.results] == [True, True]
    assert with_values.trace.equals(without.trace)
    assert [fetched(each) for each in without.results] == [x.nbytes, 0]


@EITHER_WAY
def test_parts_of_an_array_are_parts_of_its_place(timing_only):
    whole = np.ones(SHAPE, np.float16)
    with perfmodel.sequence(HW, timing_only=timing_only) as step:
        for part in (whole[:64], whole, whole[128:]):
            step.run("relu", part)
    assert [fetched(each) for each in step.results] == [NBYTES // 4, NBYTES * 3 // 4, 0]


@EITHER_WAY
def test_bare_kernels_join_in(timing_only):
    with perfmodel.sequence(HW, timing_only=timing_only) as step:
        x, y = step.tensor(4096), step.tensor(4096)
        [out] = double[1](x, y).outputs
        last = step.run("neg", out)
    assert out is y
    assert [fetched(each) for each in step.results] == [8192, 0]
    assert timing_only or np.array_equal(last.outputs[0], -2 * x)


def test_launches_in_a_device_block_stay_independent():
    x, y = ramp(4096), zeros(4096)
    with perfmodel.sequence(HW) as step, perfmodel.device(HW):
        assert [fetched(double[1](x, y)) for _ in range(2)] == [x.nbytes] * 2
    assert step.results == []


def test_an_output_in_place_keeps_the_place_and_the_callers_array():
    key, cache = np.ones((8, 256), np.float16), np.zeros((16, 256), np.float16)
    with perfmodel.sequence(HW) as step:
        step.run("relu", cache)
        updated = step.run(kv_scatter, key, np.arange(8, dtype=np.int32), cache).outputs[0]
        last = step.run("relu", updated)
    assert (fetched(last), last.outputs[0].sum(), cache.sum()) == (0, key.size, 0)


def test_a_result_is_compared_before_a_later_launch_overwrites_it():
    with perfmodel.sequence(HW) as step:
        x = step.tensor(4096)
        first = step.run("relu", x)
        double[1](x, first.outputs[0])
    assert first.correct


def test_only_a_kernels_first_launch_fetches_its_code():
    with perfmodel.sequence(HW, timing_only=True, first_launch=True) as step:
        for name in ("relu", "relu", "abs"):
            step.run(name, step.tensor(SHAPE))
    first, again, other = (each.time_us for each in step.results)
    assert again + 1 < min(first, other)


def test_a_refused_launch_leaves_the_sequence_as_it_was():
    @asc.jit
    def stray(x):
        load(global_tensor(x), 4104)

    with perfmodel.sequence(HW, timing_only=True) as step:
        x = step.tensor(4096)
        with pytest.raises(perfmodel.HazardError):
            stray[1](x)
        step.run("relu", x)
    assert [fetched(each) for each in step.results] == [8192]


def test_one_clock_for_the_trace_the_timeline_and_the_export(tmp_path):
    with perfmodel.sequence(HW, timing_only=True) as step:
        hidden = step.run("swish", step.tensor(SHAPE))
        last = step.run("mul", hidden.outputs[0], step.tensor(SHAPE))
    assert step.time_us == hidden.time_us + last.time_us
    spans = step.trace.groupby(["launch", "kernel"]).agg(start=("start", "min"), end=("end", "max"))
    assert list(spans.index) == [(0, "swish"), (1, "mul")]
    assert spans["start"].iloc[1] == pytest.approx(hidden.cycles + last.trace["start"].min(), abs=1)
    pipes, _ = perfmodel.plot(step, "timeline").axes
    assert [each.get_text().split(",")[0] for each in pipes.texts] == ["swish", "mul"]
    assert perfmodel.roofline(step).axes
    perfmodel.export_trace(step, tmp_path / "step.json", cores=[0])
    events = json.loads((tmp_path / "step.json").read_text())["traceEvents"]
    launches = [each for each in events if each.get("cat") == "launch"]
    assert [each["ts"] for each in launches] == pytest.approx([0, hidden.time_us], abs=1e-3)


def test_output_left_in_l2_is_noted_once():
    with perfmodel.sequence(HW, timing_only=True) as step:
        result = step.run("fill", step.tensor((4096, 4096)), value=1.0)
    assert "32 MiB of the output stays in L2" in step.notes[0]
    assert not any("stays in L2" in note for note in result.notes)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda step, x: step.run("relu", x, l2="warm"), "l2 holds for a whole sequence"),
        (lambda step, x: perfmodel.run("relu", x), "x has no values"),
        (lambda step, x: np.asarray(x), "has no values"),
        (lambda step, x: x.reshape(7, -1), "cannot be reshaped"),
        (lambda step, x: step.trace, "has launched nothing"),
        (lambda step, x: perfmodel.advise(step.run("relu", x)), "advice runs a kernel alone"),
        (lambda step, x: perfmodel.plot(step, "ub"), "shows one launch"),
    ],
)
def test_refusals(misuse, words):
    with (
        perfmodel.sequence(HW, timing_only=True) as step,
        pytest.raises(perfmodel.Error, match=words),
    ):
        misuse(step, step.tensor(SHAPE))


def test_a_launch_takes_a_tolerance_as_a_lone_run_does():
    with perfmodel.sequence(HW) as step:
        x = step.tensor(4096, "float32")
        assert step.run("tanh", x).correct
        assert not step.run("tanh", x, tolerance=0).correct


@pytest.mark.parametrize("engine", ["exact", "fast"])
def test_a_busy_l2_charges_a_write_back_once_for_sums_that_are_added_to(engine):
    given = {"shapes": [(256, 8192), (8192, 512)], "hw": "ascend910b4", "out_dtype": "float32"}
    given |= {"schedule": "slabs", "cores": 2, "l2": "busy", "timing_only": True, "engine": engine}
    trace = perfmodel.run("matmul", **given).trace
    assert (trace["hbm_write_bytes"] * trace["weight"]).sum() == pytest.approx(256 * 512 * 4)
