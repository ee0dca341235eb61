"""What tensors tell of themselves, lists of them, and the scalar helpers."""

import contextvars

import numpy as np
import pytest
from workbench import (
    compute,
    findings_of,
    global_tensor,
    kinds_of,
    launch,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

import perfmodel
from perfmodel import asc
from perfmodel.asc.runtime import config


def test_an_index_gives_a_view():
    result = compute(lambda dst, src: asc.add(dst[8], src[8], src[16], 8), zeros(16), ramp(24))
    assert np.array_equal(result, [*zeros(8), *(ramp(24)[8:16] + ramp(24)[16:])])


def test_an_index_gives_a_number_too():
    def call(dst, src):
        assert (src[1] + src[2] * 2, max(src[0], 0), f"{src[3]:.1f}", np.sqrt(src[3])) == (
            8,
            1,
            "4.0",
            2,
        )
        asc.muls(dst, src, src[2], 8)

    assert np.array_equal(compute(call, zeros(8), ramp(8)), ramp(8) * 3)


@pytest.mark.parametrize(("read", "kinds"), [(lambda x: x[0], ["doubtful"]), (lambda x: x(0), [])])
def test_a_number_that_is_used_late_keeps_its_value(read, kinds):
    def body(x):
        tile = load(x)
        first = read(tile)
        asc.duplicate(tile, 7, 8)
        assert first == 1

    assert kinds_of(body, ramp(8)) == kinds


def test_a_number_that_is_used_at_once_is_checked():
    assert kinds_of(lambda: scratch(asc.float32, 8)[0] + 1) == ["uninitialized"]


@pytest.mark.parametrize(
    ("divide", "value", "on_board"),
    [
        (lambda n: n / 2, 3.5, 3),
        (lambda n: 1 / n, 1 / 7, 0),
        (lambda n: (n - 8) // 8, -1, 0),
        (lambda n: -n % 4, 1, -3),
        (lambda n: -9 // n, -2, -1),
        (lambda n: n // 2, 3, None),
        (lambda n: n / 2.0, 3.5, None),
        (lambda n: -n // 7, -1, None),
        (lambda n: range(21 / n)[-1], 2, None),
        (lambda n: perfmodel.host.ceil_div(n, 2), 4, None),
    ],
)
def test_division_is_pythons_with_a_warning_where_c_differs(divide, value, on_board):
    def body(x):
        assert divide(x.get_value(0)) == value

    messages = [each.message for each in findings_of(body, np.int32([7]))]
    assert [f"but {on_board} on a board" in each for each in messages] == [True] * (
        on_board is not None
    )


@pytest.mark.parametrize(
    ("chosen", "name"), [(None, "ascend910b1"), ("ascend950dt", "ascend950dt")]
)
def test_set_platform_without_a_version(chosen, name):
    def script():
        config.set_platform(config.Backend.Model)
        return asc.jit(asc.get_block_idx)[1]()

    run = perfmodel.device(chosen)(script) if chosen else script
    assert name in repr(contextvars.copy_context().run(run))


def test_shape_position_and_tag():
    def body():
        queue = asc.TQue(asc.TPosition.VECOUT, 1)
        asc.TPipe().init_buffer(queue, 1, 64)
        tile = queue.alloc_tensor(asc.float32)
        assert tile.get_shape_info().dims == ()
        tile.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, (2, 8)), asc.array(asc.int32, 2, 2)))
        info = tile.get_shape_info()
        assert (info.shape(1), info.original_shape(1), asc.get_shape_size(info)) == (8, 2, 16)
        tile.set_user_tag(5)
        queue.enque(tile)
        tile = queue.deque(asc.float32)
        assert (tile.get_user_tag(), tile[8:].get_position()) == (5, asc.TPosition.VECOUT)
        queue.free_tensor(tile)

    launch(body)


def test_a_global_tensor_can_be_read_as_another_type():
    def body(x):
        halves = x[1:].reinterpret_cast(asc.uint16)
        assert (halves.get_size(), halves.get_value(1)) == (2, 3)

    launch(body, np.uint32([0, 3 << 16]))


def test_a_tensor_of_4_bit_elements_counts_two_to_a_byte():
    def body():
        tile = scratch(asc.uint8, 64).reinterpret_cast(asc.int4b_t)
        assert (tile.get_size(), tile[64:].get_phy_addr(), tile[64:].get_length()) == (128, 32, 32)
        tile.get_value(0)

    with pytest.raises(perfmodel.Error, match="two elements to a byte"):
        launch(body)


def test_dump_tensor_prints_in_the_shape_given(capsys):
    launch(lambda x: asc.dump_tensor(load(x), 5, 4, asc.ShapeInfo([2, 2])), ramp(8, np.int32))
    label, *values = capsys.readouterr().out.splitlines()
    assert label == "DumpTensor: desc=5, core=0, addr=0, data_type=int32, position=UB, dump_size=4"
    assert values == ["[[1, 2],", " [3, 4]]"]


@asc.jit
def double_each(tensors, beyond=0):
    listed, desc = asc.ListTensorDesc(tensors), asc.TensorDesc(asc.float32)
    for index in range(listed.get_size() + beyond):
        listed.get_desc(desc, index)
        tile = load(desc.get_data_obj())
        asc.muls(tile, tile, 2, desc.get_shape(0) * desc.get_shape(1))
        store(global_tensor(listed.get_data_ptr(index, asc.float32)), tile)


def test_a_list_of_tensors():
    arrays = [ramp(6).reshape(2, 3), ramp(20).reshape(5, 4)]
    double_each[1](asc.TensorList(arrays))
    assert [each.ravel().tolist() for each in arrays] == [(ramp(n) * 2).tolist() for n in (6, 20)]
    with pytest.raises(perfmodel.HazardError, match="no tensor 2"):
        double_each[1](asc.TensorList(arrays), 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (ramp(8), "passed as asc.TensorList"),
        (asc.TensorList([]), "at least one"),
        (asc.TensorList([ramp(8), 3]), "other than arrays"),
        (asc.TensorList([ramp(8), ramp(8).reshape(2, 4)]), "one rank"),
    ],
)
def test_what_a_list_must_be(given, message):
    with pytest.raises(perfmodel.Error, match=message):
        double_each[1](given)


def test_a_cast_of_a_number_keeps_the_low_bits():
    def body():
        given = [(300, asc.uint8), (200, asc.int8), (-1, asc.uint32), (1 << 40, asc.int64)]
        assert [asc.number(*each) for each in given] == [44, -56, 2**32 - 1, 1 << 40]

    launch(body)


def test_a_dump_can_start_at_an_offset(capsys):
    launch(lambda x: asc.dump_acc_chk_point(x, 1, 5, 2), ramp(8, np.int32))
    assert capsys.readouterr().out.endswith("[6, 7]\n")


def test_counting_bits():
    def body():
        assert [asc.scalar_get_sff_value(*x) for x in [(0x500, 1), (7, 0), (0, 1)]] == [8, 3, -1]
        assert [asc.scalar_get_count_of_value(0x503, digit) for digit in (0, 1)] == [60, 4]
        assert [asc.scalar_count_leading_zero(x) for x in (0, 1 << 56, -1)] == [64, 7, 0]
        assert [asc.count_bits_cnt_same_as_sign_bit(x) for x in (1 << 56, -2, 0, -1)] == [
            6,
            62,
            -1,
            -1,
        ]

    launch(body)


@pytest.mark.parametrize(
    ("dtype", "mode", "kinds"),
    [
        (asc.int32, "CAST_CEIL", []),
        (asc.half, "CAST_ODD", []),
        (asc.int32, "CAST_TRUNC", ["illegal"]),
        (asc.half, "CAST_RINT", ["illegal"]),
        (asc.int8, "CAST_RINT", ["illegal"]),
    ],
)
def test_the_casts_of_the_scalar_unit(dtype, mode, kinds):
    assert kinds_of(lambda: asc.scalar_cast(1.5, dtype, asc.RoundMode[mode])) == kinds
