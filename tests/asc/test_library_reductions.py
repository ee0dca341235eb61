import numpy as np
import pytest
from workbench import A2, A5, compute, kinds_of, scratch, zeros

from perfmodel import asc
from perfmodel.asc import adv

AR, RA = adv.ReducePattern.AR, adv.ReducePattern.RA
KINDS = {"sum": np.sum, "max": np.max, "min": np.min, "mean": np.mean, "prod": np.prod}
# One shape for each way that the 910B takes.
SHAPES = [(1, 1), (19, 5), (9, 8), (11, 27), (4, 64), (7, 150), (2, 512), (260, 65), (2, 2050)]


def matrix(shape, dtype=np.float32):
    """Return numbers whose sums and products are exact in any order, with extremes anywhere."""
    random = np.random.default_rng(0)
    x = random.choice([-1.0, 1.0], shape)
    for row in x:
        row[random.integers(shape[1], size=2)] = random.choice([-2, -0.5, 0.5, 2], 2)
    return x.astype(dtype)


def padded(x):
    return np.pad(x, ((0, 0), (0, -x.shape[1] % (32 // x.itemsize))), constant_values=999)


def reduced(kind, x, pattern, hw, reuses):
    def call(dst, src):
        reduce = getattr(adv, f"reduce_{kind}")
        reduce(dst, src, x.shape, pattern=pattern, is_reuse_source=reuses)

    source = padded(x) if hw == A2 else x
    return compute(call, zeros(x.shape[1 - pattern], x.dtype), source.ravel(), hw=hw)


@pytest.mark.parametrize("kind", ["sum", "max", "prod"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reuses", [False, True])
def test_each_row_on_the_910b(kind, shape, reuses):
    x = matrix(shape if kind != "prod" else (min(shape[0], 5), shape[1]))
    assert np.array_equal(reduced(kind, x, AR, A2, reuses), KINDS[kind](x, axis=1))


@pytest.mark.parametrize("shape", [(19, 5), (11, 100), (5, 300)])
@pytest.mark.parametrize("reuses", [False, True])
def test_each_row_of_float16(shape, reuses):
    x = matrix(shape, np.float16)
    assert np.array_equal(reduced("min", x, AR, A2, reuses), x.min(axis=1))


@pytest.mark.parametrize("rows", [1, 2, 8, 13])
@pytest.mark.parametrize("reuses", [False, True])
def test_each_column_on_the_910b(rows, reuses):
    x = matrix((rows, 21))
    assert np.array_equal(reduced("sum", x, RA, A2, reuses), x.sum(axis=0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pattern", [AR, RA])
@pytest.mark.parametrize("hw", [A2, A5])
def test_every_kind(kind, pattern, hw):
    x = matrix((6, 70))
    expected = KINDS[kind](x.astype(np.float64), axis=int(pattern))
    assert np.allclose(reduced(kind, x, pattern, hw, False), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("reuses", [False, True])
def test_only_a_source_that_may_be_reused_is_lost(hw, reuses):
    def call(src):
        adv.reduce_sum(scratch(asc.float32, 8), src, (4, 8), pattern=RA, is_reuse_source=reuses)

    x = matrix((4, 8)).ravel()
    assert np.array_equal(compute(call, x, hw=hw), x) is not reuses


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("shape", [(3, 20), (3, 200), (2, 4100)])
def test_the_sum_and_the_mean_of_each_row(hw, shape):
    x = matrix(shape)
    params = adv.SumParams(shape[0], padded(x).shape[1], shape[1])
    sums, means = (
        compute(lambda *tiles, f=f: f(*tiles, params), zeros(len(x)), padded(x).ravel(), hw=hw)
        for f in (adv.sum, adv.mean)
    )
    assert np.array_equal(sums, x.sum(axis=1))
    assert np.allclose(means, x.mean(axis=1), rtol=1e-6, atol=0)


@pytest.mark.parametrize(("acc_type", "expected"), [(None, np.inf), (asc.float32, 1000)])
def test_a_mean_of_float16_overflows_unless_it_sums_in_float32(acc_type, expected):
    def call(dst, src):
        adv.mean(dst, src, adv.MeanParams(2, 208, 200), acc_type=acc_type)

    x = np.full(416, 1000, np.float16)
    assert compute(call, x[:2], x, hw=A2).tolist() == [expected] * 2


def ones(dtype=asc.float32):
    tile = scratch(dtype, 1024)
    asc.duplicate(tile, 1, 1024)
    return tile


def columns(dtype=asc.float32, is_padded=True, scratch_bytes=1024):
    work = scratch(asc.uint8, scratch_bytes)
    adv.reduce_sum(ones(dtype), ones(dtype), (8, 30), is_padded, work, pattern=RA)


def many_rows(rows):
    tile = scratch(asc.float32, rows * 72)
    asc.duplicate(tile, 1, rows * 72)
    adv.reduce_sum(ones(), tile, (rows, 72), pattern=AR, is_reuse_source=True)


def in_place(offset):
    tile = ones()
    adv.sum(tile[offset:], tile, adv.SumParams(1, 8, 8))


@pytest.mark.parametrize(
    ("kind", "kernel", "faulty", "mended"),
    [
        ("illegal", columns, asc.float16, asc.float32),
        ("illegal", lambda given: columns(is_padded=given), False, True),
        ("out_of_bounds", lambda given: columns(scratch_bytes=given), 480, 512),
        ("misaligned", lambda n: adv.sum(ones(), ones(), adv.SumParams(2, n, 5)), 5, 8),
        ("doubtful", in_place, 0, 8),
        ("doubtful", many_rows, 249, 248),
    ],
)
def test_a_rule(kind, kernel, faulty, mended):
    assert kinds_of(lambda: kernel(faulty), hw=A2) == [kind]
    assert kinds_of(lambda: kernel(mended), hw=A2) == []
