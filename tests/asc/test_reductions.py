import numpy as np
import pytest
from workbench import compute, scratch, zeros

from perfmodel import asc

KINDS = {"sum": np.sum, "max": np.max, "min": np.min}
# Whole numbers, whose sums are exact in any order.
X = np.random.default_rng(0).permutation(5000).astype(np.float32) - 2500
ROWS = X[:192].reshape(3, 64)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 64, 65, 4096, 4999])
def test_a_whole_tensor(kind, count):
    def call(dst, src):
        getattr(asc, f"reduce_{kind}")(dst, src, scratch(asc.float32, 80), count)

    assert compute(call, zeros(2), X).tolist() == [KINDS[kind](X[:count]), 0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_tensor_by_mask_and_in_counter_mode(kind):
    def call(dst, src):
        reduce = getattr(asc, f"reduce_{kind}")
        reduce(dst, src, scratch(asc.float32, 8), mask=50, repeat_time=3, src_rep_stride=8)
        asc.set_mask_count()
        reduce(dst[1:], src, scratch(asc.float32, 8), 150, 1, 8)

    assert compute(call, zeros(2), X).tolist() == [KINDS[kind](ROWS[:, :50]), KINDS[kind](X[:150])]


def test_the_index_of_the_maximum():
    result = compute(lambda dst, src: asc.reduce_max(dst, src, src, 5000, True), zeros(2), X)
    assert (result[0], result.view(np.uint32)[1]) == (X.max(), X.argmax())


def test_the_sum_of_each_repeat():
    expected = ROWS[:, :50].sum(axis=1)
    whole = compute(lambda *tiles: asc.whole_reduce_sum(*tiles, 50, 3, 2, 1, 8), zeros(6), X)
    repeat = compute(lambda *tiles: asc.repeat_reduce_sum(*tiles, 3, 50, 0, 1, 2, 8), zeros(6), X)
    assert (
        whole.tolist() == repeat.tolist() == np.column_stack([expected, zeros(3)]).ravel().tolist()
    )


@pytest.mark.parametrize("kind", ["max", "min"])
@pytest.mark.parametrize("order", asc.ReduceOrder)
@pytest.mark.parametrize(
    ("mask", "lanes"), [(50, range(50)), ([0xF0F0, 0], [4, 5, 6, 7, 12, 13, 14, 15])]
)
def test_the_extreme_of_each_repeat_and_its_lane(kind, order, mask, lanes):
    call = getattr(asc, f"whole_reduce_{kind}")
    result = compute(
        lambda *tiles: call(*tiles, mask, 3, 1, 1, 8, order), zeros(3 * order.width), X
    )
    best = KINDS[kind](ROWS[:, lanes], axis=1)
    columns = {"VALUE": best.view(np.uint32), "INDEX": (best[:, None] == ROWS).argmax(axis=1)}
    expected = [columns[word] for word in order.name.split("_") if word in columns]
    assert result.view(np.uint32).tolist() == np.column_stack(expected).ravel().tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_each_block_with_a_ragged_last_one(kind):
    call = getattr(asc, f"block_reduce_{kind}")
    result = compute(lambda *tiles: call(*tiles, 3, 20, 1, 1, 8), zeros(24), X).reshape(3, 8)
    expected = [KINDS[kind](part, axis=1) for part in np.split(ROWS[:, :20], [8, 16], axis=1)]
    assert np.array_equal(result[:, :3], np.column_stack(expected))
    assert not result[:, 3:].any()


def test_each_pair():
    result = compute(lambda *tiles: asc.pair_reduce_sum(*tiles, 3, 64, 1, 1, 8), zeros(96), X)
    assert np.array_equal(result, ROWS.reshape(-1, 2).sum(axis=1))


def test_a_sum_is_a_balanced_tree_that_rounds_at_each_step():
    x = np.float16([2048, 1, 1, 1])  # in order 2048; exactly 2051, which rounds to 2052
    result = compute(
        lambda *tiles: asc.whole_reduce_sum(*tiles, 4, 1, 1, 1, 8), zeros(1, x.dtype), x
    )
    assert result[0] == 2050
