"""Summaries, pictures and exports of launches with cube cores."""

import json

import numpy as np
import pandas as pd
import pytest
from mixing import TILE, Position, launch_mixed, run_squares
from workbench import A2, A5

import perfmodel
from perfmodel import asc
from perfmodel.analysis import accuracy
from perfmodel.asc.runtime import config
from perfmodel.hardware.loading import load_chip


@pytest.fixture(scope="module")
def mixed():
    return run_squares(blocks=2)


def products(*dtypes, hw=A2, blocks=1):
    """Multiply whatever lies in L0, 256 times in each type."""

    def body():
        for dtype in dtypes:
            left, right = (
                asc.LocalTensor(dtype, x, 0, 64 * 128) for x in (Position.A2, Position.B2)
            )
            wide = asc.int32 if dtype.is_int() else asc.float32
            sums = asc.LocalTensor(wide, Position.CO1, 0, 128 * 128)
            for _ in range(256):
                asc.mmad(sums, left, right, asc.MmadParams(128, 128, 64))

    return launch_mixed(body, blocks=blocks, hw=hw, kernel_type="AIC_ONLY", timing_only=True)


@pytest.mark.parametrize(
    ("dtypes", "a_cycle"),
    [
        ([asc.float16], 8192),
        ([asc.int8], 16384),
        ([asc.float32], 2048),
        ([asc.float16, asc.int8], 2 / (1 / 8192 + 1 / 16384)),
    ],
)
def test_the_cubes_roof_is_that_of_its_types(dtypes, a_cycle):
    summary = products(*dtypes, blocks=24).summary
    assert summary["peak_gflops"] == pytest.approx(24 * 1.85 * a_cycle)
    assert summary["cube_flops"] == 24 * len(dtypes) * 256 * 2 * 128 * 128 * 64
    assert (summary["roof"], summary["bound"], summary["limit"]) == ("cube", "compute", "cube")
    assert 60 < summary["percent_of_roof"] < 100
    assert summary["aiv_time_us"] == 0


def test_buffers_are_blamed_for_no_more_than_the_cube_stands_idle():
    shapes = [(256, 2048), (2048, 512)]
    # Loads to L0 that only just keep up, behind a port to GM that always does.
    figures = {
        "cube.nz_bytes_per_cycle": 1024,
        "cube.nz_row_cycles": 0.1,
        "cube.l1_conflict_factor": 1,
        "cube.l0b_bytes_per_cycle": 96,
    }
    result = perfmodel.run("matmul", shapes=shapes, hw=A2, cores=1, timing_only=True, set=figures)
    limits = result.simulation.verdict.limits
    idle = 1 - result.summary["aic_mac_time_us"] / result.time_us
    assert limits.get("waiting for a buffer", 0) <= idle
    assert sum(limits.values()) == pytest.approx(1)


def test_pipe_times_are_means_over_each_kind(mixed):
    busy_us = mixed.trace.groupby(["kind", "pipe"])["busy"].sum() / 1850
    assert mixed.summary["aic_mac_time_us"] == pytest.approx(busy_us["cube", "M"] / 2)
    assert mixed.summary["aiv_vec_time_us"] == pytest.approx(busy_us["vector", "V"] / 4)
    assert mixed.summary["flops"] - mixed.summary["cube_flops"] == 2 * 3 * TILE
    assert mixed.cores[["kind", "core"]].to_numpy().tolist() == [
        *(["cube", n] for n in range(2)),
        *(["vector", n] for n in range(4)),
    ]


def test_the_critical_path_and_the_stalls_cross_between_the_kinds(mixed):
    assert {"fixpipe(d)", "copy_in(d)"} <= set(mixed.lines["operations"])
    assert "% on cube cores and " in mixed.verdict
    loads = mixed.stalls.query("kind == 'vector' and pipe == 'MTE2'").iloc[0]
    assert loads["waited_for"] == "cross-core flag 8"


def test_the_pictures_show_both_kinds(mixed):
    [axes] = perfmodel.plot(mixed, "timeline", core=1).axes
    cores = {each.get_text().partition(":")[0] for each in axes.get_yticklabels()}
    assert cores == {"cube 1", "vector 2", "vector 3"}
    titles = [each.get_title("left").partition(":")[0] for each in perfmodel.plot(mixed, "ub").axes]
    assert titles == ["L1", "L0A", "L0B", "L0C", "UB"]
    panels = perfmodel.plot(mixed, "balance").axes
    assert [each.get_xlabel() for each in panels] == ["cube core", "vector core"]
    labels = perfmodel.roofline(mixed).axes[0].get_legend_handles_labels()[1]
    assert "cube peak, float16: 363.7 TFLOP/s" in labels


def test_an_export_takes_a_cube_core_with_its_vector_cores(mixed, tmp_path):
    perfmodel.export_trace(mixed, tmp_path / "trace.json", cores=[1])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {x["pid"]: x["args"]["name"] for x in events if x["name"] == "process_name"}
    assert list(names.values()) == ["cube core 1", "vector core 2", "vector core 3"]
    ends = {(x["ph"], names[x["pid"]]) for x in events if x["name"] == "cross-core flag 8"}
    assert ends == {("s", "cube core 1"), ("f", "vector core 2"), ("f", "vector core 3")}
    perfmodel.export_trace(mixed, tmp_path / "trace.csv", cores=[1])
    assert len(pd.read_csv(tmp_path / "trace.csv")) == len(mixed.trace) / 2


def test_a_sequence_names_the_kind_of_every_row():
    with perfmodel.sequence(A2) as step:
        step.run("add", np.ones(64, np.float32), np.ones(64, np.float32))
        asc.jit(matmul_cube_only=True)(lambda: asc.sync_all())[1]()
    assert step.trace.groupby("launch")["kind"].unique().map(list).tolist() == [
        ["vector"],
        ["cube"],
    ]


def test_no_launch_takes_the_error_of_another_kind_of_core(monkeypatch, mixed):
    figures = {"median": 4.0, "p90": 9.0, "worst": 9.0, "rows": 7}
    cube = products(asc.float16)
    monkeypatch.setattr(accuracy, "_medians", lambda: {A2: {"kernels": figures}})
    assert "unknown" in cube.notes[-1]
    assert "unknown" in mixed.notes[-1]
    monkeypatch.setattr(accuracy, "_medians", lambda: {A2: {"cube kernels": figures}})
    assert "7 held-out board timings of other cube kernels" in cube.notes[-1]
    assert "unknown" in accuracy.statement(load_chip(A2), "kernels")


@pytest.mark.parametrize("platform", config.Platform)
def test_each_of_pyascs_platforms_is_a_chip(platform):
    with perfmodel.device(A5):
        config.set_platform(config.Backend.Model, platform)
        assert asc.jit(lambda: None)[1]().simulation.options.chip.name == platform.value.lower()
