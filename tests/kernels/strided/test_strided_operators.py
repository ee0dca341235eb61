"""NumPy views, transposes and slices."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import perfmodel

CUBE = np.arange(6 * 7 * 8, dtype=np.float32).reshape(6, 7, 8)
FOREIGN = np.ndarray((5, 4), np.int16, bytes(range(200)), 6, (2, 30))


def moved(kernel, x, **knobs):
    result = perfmodel.run(kernel, x, cores=2, **knobs)
    assert result.correct
    return result.outputs[0]


@pytest.mark.parametrize(
    "view",
    [
        CUBE,
        CUBE.T,
        CUBE[1:, ::2, 3],
        CUBE[:, None, :0],
        np.asfortranarray(CUBE)[2:, 1],
        np.broadcast_to(CUBE[2, 3], (4, 8)),
        sliding_window_view(CUBE[1], (2, 3)),
        CUBE.astype(ml_dtypes.bfloat16).T,
        CUBE.view(np.int16)[:, 1, 1::3],
        FOREIGN,
    ],
)
def test_a_numpy_view_stands_for_size_and_stride(view):
    np.testing.assert_array_equal(moved("as_strided", view), view, strict=True)


def test_a_view_is_planned_within_its_whole_base():
    plan = perfmodel.tiling("as_strided", CUBE[1:, ::2, 3])
    assert (plan["mergedStride"], plan["tiling"]["storageOffset"]) == ([56, 16], 59)


@pytest.mark.parametrize(
    ("view", "knobs", "words"),
    [
        (CUBE[::-1], {}, "negative"),
        (as_strided(CUBE, (3,), (6,)), {}, "not whole 4-byte elements"),
        (CUBE.T, {"storage_offset": 1}, "own offset"),
        (CUBE, {"size": (2,)}, "needs stride"),
    ],
)
def test_views_that_cannot_be_moved(view, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        perfmodel.run("as_strided", view, **knobs)


@pytest.mark.parametrize("dtype", ["bool", "hifloat8", "float8_e5m2", "complex32", "complex64"])
def test_only_the_width_of_an_element_matters(dtype):
    knobs = {"size": (9, 7), "stride": (1, 9)}
    assert perfmodel.run("as_strided", shapes=[(63,)], dtype=dtype, **knobs).correct


@pytest.mark.parametrize("perm", [None, (0, 1, 2), (1, 0, 2), (-1, 0, 1)])
def test_transpose(perm):
    np.testing.assert_array_equal(moved("transpose", CUBE, perm=perm), CUBE.transpose(perm))


def test_a_scalar_has_nothing_to_permute():
    assert moved("transpose", np.array(2.5)).shape == ()


@pytest.mark.parametrize(
    ("knobs", "expected"),
    [
        ({"offsets": (1, 0, 2), "size": (3, -1, 5)}, CUBE[1:4, :, 2:7]),
        ({"offsets": (0, 1, 0), "size": (-1, 2, -1), "step": (4, 3, 3)}, CUBE[::4, 1:5:3, ::3]),
        ({"offsets": (6, 0, 0), "size": (-1, 1, 1)}, CUBE[6:, :1, :1]),
    ],
)
def test_slice(knobs, expected):
    np.testing.assert_array_equal(moved("slice", CUBE, **knobs), expected, strict=True)


@pytest.mark.parametrize(
    ("kernel", "knobs", "words"),
    [
        ("transpose", {"perm": (0, 0, 1)}, "each of the 3 axes"),
        ("slice", {"offsets": (0, 0), "size": (1, 1, 1)}, "offsets has 2 entries"),
        ("slice", {"offsets": (0, 5, 0), "size": (1, 3, 1)}, "size is 3 on axis 1, where 2 of 7"),
        ("slice", {"offsets": (0, 0, -1), "size": (1, 1, 1)}, "offset on axis 2"),
        ("slice", {"offsets": (0, 0, 0), "size": (1, 1, 1), "step": (1, 0, 1)}, "step is 0"),
    ],
)
def test_bad_knobs_are_refused(kernel, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        perfmodel.run(kernel, CUBE, **knobs)
