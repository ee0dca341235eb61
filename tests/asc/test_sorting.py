"""Sorting and merging records of a key and an index."""

import numpy as np
import pytest
from workbench import A2, A5, compute, kinds_of, launch, load, scratch, store, zeros

import perfmodel
from perfmodel import asc

RECORD = np.dtype([("key", np.float32), ("index", np.uint32)])


def records(*keys):
    return np.array([(key, number) for number, key in enumerate(keys)], RECORD).view(np.float32)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sort32_lays_out_records_and_keeps_ties_in_order(dtype):
    keys = np.random.default_rng(0).integers(-4, 4, 64).astype(dtype)
    keys[5], keys[9] = -np.inf, np.inf
    empty = zeros(512 // keys.itemsize, dtype)
    result = compute(lambda *x: asc.sort32(*x, 2), empty, keys, np.arange(64, dtype=np.uint32))
    expected = sorted(range(64), key=lambda index: (index // 32, -keys[index]))
    assert result.view(np.uint32)[1::2].tolist() == expected
    assert np.array_equal(result[:: 8 // keys.itemsize], keys[expected])


@pytest.mark.parametrize(
    ("hw", "dtype", "times"),
    [
        (A2, np.float32, 1),
        (A2, np.float32, 5),
        (A2, np.float16, 15),
        (A5, np.float16, 7),
        (A5, np.float32, 21),
    ],
)
def test_a_full_sort(hw, dtype, times):
    count = 32 * times

    def body(x, order):
        keys, indexes = load(x), scratch(asc.uint32, 2 * count)
        result, tmp = (scratch(x.dtype, 2 * asc.get_sort_len(count, x.dtype)) for _ in range(2))
        asc.create_vec_index(indexes.reinterpret_cast(asc.int32), 0, count)
        prepared = asc.LocalTensor(x.dtype)
        asc.concat(prepared, keys, tmp, 2 * times)
        asc.sort(result, prepared, indexes, tmp, times, is_full_sort=True)
        asc.extract(keys, indexes, result, times)
        store(x, keys)
        store(order, indexes)

    given = np.random.default_rng(times).integers(-99, 99, count).astype(dtype)
    x, order = given.copy(), zeros(count, np.uint32)
    assert launch(body, x, order, hw=hw).findings == []
    assert order.tolist() == sorted(range(count), key=lambda index: -given[index])
    assert np.array_equal(x, given[order])


@pytest.mark.parametrize(
    ("hw", "room", "kinds"), [(A2, 1, ["out_of_bounds"]), (A2, 2, []), (A5, 1, [])]
)
def test_the_910b_extracts_twice_the_indexes_of_float16(hw, room, kinds):
    def body(x):
        asc.extract(scratch(asc.half, 32), scratch(asc.uint32, 32 * room), load(x), 1)

    assert kinds_of(body, zeros(128 * room, np.float16), hw=hw) == kinds


@pytest.mark.parametrize(
    ("keys", "stored", "kinds"),
    [(32, "keys", []), (32, "indexes", ["uninitialized"]), (24, "keys", ["uninitialized"])],
)
def test_indexes_may_be_unwritten_if_only_keys_are_used(keys, stored, kinds):
    def body(out):
        tiles = {"keys": scratch(asc.float32, 32), "indexes": scratch(asc.uint32, 32)}
        result = scratch(asc.float32, 64)
        asc.duplicate(tiles["keys"], 1, keys)
        asc.sort32(result, *tiles.values(), 1)
        asc.extract(*tiles.values(), result, 1)
        store(out, tiles[stored].reinterpret_cast(asc.float32), 8)

    assert kinds_of(body, zeros(8)) == kinds


def test_a_merge_can_stop_at_the_end_of_a_list():
    def call(dst, src):
        given = [0] * 4
        lists = asc.MrgSortSrcList(asc.float32, src, src[6], src[10])
        asc.mrg_sort(dst, lists, [3, 2, 2, 0], given, 0b111, 1, True)
        assert given == [2, 2, 1, 0]
        assert asc.get_mrg_sort_result() == (2, 2, 1, 0)

    result = compute(call, zeros(14), records(9, 6, 1, 8, 6, 7, 6)).view(RECORD)
    assert result.tolist() == [(9, 0), (8, 3), (7, 5), (6, 1), (6, 4), (0, 0), (0, 0)]


def test_a_merge_does_not_sort_its_lists():
    def call(dst, src):
        lists = asc.MrgSortSrcList(asc.float32, src, src[4])
        asc.mrg_sort(dst, lists, params=asc.MrgSort4Info([2, 2], valid_bit=3))

    assert compute(call, zeros(8), records(1, 9, 5, 0))[::2].tolist() == [5, 1, 9, 0]


@pytest.mark.parametrize(
    ("info", "start", "kinds"),
    [
        (asc.MrgSort4Info([2] * 4, repeat_times=2), 32, []),
        (asc.MrgSort4Info([2, 2, 2, 1], repeat_times=2), 32, ["illegal"]),
        (asc.MrgSort4Info([2] * 4, valid_bit=1), 32, ["illegal"]),
        (asc.MrgSort4Info([2] * 4), 8, ["race"]),
    ],
)
def test_what_a_merge_asks_for(info, start, kinds):
    def body(x):
        tile = load(x)
        asc.mrg_sort(
            tile[start], asc.MrgSortSrcList(x.dtype, *(tile[4 * n] for n in range(4))), info
        )

    assert kinds_of(body, zeros(64)) == kinds


def test_the_result_of_no_merge_is_undefined():
    assert kinds_of(asc.get_mrg_sort_result) == ["illegal"]


def test_where_a_merge_of_computed_keys_stops_needs_values():
    def body():
        tile, dst = scratch(asc.float32, 16), scratch(asc.float32, 16)
        asc.duplicate(tile, 0, 16)
        asc.mrg_sort(
            dst, asc.MrgSortSrcList(asc.float32, tile, tile[8]), asc.MrgSort4Info([4, 4], True, 3)
        )

    with pytest.raises(perfmodel.Error, match="Run with values"):
        launch(body, timing_only=True)


@pytest.mark.parametrize("dtype", [asc.float16, asc.float32])
def test_sorting_takes_two_keys_a_cycle(dtype):
    def cycles(times):
        def body():
            tiles = scratch(dtype, 2048), scratch(dtype, 512), scratch(asc.uint32, 512)
            asc.sort32(*tiles, times)

        return launch(body, hw=A2, timing_only=True).cycles

    assert cycles(12) - cycles(2) == pytest.approx(10 * 32 / 2, abs=1)
