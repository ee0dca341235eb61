"""Replaying a profile as a step: L2 from task to task, bounds, and users' operators."""

import json
import math
import re
from pathlib import Path

import pytest
from made_profiles import task

import perfmodel
from perfmodel.calibration.published_l2 import held_by
from perfmodel.calibration.tables import rows_of
from perfmodel.cli import main
from perfmodel.hardware.loading import load_chip
from perfmodel.profiles import compare as comparing
from perfmodel.profiles.flow import in_words
from perfmodel.profiles.reading import read_profile

CHIP = "ascend910b4"
MIB_4, MIB_40, MIB_400 = (f"{mib * 256},1024" for mib in (4, 40, 400))
NORM = f"{Path(__file__).parents[2] / 'examples/rms_norm.py'}:rms_norm"


def compare(path, **settings):
    return comparing.compare(path, CHIP, workers=1, **settings)


def unary(kind, shape=MIB_4, **columns):
    return task(kind, shape, shape, blocks=40, **columns)


@pytest.mark.parametrize(
    ("before", "in_l2", "producers"),
    [
        ([], "", ()),
        ([unary("Tril")], "in0", (0,)),
        ([unary("Tril", "1048576")], "in0", (0,)),  # a reshape
        ([unary("Tril", stream=2)], "in0", (0,)),
        ([unary("Tril", device=1)], "", ()),
        ([unary("Tril", dtype="INT32")], "", ()),
        ([unary("Tril"), unary("Triu", "64")], "in0", (0,)),
        ([unary("Tril"), unary("Triu", MIB_400)], "", (0,)),
        ([unary("Tril"), task("GatherV2", f"{MIB_400};8", "8,1024")], "in0", (0,)),
        ([unary("Tril"), unary("Triu")], "in0 out0", (1,)),  # the first result is free again
        ([unary("Tril"), task("Trace", MIB_4, "1")], "out0", ()),  # it has had its reader
        ([unary("Tril"), unary("OnesLike")], "in0", (1,)),  # which reads nothing
    ],
)
def test_what_a_task_finds_in_l2(profile, before, in_l2, producers):
    read = read_profile(profile(*before, unary("Abs")))
    start = read.starts(load_chip(CHIP))[-1]
    assert (in_words(start.held, read.operators[-1].op), start.producers) == (in_l2, producers)


@pytest.mark.parametrize(("left", "in_l2"), [("512,1024", "in1"), ("1024,512", "")])
def test_a_weights_gradient_reads_a_saved_activation(profile, left, in_l2):
    product = task("MatMulV3", f"{left};{MIB_4}", "512,1024")
    read = read_profile(profile(unary("Tril"), product))
    assert in_words(read.starts(load_chip(CHIP))[-1].held, read.operators[-1].op) == in_l2


FILLS = unary("ZerosLike", MIB_400)
READS = task("ReduceSum", MIB_400, "1,1024", blocks=40)


@pytest.mark.parametrize(
    ("before", "dirty"),
    [
        ([], 0.5),
        ([FILLS], 1),
        ([FILLS, READS], 0),
        ([FILLS, unary("Tril", MIB_400)], 0.5),  # it reads and writes side by side
        ([FILLS, task("Trace", MIB_40, "1")], 0.5),  # which displaces half of L2
        ([READS, task("ApplyAdamWV2", ";".join([MIB_400] * 4), to="N/A")], 0.75),  # three in place
    ],
)
def test_how_much_of_l2_a_task_finds_dirty(profile, before, dirty):
    read = read_profile(profile(*before, unary("Abs", "64")))
    assert read.starts(load_chip(CHIP))[-1].held.dirty == dirty


@pytest.mark.parametrize(
    "row", [task("ReduceSum", MIB_40, "1,1024", blocks=40), unary("ZerosLike", MIB_40)]
)
def test_readers_and_writers_alike_pay_for_what_the_task_before_wrote(profile, row):
    after_writes, after_reads = (compare(profile(x, row)).tasks.iloc[1] for x in (FILLS, READS))
    assert (after_writes["dirty"], after_reads["dirty"]) == (1, 0)
    assert after_writes["predicted_us"] > 1.7 * after_reads["predicted_us"]


@pytest.mark.parametrize("first", ["zeros_like", "abs"])
def test_a_replayed_step_takes_as_long_as_the_sequence_of_its_kernels(profile, first):
    """The sequence follows every sector. Its first launch leaves L2 all dirty, or half."""
    mul = task("Mul", f"{MIB_4};{MIB_4}", MIB_4, blocks=40)
    filling = FILLS if first == "zeros_like" else unary("Abs", MIB_400)
    replayed = compare(profile(filling, unary("Exp"), mul, unary("Neg", MIB_40))).tasks[1:]
    with perfmodel.sequence(CHIP, timing_only=True, l2="cold") as step:
        big, x, y, z = (step.tensor((mib * 256, 1024), "float32") for mib in (400, 4, 4, 40))
        step.run(first, big)
        step.run("mul", step.run("exp", x).outputs[0], y)
        step.run("neg", z)
    assert replayed["in_l2"].tolist() == ["", "in0", ""]
    times = [result.time_us for result in step.results[1:]]
    # Rounding the dirty share moves HBM's traffic by up to a twelfth.
    assert replayed["predicted_us"].tolist() == pytest.approx(times, rel=1 / 12)


def test_tasks_in_one_state_are_simulated_once_and_each_state_has_its_own_time(
    profile, monkeypatch
):
    replayed, replay = [], comparing.Replay.of

    def counted(measurement, *arguments, **settings):
        replayed.append(measurement.held)
        return replay(measurement, *arguments, **settings)

    monkeypatch.setattr(comparing.Replay, "of", counted)
    comparison = compare(profile(*[unary("Abs", "4096,1024")] * 500))
    from_hbm, input_held, both_held, *rest = comparison.tasks["predicted_us"]
    assert len(replayed) == 3
    assert from_hbm > 1.3 * input_held > 1.3 * both_held
    assert set(rest) == {both_held} == set(comparison.operators["predicted_us"])


def test_the_cubes_tasks_take_part(profile):
    cube = {"unit": "AI_CORE", "dtype": "FLOAT16"}
    heads = "1,2,128,64"
    tasks = compare(
        profile(
            task("MatMulV2", "256,32;32,64", "256,64", **cube),
            task(
                "FlashAttentionScore",
                ";".join([heads] * 3),
                f"1,2,128,8;1,2,128,8;{heads}",
                to="FLOAT;FLOAT;FLOAT16",
                **cube | {"unit": "MIX_AIC"},
            ),
            unary("Abs", heads, dtype="FLOAT16"),
        )
    ).tasks
    assert tasks["predicted_us"].notna().all()
    assert tasks["producers"].tolist() == [(), (0,), (1,)]


def test_overestimates_do_not_cancel_savings(profile):
    comparison = compare(
        profile(
            unary("Exp", "64", us=0.5),
            unary("Abs", "128", us=9.5),
            unary("Tril", us=30),
            task("hcom_allReduce_", "", "", dtype="", unit="COMMUNICATION", us=900),
        )
    )
    over, under = comparison.tasks["predicted_us"][:2] - [0.5, 9.5]
    step = comparison.step
    assert (step["overestimate_us"], step["saving_us"]) == pytest.approx((over, -under))
    assert step["error"] == pytest.approx((over - under) / 10)
    assert (step["simulated_share"], step["bounded_share"]) == (0.25, 0.75)
    assert comparison.types["basis"].tolist() == ["bound", "simulated", "simulated"]
    assert comparison.operators["type"][comparison.tasks["case"]].tolist()[:2] == ["Exp", "Abs"]


def test_a_bound_is_never_a_prediction(profile, capsys):
    path = profile(unary("Tril", MIB_400), unary("Abs", "64"))
    table = compare(path, l2="busy").operators.set_index("type")
    assert table["bound_us"]["Tril"] == pytest.approx(2 * (400 << 20) / 800e3)
    assert table.loc["Tril", ["predicted_us", "saving_us", "overestimate_us"]].isna().all()
    assert math.isnan(table["bound_us"]["Abs"])
    assert main(["compare", str(path), "--hw", CHIP, "--workers", "1"]) == 0
    assert "Bounds, not predictions" in capsys.readouterr().out


HEADS = "1,16,4096,128"
CUBE_PER_US = 20 * 1500 * 16**3
L2_SHARE = 40 * 1500 / (48 * 1850)


@pytest.mark.parametrize(
    ("row", "roof", "bound_us"),
    [
        (unary("Tril", MIB_400), "HBM", 2 * (304 << 20) / 800e3),  # all that exceeds L2
        (unary("Tril"), "L2", (4 << 20) / (4456e3 * L2_SHARE)),
        (task("GatherElements", f"{MIB_400};8", MIB_4), "L2", (4 << 20) / (4456e3 * L2_SHARE)),
        (
            task("InplaceIndexAdd", f"{MIB_400};{MIB_4}", MIB_400),
            "L2",
            (4 << 20) / (5700e3 * L2_SHARE),
        ),
        (
            task(
                "FusedMatMul", "4096,2048;1024,2048", "4096,1024", dtype="DT_BF16", unit="MIX_AIC"
            ),
            "cube",
            4096 * 2048 * 1024 / CUBE_PER_US,
        ),
        (
            task(
                "FlashAttentionScoreGrad",
                ";".join([HEADS] * 4 + ["2048,2048", "1,16,4096,8"]),
                HEADS,
                dtype="DT_BF16;" * 4 + "BOOL;FLOAT",
                to="DT_BF16",
                unit="MIX_AIC",
            ),
            "cube",
            5 * 16 * 4096 * 4096 * 128 / 2 / CUBE_PER_US,
        ),
    ],
)
def test_bounds_from_bytes_and_operations(profile, row, roof, bound_us):
    (case,) = compare(profile(row)).operators.to_dict("records")
    assert (case["roof"], case["bound_us"]) == (roof, pytest.approx(bound_us, rel=0.01))


def own_norm(kind="MyNorm"):
    return task(kind, "64,256;256;1", "64,256", dtype="FLOAT16")


@pytest.mark.parametrize("kind", ["MyNorm", "RmsNorm"])
def test_a_type_is_replayed_with_the_users_operator(profile, capsys, kind):
    path = profile(own_norm(kind))
    alone = perfmodel.run(
        NORM, shapes=[(64, 256), (256,)], hw=CHIP, l2="busy", timing_only=True, tile=2
    )
    table = compare(path, operators={kind.upper(): (NORM, {"tile": 2})}).operators
    assert table["predicted_us"][0] == pytest.approx(alone.time_us)
    flags = ["--hw", CHIP, "--json", "--operator", f"{kind}={NORM} --tile 2"]
    assert main(["compare", str(path), *flags]) == 0
    (case,) = json.loads(capsys.readouterr().out)["operators"]
    assert case["predicted_us"] == pytest.approx(alone.time_us)


def test_a_mapping_that_does_not_fit_is_told(profile):
    comparison = compare(profile(unary("Tril")), operators={"Tril": NORM, "Triu": "abs"})
    assert comparison.operators["reason"][0] == "rms_norm takes 2 inputs, and the task has 1"
    assert comparison.warnings[-1] == "no task has the type Triu, so abs was not used."
    widening = profile(task("Widen", dtype="FLOAT16", to="FLOAT"))
    (warning,) = compare(
        widening, operators={"Widen": "abs"}, set={"core.clock_mhz": 1800}
    ).warnings
    assert "an output of 8192 B where the task's is 16384 B" in warning


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("MyNorm", "takes TYPE=KERNEL"),
        ("MyNorm=rmsnorm", "nearest is 'rms_norm'"),
        ("MyNorm=abs --tyle 2", "tyle"),
        ("MyNorm=abs --l2 cold", "l2 is a setting of a run"),
    ],
)
def test_a_bad_mapping_is_refused(profile, capsys, choice, message):
    assert main(["compare", str(profile(own_norm())), "--operator", choice]) == 2
    assert message in capsys.readouterr().err


def test_a_boards_own_clock_can_be_set(profile, capsys):
    path = str(profile(unary("Tril", mhz=1650)))
    assert main(["compare", path, "--hw", CHIP]) == 0
    assert "--set core.clock_mhz=1650" in capsys.readouterr().err
    assert main(["compare", path, "--hw", CHIP, "--set", "core.clock_mhz=1650"]) == 0
    assert "clock" not in capsys.readouterr().err


def test_only_published_rows_inside_a_model_have_an_inferred_state():
    rows = [*rows_of("operators.csv"), *rows_of("cube_operators.csv")]
    contexts = [row["context"] for row in rows if held_by(row)]
    assert contexts == ["in-model"] * len(list(rows_of("operators_l2.csv")))


def test_the_report_stands_alone_and_keeps_names_as_text(profile, tmp_path):
    rows = unary("Exp", us=90), unary("Abs", us=2), unary("<b>$Odd$", us=30)
    page, cases = tmp_path / "step.html", tmp_path / "cases.csv"
    flags = ["--hw", CHIP, "--workers", "1", "--out", str(page), "--out", str(cases)]
    assert main(["compare", str(profile(*rows)), *flags]) == 0
    text = page.read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", text) == [
        *("Time by operator type", "Roofline of the step", "The model against the board"),
        *("Savings", "Overestimates", "Bounds, not predictions", "Chains that could be fused"),
        "Not simulated",
    ]
    assert set(re.findall(r'(?:src|href)="(\w+):', text)) == {"data"}
    assert "<td>&lt;b&gt;$Odd$</td>" in text
    assert "<b>$Odd" not in text
    assert "bound_us" in cases.read_text()


def test_a_profile_with_nothing_to_draw_still_has_a_report(profile, tmp_path):
    comparison = compare(profile(task("hcom_allReduce_", "", "", dtype="", unit="HCCL")))
    perfmodel.write_report(comparison, tmp_path / "step.html")
    assert "No task could be simulated" in (tmp_path / "step.html").read_text("utf-8")
    with pytest.raises(perfmodel.Error, match="no task of this profile"):
        perfmodel.roofline(comparison)
