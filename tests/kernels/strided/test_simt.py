"""SIMT functions: their values, their refusals, and what decides their time."""

import numpy as np
import pytest

import perfmodel
from perfmodel import asc
from perfmodel.asc import simt

SECTOR = 128


@asc.jit(index_bits=64)
def threads_kernel(x, y, body, count, threads, reserved):
    source, output = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    output.set_global_buffer(y)
    if reserved:
        asc.TPipe().init_buffer(asc.TBuf(), reserved)
    simt.call(body, source, output, count=count, threads=threads)


def launch(body, count=4096, threads=1024, reserved=0, **settings):
    x, y = np.arange(1 << 17, dtype=np.int32), np.zeros(min(count, 1 << 17), np.int32)
    with perfmodel.device(**settings):
        return threads_kernel[1](x, y, body, count, threads, reserved)


def picking(position):
    return lambda item, x, y: simt.store(y, item, simt.load(x, position(item)))


def bytes_read(position, **knobs):
    """Return what the loads ask of L2, given that the stores are dense."""
    result = launch(picking(position), **knobs)
    [step] = result.simulation.timeline.blocks[0].steps
    transfer = step.transfer
    return transfer.l2_bytes - result.outputs[0].nbytes


def test_arithmetic_and_where():
    def formula(item, value, where):
        row, column = divmod(item, 7)
        return where(~(column == 3) & (value > 9), abs(5 - value) * row, -(value >> 1) % 11)

    def body(item, x, y):
        simt.store(y, 99 - item, formula(item, simt.load(x, 3 * item), simt.where))

    items = np.arange(100)
    expected = formula(items, 3 * items, np.where)[::-1]
    np.testing.assert_array_equal(launch(body, 100).outputs[0], expected)


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (1, 128), (2, 256), (32, 4096)])
def test_a_warp_asks_for_each_sector_once(stride, sectors):
    assert bytes_read(lambda item: item * stride) == sectors * SECTOR


def test_scattered_loads_take_longer_even_from_the_cache():
    def time(position):
        return launch(picking(position), 1 << 14).time_us

    assert time(lambda item: item % 32 * 32) > 2 * time(lambda item: item % 32)


def test_the_cache_is_what_the_buffers_leave_of_ub():
    def revisit(item):
        return item % 512 * 32  # 64 KiB of sectors, eight times over

    assert bytes_read(revisit) == 512 * SECTOR
    assert bytes_read(revisit, reserved=216 << 10) == 8 * 512 * SECTOR
    with pytest.raises(perfmodel.HazardError, match="leave 32736 B of UB for the SIMT cache"):
        launch(picking(revisit), reserved=(216 << 10) + 32)


def test_more_threads_hide_more_latency():
    few, many = (launch(picking(lambda item: item), threads=n).time_us for n in (64, 2048))
    assert few > 2 * many


def test_dividing_by_a_constant_is_cheaper():
    def time(divisor):
        return launch(lambda item, x, y: simt.store(y, item, item // divisor(item + 1))).time_us

    assert time(lambda varying: varying) > time(lambda varying: 7)


def test_threads_collide_on_the_banks_of_ub():
    def time(stride):
        def body(item, x, y):
            local = asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, 0, 4096)
            simt.store(local, item % 32 * stride, 1)

        return launch(body).time_us

    assert time(128) > time(1) == time(2)


@pytest.mark.parametrize(
    ("body", "knobs", "words"),
    [
        (picking(lambda item: item), {"hw": "ascend910b1"}, "has no SIMT"),
        (picking(lambda item: item), {"threads": 4096}, "1 to 2048 threads"),
        (picking(lambda item: item), {"count": simt.MOST_ITEMS + 1}, "Split it"),
        (picking(lambda item: item / 2), {}, "not a whole number"),
        (picking(lambda item: item if item > 3 else 0), {}, "cannot branch"),
        (picking(lambda item: item * 64), {}, "reaches byte"),
        (lambda item, x, y: simt.load(x, item), {}, "stores nothing"),
        (lambda item, x, y: simt.store(y, item // 2, item), {}, "work items 0 and 1"),
        (lambda item, x, y: (simt.store(y, item, 1), simt.load(y, 0)), {}, "loads what it has"),
    ],
)
def test_refusals(body, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        launch(body, **knobs)


def test_threads_may_share_an_element_if_they_agree():
    result = launch(lambda item, x, y: simt.store(y, item // 2, item // 2), 8)
    assert result.outputs[0].tolist() == [0, 1, 2, 3, 0, 0, 0, 0]
