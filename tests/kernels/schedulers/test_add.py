"""`add` under each scheduler."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import instructions_of

import perfmodel

CHIPS = ["ascend950pr", "ascend910b1"]
SCHEDULERS = ["builtin", "uniform", "vector"]
DTYPES = ["float32", "float16", ml_dtypes.bfloat16, "int8", "uint8", "int32", "int64", "bool"]


def draw(length, dtype, seed):
    """Random bits, so that floats include NaN, infinities and subnormals."""
    dtype = np.dtype(dtype)
    bits = np.random.default_rng(seed).integers(0, 256, length * dtype.itemsize, np.uint8)
    return (bits & 1 if dtype.kind == "b" else bits).view(dtype)


def kinds(result):
    return {finding.kind for finding in result.findings}


def timed(**knobs):
    return perfmodel.run("add", timing_only=True, **knobs)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    hw=st.sampled_from(CHIPS),
    scheduler=st.sampled_from(SCHEDULERS),
    dtype=st.sampled_from([*DTYPES, "complex64"]),
    length=st.integers(32, 4000),
    cores=st.integers(1, 7),
    tile=st.none() | st.integers(40, 900),
    buffer_num=st.integers(1, 4),
)
def test_values_are_numpys(dtype, length, **knobs):
    x, y = draw(length, dtype, 0), draw(length, dtype, 1)
    [total] = perfmodel.run("add", x, y, **knobs).outputs
    with np.errstate(all="ignore"):
        expected = x + y
        is_number = expected == expected
        assert not (total == total)[~is_number].any()
    assert total.dtype == expected.dtype
    assert total[is_number].tobytes() == expected[is_number].tobytes()


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("narrow", ["float16", "bfloat16"])
def test_float32_mixes_with_16_bit_floats(hw, scheduler, narrow):
    result = perfmodel.run(
        "add", shapes=[(777,)], dtype=[narrow, "float32"], hw=hw, scheduler=scheduler, cores=2
    )
    assert result.correct and result.outputs[0].dtype == np.float32


@pytest.mark.parametrize(("hw", "tile"), [("ascend910b1", 16384), ("ascend950pr", 20992)])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_six_tiles_fill_ub_and_more_overflow_it(hw, tile, scheduler):
    knobs = {"shapes": [(1 << 16,)], "hw": hw, "scheduler": scheduler, "buffer_num": 2, "cores": 1}
    assert not timed(tile=tile, **knobs).findings
    with pytest.raises(perfmodel.HazardError, match=r"(?s)limit of UB.*x: 2 x.*y: 2 x.*output: 2"):
        timed(tile=tile + 512, **knobs)


def test_the_builtin_tile_follows_ub():
    assert perfmodel.tiling("add", shapes=[(8192, 8192)])["ubFormer"] == 7040
    assert perfmodel.tiling("add", shapes=[(8192, 8192)], ub_bytes=9216)["ubFormer"] == 256
    small = perfmodel.tiling("add", shapes=[(1000,)])
    assert (small["ubFormer"], small["blockFormer"], small["blockNum"]) == (256, 512, 2)
    unary = perfmodel.tiling("abs", shapes=[(100_000,)], dtype="float32")
    assert (unary["ubFormer"], unary["blockFormer"], unary["blockNum"]) == (15872, 2048, 49)


def test_a_chosen_tile_and_core_count_are_honoured_at_four_instructions_a_tile():
    result = timed(shapes=[(9 * 4096,)], tile=4096, cores=8, engine="exact")
    blocks = result.simulation.program.blocks
    assert [len(instructions_of(block)) for block in blocks] == [8] + [4] * 7


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_second_buffer_overlaps_the_pipes(scheduler):
    knobs = {"shapes": [(1 << 17,)], "scheduler": scheduler, "cores": 1, "tile": 4096}
    assert timed(buffer_num=2, **knobs).time_us < 0.8 * timed(buffer_num=1, **knobs).time_us


def test_without_mutexes_the_uniform_scheduler_overlaps_nothing():
    knobs = {"shapes": [(1 << 17,)], "scheduler": "uniform", "cores": 1, "hw": "ascend910b1"}
    single, double = (timed(buffer_num=count, **knobs).time_us for count in (1, 2))
    assert double == pytest.approx(single, rel=0.05)


@pytest.mark.parametrize("scheduler", ["builtin", "vector"])
def test_empty_tensors(scheduler):
    assert perfmodel.run("add", shapes=[(0, 3)], scheduler=scheduler).outputs[0].shape == (0, 3)


def test_the_vector_scheduler_overruns_a_tensor_shorter_than_a_block():
    with pytest.raises(perfmodel.HazardError) as raised:
        perfmodel.run("add", shapes=[(15,)], scheduler="vector")
    assert kinds(raised.value) == {"out_of_bounds"}


def test_in_place_races_only_with_a_back_off_tail():
    knobs = {"in_place": True, "cores": 1, "check": "warn"}
    assert kinds(perfmodel.run("add", shapes=[(50,)], scheduler="vector", **knobs)) == {"race"}
    for scheduler, length in (("vector", 48), ("builtin", 50), ("uniform", 50)):
        result = perfmodel.run("add", shapes=[(length,)], scheduler=scheduler, **knobs)
        assert result.correct and not result.findings


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"scheduler": "unifrom"}, "nearest is 'uniform'"),
        ({"tile": 0}, "tile must be a whole number"),
        ({"tile": "big"}, "tile must be a whole number"),
        ({"tile": (1, 2, 3), "scheduler": "uniform"}, r"W or \(H, W\)"),
        ({"buffer_num": 0}, "buffer_num must be"),
        ({"mem_level": 3}, "mem_level must be"),
        ({"mem_policy": "manul"}, "nearest is 'manual'"),
        ({"fuse": True, "hw": "ascend910b1"}, "no fused vector functions"),
        ({"ub_var_count": 3}, "belongs to scheduler='vector'"),
        ({"ub_var_count": 0, "scheduler": "vector"}, "ub_var_count must be"),
        ({"ub_var_count": 8000, "scheduler": "vector"}, "less than one block"),
        ({"ub_bytes": 600}, "too few for 9 buffers"),
    ],
)
def test_bad_knobs_are_named(knobs, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.tiling("add", shapes=[(4096,)], **knobs)


@pytest.mark.parametrize("dtype", ["int16", "uint16", "uint32", "uint64", "float64", "complex128"])
def test_other_types_fall_back_to_the_ai_cpu(dtype):
    result = perfmodel.run("add", shapes=[(3, 50), (50,)], dtype=dtype)
    assert result.correct and result.tiling["processor"] == "aicpu"
    assert any("falls back to the AI CPU" in note for note in result.notes)
    assert not any("ignores" in note for note in result.notes)


def test_the_fallback_names_the_knobs_that_it_ignores():
    result = timed(shapes=[(50,)], dtype="float64", tile=16, buffer_num=1)
    assert any("ignores tile, buffer_num" in note for note in result.notes)


def test_the_fallback_refuses_empty_inputs_that_do_not_broadcast():
    with pytest.raises(perfmodel.Error, match="broadcast"):
        timed(shapes=[(0,), (3,)], dtype="float64")


@pytest.mark.parametrize(
    ("kernel", "length", "dtype", "knobs", "block_dim"),
    [
        ("mul", 4096, "float32", {}, 4),
        ("mul", 4096, "int64", {}, 8),
        ("cast", 4608, "float16", {"to": "float32"}, 5),
        ("cast", 4096, "int32", {"to": "int64"}, 8),
    ],
)
def test_small_910b_operators_take_as_many_cores_as_on_a_board(
    kernel, length, dtype, knobs, block_dim
):
    plan = perfmodel.tiling(kernel, shapes=[(length,)], dtype=dtype, hw="ascend910b1", **knobs)
    assert plan["blockNum"] == block_dim
