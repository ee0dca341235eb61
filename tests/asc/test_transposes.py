"""Transposing squares, lists of blocks, and images."""

import numpy as np
import pytest
from workbench import A2, A5, compute, kinds_of, launch, load, ramp, scratch, store, zeros

from perfmodel import asc

TO_LAST, TO_FIRST = asc.TransposeType.TRANSPOSE_NCHW2NHWC, asc.TransposeType.TRANSPOSE_NHWC2NCHW


def rows(tile, pitch):
    return [tile[row * pitch] for row in range(16)]


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_square_is_transposed_in_place(hw):
    x = ramp(256, np.int16)
    assert np.array_equal(
        compute(lambda tile: asc.transpose(tile, tile), x, hw=hw), x.reshape(16, 16).T.ravel()
    )


@pytest.mark.parametrize(
    ("dtype", "start", "kinds"),
    [(np.int16, 256, []), (np.int16, 16, ["race"]), (np.float32, 256, ["illegal"])],
)
def test_what_a_square_asks_for(dtype, start, kinds):
    def body(x):
        tile = load(x)
        asc.transpose(tile[start:], tile)

    assert kinds_of(body, ramp(512, dtype)) == kinds


def as_addresses(tiles):
    return [tile.get_phy_addr() for tile in tiles]


def as_table(tiles):
    table = scratch(asc.uint64, 16)
    for row, address in enumerate(as_addresses(tiles)):
        table.set_value(row, address)
    return table


@pytest.mark.parametrize("form", [list, as_addresses, as_table])
def test_repeats_transpose_a_wide_matrix(form):
    def call(dst, src):
        params = asc.TransDataTo5HDParams(repeat_times=3, dst_rep_stride=16, src_rep_stride=1)
        asc.trans_data_to_5hd(form(rows(dst, 16)), form(rows(src, 48)), params)

    x = ramp(768, np.float16)
    assert np.array_equal(
        compute(call, zeros(768, np.float16), x, hw=A2), x.reshape(16, 48).T.ravel()
    )


def test_a_column_of_32_bit_elements_fills_two_blocks():
    def call(dst, src):
        pairs = [dst[row // 2 * 32 + row % 2 * 8] for row in range(16)]
        asc.trans_data_to_5hd(pairs, rows(src, 8), asc.TransDataTo5HDParams())

    result = compute(call, zeros(256), ramp(128)).reshape(8, 32)
    assert np.array_equal(result[:, :16], ramp(128).reshape(16, 8).T)
    assert not result[:, 16:].any()


def test_8_bit_elements_take_half_blocks():
    def call(dst, src):
        asc.trans_data_to_5hd(rows(dst, 32), rows(src, 32), asc.TransDataTo5HDParams(True, False))

    x = np.random.default_rng(0).integers(1, 255, 512, np.uint8)
    result = compute(call, zeros(512, np.uint8), x).reshape(16, 32)
    assert np.array_equal(result[:, 16:], x.reshape(16, 32)[:, :16].T)
    assert not result[:, :16].any()


@pytest.mark.parametrize(("stride", "kinds"), [(0, []), (16, ["out_of_bounds"])])
def test_a_single_repeat_takes_its_stride_first(stride, kinds):
    def body(x):
        src, params = load(x), asc.TransDataTo5HDParams(dst_rep_stride=stride)
        asc.trans_data_to_5hd(rows(scratch(asc.int16, 256), 16), rows(src, 16), params)

    assert kinds_of(body, ramp(256, np.int16)) == kinds


@pytest.mark.parametrize(("refills", "is_clean"), [(True, True), (False, False)])
def test_a_tensor_of_addresses_serves_once(refills, is_clean):
    def body(x):
        src, dst = load(x), scratch(asc.int16, 256)
        tables = [as_table(rows(each, 16)) for each in (dst, src)]
        asc.trans_data_to_5hd(*tables, asc.TransDataTo5HDParams())
        if refills:
            tables = [as_table(rows(each, 16)) for each in (dst, src)]
        asc.trans_data_to_5hd(*tables, asc.TransDataTo5HDParams())

    assert (kinds_of(body, ramp(256, np.int16)) == []) == is_clean


@pytest.mark.parametrize(("stored", "kinds"), [(8, []), (16, ["uninitialized"])])
def test_unwritten_columns_become_rows(stored, kinds):
    def body(out):
        src, dst = scratch(asc.int16, 256), scratch(asc.int16, 256)
        asc.duplicate(src, 1, 8, 16, 1, 1)
        asc.transpose(dst, src)
        store(out, dst, 16 * stored)

    assert kinds_of(body, zeros(256, np.int16)) == kinds


@pytest.mark.parametrize("order", [range(16), [1, 0, *range(2, 16)]], ids=["even", "uneven"])
def test_rows_in_one_bank_group_take_longer(order):
    def time(pitch):
        def body():
            src, dst = scratch(asc.int16, 8192), scratch(asc.int16, 4096)
            params = asc.TransDataTo5HDParams(False, False, 16, 16, 1)
            asc.trans_data_to_5hd(rows(dst, 16), [src[row * pitch] for row in order], params)

        return launch(body, hw=A2, timing_only=True).time_us

    assert time(256) > time(272)


@pytest.mark.parametrize("kind", [TO_LAST, TO_FIRST])
@pytest.mark.parametrize(
    ("dtype", "channels", "pixels"),
    [(np.uint8, 3, 32), (np.float16, 3, 32), (np.float32, 3, 24), (np.int16, 1, 16)],
)
def test_images_change_their_order(kind, dtype, channels, pixels):
    def call(dst, src):
        params = asc.TransposeParamsExt(2, channels, 2, pixels // 2, kind)
        asc.transpose(dst, src, scratch(asc.uint8, 7168), params)

    x = ramp(2 * channels * pixels, dtype)
    shape = (2, channels, pixels) if kind is TO_LAST else (2, pixels, channels)
    assert np.array_equal(
        compute(call, np.zeros_like(x), x, hw=A2), x.reshape(shape).transpose(0, 2, 1).ravel()
    )


@pytest.mark.parametrize(
    ("sizes", "kind", "room", "kinds"),
    [
        ((1, 2, 4, 4), TO_LAST, 2048, []),
        ((1, 2, 4, 4), TO_FIRST, 2048, ["out_of_bounds"]),
        ((1, 2, 3, 4), TO_LAST, 2048, ["illegal"]),
        ((1, 2, 4, 4), asc.TransposeType.TRANSPOSE_ND2ND_B16, 2048, ["illegal"]),
    ],
)
def test_what_images_ask_for(sizes, kind, room, kinds):
    def body(x):
        src, dst = load(x), scratch(asc.int16, 32)
        asc.transpose(dst, src, scratch(asc.uint8, room), asc.TransposeParamsExt(*sizes, kind))

    assert kinds_of(body, ramp(32, np.int16)) == kinds
