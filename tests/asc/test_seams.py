"""Where one subject of the language meets another: memos, views, scratch and `emulate`."""

import numpy as np
import pytest
from outcomes import outcome
from workbench import A2, A5, drain, kinds_of, ramp, scratch, zeros

import perfmodel
from perfmodel import asc

F32, BYTES, KIB = asc.float32, asc.uint8, 1024


def prepared_select():
    tile, bits = scratch(F32, 64), scratch(asc.uint32, 8)
    asc.duplicate(tile, 1, 64)
    asc.duplicate(bits, 1, 8)
    return lambda: asc.select(tile, bits, tile, tile, asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 64)


@pytest.mark.parametrize(("size", "kinds"), [(190 * KIB, ["ub_overflow"]), (180 * KIB, [])])
def test_a_repeated_select_sees_a_buffer_that_was_made_in_between(size, kinds):
    def body():
        select = prepared_select()
        select()
        scratch(BYTES, size)
        select()

    assert kinds_of(body, hw=A2) == kinds


def test_the_buffers_from_before_a_reset_are_not_in_the_way_of_select():
    def body():
        scratch(BYTES, 190 * KIB)
        asc.get_tpipe_ptr().reset()
        prepared_select()()

    assert kinds_of(body, hw=A2) == []


def test_the_scratch_of_a_finished_fill_is_not_in_the_way_of_select():
    def body(x):
        select = prepared_select()
        scratch(BYTES, 122 * KIB)  # the fill's scratch then ends within the last 8 KiB
        asc.fill(x, 8, 0)
        drain()
        select()

    assert kinds_of(body, zeros(8), hw=A2) == []


X = ramp(64)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda d, s: asc.subs(d, 3, s[8], 8), 3 - X[8:16]),
        (lambda d, s: asc.subs(d, s[8], s[1], 8), X[8:16] - 2),
        (lambda d, s: asc.adv.power(d, s, s[0], 8), X[:8] ** X[:8]),
        (lambda d, s: asc.adv.power(d, s[8], 2, 8), X[8:16] ** 2),
        (lambda d, s: asc.adv.power(d, s, s.get_value(1), 8), X[:8] ** 2),
        (lambda d, s: asc.adv.sin(d, s, scratch(BYTES, KIB)[32], 8), np.sin(X[:8])),
    ],
)
def test_an_indexed_tile_is_a_tensor_where_a_call_takes_either(call, expected):
    result = outcome(call, zeros(8), X)
    assert result.kinds == []
    assert result.values == pytest.approx(expected, rel=1e-5)


def test_an_indexed_tile_scales_each_column():
    def quant(dst, src):
        asc.adv.quant(dst, src[32], src[0], 0, 32, scale_count=32)

    def dequant(dst, src, scales):
        asc.adv.dequant(dst, src, scales[8], 8)

    x = np.float16([*range(32), *[2] * 32])
    assert outcome(quant, zeros(32, np.int8), x).values == list(range(0, 64, 2))
    assert outcome(dequant, zeros(8), np.ones(8, np.int32), X).values == X[8:16].tolist()


def test_an_element_given_to_set_deq_scale_is_read_on_time():
    def call(dst, src, scales):
        asc.set_deq_scale(scales[1])
        asc.cast(dst, src, asc.RoundMode.CAST_NONE, 8)

    result = outcome(call, zeros(8, np.float16), ramp(8, np.int32), X)
    assert (result.values, result.kinds) == ((2 * X[:8]).tolist(), [])


@pytest.mark.parametrize("is_handed_out", [False, True])
def test_the_spare_ub_must_not_hold_an_operand(is_handed_out):
    def body():
        asc.TPipe()
        tile = scratch(F32, 128) if is_handed_out else asc.LocalTensor(F32, tile_size=128)
        asc.duplicate(tile, 1, 64)
        asc.adv.sin(tile[64:], tile, 64)

    assert ("illegal" in kinds_of(body, hw=A2)) != is_handed_out


@pytest.mark.parametrize(
    ("hw", "dtype", "params", "words"),
    [
        (A5, np.int8, asc.BinaryRepeatParams(), "emulating add on int8 in repeats"),
        (A2, np.int16, asc.BinaryRepeatParams(1, 1, 1, 0, 1, 0), "emulating accumulation in int16"),
    ],
)
def test_the_notes_name_a_rule_that_emulate_has_waived(hw, dtype, params, words):
    def run(*form, emulate):
        def call(dst, src):
            asc.add(dst, src, dst, 8, *form)

        return outcome(call, zeros(512, dtype), ramp(512, dtype), hw=hw, emulate=emulate)

    assert run(2, params, emulate=False).kinds
    waived = run(2, params, emulate=True)
    assert waived.kinds == []
    assert words in " ".join(waived.result.notes)
    assert "emulating" not in " ".join(run(emulate=True).result.notes)


@pytest.mark.parametrize("form", [8, asc.DataCopyParams(1, 1)])
@pytest.mark.parametrize(("start", "kinds"), [(1, ["doubtful"]), (4, [])])
def test_data_copy_starts_on_an_element_in_gm(form, start, kinds):
    def body(x):
        asc.data_copy(scratch(F32, 8), x[start:].reinterpret_cast(F32), form)

    assert kinds_of(body, zeros(64, np.uint8)) == kinds


def test_an_empty_bitmap_is_refused_in_words():
    with pytest.raises(perfmodel.Error, match="low and its high 64 bits"):
        outcome(lambda dst: asc.adds(dst, dst, 1, [], 1, asc.UnaryRepeatParams()), zeros(64))
