"""A replay launches as many blocks as the board did."""

import math

import pytest
from made_profiles import task

from perfmodel import TensorSpec, compare
from perfmodel.launch.options import Options
from perfmodel.profiles.measurements import Measurement
from perfmodel.profiles.replay import Replay
from perfmodel.profiles.vendor import Case

CHIP = Options.of("ascend910b3", None).chip


def simulated(elements, blocks, unit="AI_VECTOR_CORE"):
    case = Case("abs", (TensorSpec(elements, "float32"),)).as_launched("Abs", unit, blocks)
    return Replay.of(Measurement("x", CHIP.name, "", "", 1, case), CHIP).parts[0][1]


def test_blocks_without_work_are_launched_and_cost_time():
    alone, among_idle = simulated(64, math.nan), simulated(64, 40)
    assert (alone.program.block_count, among_idle.program.block_count) == (1, 40)
    assert among_idle.program.length == alone.program.length
    assert among_idle.time_us > alone.time_us + 0.5


def test_the_work_is_shared_among_no_more_blocks_than_the_board_had():
    program = simulated(1 << 16, 3).program
    assert program.block_count == 3
    assert all(block.length for block in program.blocks)


@pytest.mark.parametrize(
    ("unit", "blocks"),
    [("MIX_AIC", 20), ("AI_VECTOR_CORE", 0), ("AI_VECTOR_CORE", -1), ("MIX_AIV", math.inf)],
)
def test_a_count_of_other_cores_or_an_impossible_one_is_ignored(unit, blocks):
    assert simulated(64, blocks, unit).program.block_count == 1


def product(kind, blocks, n=64):
    inputs = TensorSpec((8, 2048), "float16"), TensorSpec((n, 2048), "float16")
    case = Case("matmul", inputs, {"trans_b": True}).as_launched(kind, "AI_CORE", blocks)
    return Replay.of(Measurement("x", CHIP.name, "", "", 1, case), CHIP).parts[0][1].program


@pytest.mark.parametrize(
    ("kind", "blocks", "n", "launched", "at_work"),
    [
        ("MatMulV2", 4, 64, 4, 4),
        ("BatchMatMul", 2, 64, 2, 2),
        ("MatMulV3", 4, 64, 4, 1),  # its own rules leave one tile
        ("MatMulV3", 5, 4096, 5, 5),
        ("MatMulV2", math.nan, 64, 1, 1),
        ("MatMulV2", 24, 5120, 20, 20),  # from a board with more cores than this chip
    ],
)
def test_a_product_keeps_its_block_count(kind, blocks, n, launched, at_work):
    program = product(kind, blocks, n)
    assert program.block_count == launched
    assert sum(block.length > 0 for block in program.blocks) == at_work


def test_a_product_on_more_cores_than_the_chip_has_is_warned_of(profile):
    def warnings(blocks):
        row = task("MatMulV3", "64,64;64,64", "64,64", unit="AI_CORE", blocks=blocks)
        return " ".join(compare(profile(row), CHIP, workers=1).warnings)

    assert "ran on 24 cube cores, but ascend910b3 has 20" in warnings(24)
    assert "cube cores" not in warnings(20)
