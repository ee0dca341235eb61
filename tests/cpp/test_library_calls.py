"""The library's calls on rows, the types' extremes, and the control register, from C++."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from workbench import A2

import perfmodel
from perfmodel import cpp

SOURCE = Path(__file__).parent / "sources" / "library.cpp"
CASES = (
    "given_shape own_shape rms quant quant_counted limits no_shape top_k normalize other_bit "
    "clamps wraps"
)
X = np.random.default_rng(0).integers(-6, 7, (6, 64)).astype(np.float32)
ROWS, SCALES, OFFSETS = X[:4], X[4], X[5]


def run(case, x=X, chip=A2):
    y = np.zeros((5, 64), np.float32)
    with perfmodel.device(chip):
        assert cpp.load(SOURCE)[1](x, y, CASES.split().index(case)).findings == []
    return y


def test_softmax_gives_the_sums_and_the_maxima_too():
    y = run("given_shape")
    assert_allclose(y[:4], softmax(ROWS, 1), 1e-5)
    assert_allclose(y[4, :32:8], np.exp(ROWS - ROWS.max(1, keepdims=True)).sum(1), 1e-5)
    assert_array_equal(y[4, 32::8], ROWS.max(1))


def test_softmax_takes_its_sources_shape():
    assert_allclose(run("own_shape")[:4], softmax(ROWS, 1), 1e-5)


def test_rms_norm_follows_its_tiling():
    expected = ROWS / np.sqrt(np.square(ROWS).mean(1, keepdims=True) + 0.5) * SCALES
    assert_allclose(run("rms")[:4], expected, 1e-5)


def test_quantising_by_column():
    assert_array_equal(run("quant")[0].view(np.int8), (ROWS * SCALES + 3).ravel())
    counted = run("quant_counted")[0].view(np.int8).reshape(4, 64)
    assert_array_equal(counted, (ROWS * SCALES + OFFSETS) * [[1], [1], [0], [0]])


def test_numeric_limits():
    half, single, brain = map(ml_dtypes.finfo, (np.float16, np.float32, ml_dtypes.bfloat16))
    scalars = half.max, half.tiny, brain.max, -np.inf, np.nan, single.smallest_subnormal
    expected = [*map(float, scalars), 0, 0, single.min, single.min, 0]
    assert_array_equal(run("limits")[0, :11], expected)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("no_shape", "needs a shape"),
        ("top_k", "TopK.* is unsupported"),
        ("normalize", r"(?s)Normalize.* is unsupported.*Muls\(dst, src, 0.5f"),
        ("other_bit", "SetCtrlSpr, but for the 950's bit 60, is unsupported"),
    ],
)
def test_a_refusal(case, cause):
    with pytest.raises(perfmodel.Error, match=cause):
        run(case)


@pytest.mark.parametrize(("case", "expected"), [("clamps", 32767), ("wraps", 5)])
def test_a_cast_that_says_not_to_saturate_is_heeded_once_bit_60_is_clear(case, expected):
    x = np.full((6, 64), 65536 + 5, np.int32)
    assert_array_equal(run(case, x, "ascend950pr")[0].view(np.int16)[::2], expected)
