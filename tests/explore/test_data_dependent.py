"""Kernels whose addresses come from their data, in timing-only runs, sweeps and advice."""

from dataclasses import replace

import field_kernels
import numpy as np
import pytest
from workbench import drain, global_tensor, launch, load, scratch

import perfmodel
from perfmodel import asc
from perfmodel.cli import main

SCATTER = {"shapes": [(512, 512), (512,), (1024, 512)], "cores": 8}


@asc.jit
def _work_as_told(counts, out, computes, width):
    told, tile = load(global_tensor(counts), 8), scratch(asc.int32, 4096)
    if computes:
        asc.adds(told, told, 0, 8)
    for _ in range(told.get_value(3) * 4096 // width):
        asc.duplicate(tile, 1, width)
    drain()
    asc.data_copy(global_tensor(out), told, 8)


@perfmodel.operator(
    reference=lambda counts: counts, dtype="int32", domain=(2, 2), ranges={"width": [64, 4096]}
)
def as_told(target, counts, *, width: int = 64, computes: bool = False):
    return perfmodel.Launch(_work_as_told, 1, [counts], (computes, width))


def test_a_timing_only_run_reads_generated_inputs_as_a_run_with_values_does():
    with_values, without = (
        perfmodel.run(field_kernels.kv_scatter, timing_only=each, **SCATTER)
        for each in (False, True)
    )
    assert without.trace.equals(with_values.trace)


def test_it_reads_the_callers_arrays_also_through_a_copy():
    for count in (1, 3):
        result = perfmodel.run(as_told, np.full(8, count, np.int32), timing_only=True)
        assert (result.trace["op"] == "duplicate").sum() == 64 * count


def test_only_the_inputs_that_it_reads_are_made():
    made = []

    def domain(generator, spec):
        made.append(spec.shape)
        return generator.permutation(spec.size)

    shapes = [(1024, 2048), (1024,), (1 << 20, 2048)]
    perfmodel.run(replace(field_kernels.kv_scatter, domain=domain), shapes=shapes, timing_only=True)
    assert made == [(1024,)]


def test_an_input_that_the_kernel_has_overwritten_is_unknown():
    def body(x):
        x.set_value(0, 5)
        x[x.get_value(1) :]
        x[x.get_value(0) :]

    with pytest.raises(perfmodel.Error, match=r"(?s)Run with values.*get_value\(0\)"):
        launch(body, np.zeros(8, np.int32), timing_only=True)


def test_a_scatter_of_single_rows_is_advised_a_larger_tile():
    result = perfmodel.run(field_kernels.kv_scatter, tile=1, timing_only=True, **SCATTER)
    assert perfmodel.advise(result)[-1].knobs["tile"] > 1


@pytest.mark.parametrize("computes", [False, True])
def test_advice_and_tuning_run_on_the_callers_arrays(computes):
    counts = np.full(8, 9, np.int32)
    [step] = perfmodel.advise(perfmodel.run(as_told, counts, computes=computes))
    best = perfmodel.run(as_told, counts, computes=computes, width=4096)
    assert step.after_us == best.time_us
    assert perfmodel.tune(as_told, counts, computes=computes)["time_us"][0] == best.time_us


def test_tuning_draws_its_inputs_from_the_seed():
    drawn = replace(as_told, domain=(1, 9))
    times = []
    for seed in (0, 1):
        best = perfmodel.run(drawn, shapes=[(8,)], width=4096, seed=seed).time_us
        times.append(perfmodel.tune(drawn, shapes=[(8,)], seed=seed)["time_us"][0])
        assert times[-1] == best
    assert times[0] != times[1]


def test_a_sweep_computes_values_where_it_must():
    table = perfmodel.sweep(as_told, shapes=[(8,)], grid={"computes": [False, True]})
    assert list(table["status"]) == ["ok", "ok"]
    assert list(table["correct"].notna()) == [False, True]


def test_so_does_a_report(tmp_path):
    page = tmp_path / "report.html"
    flags = ["--shape", "8", "--computes", "true", "--timing-only", "--out", str(page)]
    assert not main(["report", f"{__file__}:as_told", *flags])
    assert "Values were computed" in page.read_text()
    assert "set width to 4096" in page.read_text()


def test_advice_owns_up_to_trials_that_could_not_run(tmp_path):
    def host(target, counts, *, width: int = 64):
        return as_told.host(target, counts, width=64 // (width == 64))

    brittle = perfmodel.operator(dtype="int32", domain=(2, 2), ranges={"width": [64, 4096]})(host)
    result = perfmodel.run(brittle, shapes=[(8,)])
    advice = perfmodel.advise(result)
    assert advice == []
    assert "could not run" in advice.caveat
    assert "ZeroDivisionError" in repr(advice)
    perfmodel.write_report(result, tmp_path / "report.html", advice=advice)
    page = (tmp_path / "report.html").read_text()
    assert "advice is incomplete" in page
    assert "No change to a knob gains" not in page


def test_advice_is_refused_if_no_trial_can_run():
    result = perfmodel.run(as_told, shapes=[(8,)], computes=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 0}))
        with pytest.raises(perfmodel.Error, match=r"no advice.*the tensors need"):
            perfmodel.advise(result)
