import numpy as np
import pytest
from workbench import A2, A5, compute, scratch, zeros

from perfmodel import asc

KINDS = {"sum": np.sum, "max": np.max, "min": np.min}
NEUTRAL = {"sum": 0.0, "max": -np.inf, "min": np.inf}
# Whole numbers, whose sums are exact in any order.
X = np.random.default_rng(0).permutation(5000).astype(np.float32) - 2500
ROWS = X[:192].reshape(3, 64)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 65, 200, 4096, 4999])
@pytest.mark.parametrize("hw", [A2, A5])
def test_a_whole_tensor(kind, count, hw):
    def call(dst, src):
        getattr(asc, f"reduce_{kind}")(dst, src, scratch(asc.float32, 160), count)

    assert compute(call, zeros(2), X, hw=hw).tolist() == [KINDS[kind](X[:count]), 0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_tensor_by_mask_and_in_counter_mode(kind):
    def call(dst, src):
        reduce = getattr(asc, f"reduce_{kind}")
        reduce(dst, src, scratch(asc.float32, 8), mask=50, repeat_time=3, src_rep_stride=8)
        asc.set_mask_count()
        reduce(dst[1:], src, scratch(asc.float32, 8), 150, 1, 8)

    assert compute(call, zeros(2), X).tolist() == [KINDS[kind](ROWS[:, :50]), KINDS[kind](X[:150])]


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("count", "place"), [(9, 3), (700, 699), (4999, 4321), (20000, 19000)])
def test_the_first_index_of_the_maximum_with_the_source_as_scratch(hw, dtype, count, place):
    x = zeros(count, dtype)
    x[[place, -1]] = 5
    result = compute(
        lambda dst, src: asc.reduce_max(dst, src, src, count, True), zeros(2, dtype), x, hw=hw
    )
    assert (result[0], result.view(f"u{x.itemsize}")[1]) == (5, place)


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize(("mask", "lanes"), [(8, range(8)), ([0b1010_0100, 0], [2, 5, 7])])
def test_an_index_by_mask_counts_from_the_source_over_any_number_of_repeats(hw, mask, lanes):
    def call(dst, src):
        asc.reduce_min(dst, src, scratch(asc.float32, 640), mask, 300, 2, cal_index=True)
        asc.reduce_sum(dst[2:], src, scratch(asc.float32, 304), mask, 300, 2)

    result = compute(call, zeros(3), X, hw=hw)
    chosen = X[:4800].reshape(300, 16)[:, lanes]
    assert (result[0], result[2]) == (chosen.min(), chosen.sum())
    assert X[result.view(np.uint32)[1]] == chosen.min()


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
@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize(("mask", "lanes"), [(20, range(20)), ([0x3_0000_0100, 0], [8, 32, 33])])
def test_blocks_that_the_mask_leaves_out_are_written_by_the_950_only(kind, hw, mask, lanes):
    call = getattr(asc, f"block_reduce_{kind}")
    result = compute(lambda *tiles: call(*tiles, 3, mask, 1, 1, 8), zeros(24) + 7, X, hw=hw)
    expected = np.full((3, 8), 7.0 if hw == A2 else NEUTRAL[kind])
    for block in {lane // 8 for lane in lanes}:
        expected[:, block] = KINDS[kind](ROWS[:, [x for x in lanes if x // 8 == block]], axis=1)
    assert np.array_equal(result.reshape(3, 8), expected)


@pytest.mark.parametrize(("hw", "skipped"), [(A2, 7), (A5, 0)])
def test_pairs_that_the_mask_leaves_out(hw, skipped):
    result = compute(
        lambda *tiles: asc.pair_reduce_sum(*tiles, 1, [0b10_00_11, 0], 1, 1, 8),
        zeros(32) + 7,
        X,
        hw=hw,
    )
    assert result.tolist() == [X[0] + X[1], skipped, X[5]] + [skipped] * 29


def test_each_pair():
    result = compute(lambda *tiles: asc.pair_reduce_sum(*tiles, 3, 64, 1, 1, 8), zeros(96), X)
    assert np.array_equal(result, ROWS.reshape(-1, 2).sum(axis=1))


def test_a_sum_is_a_balanced_tree_that_rounds_at_each_step():
    x = np.float16([2048, 1, 1, 1])  # in order 2048; exactly 2051, which rounds to 2052
    result = compute(
        lambda *tiles: asc.whole_reduce_sum(*tiles, 4, 1, 1, 1, 8), zeros(1, x.dtype), x
    )
    assert result[0] == 2050


def test_masked_lanes_keep_their_places_in_the_tree():
    x = np.float16([2048, 9, 1, 1])  # 2048 + (1 + 1), where (2048 + 1) + 1 is 2048
    result = compute(
        lambda *tiles: asc.whole_reduce_sum(*tiles, [0b1101, 0], 1, 1, 1, 8), zeros(1, x.dtype), x
    )
    assert result[0] == 2050


def test_a_saturating_sum_clamps_at_each_step():
    x = np.float16([60000, 60000, -30000, 100])
    result = compute(
        lambda *tiles: asc.whole_reduce_sum(*tiles, 4, 1, 1, 1, 8),
        zeros(1, x.dtype),
        x,
        saturate=True,
    )
    assert result[0] == np.float16(65504) + (x[2] + x[3])


@pytest.mark.parametrize(
    ("hw", "places", "excess"),
    [
        (A2, [64, 128, 192], 0),  # repeat after repeat
        (A5, [64, 128, 192], 2),  # (2**24 + 1) + (1 + 1)
        (A2, [1, 65], 0),
        (A5, [1, 65], 2),  # the registers first, so that the two ones meet
    ],
)
def test_each_chip_adds_repeats_in_its_own_order(hw, places, excess):
    x = zeros(256)
    x[0], x[places] = 2**24, 1
    result = compute(lambda dst, src: asc.reduce_sum(dst, src, dst, 256), zeros(1), x, hw=hw)
    assert float(result[0]) == 2**24 + excess


@pytest.mark.parametrize(("hw", "expected"), [(A2, -np.inf), (A5, -65504)])
def test_the_maximum_of_minus_infinity(hw, expected):
    x = np.full(16, -np.inf, np.float16)
    result = compute(lambda dst, src: asc.reduce_max(dst, src, src, 16), x[:1], x, hw=hw)
    assert result[0] == expected


@pytest.mark.parametrize("hw", [A2, A5])
def test_an_index_alone_has_32_bits(hw):
    x, order = zeros(256, np.float16), asc.ReduceOrder.ORDER_ONLY_INDEX
    x[[5, 128 + 9]] = 1
    result = compute(
        lambda *tiles: asc.whole_reduce_max(*tiles, 128, 2, 2, 1, 8, order), x[16:22], x, hw=hw
    )
    assert result.view(np.uint32).tolist() == [5, 0, 9]


def test_a_repeat_of_int16_sums_to_int32():
    x = np.full(128, -30000, np.int16)
    result = compute(
        lambda *tiles: asc.whole_reduce_sum(*tiles, 128, 1, 1, 1, 8), zeros(1, np.int32), x
    )
    assert result[0] == -30000 * 128


def test_the_950_reduces_int64_by_count():
    def call(dst, src):
        asc.reduce_max(dst, src, src, 300, cal_index=True)
        asc.reduce_sum(dst[2:], src, src, 300)

    x = X[:300].astype(np.int64) << 33
    assert compute(call, zeros(3, np.int64), x).tolist() == [x.max(), x.argmax(), x.sum()]


@pytest.mark.parametrize("hw", [A2, A5])
def test_the_last_sum_can_be_read_back(hw):
    def call(dst, src):
        asc.reduce_sum(src, src, src, 500)
        asc.duplicate(src, 0, 8)
        dst.set_value(0, asc.get_acc_val(asc.float32))

    assert compute(call, zeros(1), X, hw=hw)[0] == X[:500].sum()


def test_the_extreme_of_all_repeats_can_be_read_back():
    def call(dst, src):
        asc.whole_reduce_min(src, src, 50, 3, 1, 1, 8)
        for place, number in enumerate(asc.get_reduce_max_min_count(asc.float32)):
            dst.set_value(place, number)

    result = compute(call, zeros(2), X, hw=A2)
    assert result[0] == ROWS[:, :50].min() == X[result.view(np.uint32)[1]]


def test_a_sum_under_the_kernels_own_mask():
    def call(dst, src):
        asc.set_mask_count()
        asc.set_vector_mask(0, 150)
        asc.reduce_sum(dst, src, src, 1, is_set_mask=False)
        asc.set_mask_norm()
        asc.reset_mask()

    assert compute(call, zeros(1), X, hw=A2)[0] == X[:150].sum()
