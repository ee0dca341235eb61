"""The default tilings against what the vendor's own host code gives."""

import json
from pathlib import Path

import pytest

from perfmodel.hardware.loading import load_chip
from perfmodel.host import as_dtype, ceil_div
from perfmodel.kernels.matmul.defaults import Knobs, tiling_for
from perfmodel.kernels.matmul.order import bands, l2_block
from perfmodel.kernels.matmul.problem import Matrix, Problem, Room

CASES = json.loads((Path(__file__).parents[2] / "golden/matmul_tiling.json").read_text())["cases"]


@pytest.mark.parametrize("hw", sorted({case["hw"] for case in CASES}))
def test_defaults_are_the_vendors(hw):
    chip = load_chip(hw)
    room = Room.of(chip, chip.kind("cube").count)
    for case in (each for each in CASES if each["hw"] == hw):
        (m, n, k), dtype, flags = case["mnk"], as_dtype(case["dtype"]), case["flags"]
        a = Matrix(dtype, m, k, "trans_a" not in flags)
        b = Matrix(dtype, n, k, "trans_b" in flags, "nz" in flags)
        problem = Problem(a, b, dtype, dtype if "bias" in flags else None, hf32="hf32" in flags)
        tiling = tiling_for(problem, room, Knobs(*[None] * len(Knobs._fields)))
        steps = [min(x, ceil_div(k, tiling.base_k)) for x in (tiling.step_ka, tiling.step_kb)]
        height, width = l2_block(problem, tiling, room) or (4, room.cores // 4)
        found = vars(tiling) | {
            "base": list(tiling.base),
            "steps": [min(steps)] if room.holds_square_tiles else steps,
            "l2_block": [
                min(height, ceil_div(m, tiling.base_m)),
                min(width, ceil_div(n, tiling.base_n)),
            ],
        }
        if shares := tiling.shares:
            found |= {"single_m": shares.rows[1], "single_n": shares.columns[1]}
            found["cores"] = shares.rectangles
        assert {name: found[name] for name in case["expect"]} == case["expect"], case


def test_rows_too_few_for_a_band_join_the_last():
    first = [(row, column) for column in (0, 1) for row in range(4)]
    second = [(row, column) for column in (1, 0) for row in range(4, 9)]
    assert list(bands(9, 2, 4, joins_rest=True)) == first + second
