"""The plans, against the vendor's own, and the reasons given for them."""

import json
from pathlib import Path

import pytest

import perfmodel

GOLDEN = Path(__file__).parents[2] / "golden"
CASES = [
    case
    for name in ("as_strided.json", "as_strided_upstream_tests.json")
    for case in json.loads((GOLDEN / name).read_text())["cases"]
]


def plan(elements, size, stride, dtype="float32", **knobs):
    return perfmodel.tiling(
        "as_strided", shapes=[(elements,)], dtype=dtype, size=size, stride=stride, **knobs
    )


def notes(elements, size, stride, dtype="float32", **knobs):
    knobs |= {"size": size, "stride": stride, "timing_only": True}
    return "\n".join(perfmodel.run("as_strided", shapes=[(elements,)], dtype=dtype, **knobs).notes)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.get("branch") or case["name"])
def test_golden(case):
    given, expected = case["input"], dict(case["expect"])
    arguments = given["inputElems"], given["size"], given["stride"], given["dtype"]
    knobs = {
        "storage_offset": given["storageOffset"],
        "cores": given["coreNum"],
        "ub_bytes": given["ubSize"],
    }
    if expected.pop("status") == "error":
        with pytest.raises(perfmodel.Error) as refusal:
            plan(*arguments, **knobs)
        assert " raised " not in str(refusal.value)
    else:
        actual = plan(*arguments, **knobs)
        assert {key: actual[key] for key in expected} == expected


def test_each_earlier_strategy_is_explained_with_its_numbers():
    text = notes(3_000_000, (1_000_000,), (3,))
    for words in (
        "empty: the output has 1000000 elements",
        "zero_stride: the merged strides [3]",
        "move_align: the last stride is 3",
        "gather: the input has 12000000 B, not under a quarter of UB (63488 B)",
        "simt: the output has 4000000 B",
        "dual_cut: its tile has 0 axes",
        "The strategy is single_cut",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("strategy", "assumed"),
    [("simt", "SIMT"), ("single_cut", "NDDMA"), ("dual_cut", "NDDMA"), ("tiled_gather", None)],
)
def test_a_time_that_rests_on_assumed_constants_says_so(strategy, assumed):
    text = notes(1 << 16, (256, 256), (1, 256), strategy=strategy, cores=2)
    assert (f"assumed constants for {assumed}" in text) if assumed else ("assumed" not in text)


@pytest.mark.parametrize(
    ("knobs", "reason"),
    [
        ({"strategy": "empty"}, "has 1048576 elements"),
        ({"strategy": "zero_stride"}, "not all 0"),
        ({"strategy": "move_align"}, "last stride is 1024"),
        ({"strategy": "gather"}, "4194304 B viewed leave no room"),
        ({"strategy": "simt", "hw": "ascend910b1"}, "ascend910b1 has no SIMT"),
        ({"strategy": "dual_cut", "hw": "ascend910b1"}, "ascend910b1 has no NDDMA"),
        ({"strategy": "dualcut"}, "nearest is 'dual_cut'"),
        ({"strategy": "single_cut", "ub_bytes": 32}, "32 B of UB do not hold"),
        ({"hw": "ascend910b1", "ub_bytes": 32}, "no NDDMA(.|\n)*at least .* B of UB"),
    ],
)
def test_a_strategy_that_cannot_do_the_job_is_refused(knobs, reason):
    with pytest.raises(perfmodel.Error, match=reason):
        plan(1 << 20, (1024, 1024), (1, 1024), **knobs)


def test_the_choice_follows_the_chips_features():
    assert plan(4096 * 64, (64, 64), (1, 4096))["strategy"] == "simt"
    without = plan(4096 * 64, (64, 64), (1, 4096), set={"features.simt": False})
    assert without["strategy"] == "single_cut"


@pytest.mark.parametrize(
    ("elements", "size", "stride", "offset", "words"),
    [
        (10, (10,), (1,), 1, r"index \[9\] .* element 10 of 10"),
        (20, (4, 1, 5), (6, 99, 2), 0, r"index \[2, 0, 4\] .* element 20 of 20"),
        (20, (3, 4), (0, 7), 0, r"index \[0, 3\] .* element 21 of 20"),
        (5, (2, 2), (0, 0), 7, r"index \[0, 0\] .* element 7 of 5"),
        (100, (2,), (1 << 32,), 0, r"index \[1\] .* element 4294967296 of 100"),
    ],
)
def test_a_view_that_leaves_its_input_names_the_first_bad_index(
    elements, size, stride, offset, words
):
    with pytest.raises(perfmodel.Error, match=words):
        plan(elements, size, stride, storage_offset=offset)


@pytest.mark.parametrize(
    ("size", "stride", "dtype", "words"),
    [
        ((2,) * 9, (1,) * 9, "int8", "9 axes after merging"),
        ((-2, -3), (-3, 1), "int8", "size .* negative"),
        ((2.5,), (1,), "int8", "whole numbers"),
        ((2,), (1,), "complex128", "wider than"),
    ],
)
def test_bad_views_are_refused(size, stride, dtype, words):
    with pytest.raises(perfmodel.Error, match=words):
        plan(100, size, stride, dtype)


def test_merging_comes_before_the_checks():
    merged = plan(512, (2,) * 9 + (1,), (*(1 << power for power in range(8, -1, -1)), -5))
    assert (merged["mergedSize"], merged["mergedStride"]) == ([512], [1])
