"""Softmax of rows that are transposed, and RMS normalisation of rows that go in batches."""

import numpy as np
import pytest

import perfmodel

CHIPS = ["ascend950pr", "ascend910b3"]


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(("columns", "dtype"), [(2, "float16"), (9, "float32"), (15, "bfloat16")])
def test_short_rows_are_transposed_and_right(hw, columns, dtype):
    result = perfmodel.run(
        "softmax", shapes=[(333, columns)], dtype=dtype, hw=hw, cores=1, ub_bytes=65536
    )
    assert result.tiling["transposed"]
    assert result.correct


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((4, 16), True), ((5, 16), False), ((160, 2), False), ((161, 2), True), ((161, 17), False)],
)
def test_where_the_950_transposes(shape, expected):
    assert ("transposed" in perfmodel.tiling("softmax", shapes=[shape], cores=1)) == expected


def test_transposing_spares_the_910b_its_short_stores():
    request = {"shapes": [(20000, 2)], "dtype": "float16", "hw": "ascend910b3", "cores": 2}
    times = [
        perfmodel.run("softmax", timing_only=True, fuse=x, **request).time_us for x in (None, False)
    ]
    assert times[0] < times[1] / 5


@pytest.mark.parametrize("hw", CHIPS)
def test_long_rows_share_each_load_of_the_weights_within_a_batch(hw):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((66, 200)) * np.arange(1, 67)[:, None]).astype(np.float32)
    weight = rng.standard_normal(200).astype(np.float32)
    result = perfmodel.run("rms_norm", x, weight, hw=hw, cores=1, tile=128)
    expected = x / np.sqrt((x.astype(float) ** 2).mean(axis=1, keepdims=True) + 1e-6) * weight
    np.testing.assert_allclose(result.outputs[0], expected, rtol=1e-5)
    assert result.summary["requested_bytes"] == 3 * x.nbytes + 2 * weight.nbytes


@pytest.mark.parametrize(("columns", "tile"), [(16384, 16384), (16400, 8192)])
def test_the_950_splits_rows_where_the_vendor_does(columns, tile):
    plan = perfmodel.tiling("rms_norm", shapes=[(1, columns), (columns,)], dtype="bfloat16")
    assert plan["tileColumns"] == tile


@pytest.mark.parametrize("columns", [129, 200, 4097])
def test_layer_norm_sums_by_halves(columns):
    shapes = [(5, columns), (columns,), (columns,)]
    assert perfmodel.run("layer_norm", shapes=shapes, dtype="float16", cores=2).correct


@pytest.mark.parametrize(("rows", "columns_per_core"), [(1024, 4096), (8, 768), (1, 256)])
def test_quantisation_cuts_rows_only_if_each_has_cores_of_its_own(rows, columns_per_core):
    shapes = [(rows, 4096), (4096,)]
    plan = perfmodel.tiling("quantize", shapes=shapes, dtype="bfloat16", hw="ascend910b1")
    assert plan["columnsPerCore"] == columns_per_core


@pytest.mark.parametrize(("fuse", "reads"), [(True, 3), (False, 2)])
@pytest.mark.parametrize("columns", [600, 700])  # an odd and an even number of parts
def test_how_often_softmax_reads_a_long_row(fuse, reads, columns):
    x = np.random.default_rng(0).standard_normal((2, columns), np.float32)
    x[0, :300] = -np.inf
    result = perfmodel.run("softmax", x, tile=128, fuse=fuse, cores=1)
    np.testing.assert_allclose(result.outputs[0], np.exp(x) / np.exp(x).sum(1)[:, None], rtol=1e-5)
    assert result.summary["requested_bytes"] == (reads + 1) * x.nbytes
