"""The model against real boards: these fail if its accuracy regresses."""

import functools
from dataclasses import replace

import pytest

from perfmodel.calibration import calibrate, published, validate, writing
from perfmodel.cli import main
from perfmodel.hardware.figures import with_figures
from perfmodel.hardware.loading import load_chip
from perfmodel.isa.specs import TensorSpec
from perfmodel.profiles.measurements import Measurement
from perfmodel.profiles.replay import Replay
from perfmodel.profiles.vendor import Case

ROWS = {each.name: each for each in published.published()}


@functools.cache
def replay(name):
    return Replay.of(ROWS[name], load_chip(ROWS[name].chip), engine="fast")


def predicted(name):
    return replay(name).time_us()


def family(name):
    return [each.name for each in ROWS.values() if each.family == name]


@pytest.mark.parametrize(
    "name", [each for each in family("add_high_performance") if "_c0" not in each]
)
def test_the_vendors_add(name):
    assert predicted(name) == pytest.approx(ROWS[name].time_us, rel=0.15)


def test_on_the_910b_a_second_buffer_gains_little_and_bypassing_l2_much():
    assert -0.01 < 1 - predicted("add_a2_c4") / predicted("add_a2_c3") < 0.04
    assert 1 - predicted("add_a2_c5") / predicted("add_a2_c4") == pytest.approx(0.29, abs=0.03)


def test_a_compute_heavy_kernel_gains_much_from_a_second_buffer():
    one, two = "fused_950_t20992_r24_b1", "fused_950_t20992_r24_b2"
    gain = ROWS[one].time_us / ROWS[two].time_us
    assert predicted(one) / predicted(two) == pytest.approx(gain, rel=0.08)


@pytest.mark.parametrize("name", family("gelu_high_performance"))
def test_the_vector_time_of_gelu(name):
    assert replay(name).figure("aiv_vec_time_us") == pytest.approx(
        ROWS[name].pipes_us["vec"], rel=0.15
    )


@pytest.mark.parametrize(
    ("names", "median"),
    [
        (
            [
                each
                for name in ("add_double_buffer_capi", "bank_conflict_nd2nz")
                for each in family(name)
            ],
            4,
        ),
        (family("softmax_regbase_story"), 10),
        ([each.name for each in ROWS.values() if each.suite == published.ISOLATED][::12], 12),
        (
            [
                x.name
                for x in ROWS.values()
                if x.suite == published.IN_MODEL and x.case and x.time_us < 10
            ],
            15,
        ),
    ],
    ids=["ladders", "short kernels", "operators", "short operators in a model"],
)
def test_median_errors(names, median):
    errors = sorted(100 * abs(predicted(name) / ROWS[name].time_us - 1) for name in names)
    assert errors[len(errors) // 2] <= median


def test_every_row_is_replayed_or_has_its_reason():
    assert all(bool(each.case) != bool(each.skipped) and each.source for each in ROWS.values())
    assert {x.family for x in ROWS.values() if x.skipped and x.ladder} == {"matmul_mxfp4"}


@pytest.mark.parametrize(
    ("name", "held"),
    [("n0117", [8847360]), ("mm0089", [58720256]), ("n0425", [])],
    ids=["an add", "a product", "a cache of keys that exceeds L2"],
)
def test_a_served_operator_finds_its_first_input_in_l2_if_that_fits(name, held):
    assert [slot.nbytes for slot in ROWS[name].held.slots] == held


def test_a_misordered_ladder_is_reported():
    slow, fast = ROWS["softmax_950_c0"], ROWS["softmax_950_c5"]
    chips = {slow.chip: load_chip(slow.chip)}
    swapped = [replace(slow, time_us=fast.time_us), replace(fast, time_us=slow.time_us)]
    counts = [
        validate.ladders(validate.replay_all(rows, chips))["misordered"][0]
        for rows in ([slow, fast], swapped)
    ]
    assert counts == [0, 1]


def test_validate_reports_and_draws(tmp_path, capsys):
    assert main(["validate", "--family", "softmax_regbase_story", "--out", str(tmp_path)]) == 0
    assert {"by suite", "by size", "pipe times", "ladders"} <= set(
        capsys.readouterr().out.splitlines()
    )
    assert {path.name for path in tmp_path.iterdir()} == {"validation.csv", "accuracy.png"}


def test_calibration_recovers_a_changed_board(tmp_path):
    chip = load_chip("ascend910b4")
    board = with_figures(chip, {"hbm.read_efficiency": 0.65, "launch.fixed_ns": 1700})
    rows = []
    for kernel in ("abs", "relu"):
        for length in (64, 1 << 14, 1 << 19, 1 << 21):
            case = Case(kernel, (TensorSpec(length, "float32"),), {"cores": 12})
            row = Measurement(
                f"{kernel} {length}", chip.name, "profile", kernel, 0, case, group=str(length)
            )
            rows.append(replace(row, time_us=Replay.of(row, board).time_us()))
    result = calibrate.calibrate_chip(rows, chip, workers=1)  # so that its tasks must pickle
    assert validate.errors_of(result.rows, "without_family_us").max() < 5
    assert any(name.startswith("launch.sync_all_ns") for name in result.undetermined())

    writing.write_chip([result], chip.name, "my board", tmp_path / "mine.toml")
    mine = load_chip(tmp_path / "mine.toml")
    assert (mine.based_on, mine.provenance["hbm.read_efficiency"].evidence) == (chip.name, "fitted")
    for row in rows:
        assert Replay.of(row, mine).time_us() == pytest.approx(row.time_us, rel=0.04)
    assert any(
        Replay.of(row, chip).time_us() != pytest.approx(row.time_us, rel=0.15) for row in rows
    )
