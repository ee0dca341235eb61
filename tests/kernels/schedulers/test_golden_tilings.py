"""The schedulers against the output of the vendor's own code."""

import json
from pathlib import Path

import pytest

import perfmodel

GOLDEN = Path(__file__).parents[2] / "golden"
DTYPE_OF_SIZE = {1: "int8", 2: "float16", 4: "float32", 8: "int64"}


def cases(name):
    return json.loads((GOLDEN / f"{name}.json").read_text())["cases"]


def expected_part(tiling, expect):
    return {"status": "ok"} | {key: tiling[key] for key in expect if key != "status"}


@pytest.mark.parametrize("case", cases("elementwise_tiling"))
def test_uniform_segment(case):
    given, expect = case["input"], case["expect"]
    tile = given["tileShape"]
    request = {
        "shapes": [(given["totalElements"],)] * 2,
        "scheduler": "uniform",
        "cores": given["coreNum"],
        "tile": tile[0] if len(tile) == 1 else tuple(tile),
    }
    if expect["status"] == "error":
        with pytest.raises(perfmodel.Error, match="empty"):
            perfmodel.tiling("add", **request)
    else:
        assert expected_part(perfmodel.tiling("add", **request), expect) == expect


@pytest.mark.parametrize("case", cases("vector_scheduler"))
def test_vector_scheduler(case):
    given = case["input"]
    tiling = perfmodel.tiling(
        "add",
        shapes=[(given["contentLen"],)] * 2,
        dtype=DTYPE_OF_SIZE[given["sizeofT"]],
        scheduler="vector",
        cores=given["numBlocks"],
        buffer_num=given["bufferNum"],
        ub_var_count=given["ubVarCount"],
    )
    assert tiling == case["expect"]
