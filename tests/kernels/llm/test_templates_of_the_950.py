"""Layer normalisation, and softmax down columns, take the vendor's templates and are right."""

import numpy as np
import pytest

import perfmodel
from perfmodel.testing import assert_matches


def with_weights(rows, columns):
    return [(rows, columns), (columns,), (columns,)]


# Worked out from the rules in op_host of ops-nn's norm/layer_norm_v4, for 64 cores and 248 KiB.
@pytest.mark.parametrize(
    ("shape", "dtype", "template", "tile_rows"),
    [
        ((2048, 4096), "bfloat16", "two_pass_perf", 3),
        ((4095, 8192), "bfloat16", "two_pass_perf", 1),
        ((4096, 8192), "bfloat16", "two_pass", 3),
        ((2048, 16384), "bfloat16", "two_pass", 1),
        ((2048, 16384), "float32", "welford", 1),
    ],
)
def test_which_template_normalises(shape, dtype, template, tile_rows):
    plan = perfmodel.tiling("layer_norm", shapes=with_weights(*shape), dtype=dtype)
    assert (plan["template"], plan["tileRows"]) == (template, tile_rows)


@pytest.mark.parametrize(
    ("shape", "knobs", "template"),
    [
        ((3, 100), {}, "two_pass_perf"),
        ((1, 16449), {}, "two_pass"),  # each partial sum takes four registers
        ((2, 768), {"tile": 256}, "welford"),
        ((2, 521), {"tile": 256}, "welford"),  # nine columns have one more element than the rest
    ],
)
def test_each_template_normalises_rightly(shape, knobs, template):
    shapes = with_weights(*shape)
    result = assert_matches("layer_norm", shapes=shapes, dtype="float16", cores=1, **knobs)
    assert result.tiling["template"] == template


# The same, from op_host/arch35 of activation/softmax_v2.
@pytest.mark.parametrize(
    ("shape", "dtype", "template", "tile_columns"),
    [
        ((1, 123, 8192), "float16", "full_load", 128),
        ((1, 124, 8192), "float16", "recompute", 128),
        ((4, 255, 2049), "float16", "recompute", 144),
        ((102, 1024, 101), "float32", "recompute", 104),
    ],
)
def test_which_template_takes_the_columns(shape, dtype, template, tile_columns):
    plan = perfmodel.tiling("softmax", shapes=[shape], dtype=dtype, axis=1, cores=64)
    assert (plan["template"], plan["tileColumns"]) == (template, tile_columns)


@pytest.mark.parametrize(("rows", "reads"), [(35, 1), (250, 3), (300, 3), (700, 3)])
def test_softmax_down_columns(rows, reads):
    x = np.random.default_rng(0).standard_normal((rows, 72), np.float32)
    x[: rows // 2, 0] = -np.inf
    result = assert_matches("softmax", x, axis=0, cores=1)
    np.testing.assert_allclose(result.outputs[0], np.exp(x) / np.exp(x).sum(0), rtol=1e-5)
    assert result.summary["requested_bytes"] == (reads + 1) * x.nbytes
