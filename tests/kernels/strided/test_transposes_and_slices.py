"""The strategies of the 950's Transpose and StridedSlice."""

import numpy as np
import pytest

import perfmodel

DTYPES = ["uint8", "int16", "int32", "int64"]


def numbered(shape, dtype):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def test_the_tiling_of_the_vendors_own_test():
    """hicann/ops-math@c419332, conversion/transpose/tests/ut/op_host/arch35, its first case."""
    request = {"shapes": [(36, 203, 26, 31)], "dtype": "int64", "perm": (3, 0, 1, 2)}
    plan = perfmodel.tiling("transpose", cores=40, ub_bytes=196608, **request)
    assert (plan["tilingKey"], plan["blockDim"]) == (10006, 40)
    assert plan["tiling"] == {
        "usedCoreCnt": 40,
        "blkFactor": 27,
        "tileShape": [31, 176],
        "tileCounts": [1, 1080],
    }


@pytest.mark.parametrize(
    ("shape", "perm", "key"),
    [
        ((40000, 30), (1, 0), 10006),
        ((2048, 2048), (1, 0), 10003),  # a square tile to gather would have 62 x 62 elements
        ((999, 1000), (1, 0), 10001),  # 4 kB short of the limit
        ((40000, 32), (1, 0), 10002),  # lanes 128 B apart would meet in the banks
        ((64, 512, 32), (1, 0, 2), 10004),
        ((64, 512, 31), (1, 0, 2), 10002),
        ((64, 512, 32), (0, 1, 2), 10000),
    ],
)
def test_which_strategy_a_transpose_takes(shape, perm, key):
    assert (
        perfmodel.tiling("transpose", shapes=[shape], dtype="float32", perm=perm)["tilingKey"]
        == key
    )


@pytest.mark.parametrize(
    ("columns", "step", "strategy"),
    [
        (16, 1, "packed_bursts"),
        (15, 1, "sparse"),
        (64, 16, "stepped_rows"),
        (64, 17, "sparse"),
        (20, 2, "nddma"),
    ],
)
def test_which_strategy_a_slice_takes(columns, step, strategy):
    knobs = {"offsets": (0, 0), "size": (-1, columns), "step": (1, step)}
    plan = perfmodel.tiling("slice", shapes=[(512, 2000)], dtype="float32", **knobs)
    assert plan["strategy"] == strategy


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("strategy", "shape", "perm"),
    [
        ("with_gather", (101, 75), (1, 0)),
        ("with_gather", (11, 5, 3, 7, 4), (4, 3, 2, 1, 0)),
        ("with_gather", (70, 9, 5), (0, 2, 1)),
        ("small_shape", (13, 7, 5), (2, 0, 1)),
        ("n_last", (9, 11, 35), (1, 0, 2)),
        ("nddma", (101, 75), (1, 0)),
        ("nddma", (30, 21, 6), (1, 0, 2)),
    ],
)
def test_transposed_values(strategy, shape, perm, dtype):
    x = numbered(shape, dtype)
    knobs = {"strategy": strategy, "cores": 2, "ub_bytes": 6144 * x.itemsize}
    result = perfmodel.run("transpose", x, perm=perm, **knobs)
    np.testing.assert_array_equal(result.outputs[0], x.transpose(perm))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("strategy", "step"), [("packed_bursts", 1), ("stepped_rows", 3), ("nddma", 3), ("sparse", 3)]
)
def test_sliced_values(strategy, step, dtype):
    x = numbered((5, 9, 210), dtype)
    knobs = {"offsets": (1, 2, 3), "size": (-1, -1, -1), "step": (1, 2, step)}
    result = perfmodel.run("slice", x, strategy=strategy, cores=2, ub_bytes=16384, **knobs)
    np.testing.assert_array_equal(result.outputs[0], x[1:, 2::2, 3::step])


def test_the_910b_refuses_them_with_the_reason():
    with pytest.raises(perfmodel.Error, match="has no NDDMA"):
        perfmodel.tiling("transpose", shapes=[(64, 64)], strategy="with_gather", hw="ascend910b3")
