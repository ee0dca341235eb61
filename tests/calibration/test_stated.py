"""The errors that results and the manual state are held-out ones, and those of this model."""

import functools
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import perfmodel
from perfmodel.analysis import accuracy
from perfmodel.calibration import (
    calibrate,
    cube,
    held_out,
    published,
    published_cube,
    published_llm,
    scores,
    stored,
    validate,
    validation,
)
from perfmodel.cli import main
from perfmodel.hardware.loading import chip_names, load_chip, shipped_folder
from perfmodel.report.accuracy import predicted_against_measured

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "reports" / "accuracy_tables.py"))
STORED = stored.read()


def shortest(suite, count, **wanted):
    rows = [x for x in published.published() if x.suite == suite and x.case]
    rows = [x for x in rows if all(getattr(x, name) == value for name, value in wanted.items())]
    return sorted(rows, key=lambda each: each.time_us)[:count]


def test_the_manual_and_the_results_state_what_the_stored_predictions_give():
    assert SCRIPT["PAGE"].read_text("utf-8") == SCRIPT["page"](), "run: make tables"
    stated = json.loads((shipped_folder() / accuracy.FILE_NAME).read_text("utf-8"))
    assert stated["chips"] == stored.stated_errors(STORED), "run: make calibrate"


def test_no_row_is_set_aside():
    expected = {each.name for each in published.published() if each.case and cube.is_checked(each)}
    tried = STORED[~STORED["skipped"].str.contains("last calibration")]
    assert expected <= set(tried["name"]), "run: make calibrate"
    assert set(STORED.loc[STORED["predicted_us"].notna(), "name"]) <= expected, "some are stale"
    isolated = STORED[STORED["suite"] == published.ISOLATED]
    assert isolated[["without_shape_us", "without_family_us"]].notna().all(axis=None)


def test_the_stored_predictions_are_still_the_models():
    suites = (published.ISOLATED, published.IN_MODEL, *published_llm.SUITES, published_cube.SERVING)
    rows = [each for suite in suites for each in shortest(suite, 20)[::5]]
    now = validate.replay_all(rows, {name: load_chip(name) for name in chip_names()})
    moved = validation.drift(now, STORED)["median"]
    assert moved.max() <= accuracy.BOARD_NOISE_PERCENT, "run: make calibrate"


def test_one_calibration_writes_all_that_is_stated(tmp_path, monkeypatch, capsys):
    rows = [
        *shortest(published.ISOLATED, 2, family="Swish"),
        *shortest(published.IN_MODEL, 2),
        *shortest(published_llm.SERVING, 1),
        *shortest(published_cube.SERVING, 2),
    ]
    few = SimpleNamespace(published=lambda: rows, ISOLATED=published.ISOLATED)
    monkeypatch.setattr(calibrate, "published", few)
    header = (shipped_folder() / stored.FILE_NAME).read_text().splitlines()[0]
    (tmp_path / stored.FILE_NAME).write_text(header)
    assert main(["calibrate", "--shipped", "--out", str(tmp_path)]) == 0

    written = stored.read(tmp_path)
    assert set(written.loc[written["predicted_us"].notna(), "name"]) == {x.name for x in rows}
    swish = written[(written["family"] == "Swish") & written["predicted_us"].notna()]
    # No other row is of its chip, so without them the constants return to where they started.
    assert (swish["without_family_us"] != swish["predicted_us"]).all()
    error = validate.errors_of(swish, "without_shape_us").median()
    stated = json.loads((tmp_path / accuracy.FILE_NAME).read_text())["chips"]["ascend950dt"]
    assert stated["operators"]["by operator"]["swish"]["median"] == round(error, 1)
    assert "| operators, isolated | 470 | 2 |" in SCRIPT["page"](tmp_path)

    monkeypatch.setattr(stored, "shipped_folder", lambda: tmp_path)
    capsys.readouterr()
    assert main(["validate", "--stored"]) == 0
    assert "held out, language operators" in capsys.readouterr().out.splitlines()


def test_an_operator_is_left_out_under_all_its_names():
    names = {}
    for row in published.published():
        names.setdefault(held_out.family_of(row), set()).add(row.family)
    assert {"Slice", "StridedSlice"} <= names["slice"]


def test_each_group_counts_once_and_only_large_ones_can_be_the_worst():
    errors = {"Many": [10] * 6, "Five": [30] * 5, "Lone": [90], "Missing": [None] * 4}
    rows = pd.DataFrame(
        {"family": family, "without_shape_us": error and 100.0 + error}
        for family, each in errors.items()
        for error in each
    ).assign(name="", chip="a", suite=published_llm.SERVING, ladder="", measured_us=100.0)
    others = dict.fromkeys(["predicted_us", "without_family_us"], rows["without_shape_us"])
    rows = rows.assign(**others, baseline_us=50.0, tilesim_us=120.0)
    found = scores.held_out_tables(rows)["held out, language operators"].iloc[0]
    assert found[["% simulated", "median", "worst", "TileSim"]].tolist() == pytest.approx(
        [75, 30, 30, 20]
    )


def test_constants_that_were_read_from_a_row_are_listed_and_fitted_ones_are_not():
    listed = " ".join(SCRIPT["read_from_rows"]()["constant"])
    assert all(f"`{x}`" in listed for x in ("mte.min_cycles", "operations.mul", "aicpu.launch_ns"))
    assert "launch.fixed_ns" not in listed


def figures(median, rows, **operators):
    return {"median": median, "p90": 50, "worst": 70, "rows": rows, "by operator": operators}


@pytest.mark.parametrize(
    ("name", "hw", "phrases"),
    [
        ("div", "ascend950dt", ["of div on ascend950dt: 29 % (9 in 10 within 50 %), over 26 "]),
        ("div", "ascend950pr", ["no held-out timing of div", "sister chip ascend950dt: 29 %"]),
        ("neg", "ascend950dt", ["1 % (at worst 70 %), over 2 ", ": 6 %", "other operators"]),
        ("sin", "ascend950dt", ["no held-out timing of sin", "on ascend950dt: 6 %"]),
        ("sin", "ascend950pr", ["sister chip ascend950dt: 6 %", "other operators run alone"]),
        ("div", "ascend910b1", ["unknown"]),
    ],
)
def test_a_result_says_what_its_error_rests_on(name, hw, phrases, monkeypatch):
    known = {"ascend950dt": {"operators": figures(6, 200, div=figures(29, 26), neg=figures(1, 2))}}
    monkeypatch.setattr(accuracy, "_medians", lambda: known)
    note = perfmodel.run(name, shapes=[(64,)], hw=hw).notes[-1]
    assert [each for each in phrases if each not in note] == []


def test_a_result_says_when_scalar_arithmetic_would_matter():
    run = functools.partial(perfmodel.run, "add", shapes=[(1 << 16,)], cores=1, timing_only=True)
    busy, idle = run(set={"scalar.issue_cycles": 2000}), run()
    assert ["scalar arithmetic" in " ".join(each.notes) for each in (busy, idle)] == [True, False]


@pytest.mark.parametrize(
    ("size", "settings", "says"),
    [
        (1 << 18, {"scheduler": "vector"}, True),
        (1 << 18, {"scheduler": "builtin"}, False),  # static tensors
        (1 << 18, {"scheduler": "vector", "hw": "ascend950pr"}, False),
        (1 << 26, {"scheduler": "vector"}, False),
    ],
)
def test_a_result_says_when_the_start_of_its_tpipe_matters(size, settings, says):
    settings = {"hw": "ascend910b1", "timing_only": True} | settings
    notes = perfmodel.run("add", shapes=[(size,)], **settings).notes
    assert ("makes a TPipe" in " ".join(notes)) == says


def test_the_picture_leaves_out_no_chip():
    shown = STORED[STORED["predicted_us"].notna()].groupby("chip").head(1).assign(suite="all")
    [axes] = predicted_against_measured(shown.assign(measured_us=1.0)).axes
    marks = [each for each in axes.collections if each.get_label() in set(shown["chip"])]
    assert [len(each.get_offsets()) for each in marks] == [1] * len(shown) and len(shown) > 7
