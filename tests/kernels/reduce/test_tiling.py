"""The plan matches the vendor's, and is the plan that runs."""

import json
import math
from pathlib import Path

import pytest
from workbench import instructions_of

import perfmodel

GOLDEN = Path(__file__).parents[2] / "golden"


def cases(name):
    return json.loads((GOLDEN / f"{name}.json").read_text())["cases"]


def plan(kernel, given):
    return perfmodel.tiling(
        kernel,
        shapes=[tuple(given["shape"])],
        dtype=given["dtype"],
        axes=given["axes"],
        cores=given["coreNum"],
        ub_bytes=given["ubSize"],
    )


def restricted(actual, expected):
    return {
        key: restricted(actual[key], value) if isinstance(value, dict) else actual[key]
        for key, value in expected.items()
    }


@pytest.mark.parametrize("case", cases("reduce_prod"))
def test_product_tiling_is_the_vendors(case):
    expected = dict(case["expect"])
    expected.pop("steps", None)
    if expected.pop("status") == "error":
        with pytest.raises(perfmodel.Error):
            plan("reduce_prod", case["input"])
    else:
        assert restricted(plan("reduce_prod", case["input"]), expected) == expected


@pytest.mark.parametrize("case", cases("reduce_upstream_tests"), ids=lambda case: case["name"])
def test_keys_of_the_vendors_own_tests(case):
    for kernel in ["reduce_max", "reduce_prod"] if case["sameAsReduceProd"] else ["reduce_max"]:
        assert restricted(plan(kernel, case["input"]), case["expect"]) == case["expect"]


MTE2, MTE3 = 1, 3


def copies(block, pipe, role):
    side = "reads" if pipe == MTE2 else "writes"
    found = [getattr(each, side)[0] for each in instructions_of(block) if each.pipe == pipe]
    return [region for region in found if region.buffer.role == role]


@pytest.mark.parametrize(
    ("shape", "axes", "dtype"),
    [
        ((300, 1000), [1], "float32"),
        ((900, 300), [0], "float16"),
        ((400_000,), [0], "int32"),
        ((6, 70, 9, 100), [1, 3], "int8"),
        ((16, 7, 478, 2), [1, 3], "uint8"),
        ((100_000,), [], "float32"),
        ((100_000,), [], "bfloat16"),
    ],
)
def test_the_reported_plan_is_the_one_that_runs(shape, axes, dtype):
    settings = {"shapes": [shape], "dtype": dtype, "axes": axes, "cores": 8}
    result = perfmodel.run("reduce_prod", timing_only=True, engine="exact", **settings)
    assert result.tiling == perfmodel.tiling("reduce_prod", **settings)
    tiling, blocks = result.tiling["tiling"], result.simulation.program.blocks
    loads = [copies(block, MTE2, "input") for block in blocks]
    itemsize = loads[0][0].dtype.itemsize
    assert len(blocks) == result.tiling["blockDim"]
    assert len(loads[0]) == tiling["factorACntPerCore"] * tiling["factorRCntPerCore"]
    assert sum(map(len, loads)) == tiling["factorATotalCnt"] * tiling["factorRTotalCnt"]
    assert sum(each.nbytes for core in loads for each in core) == math.prod(shape) * itemsize
    assert loads[0][0].nbytes // itemsize % tiling["ubFactorR"] == 0
    buffer = blocks[0].buffers[0]
    assert buffer.end - buffer.start == tiling["basicBlock"]
    names = [each.operation.name for each in instructions_of(blocks[0])]
    grouped = tiling["groupR"] > 1
    assert names.count("sync_all") == grouped
    assert all(bool(copies(block, MTE3, "workspace")) == grouped for block in blocks)
    assert ("nddma" in names) == bool(tiling["useNddma"])


@pytest.mark.parametrize(("shape", "axes", "step"), [((300, 1000), 1, 1000), ((2, 9000), (), 1)])
def test_a_tile_has_the_reported_step(shape, axes, step):
    result = perfmodel.run("reduce_sum", shapes=[shape], axes=axes, cores=4, timing_only=True)
    first = copies(result.simulation.program.blocks[0], MTE2, "input")[0]
    assert first.nbytes == result.tiling["tiling"]["ubFactorA"] * step * 2


def test_only_the_rows_of_a_group_are_allocated():
    result = perfmodel.run("reduce_sum", shapes=[(5000, 100)], axes=0, cores=6, timing_only=True)
    (workspace,) = [
        each for each in result.simulation.program.arguments if each.role == "workspace"
    ]
    assert workspace.end - workspace.start == result.tiling["tiling"]["groupR"] * 512


def test_a_chip_without_nddma_reports_none():
    settings = {"shapes": [(16, 7, 478, 2)], "axes": (1, 3)}
    assert perfmodel.tiling("reduce_prod", **settings)["tiling"]["useNddma"] == 1
    assert perfmodel.tiling("reduce_prod", hw="ascend910b1", **settings)["tiling"]["useNddma"] == 0


def test_planning_does_not_visit_the_tiles():
    tiling = perfmodel.tiling("reduce_sum", shapes=[(1 << 25, 1 << 25)], axes=0)["tiling"]
    assert tiling["factorATotalCnt"] * tiling["ubFactorA"] == 1 << 25


@pytest.mark.parametrize("shape", [(64, 4096), (0, 5)])
@pytest.mark.parametrize("ub_bytes", [1, 16384, 16500])
def test_too_small_a_ub_is_refused(shape, ub_bytes):
    with pytest.raises(perfmodel.Error, match="Raise ub_bytes"):
        perfmodel.tiling("reduce_prod", shapes=[shape], axes=0, ub_bytes=ub_bytes)
