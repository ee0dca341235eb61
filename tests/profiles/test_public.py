"""`compare`, `validate` and `calibrate` from Python."""

import pytest
from made_profiles import task

import perfmodel
from perfmodel.hardware.loading import load_chip
from perfmodel.silicon.compare import compare

CHIP = "ascend910b4"


def test_compare_is_the_released_function():
    assert perfmodel.compare is compare


def test_validate_returns_rows_and_tables():
    result = perfmodel.validate(["ascend950pr"], ["launch"])
    assert set(result.rows["family"]) == {"launch"}
    assert result.tables["by suite"]["rows"].tolist() == [len(result.rows)]


def test_a_calibrated_chip_predicts_its_board(profile, tmp_path):
    shapes = ("64", "128", "256")
    slow = {"launch.fixed_ns": load_chip(CHIP).launch.fixed_ns + 400}
    board = compare(profile(*(task("Abs", x, x) for x in shapes)), CHIP, workers=1, set=slow)
    times = zip(shapes, board.tasks["predicted_us"], strict=True)
    path = profile(*(task("Abs", shape, shape, us=us) for shape, us in times))
    fitted = perfmodel.calibrate(str(path), CHIP, out=tmp_path / "mine.toml")
    errors = [
        compare(path, hw, workers=1).step["error"]
        for hw in (CHIP, fitted.chip, tmp_path / "mine.toml")
    ]
    assert errors[0] > 0.05 > 0.02 > errors[1] == pytest.approx(errors[2])
    with pytest.raises(perfmodel.Error, match="only from a name or a file"):
        perfmodel.calibrate(path, fitted.chip, out=tmp_path / "other.toml")
