"""What a board asks of a reduction: each rule once broken and once kept."""

import numpy as np
import pytest
from workbench import A2, A5, copy_exactly, flag, kinds_of, launch, scratch, zeros

from perfmodel import asc

F16, F32 = asc.float16, asc.float32


def ones(count=4096, dtype=F32):
    tile = scratch(dtype, count)
    asc.duplicate(tile, 1, count)
    return tile


def out(count=64, dtype=F32):
    return scratch(dtype, count)


def in_counter_mode(call):
    source = ones()
    asc.set_mask_count()
    asc.set_vector_mask(0, 100)
    call(out(), source)
    asc.set_mask_norm()
    asc.reset_mask()


def sum_into_source(first):
    tile = ones()
    asc.whole_reduce_sum(tile[first:], tile, 64, 4, 1, 1, 8)


def read_back(dtype):
    asc.reduce_sum(out(), ones(), out(), 64)
    asc.get_acc_val(dtype)


def read_extreme(stride):
    asc.whole_reduce_max(out(), ones(), 64, 2, 1, 1, stride)
    asc.get_reduce_max_min_count(F32)


def index_of_halves(count):
    tile = ones(count, F16)
    asc.reduce_max(tile, tile, tile, count, True)


def own_mask(is_set_mask):
    in_counter_mode(lambda *tiles: asc.whole_reduce_sum(*tiles, 100, 1, 1, 1, 8, is_set_mask))


def sum_of_int16(dtype):
    asc.whole_reduce_sum(out(8, dtype), ones(128, asc.int16), 128, 1, 1, 1, 8)


def tensor_sum(dtype):
    asc.reduce_sum(out(8, dtype), ones(64, dtype), out(8, dtype), 64)


def block_sum(dtype):
    asc.block_reduce_sum(out(8, dtype), ones(64, dtype), 1, 64, 1, 1, 8)


# The chip, the finding, a kernel, and the arguments that break the rule and that keep it.
RULES = [
    (A2, "out_of_bounds", lambda n: asc.reduce_max(out(), ones(), out(n), 4096), 120, 128),
    (A2, "out_of_bounds", lambda n: asc.reduce_min(out(), ones(), out(n), 4096, True), 136, 144),
    (A2, "out_of_bounds", lambda n: asc.reduce_sum(out(), ones(), out(n), 64, 64, 8), 56, 64),
    (A5, "out_of_bounds", lambda n: asc.reduce_sum(out(), ones(), out(n), 4096), 56, 64),
    (A2, "misaligned", lambda n: asc.reduce_max(out(), ones(), out()[n:], 128), 2, 8),
    (A2, "misaligned", lambda n: asc.reduce_max(out()[n:], ones(), out(), 64, True), 1, 2),
    (A2, "misaligned", lambda n: asc.whole_reduce_max(out()[n:], ones(), 64, 1, 1, 1, 8), 1, 2),
    (A2, "misaligned", lambda n: asc.block_reduce_sum(out()[n:], ones(), 1, 64, 1, 1, 8), 4, 8),
    (A5, "misaligned", lambda n: asc.pair_reduce_sum(out()[n:], ones(), 1, 64, 1, 1, 8), 4, 8),
    (A2, "illegal", lambda n: asc.whole_reduce_sum(out(), ones(), 8, 1, 1, 1, n), 65536, 65535),
    (A2, "illegal", lambda n: asc.reduce_sum(out(), ones(), out(4104), 8, n, 0), 4097, 4096),
    (A2, "illegal", own_mask, True, False),
    (A2, "illegal", read_back, F16, F32),
    (A2, "illegal", read_extreme, 16, 8),
    (A5, "illegal", index_of_halves, 65537, 65536),
    (A5, "illegal", sum_of_int16, asc.int16, asc.int32),
    (A5, "illegal", tensor_sum, asc.int16, asc.int32),
    (A5, "illegal", block_sum, asc.int32, F32),
    (A2, "race", sum_into_source, 64, 8),
    (A5, "doubtful", lambda n: asc.reduce_max(out(), ones(), out(), n), 0, 1),
]


@pytest.mark.parametrize(("hw", "kind", "kernel", "faulty", "mended"), RULES)
def test_a_rule(hw, kind, kernel, faulty, mended):
    assert kinds_of(lambda: kernel(faulty), hw=hw) == [kind]
    assert kinds_of(lambda: kernel(mended), hw=hw) == []


@pytest.mark.parametrize(("hw", "call"), [(A2, asc.reduce_sum), (A5, asc.reduce_max)])
def test_a_call_that_needs_no_scratch_takes_any(hw, call):
    assert kinds_of(lambda: call(out(), ones(), out(8), 4096), hw=hw) == []


def test_the_950_writes_the_results_of_blocks_to_any_element():
    assert kinds_of(lambda: asc.block_reduce_sum(out()[1:], ones(), 1, 64, 1, 1, 8), hw=A5) == []


def test_the_910b_searches_in_normal_mask_mode_only():
    def body():
        in_counter_mode(lambda dst, src: asc.reduce_max(dst, src, src, 100))

    assert (kinds_of(body, hw=A2), kinds_of(body, hw=A5)) == (["illegal"], [])


@pytest.mark.parametrize(
    ("hw", "call", "count", "kinds"),
    [
        (A2, asc.reduce_sum, 256, []),
        (A2, asc.reduce_max, 200, []),
        (A2, lambda *given: asc.reduce_max(*given, cal_index=True), 256, []),
        (A2, lambda *given: asc.reduce_max(*given, cal_index=True), 64, ["race"]),
        (A5, asc.reduce_sum, 256, []),
        (A5, asc.reduce_max, 256, ["race"]),
    ],
)
def test_a_store_needs_a_flag_unless_the_reduction_contains_one(hw, call, count, kinds):
    def body(y):
        result = out()
        call(result, ones(), out(), count)
        copy_exactly(y, result, 1)

    assert kinds_of(body, zeros(1), hw=hw) == kinds


@pytest.mark.parametrize("call", [asc.reduce_sum, asc.reduce_max])
def test_a_result_may_not_replace_one_that_is_still_being_stored(call):
    def body(y, waits):
        result, source, work = ones(8), ones(), out(128)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        copy_exactly(y, result, 1)
        if waits:
            flag("MTE3_V")
        call(result, source, work, 256)

    assert kinds_of(lambda y: body(y, False), zeros(1), hw=A2) == ["race"]
    assert kinds_of(lambda y: body(y, True), zeros(1), hw=A2) == []


def test_a_sum_holds_up_a_load_that_follows_it():
    def body(x, reduces_first):
        source, tile = ones(16384), out(16384)
        if not reduces_first:
            asc.data_copy(tile, x, 16384)
        asc.reduce_sum(out(), source, source, 16384)
        if reduces_first:
            asc.data_copy(tile, x, 16384)

    x = np.ones(16384, np.float32)
    held, free = (
        launch(lambda x, first=first: body(x, first), x, hw=A2, timing_only=True).time_us
        for first in (True, False)
    )
    assert held > free + 0.3


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_reduction_has_no_hazard_of_its_own_without_the_compilers_flags(hw):
    def body():
        source, result, work = ones(), out(), out(256)
        for call, *more in [(asc.reduce_sum,), (asc.reduce_max, True), (asc.reduce_min,)]:
            asc.pipe_barrier(asc.PipeID.PIPE_V)
            call(result, source, work, 4000, *more)

    assert kinds_of(body, hw=hw, auto_sync=False) == []
