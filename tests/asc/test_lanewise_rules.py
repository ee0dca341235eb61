"""A board's rules for lane-wise calls: each is broken once, and then kept."""

import ml_dtypes
import numpy as np
import pytest
from outcomes import outcome
from workbench import A2, A5, compute, launch, ramp, scratch, zeros

import perfmodel
from perfmodel import asc
from perfmodel.hardware.loading import load_chip

Mode, Unary, Binary = asc.RoundMode, asc.UnaryRepeatParams, asc.BinaryRepeatParams
BF16 = ml_dtypes.bfloat16
BOTH = pytest.mark.parametrize("hw", [A2, A5])


@BOTH
@pytest.mark.parametrize(
    ("settings", "byte", "half"),
    [
        ({}, 255, np.inf),
        ({"saturate": False}, 44, np.inf),
        ({"saturate": True}, 255, 65504),
        ({"saturate": True, "saturate_integers": False}, 44, 65504),
    ],
)
def test_casts_to_integers_saturate_apart_from_floats(hw, settings, byte, half):
    def narrow(dst, src):
        asc.cast(dst, src, Mode.CAST_RINT, 1)

    assert compute(narrow, zeros(1, np.uint8), np.float16([300]), hw=hw, **settings) == byte
    assert compute(narrow, zeros(1, np.float16), np.float32([1e5]), hw=hw, **settings) == half


@pytest.mark.parametrize(
    ("hw", "source", "target", "wrong", "right"),
    [
        (A2, np.float16, np.float32, Mode.CAST_RINT, Mode.CAST_NONE),
        (A2, np.float16, np.int32, Mode.CAST_NONE, Mode.CAST_RINT),
        (A2, np.int64, np.int32, Mode.CAST_RINT, Mode.CAST_NONE),
        (A5, np.float16, BF16, Mode.CAST_NONE, Mode.CAST_RINT),
        (A5, np.float32, ml_dtypes.float8_e5m2, Mode.CAST_FLOOR, Mode.CAST_RINT),
    ],
)
def test_a_cast_in_a_mode_that_it_lacks_issues_nothing(hw, source, target, wrong, right):
    arrays = zeros(4, target), ramp(4, source)
    faulty = outcome(lambda dst, src: asc.cast(dst, src, wrong, 4), *arrays, hw=hw)
    assert faulty.kinds == ["illegal"]
    assert right.name in faulty.findings[0].remedy
    assert faulty.values == [0] * 4
    mended = outcome(lambda dst, src: asc.cast(dst, src, right, 4), *arrays, hw=hw)
    assert (mended.kinds, mended.values) == ([], [1, 2, 3, 4])


@BOTH
def test_every_cast_that_has_a_cost_has_its_modes(hw):
    chip = load_chip(hw)
    for source, cost in chip.casts.items():
        assert cost.cycles.keys() <= chip.cast_modes[source].keys()


def test_the_950_rounds_float16_by_truncate_and_not_by_cast():
    arrays = zeros(2, np.float16), np.float16([1.5, -1.5])
    faulty = outcome(lambda dst, src: asc.cast(dst, src, Mode.CAST_FLOOR, 2), *arrays)
    assert "truncate" in faulty.findings[0].remedy
    mended = outcome(lambda dst, src: asc.truncate(dst, src, Mode.CAST_FLOOR, 2), *arrays)
    assert (mended.kinds, mended.values) == ([], [1, -2])


@BOTH
def test_a_repeat_stride_wraps_in_its_field(hw):
    def rows(stride, times=2):
        params = Unary(1, 1, 1, stride)

        def call(dst, src):
            asc.abs(dst, src, 8, times, params)

        return outcome(call, zeros(16), ramp(2100), hw=hw)

    assert (rows(256).kinds, rows(256).values[8]) == (["illegal"], 1)
    assert (rows(255).kinds, rows(255).values[8]) == ([], 255 * 8 + 1)
    assert rows(256, times=1).kinds == []  # that step is never taken


@pytest.mark.parametrize(
    ("call", "most"),
    [
        (lambda d, s, n: asc.add(d, s, s, 16, 1, Binary(src1_blk_stride=n)), 255),
        (lambda d, s, n: asc.duplicate(s, 1, 8, 2, 1, n), 255),
        (lambda d, s, n: asc.copy(d, s, 8, 2, asc.CopyRepeatParams(1, 1, 1, n)), 4095),
    ],
)
def test_each_stride_has_its_own_width(call, most):
    def kinds(stride):
        return outcome(lambda d, s: call(d, s, stride), zeros(16), ramp(8 * most + 8)).kinds

    assert (kinds(most), kinds(most + 1)) == ([], ["illegal"])


def test_one_source_has_a_wide_block_stride():
    def call(dst, src):
        asc.abs(dst, src, 16, 1, Unary(src_blk_stride=300))

    assert compute(call, zeros(16), ramp(2408))[8] == 2401


@pytest.mark.parametrize(("lanes", "kinds"), [(9, ["illegal"]), (8, [])])
def test_a_destination_needs_a_block_stride_beyond_one_block(lanes, kinds):
    def call(dst, src):
        asc.abs(dst, src, lanes, 1, Unary(dst_blk_stride=0))

    assert outcome(call, zeros(64), ramp(64)).kinds == kinds


def fill_as_set(dst):
    asc.duplicate(dst, 1, 0, 1, 1, 8, is_set_mask=False)


@pytest.mark.parametrize(("hw", "lanes"), [(A2, 64), (A5, 8)])
def test_a_call_by_count_resets_the_mask_of_the_910b_each_time(hw, lanes):
    def call(dst, src):
        for _ in range(2):
            asc.set_vector_mask(8)
            asc.add(src, src, src, 64)
        fill_as_set(dst)
        asc.reset_mask()

    assert compute(call, zeros(64), ramp(64), hw=hw).sum() == lanes


@pytest.mark.parametrize(("hw", "mask", "lanes"), [(A2, 8, 8), (A5, 8, 64), (A5, [255, 0], 8)])
def test_only_a_bitmap_stays_set_on_the_950(hw, mask, lanes):
    def call(dst, src):
        asc.abs(src, src, mask, 1, Unary())
        fill_as_set(dst)

    assert sum(outcome(call, zeros(64), ramp(64), hw=hw).values) == lanes


def test_normal_mode_reads_a_count_as_a_bitmap():
    def call(dst):
        asc.set_vector_mask(5, asc.float32, asc.MaskMode.COUNTER)
        fill_as_set(dst)

    assert outcome(call, zeros(64), hw=A2).values[:5] == [1, 0, 1, 0, 0]


@pytest.mark.parametrize(("hw", "lanes"), [(A2, 200), (A5, 1)])
@pytest.mark.parametrize("is_set", [True, False])
def test_adds_by_count_may_take_the_length_that_is_set(hw, lanes, is_set):
    def call(dst):
        asc.set_mask_count()
        if is_set:
            asc.set_vector_mask(200, asc.float32, asc.MaskMode.COUNTER)
        asc.adds(dst, dst, 1, 1, is_set_mask=False)
        asc.set_mask_norm()
        asc.reset_mask()

    seen = outcome(call, zeros(256), hw=hw)
    if is_set or hw == A5:
        assert (seen.kinds, sum(seen.values)) == ([], lanes)
    else:
        assert seen.kinds == ["illegal"]


@BOTH
def test_copy_in_counter_mode_repeats_a_row(hw):
    def call(dst, src):
        asc.set_mask_count()
        asc.copy(dst, src, [100, 0], 3, asc.CopyRepeatParams(1, 1, 16, 0))
        asc.set_mask_norm()
        asc.reset_mask()

    rows = compute(call, zeros(384), ramp(100), hw=hw).reshape(3, 128)
    assert rows.tolist() == [[*range(1, 101), *[0] * 28]] * 3


@pytest.mark.parametrize(("mask", "kinds"), [(65, ["doubtful"]), (64, [])])
def test_a_mask_covers_a_repeat_at_most(mask, kinds):
    seen = outcome(lambda dst: asc.duplicate(dst, 1, mask, 1), zeros(128))
    assert (seen.kinds, sum(seen.values)) == (kinds, 64)


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (lambda d: asc.abs(d[8:], d, 64, 1, Unary()), ["race"]),
        (lambda d: asc.abs(d, d[8:], 64, 1, Unary()), ["race"]),
        (lambda d: asc.abs(d[8:], d, 64), ["race"]),
        (lambda d: asc.abs(d, d[8:], 64), ["doubtful"]),
        (lambda d: asc.abs(d, d, 64, 4, Unary()), []),
        (lambda d: asc.abs(d, d[64:], 64, 3, Unary()), []),
        (lambda d: asc.abs(d[8:], d, 32, 2, Unary(2, 2, 8, 8)), []),
        (lambda d: asc.abs(d, d, 64, 2, Unary(1, 1, 0, 0)), ["race"]),
        (lambda d: asc.add(d, d, d[64:], 64, 3, Binary(1, 1, 1, 0, 0, 8)), ["race"]),
        (lambda d: asc.div(d, d[64:], d, 64, 3, Binary(1, 1, 1, 0, 8, 0)), ["race"]),
        (lambda d: asc.add(d, d[64:], d, 64, 3, Binary(1, 1, 1, 0, 8, 0)), []),
        (lambda d: asc.axpy(d, d.reinterpret_cast(asc.float16), 2, 16), ["race"]),
        (lambda d: asc.cast(d.reinterpret_cast(asc.float16), d, Mode.CAST_NONE, 256), []),
    ],
)
def test_a_destination_is_a_source_or_is_apart_from_it(call, kinds):
    assert outcome(call, ramp(256), hw=A2).kinds == kinds


@pytest.mark.parametrize(("dtype", "kinds"), [(np.int16, ["race"]), (np.int32, [])])
def test_only_some_types_accumulate_across_repeats(dtype, kinds):
    def call(dst, src):
        asc.sub(dst, src, dst, 8, 3, Binary(1, 1, 1, 0, 1, 0))

    seen = outcome(call, zeros(8, dtype), np.full(64, 5, dtype), hw=A2)
    assert (seen.kinds, seen.values) == (kinds, [5] * 8)


@pytest.mark.parametrize(
    ("hw", "call", "wrong", "right"),
    [
        (A2, lambda d, s: asc.add_relu(d, s, s, 8), np.int32, np.int16),
        (A5, lambda d, s: asc.sub_relu(d, s, s, 8), BF16, np.int64),
        (A5, lambda d, s: asc.mul_add_dst(d, s, s, 8), np.int32, np.int64),
        (A5, lambda d, s: asc.fused_mul_add_relu(d, s, s, 8), BF16, np.float16),
        (A5, lambda d, s: asc.adds(d, s, 1, 8), np.uint16, np.uint8),
        (A5, lambda d, s: asc.add(d, s, s, 8, 1, Binary()), np.int8, np.int16),
        (A2, lambda d, s: asc.copy(d, s, 8, 1, asc.CopyRepeatParams()), np.int8, np.int16),
    ],
)
def test_types_go_by_call_and_form(hw, call, wrong, right):
    def kinds(dtype, **settings):
        return outcome(call, ramp(8, dtype), ramp(8, dtype), hw=hw, **settings).kinds

    assert (kinds(wrong), kinds(right), kinds(wrong, emulate=True)) == (["illegal"], [], [])


def test_a_refusal_says_whether_the_chip_or_the_model_lacks_the_types():
    def call(dst, src):
        asc.cast(dst, src, Mode.CAST_RINT, 8)

    with pytest.raises(perfmodel.Error, match="the model lacks it"):
        compute(call, zeros(8), ramp(8, np.float64), hw=A5)
    with pytest.raises(perfmodel.Error, match="cannot cast float64"):
        compute(call, zeros(8), ramp(8, np.float64), hw=A2)


@pytest.mark.parametrize(
    ("call", "dtype", "expected"),
    [
        (lambda d, s: asc.subs(d, 10, s, 2), np.float32, [9, 8]),
        (lambda d, s: asc.divs(d, s, 4, 2), np.float32, [0.25, 0.5]),
        (lambda d, s: asc.ands(d, s, 2, 2), np.int16, [0, 2]),
        (lambda d, s: asc.ors(d, 4, s, 2), np.int16, [5, 6]),
        (lambda d, s: asc.copy(d, s, 2), np.int16, [1, 2]),
    ],
)
def test_calls_that_only_the_950_has(call, dtype, expected):
    arrays = zeros(2, dtype), ramp(2, dtype)
    assert compute(call, *arrays, hw=A5).tolist() == expected
    assert outcome(call, *arrays, hw=A2).kinds == ["illegal"]


def test_the_950_negates_and_inverts_floats():
    assert compute(lambda d, s: asc.neg(d, s, 2), zeros(2), ramp(2)).tolist() == [-1, -2]
    inverted = compute(lambda d, s: asc.bitwise_not(d, s, 2), zeros(2), ramp(2))
    assert np.array_equal(inverted.view(np.uint32), ~ramp(2).view(np.uint32))


@BOTH
def test_float16_products_add_into_float32(hw):
    arrays = np.full(128, 0.5, np.float32), np.full(128, 300, np.float16)
    scaled = compute(lambda d, s: asc.axpy(d, s, 300, 64, 2, Unary(1, 1, 8, 4)), *arrays, hw=hw)
    squared = compute(lambda d, s: asc.mul_add_dst(d, s, s, 128), *arrays, hw=hw)
    assert scaled.tolist() == squared.tolist() == [90000.5] * 128


@pytest.mark.parametrize(("hw", "kinds", "lanes"), [(A2, ["doubtful"], 4), (A5, [], 8)])
def test_the_910b_counts_wide_logic_in_halves(hw, kinds, lanes):
    def call(dst, src):
        asc.bitwise_or(dst, src, src, 8)

    seen = outcome(call, zeros(8, np.int32), np.ones(8, np.int32), hw=hw)
    assert (seen.kinds, sum(seen.values)) == (kinds, lanes)


@pytest.mark.parametrize(
    ("hw", "bits", "kinds"),
    [(A2, 16, []), (A2, 17, ["illegal"]), (A5, 17, []), (A5, -1, ["illegal"])],
)
def test_a_shift_has_a_range(hw, bits, kinds):
    assert outcome(lambda d: asc.shift_left(d, d, bits, 8), ramp(8, np.int16), hw=hw).kinds == kinds


@pytest.mark.parametrize(
    ("hw", "kinds", "values"), [(A2, [], [1, 0, -1]), (A5, ["illegal"], [0, 0, -1])]
)
def test_only_the_910b_rounds_a_right_shift(hw, kinds, values):
    def call(tile):
        asc.shift_right(tile, tile, 5, 3, 1, Unary(), round_en=True)

    seen = outcome(call, np.int16([17, 15, -17]), hw=hw)
    assert (seen.kinds, seen.values) == (kinds, values)


@pytest.mark.parametrize(
    ("hw", "kib", "noted"), [(A2, 185, True), (A2, 184, False), (A5, 248, False)]
)
def test_buffers_in_the_top_of_ub_get_a_note(hw, kib, noted):
    result = launch(lambda: scratch(asc.uint8, kib * 1024), hw=hw)
    assert any("reserved-ubuf" in note for note in result.notes) == noted
