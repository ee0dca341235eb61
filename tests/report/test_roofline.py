import html
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import drawn_labels, faults_of
from workbench import launch, scratch, zeros

import perfmodel
from perfmodel import asc
from perfmodel.analysis import roofs
from perfmodel.report.figures import as_table
from perfmodel.report.page import picture
from perfmodel.report.roofline import draw_roofline
from perfmodel.report.style import Mark, new_figure

ROOT = Path(__file__).parents[2]
A2, A5 = "ascend910b1", "ascend950pr"
MEMORY = {"hbm", "l2", "port", "move"}


@pytest.fixture(scope="module")
def library():
    """Every built-in operator on both architectures, just large enough to outlast its launch."""
    cases = runpy.run_path(str(ROOT / "reports" / "library_cases.py"))["library_cases"](1024, 4096)
    return as_table(
        [
            perfmodel.run(name, hw=hw, timing_only=True, engine="fast", **arguments)
            for hw in (A2, A5)
            for name, arguments in cases.items()
        ]
    )


@pytest.fixture(scope="module")
def gelu():
    return perfmodel.run("gelu", shapes=[(256, 4096)], hw=A2, cores=4, timing_only=True)


@pytest.fixture(scope="module")
def sweep():
    grid = {"base_m": [16, 64, 128], "base_n": [None, 32]}
    return perfmodel.sweep("matmul", shapes=[(256, 512), (512, 256)], hw=A2, cores=2, grid=grid)


def names(figure):
    return [name for name, _ in drawn_labels(figure)]


def disagreements(table):
    """Return the runs whose longest roof, by more than a tie, is not of the verdict's kind.

    This reads the roofs' times, which come from totals, and not `roof`, which settles a tie.
    """
    times = table.filter(like="_roof_us").rename(columns=lambda name: name.partition("_")[0])
    memory, compute = times[[*MEMORY]].max(axis=1), times.drop(columns=[*MEMORY]).max(axis=1)
    own, other = memory.where(table["bound"] == "memory", compute), np.maximum(memory, compute)
    wrong = table[(table["bound"] != "latency") & (own < 0.95 * other)]
    return wrong[["kernel", "chip", "limit", "roof"]].to_numpy().tolist()


def test_the_binding_roof_agrees_with_the_verdict_for_the_whole_library(library):
    assert disagreements(library) == []
    judged = library[library["bound"] != "latency"]
    kinds = {roof.name: roof.bound for roof in roofs.ROOFS}
    assert list(judged["roof"].map(kinds)) == list(judged["bound"])
    assert (judged.groupby(["chip", "bound"]).size() >= 10).tolist() == [True] * 4
    assert library["percent_of_roof"].between(0, 100).all()


def test_the_chips_peaks_alone_would_not_agree(library):
    by_peaks = library.assign(vector_roof_us=library["flops"] / library["peak_gflops"] / 1000)
    assert "gelu" in [kernel for kernel, *_ in disagreements(by_peaks)]


def test_the_verdict_settles_only_a_tie():
    assert roofs.binding_roof({roofs.HBM: 97, roofs.CUBE: 100}, "memory") is roofs.HBM
    assert roofs.binding_roof({roofs.HBM: 90, roofs.CUBE: 100}, "memory") is roofs.CUBE
    assert roofs.binding_roof({roofs.HBM: 97, roofs.CUBE: 100}, "latency") is roofs.CUBE


def test_a_roof_follows_the_instructions_and_the_cores():
    def roof_us(operation, cores):
        def body(_):
            local = scratch(asc.float32, 8192)
            for _ in range(64 // cores):
                operation(local, local, 8192)

        return launch(body, zeros(8), cores=cores, hw=A2, timing_only=True).summary[
            "vector_roof_us"
        ]

    assert roof_us(asc.exp, 1) == pytest.approx(4 * roof_us(asc.exp, 4))
    assert roof_us(asc.exp, 1) > 1.5 * roof_us(asc.abs, 1)


def test_the_memory_roofs_on_paper():
    figures = {"hbm.peak_gb_s": 1000, "hbm.read_efficiency": 0.5}
    for engine in ("exact", "fast"):  # the fast engine's few cores have a slower memory
        summary = perfmodel.run(
            "abs", shapes=[(1 << 23,)], tile=1024, timing_only=True, engine=engine, set=figures
        ).summary
        assert summary["hbm_roof_us"] == pytest.approx(2 * (1 << 23) / 500e3, rel=0.03)


def test_a_compute_bound_run_is_drawn_at_its_own_roof(gelu):
    figure, summary = perfmodel.roofline(gelu), gelu.summary
    lines = {each.get_label().partition(":")[0]: each for each in figure.axes[0].lines}
    assert {"HBM peak", "L2 peak", "vector peak, float32"} <= set(lines)
    [level] = set(lines["its vector roof, 4 cores"].get_ydata())
    assert 100 * summary["gflops"] / level == pytest.approx(summary["percent_of_roof"])
    assert summary["percent_of_roof"] > 85 > 10 > summary["percent_of_peak"]
    assert f"{summary['percent_of_roof']:.0f} % of the vector roof: compute" in gelu.verdict
    assert sorted(mark.x for mark in figure.marks) == pytest.approx(
        [summary["flops"] / summary[level] for level in ("l2_bytes", "hbm_bytes")]
    )
    assert {x.get_label() for x in lines.values() if ":" in x.get_label()} <= {*names(figure)}
    assert faults_of(figure) == []


def test_a_sweep_labels_its_best_and_its_default(sweep):
    default = perfmodel.run(
        "matmul", shapes=[(256, 512), (512, 256)], hw=A2, cores=2, timing_only=True
    )
    assert list(sweep["is_default"]) == list(sweep["time_us"] == default.time_us)
    # Whichever the operator chooses, let the default be one of the slower runs.
    figure = perfmodel.roofline(sweep.assign(is_default=sweep.index == 3))
    labels = {x.partition(":")[0]: x.split("\n")[1] for x in names(figure) if "\n" in x}
    assert labels["default"] == "base_m=64, base_n=32"
    assert labels["best"] == "base_m=128, base_n=default"
    assert len(labels) < 5
    assert faults_of(figure) == []


def test_long_values_and_runs_without_arithmetic_leave_labels_apart(sweep):
    paths = sweep.assign(base_m=[f"a/folder/with/a/long/name/{x}.toml" for x in sweep["base_m"]])
    assert faults_of(perfmodel.roofline(paths)) == []
    assert faults_of(perfmodel.roofline(sweep.assign(flops=0, gflops=0.0))) == []


def test_a_wrong_run_is_never_the_best(sweep):
    wrong = sweep.assign(status=np.where(sweep["base_m"] == 128, "hazard", "ok"))
    shown = names(perfmodel.roofline(wrong))
    assert "wrong, or with a hazard" in shown
    assert [x for x in shown if x.startswith("best") and "base_m=64" in x]


def test_the_library_is_grouped_by_family_and_no_labels_overlap(library):
    figure = perfmodel.roofline(library[library["chip"] == A2])
    shown = names(figure)
    short = [name for name in library["kernel"] if len(name) <= 16]
    assert {"activations", "reductions", "matrix products", *short} <= set(shown)
    assert any(each.startswith("cube peak, int8") for each in shown)
    assert faults_of(figure) == []


def test_hundreds_of_tasks_list_the_costliest_at_their_measured_times(library):
    tasks = pd.concat([library[library["chip"] == A5]] * 4, ignore_index=True)
    slower = np.random.default_rng(0).uniform(1, 3, len(tasks))
    tasks = tasks.assign(
        measured_us=tasks["time_us"] * slower,
        calls=np.where(tasks.index == 1, 10**6, 3),
        label=[f"A long name of a vendor's operator {n}" for n in tasks.index],
    )
    figure = draw_roofline(tasks, title="A step")
    [mark, _] = [x for x in figure.marks if "operator 1\n" in x.name]
    assert mark.y == pytest.approx(tasks["gflops"][1] / slower[1])
    assert faults_of(figure) == []


def test_overlapping_labels_would_be_noticed():
    figure = new_figure(3, 3)
    for y, name in ((0.5, "one slanted label"), (0.6, "a parallel one"), (0.52, "on top of it")):
        figure.text(0.2, y, name, rotation=30, rotation_mode="anchor")
    assert faults_of(figure) == [("one slanted label", "on top of it")]


def test_pointing_at_a_mark_names_it_and_the_name_stays_text(sweep, tmp_path):
    name = '"><script>$\\bad$'
    perfmodel.write_report(sweep.assign(base_n=[name, "b"] * 3), tmp_path / "sweep.html")
    page = (tmp_path / "sweep.html").read_text()
    assert "<script" not in page
    marks = re.findall(r'left: ([\d.]+)%; top: ([\d.]+)%" aria-label="([^"]*)"', page)
    assert all(0 < float(left) < 100 and 0 < float(top) < 100 for left, top, _ in marks)
    assert sum(f"base_m=16, base_n={name}\n" in html.unescape(x) for *_, x in marks) == 2


def test_no_mark_in_a_crowd_is_covered_by_its_neighbours():
    figure = new_figure(10, 1)
    axes = figure.subplots()
    figure.marks += [Mark(axes, 0.5 + step / 1000, 0.5, f"run {step}") for step in range(30)]
    marks = picture(figure)["marks"]
    assert sum(each["name"].count("run") for each in marks) == 30
    pixels = np.diff([each["left"] / 100 * figure.bbox.width for each in marks])
    assert pixels.min() > 11 / 2  # the radius of a place to point at


@pytest.mark.parametrize("kind", ["roofline", "timeline", "ub", "traffic", "balance"])
def test_a_picture_of_a_run_names_its_chip_type_and_shape(gelu, kind):
    figure = perfmodel.plot(gelu, kind)
    title = figure.get_suptitle() or figure.texts[0].get_text()
    assert re.search(r"gelu.*float16.256(x|, )4096.* on ascend910b1", title)


@pytest.mark.parametrize("kind", ["roofline", "heatmap", "scaling"])
def test_so_does_one_of_a_sweep_and_a_notebook_shows_it(sweep, kind):
    figure = perfmodel.plot(sweep, kind)
    title = (figure.get_suptitle() or figure.texts[0].get_text()).replace("\n", " ")
    assert "matmul, float16 256x512 and 512x256, on ascend910b1" in title
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_bare_launch_is_named_by_its_tensors():
    result = launch(lambda x: None, np.zeros((4, 8), np.float16), hw=A2)
    assert "float16 4x8, on ascend910b1" in names(perfmodel.roofline(result))[-2]
