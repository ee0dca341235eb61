"""Comparisons, select and the comparison register."""

import numpy as np
import pytest
from outcomes import outcome
from workbench import A2, A5, compute, ramp, scratch, zeros

from perfmodel import asc

EQ, LT, GT = asc.CMPMODE.EQ, asc.CMPMODE.LT, asc.CMPMODE.GT
SAME_BITS, NUMBER, TENSOR = asc.SelMode
DENSE = asc.BinaryRepeatParams()
BOTH = pytest.mark.parametrize("hw", [A2, A5])
RANDOM_BITS = np.random.default_rng(0).integers(0, 256, 32, np.uint8)
CHOSEN = np.unpackbits(RANDOM_BITS, bitorder="little").astype(bool)


def sevens():
    return np.full(32, 7, np.uint8)


@pytest.mark.parametrize(
    ("hw", "count", "kinds", "second_repeat"),
    [
        (A2, 96, ["doubtful"], [7] * 8),
        (A2, 128, [], [255] * 8),
        (A5, 96, [], [255] * 4 + [0] * 4),
    ],
)
def test_the_910b_compares_whole_repeats_only(hw, count, kinds, second_repeat):
    seen = outcome(lambda d, s: asc.compare(d, s, s, EQ, count), sevens(), ramp(128), hw=hw)
    assert (seen.kinds, seen.values[:17]) == (kinds, [*[255] * 8, *second_repeat, 7])


@pytest.mark.parametrize(
    ("hw", "mask", "bits"),
    [(A2, 0, [255, 255]), (A2, [5, 0], [255, 255]), (A5, 11, [255, 7]), (A5, [0x205, 0], [5, 2])],
)
def test_only_the_950_masks_a_comparison(hw, mask, bits):
    def call(dst, src):
        asc.compare(dst, src, src, EQ, mask, 2, DENSE)

    seen = compute(call, sevens(), ramp(128), hw=hw).tolist()
    assert seen[:2] == seen[8:10] == bits


def test_the_910b_compares_int32_for_equality_unless_it_emulates():
    def against_three(mode, **settings):
        def call(dst, src):
            asc.compare_scalar(dst, src, 3, mode, 64)

        return outcome(call, sevens(), ramp(64, np.int32), hw=A2, **settings)

    faulty, equal, emulated = against_three(LT), against_three(EQ), against_three(LT, emulate=True)
    assert (faulty.kinds, faulty.values[0]) == (["illegal"], 0b100)
    assert (equal.kinds, equal.values[0]) == ([], 0b100)
    assert (emulated.kinds, emulated.values[0]) == ([], 0b011)
    assert emulated.result.time_us > equal.result.time_us
    assert any("int32 emulation" in note for note in emulated.result.notes)


@pytest.mark.parametrize(
    ("call", "wrong", "right"),
    [
        (lambda b, s: asc.compare(b, s, s, EQ, 64), np.uint16, np.int8),
        (lambda b, s: asc.compares(b, s, 1, EQ, 64), np.int8, np.uint8),
        (lambda b, s: asc.select(s, b, s, s, TENSOR, 64), np.int8, np.uint64),
    ],
)
def test_bits_have_their_types(call, wrong, right):
    assert outcome(call, zeros(32, wrong), ramp(64)).kinds == ["illegal"]
    assert outcome(call, zeros(32, right), ramp(64)).kinds == []


@pytest.mark.parametrize(
    ("hw", "kib", "kinds"), [(A2, 184, ["ub_overflow"]), (A2, 183, []), (A5, 247, [])]
)
def test_select_needs_the_top_of_the_910bs_ub(hw, kib, kinds):
    def call(tile, bits):
        asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, kib * 1024, 1024)
        asc.select(tile, bits, tile, 0, NUMBER, 64)

    assert outcome(call, ramp(64), RANDOM_BITS, hw=hw).kinds == kinds


def test_select_may_work_in_the_rest_of_ub():
    def call(tile, bits):
        asc.select(asc.pop_stack_buffer(asc.float32), bits, tile, 0, NUMBER, 64)

    assert outcome(call, ramp(64), RANDOM_BITS, hw=A2).kinds == []


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (lambda d, b: asc.select(d, b, d, 0, TENSOR, 64), ["illegal"]),
        (lambda d, b: asc.select(d, b, d, d, NUMBER, 64), ["illegal"]),
        (lambda d, b: asc.select(d, b, d, d, TENSOR, 0, 1, DENSE, False), ["doubtful"]),
        (lambda d, b: asc.select(d, b, d, d, TENSOR, 64, 1, DENSE), []),
    ],
)
def test_select_has_a_mode_for_its_operands_and_a_mask_of_its_own(call, kinds):
    assert outcome(call, ramp(64), RANDOM_BITS).kinds == kinds


@BOTH
def test_select_under_a_bitmap_leaves_other_lanes(hw):
    def call(d, b, s):
        asc.select(d, b, s, -1, NUMBER, [0x5555555555555555, 0], 2, DENSE)

    expected = np.where(CHOSEN[:128], ramp(128), -1) * (np.arange(128) % 2 == 0)
    assert np.array_equal(compute(call, zeros(128), RANDOM_BITS, ramp(128), hw=hw), expected)


@BOTH
def test_select_can_use_the_same_bits_in_every_repeat(hw):
    def call(dst, bits, src):
        asc.select(dst, bits, src, dst, SAME_BITS, 150)

    seen = compute(call, zeros(150), RANDOM_BITS, ramp(150), hw=hw, auto_sync=False)
    assert np.array_equal(seen, np.resize(CHOSEN[:64], 150) * ramp(150))


@BOTH
@pytest.mark.parametrize("timing_only", [False, True])
def test_a_comparison_into_the_register_steers_select(hw, timing_only):
    def call(dst, src):
        asc.compare(src, dst, GT, 64, DENSE)
        asc.select(dst, src, dst, 1, DENSE, SAME_BITS)

    seen = outcome(call, np.full(64, 20, np.float32), ramp(64), hw=hw, timing_only=timing_only)
    assert (seen.kinds, seen.result.verdict is not None) == ([], True)
    assert timing_only or seen.values == np.maximum(ramp(64), 20).tolist()


@BOTH
def test_the_register_can_be_stored(hw):
    def call(bits, left, right):
        asc.compare(src0=left, src1=right, cmp_mode=GT, mask=128, repeat_params=DENSE)
        asc.get_cmp_mask(bits)

    arrays = CHOSEN[:128].astype(np.float16), zeros(128, np.float16)
    assert compute(call, sevens(), *arrays, hw=hw).tolist() == [*RANDOM_BITS[:16], *[7] * 16]


@BOTH
def test_the_register_can_hold_a_number_or_the_address_of_the_bits(hw):
    def with_number(dst, bits, src):
        asc.set_cmp_mask(src[8:])
        asc.select(dst, bits, src, 2, DENSE)

    def with_address(dst, bits, src):
        address = scratch(asc.uint32, 8)
        asc.duplicate(address, bits.get_phy_addr(), 8)
        asc.set_cmp_mask(address)
        asc.select(dst, src, dst, 2, DENSE, TENSOR)

    for call, other in ((with_number, 9), (with_address, 0)):
        seen = compute(call, zeros(128), RANDOM_BITS, ramp(128), hw=hw)
        assert np.array_equal(seen, np.where(CHOSEN[:128], ramp(128), other))


@pytest.mark.parametrize(
    ("hw", "steps", "is_held"),
    [(A2, "", False), (A2, "set", True), (A2, "set select", False), (A5, "set select", True)],
)
def test_the_register_is_read_only_while_it_holds_a_mask(hw, steps, is_held):
    def call(bits, tile):
        if "set" in steps:
            asc.set_cmp_mask(bits)
        if "select" in steps:
            asc.select(tile, bits, tile, 0, NUMBER, 64)
        asc.get_cmp_mask(bits)

    assert ("illegal" not in outcome(call, sevens(), ramp(64), hw=hw).kinds) == is_held


@pytest.mark.parametrize(("barrier", "kinds"), [(False, ["race"]), (True, [])])
def test_the_register_needs_a_barrier_as_ub_does(barrier, kinds):
    def call(tile, bits):
        asc.set_cmp_mask(bits)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.select(tile, tile, tile, 1, DENSE, SAME_BITS)

    assert outcome(call, ramp(64), RANDOM_BITS, hw=A2, auto_sync=False).kinds == kinds
