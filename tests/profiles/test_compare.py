"""Holding a profile against the model."""

import json

import numpy as np
import pytest
from made_profiles import task

import perfmodel
from perfmodel.cli import main
from perfmodel.operators.lookup import library
from perfmodel.profiles import chains, compare
from perfmodel.profiles.reading import read_profile

CHIP = "ascend910b3"


def compared(path):
    return compare.compare(path, CHIP, "cold", workers=1)


def test_operators_are_ranked_by_what_all_their_calls_could_save(profile):
    path = profile(task("Neg", "64", "64", us=0.1), task("Abs", us=80), *[task("Exp")] * 3)
    table = compared(path).operators
    alone = perfmodel.run("exp", shapes=[(8, 512)], dtype="float32", hw=CHIP, timing_only=True)
    assert table["type"].tolist() == ["Exp", "Abs", "Neg"]
    assert table["predicted_us"][0] == pytest.approx(alone.time_us)
    assert table["saving_us"][[0, 2]].tolist() == pytest.approx([3 * (50 - alone.time_us), 0])


def test_all_time_is_modelled_or_has_a_reason(profile):
    comparison = compared(
        profile(
            task("Exp", us=10),
            task("Tril", us=25),
            task("Add", "8;9", "9", us=5),
            task("MatMul", unit="AI_CORE", us=60),
        )
    )
    assert comparison.totals == {
        "total_us": 100,
        "vector_us": 40,
        "modelled_share": 0.1,
        "modelled_vector_share": 0.25,
    }
    left = comparison.unmodelled
    assert left["types"].tolist() == [["MatMul"], ["Tril"], ["Add"]]
    assert left["share"].tolist() == [0.6, 0.25, 0.05]
    assert left["reason"].iloc[2].startswith("the model refuses it: ")


def test_a_long_profile_is_simulated_once_for_each_distinct_case(profile, monkeypatch):
    replayed, replay = [], compare.Replay.of

    def counted(measurement, *arguments, **settings):
        replayed.append(measurement.case.kernel)
        return replay(measurement, *arguments, **settings)

    monkeypatch.setattr(compare.Replay, "of", counted)
    comparison = compared(profile(*[task("Exp"), task("Abs")] * 1000))
    assert replayed == ["exp", "abs", "expr"]
    assert comparison.chains[["chain", "calls"]].to_numpy().tolist() == [["Exp+Abs", 1000]]


@pytest.mark.parametrize(
    ("between", "last", "expected"),
    [
        ([], task("Abs", "8,1,512", "8,1,512"), ["Exp+Abs"]),
        ([task("Range", "1", "8", us=1)], task("Abs"), ["Exp+Abs"]),
        ([task("Tril", stream=2)], task("Abs"), ["Exp+Abs"]),
        (
            [task("Neg"), task("ReduceSum", output="8")],
            task("Abs"),
            ["Exp+Neg > (ReduceSum) > Abs"],
        ),
        ([task("Neg")], task("ReduceSum", output="8"), ["Exp+Neg"]),
        ([task("ReduceSum", output="8")], task("Abs"), []),
        ([task("Tril")], task("Abs"), []),
        ([], task("Abs", stream=2), []),
        ([], task("Abs", dtype="FLOAT16"), []),
        ([], task("Abs", "512,8", "512,8"), []),
        ([], task("Add", "8,512;2,8,512", "2,8,512"), []),
        ([], task("Exp"), []),
    ],
)
def test_what_makes_and_breaks_a_chain(profile, between, last, expected):
    found = chains.find_chains(read_profile(profile(task("Exp"), *between, last)))
    assert list(map(str, found)) == expected


def test_a_chain_is_simulated_as_the_formula_of_its_links(profile):
    path = profile(
        task("Exp"),
        task("Sub", "8,1,1;8,1,512", "8,1,512"),
        task("Cast", to="FLOAT16"),
    )
    (row,) = compared(path).chains.to_dict("records")
    by_hand = perfmodel.run(
        "expr",
        expr="t = exp(x); cast(y - t, float16)",
        shapes=[(8, 512), (8, 1)],
        dtype="float32",
        hw=CHIP,
        timing_only=True,
    )
    assert row["fused_us"] == pytest.approx(by_hand.time_us)
    assert row["saving_us"] == pytest.approx(150 * (1 - by_hand.time_us / row["apart_us"]))
    assert row["saving_us"] > 0


@pytest.mark.parametrize("kernel", sorted(chains._FORMULAS.keys() - {"cast"}))
def test_each_formula_of_a_link_computes_what_its_kernel_does(kernel):
    names = library()[kernel].input_names({})
    inputs = [np.linspace(0.3 + shift, 2.9 - shift, 8, dtype="f4") for shift in range(len(names))]
    inputs[0] = inputs[0] > 1 if kernel == "select" else inputs[0]
    formula = chains._FORMULAS[kernel].format(*names)
    knobs = {"value": 2} if kernel == "addcdiv" else {}
    (expected,) = perfmodel.run(kernel, *inputs, **knobs).outputs
    np.testing.assert_allclose(
        perfmodel.run("expr", *inputs, expr=formula).outputs[0], expected, 1e-5
    )


@pytest.mark.parametrize(
    ("columns", "shape", "expected"),
    [
        ({"blocks": 40}, "1048576", []),
        ({"blocks": 8}, "64", []),
        ({"blocks": 48}, "64", ["run on 48 vector cores, but ascend910b3 has 40"]),
        ({"blocks": 8}, "1048576", ["run on 8 vector cores"]),
        ({"mhz": 1650}, "64", ["1650 MHz, but ascend910b3 runs at 1800"]),
        ({"mhz": 0}, "64", []),
    ],
)
def test_a_profile_of_another_chip_is_warned_of(profile, columns, shape, expected):
    warnings = compared(profile(task("ZerosLike", shape, shape, **columns))).warnings
    assert len(warnings) == len(expected)
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


def test_names_from_a_file_stay_text(profile, tmp_path, capsys):
    path = profile(task("Exp", name="=1+1"), task("Abs"), task("Odd\x1b[2J"))
    out = tmp_path / "cases.csv"
    assert main(["compare", str(path), "--hw", CHIP, "--workers", "1", "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "Exp+Abs" in printed
    assert "Odd\\x1b[2J" in printed
    assert "\n'=1+1,Exp," in out.read_text()


def test_json_is_one_versioned_object(profile, capsys):
    assert main(["compare", str(profile(task("Tril"))), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["format"], document["modelled_share"], document["chains"]) == (1, 0, [])
    assert document["operators"][0]["predicted_us"] is None
    assert document["unmodelled"][0]["reason"] == "the library has no such kernel"


@pytest.fixture
def msprof_op(tmp_path):
    (tmp_path / "OpBasicInfo.csv").write_text("Op Name,Op Type,Task Duration(us),\nk,vector,9,\n")
    (tmp_path / "PipeUtilization.csv").write_text("aiv_time(us),aiv_mte2_time(us),\n8,6.75,\n")
    return tmp_path


def test_an_msprof_op_folder_shows_its_pipes_and_why_it_is_not_predicted(msprof_op, capsys):
    assert main(["compare", str(msprof_op)]) == 0
    printed = capsys.readouterr().out
    assert "6.75" in printed
    assert "msprof op records neither" in printed


@pytest.mark.parametrize(
    ("given", "out"),
    [("OpBasicInfo.csv",) * 2, (".", "OpBasicInfo.csv"), (".", "PipeUtilization.csv")],
)
def test_the_profile_is_never_overwritten(msprof_op, capsys, given, out):
    assert main(["compare", str(msprof_op / given), "--out", str(msprof_op / out)]) == 2
    assert "would overwrite" in capsys.readouterr().err


def test_workers_give_the_same_predictions(profile):
    path = profile(*(task("Abs", shape, shape) for shape in ("8,512", "16,512", "32,512")))
    here, there = (compare.compare(path, CHIP, "cold", workers=n).operators for n in (1, 2))
    assert here["predicted_us"].notna().all()
    assert there["predicted_us"].tolist() == here["predicted_us"].tolist()
