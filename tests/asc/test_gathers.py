"""Gathers, scatter, packing, brcb and indexes: what they compute, and what a board refuses."""

import numpy as np
import pytest
from workbench import (
    A2,
    A5,
    compute,
    kinds_of,
    launch,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

import perfmodel
from perfmodel import asc

BOTH = pytest.mark.parametrize("hw", [A2, A5])
BACKWARDS = np.arange(63, -1, -1, dtype=np.uint32) * 4


def kinds_in_ub(call, *arrays, **settings):
    return kinds_of(lambda *tensors: call(*map(load, tensors)), *arrays, **settings)


@BOTH
@pytest.mark.parametrize(
    ("offsets", "base", "kinds"),
    [
        (BACKWARDS, 4, []),
        (BACKWARDS.astype(np.int32), 0, []),
        (BACKWARDS // 4, 0, ["misaligned"]),
        (BACKWARDS, 2, ["misaligned"]),
        (BACKWARDS.astype(np.int16), 0, ["illegal"]),
    ],
)
def test_gather_wants_whole_elements_and_32_bit_offsets(hw, offsets, base, kinds):
    def call(dst, src, table):
        asc.gather(dst, src, table, base, 64)

    assert kinds_in_ub(call, zeros(64), ramp(72), offsets, hw=hw) == kinds


@pytest.mark.parametrize(("start", "kinds"), [(0, ["race"]), (56, ["race"]), (64, [])])
def test_gather_and_brcb_cannot_work_in_place(start, kinds):
    def gather(tile, offsets):
        asc.gather(tile[start:], tile, offsets, 0, 64)

    def brcb(tile):
        asc.brcb(tile[start:], tile[56:], 1, asc.BrcbRepeatParams())

    assert kinds_in_ub(gather, ramp(128), BACKWARDS) == kinds
    assert kinds_in_ub(brcb, ramp(128)) == kinds


@pytest.mark.parametrize(
    ("hw", "count", "kinds"), [(A2, 16383, []), (A2, 16384, ["illegal"]), (A5, 16384, [])]
)
def test_the_count_of_a_gather_must_fit_255_repeats_on_the_910b(hw, count, kinds):
    def call(dst, src, offsets):
        asc.gather(dst, src, offsets, 0, count)

    assert kinds_in_ub(call, zeros(count), ramp(8), zeros(count, np.uint32), hw=hw) == kinds


@pytest.mark.parametrize(("offset", "base", "kinds"), [(65537, 0, ["illegal"]), (1, 65536, [])])
def test_the_950_gathers_narrow_types_by_16_bit_indexes(offset, base, kinds):
    def body(out, table, offsets):
        tile = load(out)
        asc.gather(tile, load(table), load(offsets), base, 1)
        store(out, tile)

    out, table = zeros(1, np.uint8), zeros(65600, np.uint8)
    table[1], table[65537] = 5, 9
    assert kinds_of(body, out, table, np.uint32([offset])) == kinds
    assert out[0] == (5 if kinds else 9)


@pytest.mark.parametrize(
    ("hw", "times", "stride", "kinds"),
    [(A2, 1, 1, []), (A2, 1, 0, ["illegal"]), (A5, 1, 0, ["doubtful"]), (A5, 257, 1, ["illegal"])],
)
def test_the_fields_of_brcb(hw, times, stride, kinds):
    def call(dst, src):
        asc.brcb(dst, src, times, asc.BrcbRepeatParams(stride, 8))

    assert kinds_in_ub(call, zeros(64), ramp(8), hw=hw) == kinds


@BOTH
@pytest.mark.parametrize("count", [3, 8, 21, 64, 200])
@pytest.mark.parametrize("dtype", [np.int32, np.float16])
def test_create_vec_index_by_count(hw, count, dtype):
    result = compute(lambda dst: asc.create_vec_index(dst, -2, count), zeros(208, dtype), hw=hw)
    assert result.tolist() == [*range(-2, count - 2), *[0] * (208 - count)]


@BOTH
@pytest.mark.parametrize(("mask", "lanes"), [(19, range(19)), ([0b1000000101, 0], [0, 2, 9])])
def test_create_vec_index_counts_the_lanes_that_it_skips(hw, mask, lanes):
    result = compute(lambda dst: asc.create_vec_index(dst, 1, mask, 2, 2, 16), zeros(256), hw=hw)
    expected = zeros(256)
    for repeat in range(2):
        for lane in lanes:
            expected[128 * repeat + lane // 8 * 16 + lane % 8] = 1 + 64 * repeat + lane
    assert np.array_equal(result, expected)


def test_the_910b_adds_its_indexes_up():
    def operations(hw):
        result = launch(lambda: asc.create_vec_index(scratch(asc.int32, 192), 0, 192), hw=hw)
        return result.trace["op"].value_counts().to_dict()

    assert operations(A2) == {"set_value": 8, "adds": 7 + 2}
    assert operations(A5) == {"create_vec_index": 1}


@pytest.mark.parametrize("form", [(64,), (64, 1, 8)], ids=["count", "repeats"])
def test_scatter_writes_only_the_places_named(form):
    result = compute(
        lambda *tiles: asc.scatter(*tiles, 4, *form), zeros(128), ramp(64), BACKWARDS * 2
    )
    assert np.array_equal(result[1::2], ramp(64)[::-1])
    assert not result[::2].any()


@pytest.mark.parametrize(
    ("hw", "offsets", "kinds"),
    [
        (A5, BACKWARDS, []),
        (A2, BACKWARDS, ["illegal"]),
        (A5, BACKWARDS // 8 * 8, ["race"]),
        (A5, BACKWARDS + 4, ["out_of_bounds"]),
    ],
)
def test_what_scatter_asks_for(hw, offsets, kinds):
    found = kinds_in_ub(lambda *x: asc.scatter(*x, 0, 64), zeros(64), ramp(64), offsets, hw=hw)
    assert found == kinds


@pytest.mark.parametrize(("stored", "kinds"), [(64, []), (72, ["uninitialized"])])
def test_scatter_leaves_the_rest_unwritten(stored, kinds):
    def body(out, x, offsets):
        tile = scratch(asc.float32, 72)
        asc.scatter(tile, load(x), load(offsets), 0, 64)
        store(out, tile, stored)

    assert kinds_of(body, zeros(72), ramp(64), BACKWARDS) == kinds


@BOTH
def test_gatherb_takes_blocks(hw):
    def call(dst, src, offsets):
        asc.gatherb(dst, src, offsets, 1, asc.GatherRepeatParams(2, 16))

    x, offsets = ramp(64, np.uint32), np.uint32([7, 7, 0, 1, 5, 4, 3, 2]) * 32
    result = compute(call, zeros(128, np.uint32), x, offsets, hw=hw).reshape(16, 8)
    assert np.array_equal(result[::2], x.reshape(8, 8)[offsets // 32])
    assert not result[1::2].any()


@pytest.mark.parametrize(
    ("offset", "kinds"), [(32, []), (36, ["misaligned"]), (64, ["uninitialized"])]
)
def test_gatherb_follows_the_blocks_that_it_takes(offset, kinds):
    def body(out, offsets):
        blocks, tile = scratch(asc.uint32, 24), scratch(asc.uint32, 64)
        asc.duplicate(blocks, 1, 16)
        asc.gatherb(tile, blocks, load(offsets), 1, asc.GatherRepeatParams())
        store(out, tile)

    assert kinds_of(body, zeros(64, np.uint32), np.uint32([0] * 7 + [offset])) == kinds


@BOTH
@pytest.mark.parametrize(
    ("pattern", "start", "step"), [(1, 0, 2), (2, 1, 2), (3, 0, 4), (6, 3, 4), (7, 0, 1)]
)
def test_gather_mask_by_number_works_in_place(hw, pattern, start, step):
    def call(tile):
        assert (
            asc.gather_mask(tile, tile, pattern, False, 0, asc.GatherMaskParams(1, 2, 8))
            == 128 // step
        )

    assert np.array_equal(compute(call, ramp(128), hw=hw)[: 128 // step], ramp(128)[start::step])


@BOTH
def test_gather_mask_by_bits_over_repeats_of_any_length(hw):
    chosen = np.random.default_rng(1).random((2, 256)) < 0.4
    expected = ramp(160).reshape(2, 80)[:, :70][chosen[:, :70]]

    def call(dst, src, bits):
        assert asc.gather_mask(dst, src, bits, True, 70, asc.GatherMaskParams(1, 2, 10, 1)) == len(
            expected
        )

    bits = np.packbits(chosen, bitorder="little").view(np.uint32)
    result = compute(call, zeros(140), ramp(160), bits, hw=hw)
    assert np.array_equal(result, np.pad(expected, (0, 140 - len(expected))))


@pytest.mark.parametrize(("bits", "kinds"), [([0xFF, 0], []), ([0x7F, 1], ["uninitialized"])])
def test_gather_mask_may_drop_unwritten_lanes(bits, kinds):
    def body(out, x, pattern):
        src, dst = scratch(asc.float32, 64), scratch(asc.float32, 8)
        asc.adds(src, load(x), 0, 32)
        store(out, dst, asc.gather_mask(dst, src, load(pattern), False, 0, asc.GatherMaskParams()))

    assert kinds_of(body, zeros(8), ramp(32), np.uint32(bits)) == kinds


@pytest.mark.parametrize(
    ("pattern", "mode", "start", "kinds"),
    [
        (1, False, 0, []),
        (8, False, 0, ["illegal"]),
        (1, True, 0, ["illegal"]),
        (1, False, 8, ["race"]),
    ],
)
def test_what_gather_mask_asks_for(pattern, mode, start, kinds):
    def call(tile):
        asc.gather_mask(tile[start:], tile, pattern, mode, 0, asc.GatherMaskParams())

    assert kinds_in_ub(call, ramp(64)) == kinds


def test_a_timing_only_run_knows_the_count_of_a_numbered_pattern_only():
    def body(x, by_bits):
        tile, bits = load(x), scratch(asc.uint32, 8)
        asc.duplicate(bits, 1, 8)
        kept = asc.gather_mask(tile, tile, bits if by_bits else 1, False, 0, asc.GatherMaskParams())
        store(x, tile, kept)

    with_values = launch(lambda x: body(x, False), ramp(64))
    assert (
        launch(lambda x: body(x, False), ramp(64), timing_only=True).time_us == with_values.time_us
    )
    with pytest.raises(perfmodel.Error, match="Run with values"):
        launch(lambda x: body(x, True), ramp(64), timing_only=True)


@pytest.mark.parametrize(("hw", "count", "kinds"), [(A2, 16, []), (A5, 0, ["illegal"])])
def test_only_the_910b_keeps_the_count(hw, count, kinds):
    def call(tile):
        asc.gather_mask(tile, tile, 3, False, 0, asc.GatherMaskParams())
        assert asc.get_gather_mask_remain_count() == count

    assert kinds_in_ub(call, ramp(64), hw=hw) == kinds


@pytest.mark.parametrize(
    "call",
    [
        lambda dst, src, offsets: asc.gather(dst, src, offsets, 0, 64),
        lambda dst, src, offsets: asc.scatter(dst, src, offsets, 0, 64),
        lambda dst, src, offsets: asc.gatherb(dst, src, offsets, 1, asc.GatherRepeatParams()),
    ],
)
def test_offsets_do_not_change_the_time(call):
    def time(**settings):
        arrays = zeros(1024), ramp(1024), BACKWARDS * 16
        return launch(lambda *x: call(*map(load, x)), *arrays, **settings).time_us

    assert time() == time(timing_only=True)


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation(per_block):
    def call(dst, src, offsets, weights):
        tmp = scratch(asc.uint8, 2048)
        asc.bilinear_interpolation(dst, src, offsets, weights, 128, 2, per_block, 1, 128, 2, tmp)

    x, weights = ramp(512, np.float16) % 8, ramp(32, np.float16)
    order = np.random.default_rng(2).permutation(32).astype(np.uint32)
    result = compute(call, zeros(256, np.float16), x, order * 32, weights, hw=A2)
    scaled = x.reshape(32, 16)[order] * (weights if per_block else weights[:4].repeat(8))[:, None]
    assert np.array_equal(result, scaled.reshape(2, 2, 128).sum(axis=1).reshape(-1))
