"""The quantising casts, and int4."""

import numpy as np
import pytest
from outcomes import outcome
from workbench import A2, A5, compute, ramp, scratch, zeros

import perfmodel
from perfmodel import asc

Mode = asc.RoundMode
pytestmark = pytest.mark.parametrize("hw", [A2, A5])


@pytest.mark.parametrize(
    "convert", [lambda d, s: asc.cast(d, s, Mode.CAST_FLOOR, 2), lambda d, s: asc.cast_deq(d, s, 2)]
)
def test_int32_becomes_float16_by_the_latest_scale(hw, convert):
    def call(dst, src):
        for scale in (1, 0.25):
            asc.set_deq_scale(scale)
            convert(dst, src)

    arrays = zeros(2, np.float16), np.int32([-3, 100_000])
    assert compute(call, *arrays, hw=hw).tolist() == [-0.75, 24992]
    assert outcome(convert, *arrays, hw=hw).kinds == ["illegal"]


def test_a_computed_scale_costs_the_same_without_values(hw):
    def call(dst, src):
        asc.abs(dst, dst, 2)
        for _ in asc.range(20):
            asc.set_deq_scale(dst.get_value(0))
            asc.cast(dst, src, Mode.CAST_NONE, 2)

    arrays = ramp(2, np.float16), ramp(2, np.int32)
    full, timed = (outcome(call, *arrays, hw=hw, timing_only=each) for each in (False, True))
    assert timed.kinds == []
    assert timed.result.time_us == pytest.approx(full.result.time_us)


@pytest.mark.parametrize("half_block", [False, True])
def test_int16_is_quantised_into_half_of_each_block(hw, half_block):
    def call(dst, src):
        asc.set_deq_scale(0.5, -100, True)
        asc.cast_deq(dst, src, 144, False, half_block)

    source = np.resize(np.int16([5, 7, 400, 1000, -100, 0]), 144)
    blocks = compute(call, np.ones(288, np.int8), source, hw=hw).reshape(9, 2, 16)
    expected = np.resize([-98, -96, 100, 127, -128, -100], 144)
    assert np.array_equal(blocks[:, int(half_block)].reshape(-1), expected)
    assert (blocks[:, 1 - half_block] == 1).all()


def test_a_scale_keeps_ten_bits_and_a_product_nine(hw):
    def call(dst, src):
        asc.set_deq_scale(1 + 2**-10 - 2**-20, -50, False)
        asc.cast_deq(dst, src, 2, 1, asc.UnaryRepeatParams(), is_vec_deq=False, half_block=False)

    assert compute(call, zeros(2, np.uint8), np.int16([250, 300]), hw=hw).tolist() == [200, 205]


def test_a_table_gives_each_lane_of_a_block_its_scale(hw):
    def call(dst, src):
        info = asc.VdeqInfo(range(16), [1] * 16, [False] * 16)
        asc.set_deq_scale(scratch(asc.uint64, 16), info)
        asc.cast_deq(dst, src, count=32)

    seen = compute(call, zeros(64, np.uint8), np.full(32, 3, np.int16), hw=hw)
    assert seen[16:32].tolist() == seen[48:].tolist() == list(range(1, 48, 3))


@pytest.mark.parametrize(
    ("scale", "is_vec_deq", "kinds"),
    [
        ((1.0, 0, True), False, []),
        ((1.0, 0, True), True, ["illegal"]),
        ((1.0,), False, ["illegal"]),
        ((1.0, 0, False), False, ["illegal"]),
        ((1.0, 256, True), False, ["illegal"]),
    ],
)
def test_cast_deq_needs_a_scale_that_suits_it(hw, scale, is_vec_deq, kinds):
    def call(dst, src):
        asc.set_deq_scale(*scale)
        asc.cast_deq(dst, src, 16, is_vec_deq)

    assert outcome(call, zeros(32, np.int8), ramp(16, np.int16), hw=hw).kinds == kinds


@pytest.mark.parametrize(
    ("call", "source", "target", "expected"),
    [
        (asc.add_relu_cast, np.float16, np.int8, [127, 0, 4]),
        (asc.sub_relu_cast, np.int16, np.int8, [0, 0, 1]),
        (asc.add_relu_cast, np.float32, np.float16, [200, 0, 3.5]),
        (asc.mul_cast, np.float16, np.uint8, [255, 0, 2]),
    ],
)
def test_calls_that_combine_and_cast(hw, call, source, target, expected):
    left, right = np.array([100, -5, 2.5]).astype(source), np.array([100, 2, 1], source)
    assert (
        compute(lambda *x: call(*x, 3), zeros(3, target), left, right, hw=hw).tolist() == expected
    )
    with pytest.raises(perfmodel.Error, match=r"to int32\. It can run"):
        compute(lambda *x: call(*x, 3), zeros(3, np.int32), left, right, hw=hw)


@pytest.mark.parametrize("extent", [(2112,), (64, 33, asc.BinaryRepeatParams(dst_rep_stride=4))])
def test_add_deq_relu_overwrites_its_sources_on_the_910b(hw, extent):
    def call(dst, left, right):
        asc.set_deq_scale(0.5)
        asc.add_deq_relu(dst, left, right, *extent)

    arrays = zeros(2112, np.float16), ramp(2112, np.int32), np.full(2112, -100, np.int32)
    assert np.array_equal(compute(call, *arrays, hw=hw), np.maximum(ramp(2112) - 100, 0) / 2)
    left = compute(lambda a, d, b: call(d, a, b), arrays[1], arrays[0], arrays[2], hw=hw)
    assert np.array_equal(left, arrays[1]) == (hw == A5)


def pack(*extent):
    return lambda d, s: asc.cast(d.reinterpret_cast(asc.int4b_t), s, Mode.CAST_RINT, *extent)


@pytest.mark.parametrize("extent", [(256,), (128, 2, asc.UnaryRepeatParams(1, 1, 2, 8))])
def test_int4_lies_two_to_a_byte(hw, extent):
    source = np.resize(np.float16([1, -2, 100, -np.inf]), 256)
    packed = compute(pack(*extent), zeros(128, np.uint8), source, hw=hw)
    assert packed.tolist() == [0xE1, 0x87] * 64

    def unpack(d, s):
        asc.cast(d, s.reinterpret_cast(asc.int4b_t), Mode.CAST_NONE, 256)

    assert compute(unpack, zeros(256, np.float16), packed, hw=hw).tolist() == [1, -2, 7, -8] * 64


@pytest.mark.parametrize(
    ("extent", "kinds", "values"),
    [
        ((3,), ["illegal"], [0x21, 0]),
        (([0b1110, 0], 1, asc.UnaryRepeatParams()), ["illegal"], [0, 0x43]),
        (([0b1100, 0], 1, asc.UnaryRepeatParams()), [], [0, 0x43]),
    ],
)
def test_int4_is_cast_in_pairs(hw, extent, kinds, values):
    seen = outcome(pack(*extent), zeros(2, np.uint8), ramp(4, np.float16), hw=hw)
    assert (seen.kinds, seen.values) == (kinds, values)


@pytest.mark.parametrize(("filled", "kinds"), [(3, ["uninitialized"]), (4, [])])
def test_a_byte_of_int4_is_defined_only_if_both_its_lanes_are(hw, filled, kinds):
    def call(dst):
        source = scratch(asc.float16, 16)
        asc.duplicate(source, 1, filled)
        pack(16)(dst, source)

    assert outcome(call, zeros(2, np.uint8), hw=hw).kinds == kinds
