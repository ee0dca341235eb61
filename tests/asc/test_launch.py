"""Launch scripts in pyasc's style, the arrays that they pass, and run-time numbers."""

import contextvars
import runpy
from pathlib import Path

import numpy as np
import pytest
from workbench import A2, flag, global_tensor, kinds_of, launch, load, ramp, scratch, store, zeros

import perfmodel
import perfmodel.asc.lib.runtime as rt
from perfmodel import asc
from perfmodel.asc.runtime import config

EXAMPLES = Path(__file__).parents[2] / "examples"


class Tiling(asc.Struct):
    share = asc.Field(dtype=asc.int32, default=0)
    tiles = asc.Field(dtype=asc.int32, default=4)


@asc.jit(kernel_type=config.KernelType.AIV_ONLY)
def add_with_flags(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    tiling: Tiling,
    buffers: asc.ConstExpr[int],
):
    tensors = [asc.GlobalTensor() for _ in range(3)]
    for tensor, address in zip(tensors, (x, y, z), strict=True):
        tensor.set_global_buffer(address + asc.get_block_idx() * tiling.share, tiling.share)
    length = tiling.share // tiling.tiles
    nbytes = length * buffers * x.dtype.sizeof()
    left = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length * buffers)
    right = asc.LocalTensor(y.dtype, asc.TPosition.VECIN, nbytes, length * buffers)
    total = asc.LocalTensor(z.dtype, asc.TPosition.VECOUT, 2 * nbytes, length * buffers)
    for tile in range(tiling.tiles):
        slot = tile % buffers
        here, there = slot * length, tile * length
        asc.data_copy(left[here:], tensors[0][there:], length)
        asc.data_copy(right[here:], tensors[1][there:], length)
        asc.set_flag(asc.HardEvent.MTE2_V, slot)
        asc.wait_flag(asc.HardEvent.MTE2_V, slot)
        asc.add(total[here:], left[here:], right[here:], count=length)
        asc.set_flag(asc.HardEvent.V_MTE3, slot)
        asc.wait_flag(asc.HardEvent.V_MTE3, slot)
        asc.data_copy(tensors[2][there:], total[here:], length)
        asc.set_flag(asc.HardEvent.MTE3_MTE2, slot)
        asc.wait_flag(asc.HardEvent.MTE3_MTE2, slot)


def test_an_add_with_raw_flags_on_the_chip_that_set_platform_chose():
    def script():
        config.set_platform(config.Backend.Model, config.Platform.Ascend910B3)
        result = add_with_flags[8, rt.current_stream()](x, y, z, Tiling(share=256), 2)
        rt.synchronize()
        return result

    x, y, z = ramp(2048), ramp(2048) / 3, zeros(2048)
    result = contextvars.copy_context().run(script)  # so that later tests keep their chip
    assert np.array_equal(z, x + y)
    assert result.outputs[0] is z
    assert result.findings == []
    assert "ascend910b3" in repr(result)


def test_the_example_add_with_queues(capsys):
    contextvars.copy_context().run(
        runpy.run_path, str(EXAMPLES / "pyasc_add.py"), run_name="__main__"
    )
    assert "ascend910b1" in capsys.readouterr().out


def double(x, y):
    tile = load(x)
    asc.muls(tile, tile, 2, x.get_size())
    store(y, tile)


def test_arrays_that_are_not_contiguous_are_read_and_written_in_their_own_order():
    x, y = ramp(12).reshape(3, 4).T, zeros(24)
    launch(double, x, y[::2])
    assert np.array_equal(y[::2], x.ravel() * 2)
    assert not y[1::2].any()


@pytest.mark.parametrize("step", [1, 2])
def test_one_array_passed_twice_is_one_memory(step):
    def twice(x, y):
        double(x, y)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        double(x, y)

    array = ramp(16)
    launch(twice, array[::step], array[::step])
    assert np.array_equal(array[::step], ramp(16)[::step] * 4)


def test_an_overlap_that_packing_would_hide_is_refused():
    array = ramp(16)
    launch(double, array[::2], array[1::2])
    with pytest.raises(perfmodel.Error, match="overlaps a"):
        launch(double, array[:8], array[::2])


@pytest.mark.parametrize("step", [1, 2])
def test_a_read_only_array_can_be_read_but_not_written(step):
    frozen = ramp(8 * step)[::step]
    frozen.flags.writeable = False
    launch(double, frozen, zeros(8))
    with pytest.raises(perfmodel.Error, match="b, which is read-only"):
        launch(double, zeros(8), frozen)


@pytest.mark.parametrize(
    ("index", "kinds"),
    [
        (lambda big: big * 4 // (1 << 30), ["overflow"]),
        (lambda big: -big * 4 // -(1 << 30), ["overflow"]),
        (lambda big: (big + big) % 8, ["overflow"]),
        (lambda big: abs(big) * 4 // (1 << 30), ["overflow"]),
        (lambda big: ~big * -4 // (1 << 30), ["overflow"]),
        (lambda big: divmod(big * 4, 1 << 30)[0], ["overflow"]),
        (lambda big: big.cast(asc.int64) * 4 // (1 << 30), []),
        (lambda big: (big * 4, big // (1 << 30))[1], []),  # wrapped, but no index
    ],
)
def test_int32_overflow_is_reported_when_it_reaches_an_index(index, kinds):
    assert kinds_of(lambda x: x.get_value(index(x.get_value(0))), np.int32([1 << 30] * 8)) == kinds


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda zero, none: 1 / zero, np.inf),
        (lambda zero, none: -1 / zero**0.5, -np.inf),
        (lambda zero, none: zero**-1, np.inf),
        (lambda zero, none: (zero - 1) ** 0.5, np.nan),
        (lambda zero, none: 1 // +zero, np.inf),
        (lambda zero, none: 1 % zero, np.nan),
        (lambda zero, none: zero / none, np.nan),
        (lambda zero, none: (none + 1) / 0.0, np.inf),
        (lambda zero, none: 1 / (none * 0.5), np.inf),
        (lambda zero, none: asc.number(1.0, asc.float32) / none, np.inf),
        (lambda zero, none: (1 / zero).cast(asc.int16), 32767),
        (lambda zero, none: (-1 / zero).cast(asc.int16), -32768),
        (lambda zero, none: (zero / zero).cast(asc.int32), 0),
    ],
)
def test_scalar_floats_divide_by_zero_as_on_a_board(compute, expected):
    x = np.zeros(8, np.float32)
    launch(lambda x: x.set_value(1, compute(x.get_value(0), asc.get_block_idx())), x, check="off")
    np.testing.assert_equal(x[1], expected)


@pytest.mark.parametrize("index_bits", [32, 64])
def test_floats_are_the_devices_whatever_the_width_of_indexes(index_bits):
    @asc.jit(index_bits=index_bits)
    def inverses(address, argument):
        x = global_tensor(address)
        x.set_value(1, 1 / x.get_value(0))
        x.set_value(2, -1 / argument)

    x = np.zeros(8, np.float32)
    with perfmodel.device(check="off"):
        inverses[1](x, 0.0)
    assert x[:3].tolist() == [0, np.inf, -np.inf]


def test_a_division_by_zero_that_python_keeps_to_itself_is_explained():
    with pytest.raises(perfmodel.Error, match=r"(?s)ZeroDivisionError.*1\.0 / asc.*asc\.number"):
        launch(lambda: 1.0 / asc.get_block_idx())


@pytest.mark.parametrize("declare", [lambda function: function, asc.jit], ids=["plain", "kernel"])
def test_jit_options_widen_integers_and_admit_emulated_types(declare):
    @declare
    def body(number):
        tile = scratch(asc.int64, 8)
        asc.duplicate(tile, number * number, 8)
        assert tile.get_value(0) == 1 << 40

    with perfmodel.device(A2):
        asc.jit(index_bits=64, emulate=True)(body)[1](1 << 20)


@pytest.mark.parametrize("given_to", ["jit", "launch", "neither"])
def test_insert_sync_warns_of_a_kernels_own_flags(given_to):
    kernel = asc.jit(insert_sync=given_to == "jit")(lambda: flag("MTE2_V"))
    with perfmodel.device(A2, check="warn"):
        result = kernel[1](**({"insert_sync": True} if given_to == "launch" else {}))
    assert {each.kind for each in result.findings} == (
        set() if given_to == "neither" else {"doubtful"}
    )


def test_scalar_arithmetic_can_be_cast_and_printed(capsys):
    def body(x):
        value = -x.get_value(0) * 2.5
        rounded = asc.scalar_cast(value, asc.int32, asc.RoundMode.CAST_FLOOR)
        asc.printf("%d %d %f\n", value.cast(asc.int32), rounded, value / 0)

    launch(body, np.float32([1]))
    assert capsys.readouterr().out == "-2 -3 -inf\n"


def test_the_docs_list_every_name_of_the_language():
    docs = EXAMPLES.parent / "docs"
    page = "".join(each.read_text() for each in [docs / "language.md", *docs.glob("calls/*.md")])
    assert [name for name in asc.__all__ if f"`{name}`" not in page] == []
