import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import A2, A5, drain, kinds_of, launch, load, ramp, scratch, store, zeros

import perfmodel
from perfmodel import asc

X = ramp(512, np.int32)
JUNK = -1


def copied_in(copy, size, hw=A5):
    """Return a tile, zero at first, after ``copy(tile, x)``."""

    def body(x, y):
        tile = load(y)
        copy(tile, x)
        store(y, tile)

    y = zeros(size, np.int32)
    findings = launch(body, X, y, check="warn", hw=hw).findings
    assert [finding.kind for finding in findings] == ["uninitialized"] * (JUNK in y)
    return y.tolist()


def copied_out(copy, size):
    y = zeros(size, np.int32)
    launch(lambda x, y: copy(y, load(x)), X, y)
    return y.tolist()


def padded(*args, **kwargs):
    return lambda dst, src: asc.data_copy_pad(dst, src, *args, **kwargs)


def test_bursts_have_gaps_in_blocks_in_every_direction():
    def copy(dst, src):
        asc.data_copy(dst, src, asc.DataCopyParams(2, 1, src_stride=2, dst_stride=1))

    expected = [*X[:8], *[0] * 8, *X[24:32]]
    assert copied_in(copy, 24) == copied_out(copy, 24) == expected
    assert copied_in(lambda tile, x: copy(tile, load(x)), 24) == expected


@pytest.mark.parametrize(
    ("padding", "first", "second"),
    [
        (None, [1, 2, 3, 1, 1, 1, 1, 1], [5, 6, 7, 5, 5, 5, 5, 5]),
        ((True, 2, 1, 9), [9, 9, 1, 2, 3, 9, 9, 9], [9, 9, 5, 6, 7, 9, 9, 9]),
        ((False, 1, 0, 9), [JUNK, 1, 2, 3, *[JUNK] * 4], [JUNK, 5, 6, 7, *[JUNK] * 4]),
    ],
)
def test_each_burst_fills_whole_blocks_coming_in(padding, first, second):
    params = asc.DataCopyExtParams(2, 12, src_stride=4, dst_stride=1)
    pad = padding and asc.DataCopyPadExtParams(asc.int32, *padding)
    assert copied_in(padded(params, pad), 24) == [*first, *[0] * 8, *second]


def test_only_the_bytes_asked_for_go_out():
    params = asc.DataCopyExtParams(2, 12, src_stride=1, dst_stride=4)
    assert copied_out(padded(params), 8) == [1, 2, 3, 0, 17, 18, 19, 0]


def test_a_negative_gap_reads_the_same_burst_again():
    params = asc.DataCopyExtParams(2, 32, src_stride=-32)
    assert copied_in(padded(params), 16) == [*X[:8], *X[:8]]


def test_compact_mode_packs_bursts():
    inward, outward = asc.DataCopyExtParams(2, 12, 4, 0), asc.DataCopyExtParams(2, 12, 0, 4)
    assert copied_in(padded(inward, compact=True), 8) == [1, 2, 3, 5, 6, 7, 1, 1]
    assert copied_out(padded(outward, compact=True), 8) == [1, 2, 3, 0, 4, 5, 6, 0]


def test_compact_mode_pads_only_after_the_last_burst():
    copy = padded(asc.DataCopyExtParams(2, 12), asc.DataCopyPadParams(True, 2, 8, 99), compact=True)
    assert copied_in(copy, 16) == [*X[:6], 99, 99, *[0] * 8]


@pytest.mark.parametrize(("hw", "tail"), [(A2, 1), (A5, 9)])
def test_is_pad_alone_fills_a_ragged_tail_on_the_950_only(hw, tail):
    copy = padded(asc.DataCopyExtParams(1, 12), asc.DataCopyPadExtParams(asc.int32, True, 0, 0, 9))
    assert copied_in(copy, 8, hw) == [1, 2, 3, *[tail] * 5]


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_padding_value_set_beforehand_lasts_until_a_copy_brings_its_own(hw):
    def copy(tile, x):
        asc.set_pad_value(7)
        for start, is_pad in ((0, False), (8, True), (16, False)):
            pad = asc.DataCopyPadExtParams(asc.int32, is_pad, 1, 0, 9)
            asc.data_copy_pad(tile[start:], x, asc.DataCopyExtParams(1, 28), pad)

    assert copied_in(copy, 24, hw) == [7, *X[:7], 9, *X[:7], 9, *X[:7]]


def test_the_short_padding_record_holds_the_bits_of_a_float():
    def body(x, y):
        tile = scratch(asc.float32, 8)
        pad = asc.DataCopyPadParams(True, 0, 7, 0xFF800000)
        asc.data_copy_pad(tile, x, asc.DataCopyParams(1, 4), pad)
        store(y, tile)

    y = zeros(8)
    launch(body, ramp(8), y)
    assert y.tolist() == [1, *[-np.inf] * 7]


def test_one_burst_has_no_gap():
    assert copied_in(padded(asc.DataCopyExtParams(1, 32, -64, -1)), 8, A2) == X[:8].tolist()


def test_a_subscript_is_a_view():
    assert copied_in(lambda tile, x: asc.data_copy(tile[8], x[3], 8), 16) == [*[0] * 8, *X[3:11]]


def test_a_count_of_int4_is_one_of_bytes():
    def body(x, y):
        tile, packed = load(y), asc.GlobalTensor()
        packed.set_global_buffer(x.get_phy_addr().reinterpret_cast(asc.int4b_t))
        asc.data_copy(tile.reinterpret_cast(asc.int4b_t), packed, 32)
        store(y, tile)

    y = zeros(16, np.int32)
    launch(body, X, y)
    assert y.tolist() == [*X[:8], *[0] * 8]


def test_slices_in_and_out():
    wide = [asc.SliceInfo(16, 70, 7, 3, 87), asc.SliceInfo(0, 2, 1, 1, 3)]
    packed = [asc.SliceInfo(0, 47, 0, 3, 48), asc.SliceInfo(0, 1, 0, 1, 2)]
    chosen = np.arange(3 * 87).reshape(3, 87)[::2, np.r_[16:40, 47:71]].ravel()
    assert copied_in(lambda *pair: asc.data_copy(*pair, packed, wide, 2), 96) == X[chosen].tolist()
    expected = zeros(3 * 87, np.int32)
    expected[chosen] = X[:96]
    assert copied_out(lambda *pair: asc.data_copy(*pair, wide, packed, 2), 261) == expected.tolist()


def test_a_loop_mode_binds_every_copy_in_its_direction_until_it_is_reset():
    def copy(dst, src):
        asc.set_loop_mode_para(asc.LoopModeParams(2, 1, 128, 32), asc.DataCopyMVType.OUT_TO_UB)
        asc.data_copy(dst, src, 8)
        asc.data_copy_pad(dst[16:], src[8:], asc.DataCopyExtParams(1, 32))
        asc.reset_loop_mode_para(asc.DataCopyMVType.OUT_TO_UB)
        asc.data_copy(dst[32:], src, 8)

    assert copied_in(copy, 48) == [*X[:8], *X[32:40], *X[8:16], *X[40:48], *X[:8], *[0] * 8]
    assert copied_out(copy, 48) == [*X[:8], *[0] * 8, *X[8:16], *[0] * 8, *X[:8], *[0] * 8]


def test_setting_an_atomic_type_turns_the_last_kind_of_atomic_on():
    def body(x, y):
        tile = load(x)
        asc.set_atomic_max(asc.float32)
        asc.set_atomic_none()
        asc.set_atomic_type(asc.int32)
        asc.data_copy(y, tile, 8)
        asc.set_atomic_none()

    y = np.full(8, 4, np.int32)
    launch(body, X, y)
    assert y.tolist() == [4, 4, 4, 4, 5, 6, 7, 8]


def test_an_atomic_copy_combines_in_the_type_that_was_set():
    def body(x, y):
        tile = load(x)
        asc.set_atomic_add(asc.int32)
        asc.data_copy(y, tile, 8)
        asc.set_atomic_none()

    y = ramp(8)
    assert kinds_of(body, ramp(8), y) == ["illegal"]
    assert np.array_equal(y.view(np.int32), 2 * ramp(8).view(np.int32))


@pytest.mark.parametrize(
    ("loop", "words"),
    [
        (asc.LoopModeParams(-2), "loop -2 times"),
        (asc.LoopModeParams(2, 1, 0, 4), "multiples of 32"),
    ],
)
def test_loops_that_cannot_be_are_refused(loop, words):
    with pytest.raises(perfmodel.Error, match=words):
        copied_in(padded(asc.DataCopyExtParams(1, 32), loop=loop), 8)


def test_loop_mode_wraps_two_loops_round_a_copy():
    def copy(dst, src):
        loop = asc.LoopModeParams(3, 2, 128, 32, 32, 96)
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, 32), loop=loop)

    expected = X[:96].reshape(3, 4, 8)[:, :2].transpose(1, 0, 2).ravel().tolist()
    assert copied_in(copy, 48) == copied_out(copy, 48) == expected


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(1, 4), st.integers(0, 20), st.integers(0, 2), st.integers(0, 2)),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_nddma_is_a_strided_view_with_padding(axes, is_nearest):
    sizes, strides, lefts, rights = zip(*axes, strict=True)
    view = np.lib.stride_tricks.as_strided(X, sizes, [stride * 4 for stride in strides])
    mode = {"mode": "edge"} if is_nearest else {"constant_values": -7}
    expected = np.pad(view, list(zip(lefts, rights, strict=True)), **mode)
    dense = [int(np.prod(expected.shape[axis + 1 :])) for axis in range(len(axes))]
    params = asc.NdDmaParams(*(each[::-1] for each in (strides, dense, sizes, lefts, rights)), -7)
    params.is_nearest_value_mode = is_nearest
    assert (
        copied_in(lambda *pair: asc.data_copy(*pair, params), expected.size)
        == expected.ravel().tolist()
    )


def test_empty_copies_do_nothing():
    def copy(tile, x):
        asc.data_copy(tile, x, 0)
        asc.data_copy(tile, x, asc.DataCopyParams(0, 1))
        asc.data_copy_pad(tile, x, asc.DataCopyExtParams(1, 0))

    assert copied_in(copy, 8) == [0] * 8


@pytest.mark.parametrize(
    ("ub_offset", "gm_offset", "kinds"),
    [
        (8, 9, []),
        (16, 0, ["out_of_bounds"]),
        (-8, 0, ["out_of_bounds"]),
        (1, 0, ["misaligned"]),
        (0, 10, ["out_of_bounds"]),
        (0, -1, ["out_of_bounds"]),
    ],
)
@pytest.mark.parametrize("form", [8, asc.DataCopyParams(1, 1)])
def test_bounds_and_alignment(ub_offset, gm_offset, kinds, form):
    def body(x):
        asc.data_copy(scratch(asc.int32, 16)[ub_offset:], x[gm_offset:], form)
        drain()

    assert kinds_of(body, X[:17]) == kinds


def test_a_tensor_that_bypasses_l2_is_read_from_hbm_again():
    def cycles(mode):
        def body(x):
            x.set_l2_cache_hint(mode)
            for _ in range(4):
                load(x[0:])

        return launch(body, X).cycles

    assert cycles(asc.CacheMode.CACHE_MODE_DISABLE) > cycles(asc.CacheMode.CACHE_MODE_NORMAL)


@pytest.mark.parametrize(
    ("hint", "are_cached"),
    [
        (None, [False, True]),
        (asc.CacheMode.CACHE_MODE_NORMAL, [True, True]),
        (asc.CacheMode.CACHE_MODE_DISABLE, [False, False]),
    ],
)
def test_l2_bypass_follows_the_buffer_and_a_hint_stays_with_the_tensor(hint, are_cached):
    @asc.jit
    def kernel(x, y):
        tensor = asc.GlobalTensor()
        if hint is not None:
            tensor.set_l2_cache_hint(hint)
        for address in (x, y):
            tensor.set_global_buffer(address)
            load(tensor)
            load(tensor)

    host = perfmodel.operator()(lambda target, x: perfmodel.Launch(kernel, 1, [x]))
    trace = perfmodel.run(host, shapes=[(512,)], l2_bypass="inputs", timing_only=True).trace
    assert (trace.hbm_read_bytes[1::2] == 0).tolist() == are_cached
