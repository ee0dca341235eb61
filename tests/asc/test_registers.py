"""What whole vector functions compute."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from perfmodel import asc
from perfmodel.asc import reg
from tests.support.workbench import compute, ramp, scratch, zeros

F32 = asc.float32
Load, Store, Pattern = reg.LoadDist, reg.StoreDist, reg.MaskPattern
X = np.random.default_rng(0).normal(size=512).astype(np.float32)


def run(function, output, *inputs):
    return compute(lambda *tiles: asc.vf_call(function, *tiles), output, *inputs)


def one_register(function, like, *inputs):
    """Return the register that `function` makes of some tiles."""
    output = np.zeros(256 // np.dtype(like).itemsize, like)
    return run(lambda y, *tiles: reg.store_align(y, function(*tiles)), output, *inputs)


@pytest.mark.parametrize(("rows", "columns"), [(1, 8), (2, 128), (3, 72), (5, 328)])
def test_softmax_keeps_its_statistics_in_registers(rows, columns):
    x = np.random.default_rng(1).normal(size=(rows, columns)).astype(np.float32)

    def registers(row):
        for step in reg.loop(asc.ceildiv(columns, 64)):
            yield row * columns + step * 64, reg.update_mask(columns - step * 64, F32)

    def softmax(y, x):
        for row in reg.loop(rows):
            peak, total = reg.duplicate(-np.inf, F32), reg.duplicate(0, F32)
            for at, mask in registers(row):
                peak = reg.max(peak, reg.load_align(x, at), mask=mask, merge=peak)
            peak = reg.duplicate(reg.reduce_max(peak))
            for at, mask in registers(row):
                power = reg.exp_sub(reg.load_align(x, at), peak, mask=mask)
                reg.store_align(y, power, at, mask=mask)
                total = reg.add(total, power)
            total = reg.duplicate(reg.reduce_sum(total))
            reg.local_mem_bar()
            for at, mask in registers(row):
                reg.store_align(y, reg.div(reg.load_align(y, at), total), at, mask=mask)

    wanted = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    assert_allclose(run(softmax, zeros(x.size), x.ravel()), wanted.ravel(), rtol=1e-5)


@pytest.mark.parametrize("counts", [(0, 2), (1, 1), (2, 3), (3, 0), (4, 2), (3, 5)])
def test_a_traced_loop_does_what_an_unrolled_one_does(counts):
    def function(loop, y, x):
        total, last = reg.duplicate(1, F32), reg.duplicate(2, F32)
        for outer in loop(counts[0]):
            for inner in loop(counts[1]):
                value = reg.load_align(x, outer * 64 + inner * 8)
                total = reg.add(reg.muls(total, 0.5), reg.mul(last, value))
                last = reg.adds(value, outer - 2 * inner)
            reg.store_align(y, total, 64 + outer * 64)
        reg.store_align(y, reg.sub(total, last))

    results = [
        run(lambda y, x, loop=loop: function(loop, y, x), zeros(320), X)
        for loop in (range, reg.loop)
    ]
    assert results[0].any()
    assert_array_equal(*results)


def test_each_iteration_sees_what_the_one_before_it_stored():
    def running_sum(y):
        for step in reg.loop(5):
            total = reg.add(reg.load_align(y, step * 64), reg.load_align(y, step * 64 + 64))
            reg.store_align(y, total, step * 64 + 64)
            reg.local_mem_bar()

    assert_array_equal(run(running_sum, ramp(384)), ramp(384).reshape(6, 64).cumsum(0).ravel())


WORDS = np.arange(1, 513, dtype=np.uint16)


@pytest.mark.parametrize(
    ("dist", "wanted"),
    [
        (Load.DIST_BRC_B16, np.ones(128)),
        (Load.DIST_US_B16, WORDS[:64].repeat(2)),
        (Load.DIST_DS_B16, WORDS[:256:2]),
        (Load.DIST_UNPACK_B16, WORDS[:64].astype(np.uint32).view(np.uint16)),
        (Load.DIST_UNPACK4_B8, WORDS.view(np.uint8)[:64].astype(np.uint32).view(np.uint16)),
        (Load.DIST_BLK, np.tile(WORDS[:16], 8)),
        (Load.DIST_E2B_B16, WORDS[:8].repeat(16)),
    ],
)
def test_loads_lay_elements_out(dist, wanted):
    assert_array_equal(one_register(lambda x: reg.load_align(x, dist=dist), "u2", WORDS), wanted)


@pytest.mark.parametrize(
    ("dist", "wanted"),
    [
        (Store.DIST_NORM_B32, WORDS[:10]),
        (Store.DIST_FIRST_ELEMENT_B16, WORDS[:1]),
        (Store.DIST_PACK_B32, WORDS[:10:2]),
        (Store.DIST_PACK4_B32, [0x0301, 0x0705, 0x09]),
    ],
)
def test_stores_write_only_their_lanes(dist, wanted):
    def function(y, x):
        reg.store_align(y, reg.load_align(x), mask=reg.update_mask(5, F32), dist=dist)

    result = run(function, zeros(128, "u2"), WORDS)
    assert_array_equal(result, np.pad(wanted, (0, 128 - len(wanted))))


def test_pairs_are_split_and_joined():
    def swapped(y, x):
        even, odd = reg.load_pair(x)
        reg.store_pair(y, odd, even)

    assert_array_equal(run(swapped, zeros(128), X), X[:128].reshape(-1, 2)[:, ::-1].ravel())


@pytest.mark.parametrize(
    ("shuffle", "wanted"),
    [
        (reg.interleave, X[:128].reshape(2, 64).T.ravel()),
        (reg.de_interleave, X[:128].reshape(64, 2).T.ravel()),
    ],
)
def test_interleaving(shuffle, wanted):
    def function(y, x):
        for half, value in enumerate(shuffle(reg.load_align(x), reg.load_align(x, 64))):
            reg.store_align(y, value, half * 64)

    assert_array_equal(run(function, zeros(128), X), wanted)


def test_casts_take_and_fill_one_part_of_each_lane():
    halves, one = X[:128].astype(np.float16), reg.RegLayout.ONE

    def odd(x, mask=None):
        return reg.cast(reg.load_align(x), F32, asc.RoundMode.CAST_NONE, layout=one, mask=mask)

    assert_array_equal(one_register(odd, "f4", halves), halves[1::2])
    masked = one_register(lambda x: odd(x, reg.update_mask(5, asc.half)), "f4", halves)
    assert_array_equal(masked, np.pad(halves[1:5:2], (0, 62)))
    narrow = one_register(lambda x: reg.cast(reg.load_align(x), asc.half, layout=one), "f2", X)
    assert_array_equal(narrow.reshape(64, 2).T, [np.zeros(64), halves[:64]])


def test_packing_and_unpacking():
    signed, high = np.arange(-64, 64, dtype=np.int16), reg.HighLowPart.HIGHEST
    assert_array_equal(
        one_register(lambda x: reg.unpack(reg.load_align(x)), "i4", signed), signed[:64]
    )
    wide = one_register(lambda x: reg.unpack(reg.load_align(x), high), "u4", WORDS)
    assert_array_equal(wide, WORDS[64:128])
    packed = one_register(lambda x: reg.pack(reg.load_align(x), high), "u1", signed)
    assert_array_equal(packed, np.pad(signed.astype(np.uint8), (128, 0)))


def test_reductions_leave_out_lanes_that_are_off():
    def reduced(call):
        return one_register(
            lambda x: call(reg.load_align(x), mask=reg.update_mask(20, F32)), "f4", X
        )

    least = reduced(reg.reduce_min)
    assert (least[0], least.view("u4")[1], least[2:].any()) == (
        X[:20].min(),
        X[:20].argmin(),
        False,
    )
    kept = np.pad(X[:20], (0, 44))
    blocks = reduced(lambda value, mask: reg.reduce_data_block("sum", value, mask=mask))
    assert_allclose(blocks, np.pad(kept.reshape(8, 8).sum(1), (0, 56)), atol=1e-6)
    assert_array_equal(reduced(reg.pair_reduce_elem), np.pad(kept[::2] + kept[1::2], (0, 32)))
    shorts = np.full(128, 30000, np.int16)
    assert one_register(lambda x: reg.reduce_sum(reg.load_align(x)), "i4", shorts)[0] == 3840000


@pytest.mark.parametrize(
    ("pattern", "lanes"),
    [
        (Pattern.VL3, [0, 1, 2]),
        (Pattern.M3, range(0, 64, 3)),
        (Pattern.Q, range(16)),
        (Pattern.ALLF, []),
    ],
)
def test_mask_patterns(pattern, lanes):
    ones = one_register(lambda: reg.duplicate(1, F32, mask=reg.create_mask(F32, pattern)), "f4")
    assert_array_equal(np.flatnonzero(ones), lanes)


def test_masks_are_computed_stored_and_loaded():
    def function(y, x, bits):
        value = reg.load_align(x)
        small = reg.compare(reg.abs(value), 1, asc.CMPMODE.LT)
        chosen = reg.bitwise_and(small, reg.bitwise_not(reg.compare(value, 0, asc.CMPMODE.LT)))
        reg.store_mask(bits, chosen, dist=reg.MaskDist.DIST_PACK)
        reg.local_mem_bar()
        mask = reg.load_mask(bits, dist=reg.MaskDist.DIST_US)
        reg.store_align(y, value, mask=mask)
        reg.store_align(y, reg.squeeze(value, mask), 64)

    result, chosen = run(function, zeros(128), X, zeros(32, "u1")), (X[:64] >= 0) & (X[:64] < 1)
    assert_array_equal(result[:64], X[:64] * chosen)
    assert_array_equal(result[64:], np.pad(X[:64][chosen], (0, 64 - chosen.sum())))


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("part", list(reg.HighLowPart))
def test_a_histogram_adds_the_lanes_that_are_on(part, cumulative):
    values = np.random.default_rng(3).integers(0, 256, 256, np.uint8)

    def counted(x):
        before, mask = reg.duplicate(5, asc.uint16), reg.update_mask(200, asc.uint8)
        return reg.histogram(before, reg.load_align(x), mask, part, cumulative=cumulative)

    counts = np.bincount(values[:200], minlength=256)
    halves = (counts.cumsum() if cumulative else counts).reshape(2, 128) + 5
    assert_array_equal(
        one_register(counted, "u2", values), halves[int(part is reg.HighLowPart.HIGHEST)]
    )


@pytest.mark.parametrize(("like", "offset"), [("u2", 15), ("u4", 3)])
def test_a_mask_from_the_bits_of_a_register(like, offset):
    bits = np.random.default_rng(4).integers(0, 256, 256, np.uint8)

    def chosen(x):
        value = reg.load_align(x)
        return reg.duplicate(1, value.dtype, mask=reg.mask_of_bits(value, offset))

    result = one_register(chosen, like, bits.view(like))
    assert_array_equal(
        result, np.unpackbits(bits, bitorder="little").reshape(-1, len(result))[offset]
    )


def test_gathers_and_scatters():
    order = np.random.default_rng(2).permutation(512).astype(np.uint32)

    def gathered(y, x, indexes):
        for step in reg.loop(8):
            reg.store_align(y, reg.gather(x, reg.load_align(indexes, step * 64)), step * 64)

    def scattered(y, x, indexes):
        for step in reg.loop(8):
            reg.scatter(y, reg.load_align(x, step * 64), reg.load_align(indexes, step * 64))

    assert_array_equal(run(gathered, zeros(512), X, order), X[order])
    assert_array_equal(run(scattered, zeros(512), X, order)[order], X)
    within = one_register(
        lambda x, i: reg.gather(reg.load_align(x), reg.load_align(i)), "f4", X, order
    )
    assert_array_equal(within, X[order[:64] % 64])

    def blocks(x):
        steps = reg.muls(reg.arange(0, asc.int32, descending=True), 32)
        return reg.gather_b(x, reg.reinterpret(steps, asc.uint32), mask=reg.update_mask(7, F32))

    wanted = np.pad(X.reshape(64, 8)[:56:-1].ravel(), (0, 8))
    assert_array_equal(one_register(blocks, "f4", X), wanted)


def test_blocks_with_a_stride():
    def function(y, x):
        mask = reg.update_mask(20, F32)
        reg.store_blocks(
            y, reg.load_blocks(x, block_stride=3, mask=mask), block_stride=2, mask=mask
        )

    wanted = zeros(48)
    wanted[:8], wanted[16:24], wanted[32:36] = X[:8], X[24:32], X[48:52]
    assert_array_equal(run(function, zeros(48), X), wanted)


def test_unaligned_streams_repack_rows():
    def function(y, x):
        stream = reg.unalign_reg()
        for row in reg.loop(7):
            stream = reg.store_unalign(y, reg.load(x, 1 + row * 11), stream, 5, row * 5)
        reg.store_unalign_post(stream)

    assert_array_equal(run(function, zeros(35), X), X[1:78].reshape(7, 11)[:, :5].ravel())


def test_one_function_serves_other_scalars_and_buffers():
    def scale(dst, src, factor):
        reg.store_align(dst, reg.muls(reg.load_align(src), factor))

    def twice(y, x):
        between = scratch(F32, 64)
        asc.vf_call(scale, between, x, 3)
        asc.vf_call(scale, y, between, -0.5)

    assert_array_equal(compute(twice, zeros(64), X), X[:64] * 3 * -0.5)
