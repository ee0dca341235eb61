"""The cube against real boards, and the stage that fits it."""

import json
from dataclasses import replace

import numpy as np
import pytest

import perfmodel
from perfmodel.calibration import (
    calibrate,
    cube,
    fit,
    published,
    published_cube,
    stored,
    validate,
    writing,
)
from perfmodel.calibration.tables import rows_of
from perfmodel.hardware.figures import with_figures
from perfmodel.hardware.loading import chip_names, load_chip
from perfmodel.isa.specs import TensorSpec
from perfmodel.profiles.measurements import Measurement
from perfmodel.profiles.replay import Replay
from perfmodel.profiles.vendor import Case

ROWS = {each.name: each for each in published_cube.measurements()}
TABLE = {row["id"]: row for row in rows_of("cube_kernels.csv")} | {
    row["id"]: json.loads(row["attrs"]) for row in rows_of("cube_operators.csv")
}


def test_a_product_is_predicted_by_a_fit_that_saw_neither_of_its_sizes():
    def sizes(row):
        return {int(TABLE[row.name][name]) for name in "nk"}

    fitted = list(cube.chosen(published.published()))
    products = [x for x in ROWS.values() if x.suite in published_cube.PRODUCTS]
    for row in filter(cube.is_checked, products):
        seen = set(fitted) - set(cube.left_out(row, fitted)["without_shape"])
        assert len(seen) > len(fitted) / 3
        assert not any(sizes(row) & sizes(each) for each in seen)


def test_every_product_of_a_model_or_with_a_peers_prediction_checks_the_fit():
    products = [x for x in ROWS.values() if x.suite in published_cube.PRODUCTS]
    unchecked = [x for x in products if not cube.is_checked(x)]
    assert {(x.suite, "tilesim" in x.peers_us) for x in unchecked} == {
        (published_cube.SWEEP, False)
    }


def test_short_products_are_near_their_boards():
    products = [x for x in ROWS.values() if x.suite in published_cube.PRODUCTS]
    rows = [x for x in products if 5 < x.time_us < 30][::8]
    table = validate.replay_all(rows, {name: load_chip(name) for name in chip_names()})
    assert validate.errors_of(table).median() < min(
        25, validate.errors_of(table, "baseline_us").median()
    )


@pytest.mark.parametrize(
    "name", ["mmhp_a2_c1", "mmbasic_a2_s2", "mmbasic_950_s1", "steps_950_swat"]
)
def test_a_published_loop_computes_its_product(name):
    row, generator = ROWS[name], np.random.default_rng(0)
    small = {"base_m": 16, "base_n": 32, "single_m": 32, "single_n": 64}
    variant = row.case.knobs["variant"] | small
    passes = variant.get("passes", 1)
    a, b = (generator.integers(-1, 2, shape) for shape in ((32 * passes, 192), (192, 112)))
    stored = np.ascontiguousarray(b.T) if variant["trans_b"] else b
    inputs = [each.astype(row.case.inputs[0].dtype.numpy) for each in (a, stored)]
    result = perfmodel.run(row.case.kernel, *inputs, hw=row.chip, cores=2, variant=variant)
    np.testing.assert_array_equal(result.outputs[0].astype(np.int64), a @ b)


def test_the_cubes_stage_recovers_a_board_and_moves_nothing_else(monkeypatch, tmp_path):
    chip = load_chip("ascend910b1")
    board = with_figures(chip, {"cube.start_ns": chip.cube.start_ns + 1500})
    rows = []
    for k in (64, 256, 1024):
        case = Case("matmul", (TensorSpec((32, k), "float16"), TensorSpec((k, 32), "float16")))
        row = Measurement(str(k), chip.name, "profile", "MatMul", 0, case, group=str(k))
        rows.append(replace(row, time_us=Replay.of(row, board).time_us()))
    result = calibrate.calibrate_chip(rows, chip, None, on_cube=True)
    figures = result.figures[chip.name]
    assert all(name.startswith("cube.") for name in figures)
    assert figures["cube.start_ns"] == pytest.approx(board.cube.start_ns, rel=0.1)

    everywhere = replace(result, figures=dict.fromkeys(chip_names(), figures))
    writing.write_shipped_cube(everywhere, tmp_path)
    assert f"value = {figures['cube.start_ns']}" in (tmp_path / "calls/cube.toml").read_text()
    assert stored.read(tmp_path).equals(stored.read())


def test_runs_with_few_heads_add_up_to_all_and_fill_the_cores():
    shapes = [(2, 9, 1024, 16), *[(2, 1, 1024, 16)] * 2]
    case = Case("attention", tuple(TensorSpec(x, "float16") for x in shapes), {"causal": True})
    parts = published_cube._fewer_heads(case, "ascend910b1")
    assert sum(weight * part.inputs[0].shape[1] for weight, part in parts) == 18
    assert sum(weight for weight, _ in parts) == 1
    assert [part.inputs[0].shape[1] * 4 % 24 for _, part in parts] == [0, 0]  # tasks over cores


def test_a_known_kernel_is_fitted_to_the_time_of_its_loads_too():
    chip, row = load_chip("ascend950pr"), ROWS["mmhp_950_c1"]
    unknown = fit.Unknown("cube.nz_row_cycles", (chip.name,), chip.cube.nz_row_cycles)
    once = fit.Schedule(((0.0, 1),), quick=10**6)
    result = fit.fit({row: 1.0}, {chip.name: chip}, [unknown], 0.1, None, once)
    loading_us = Replay.of(row, chip, engine="fast").figure("aic_mte2_time_us")
    assert result.residuals[1] == pytest.approx(loading_us / row.pipes_us["aic_mte2"] - 1, abs=1e-3)


def test_no_attention_or_quantised_product_is_fitted():
    fitted = {row.case.kernel for row in cube.chosen(published.published())}
    assert fitted == {"matmul", "_cube_sample"}
