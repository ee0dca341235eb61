"""Softmax and RMS normalisation, on short rows and on rows that no tile holds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import instructions_of

import perfmodel

MODES = [{"fuse": True}, {"fuse": False}, {"hw": "ascend910b1"}]


def run(kernel, *inputs, **knobs):
    result = perfmodel.run(kernel, *inputs, **knobs)
    assert result.correct, result.mismatch
    assert not result.findings
    return result


def shapes(kernel, shape):
    return [shape] if kernel == "softmax" else [shape, shape[-1:]]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    kernel=st.sampled_from(["softmax", "rms_norm"]),
    outer=st.lists(st.integers(1, 3), max_size=2),
    columns=st.sampled_from([1, 7, 64, 65, 200, 256, 777]),
    dtype=st.sampled_from(["float16", "bfloat16", "float32"]),
    mode=st.sampled_from(MODES),
    tile=st.sampled_from([None, 256, 1000]),
    buffer_num=st.integers(1, 2),
    cores=st.integers(1, 3),
)
def test_any_rows(kernel, outer, columns, mode, **knobs):
    run(kernel, shapes=shapes(kernel, (*outer, columns)), **mode, **knobs)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kernel", ["softmax", "rms_norm"])
def test_a_row_longer_than_ub(kernel, mode):
    result = run(kernel, shapes=shapes(kernel, (1, 70_001)), dtype="float32", **mode)
    assert result.tiling["passes"] == 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("tile", [None, 64])
def test_softmax_of_extreme_values(tile, mode):
    x = np.zeros((5, 130), np.float32)
    x[0, :128], x[1, 129], x[2, 70], x[3, 70], x[4] = -np.inf, 1e4, np.nan, np.inf, -np.inf
    (y,) = run("softmax", x, tile=tile, cores=1, **mode).outputs
    assert y[0].tolist() == [0] * 128 + [0.5] * 2
    assert y[1].tolist() == [0] * 129 + [1]
    assert np.isnan(y[2:]).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("tile", [None, 16])
def test_rms_norm_of_known_values(tile, mode):
    x = np.array([[300] * 20, [0] * 20, [np.inf] + [1] * 19], np.float16)
    weight = np.arange(20, dtype=np.float32)
    (y,) = run("rms_norm", x, weight, eps=70_000, tile=tile, cores=1, **mode).outputs
    np.testing.assert_array_equal(y, [0.75 * weight, [0] * 20, [np.nan] + [0] * 19])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("tile", [None, 32])
def test_weights_for_every_row(tile, mode):
    result = run("rms_norm", shapes=[(3, 50)], tile=tile, cores=2, **mode)
    assert "weights of its own" in result.notes[0]


@pytest.mark.parametrize(
    ("columns", "dtype", "weights", "rows_a_tile"),
    [
        (2000, np.float16, np.float16, 3),
        (2001, np.float16, np.float32, 1),
        (12288, np.float16, np.float16, 1),
        (4097, np.float32, np.float16, 1),
        (10240, np.float32, np.float32, 1),
    ],
)
def test_the_910b_takes_long_rows_one_by_one(columns, dtype, weights, rows_a_tile):
    x, weight = np.split(np.random.default_rng(0).normal(size=(4, columns)), [3])
    x[1], x[2, 0] = 0, np.inf  # the scalar unit divides by zero and by infinity
    inputs = x.astype(dtype), weight[0].astype(weights)
    tiling = run("rms_norm", *inputs, eps=0, hw="ascend910b1", cores=1).tiling
    assert (tiling["tileRows"], tiling["passes"], tiling["bufferNum"]) == (rows_a_tile, 1, 1)


def test_shared_weights_are_loaded_once():
    result = run("rms_norm", shapes=[(8, 64), (64,)], tile=64, cores=1)
    (block,) = result.simulation.program.blocks
    sources = [each.reads[0].buffer.name for each in instructions_of(block) if each.reads]
    assert (sources.count("x"), sources.count("weight")) == (8, 1)


@pytest.mark.parametrize("kernel", ["softmax", "rms_norm"])
@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (), (600, 3)])
def test_degenerate_shapes(kernel, shape):
    assert run(kernel, shapes=shapes(kernel, shape), cores=1).outputs[0].shape == shape


@pytest.mark.parametrize("kernel", ["softmax", "rms_norm"])
@pytest.mark.parametrize("shape", [(16, 4096), (64, 512)])
def test_the_default_fuses_which_is_faster(kernel, shape):
    knobs = {"shapes": shapes(kernel, shape), "cores": 1, "timing_only": True}
    chosen = perfmodel.run(kernel, **knobs)
    assert chosen.tiling["fused"]
    assert chosen.time_us < perfmodel.run(kernel, fuse=False, **knobs).time_us


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"shapes": [(4, 8), (4,)]}, r"Give it the shape \(8,\)"),
        ({"dtype": "int32"}, "not int32"),
        ({"eps": -1}, "eps must be"),
        ({"eps": float("nan")}, "eps must be"),
        ({"tile": 3}, "tile must be a whole number of at least 16"),
        ({"buffer_num": 0}, "buffer_num must be"),
        ({"fuse": "yes"}, "fuse must be True or False"),
        ({"fuse": True, "hw": "ascend910b1"}, "no fused vector functions"),
        ({"ub_bytes": 4096}, "Raise ub_bytes"),
    ],
)
def test_refusals(knobs, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run("rms_norm", **{"shapes": [(4, 8), (8,)]} | knobs)
