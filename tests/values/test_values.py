"""The rules that values follow, and runs without them."""

import ml_dtypes
import numpy as np
import pytest
from workbench import A2, A5, compute, launch, load, ramp, scratch, store, zeros

import perfmodel
from perfmodel import asc


@pytest.mark.parametrize(("dtype", "large"), [(np.float16, 2048), (ml_dtypes.bfloat16, 256)])
@pytest.mark.parametrize("fused", [False, True])
def test_every_instruction_rounds(dtype, large, fused):
    def add_one_twice(tile):
        if fused:
            reg = asc.reg
            step = lambda: reg.store_align(tile, reg.adds(reg.adds(reg.load_align(tile), 1), 1))  # noqa: E731
            asc.vf_call(step, count=2)
        else:
            asc.adds(tile, tile, 1, 2)
            asc.adds(tile, tile, 1, 2)

    assert compute(add_one_twice, np.array([large, 1], dtype)).tolist() == [large, 3]


def test_a_scalar_operand_is_rounded_before_it_is_used():
    result = compute(lambda tile: asc.adds(tile, tile, 2049, 1), np.float16([-2048]))
    assert result[0] == 0


@pytest.mark.parametrize("saturate", [False, True])
def test_integer_arithmetic_wraps(saturate):
    result = compute(
        lambda tile: asc.muls(tile, tile, 3, 2), np.int16([20000, -5]), saturate=saturate
    )
    assert result.tolist() == [60000 - 65536, -15]


@pytest.mark.parametrize(
    ("dtype", "saturate", "expected"),
    [(np.float16, False, np.inf), (np.float16, True, 65504), (np.float32, True, np.inf)],
)
def test_only_narrow_floats_saturate(dtype, saturate, expected):
    largest = np.array([np.finfo(dtype).max])
    assert (
        compute(lambda tile: asc.add(tile, tile, tile, 1), largest, saturate=saturate) == expected
    )


def test_unwritten_ub_is_nan_and_private_to_each_core():
    def body(y):
        tile = scratch(asc.float32, 8)
        if asc.get_block_idx() == 0:
            asc.duplicate(tile, 1, 8)
        store(y[asc.get_block_idx() :], tile, 1)

    y = zeros(2)
    launch(body, y, cores=2, check="off")
    np.testing.assert_array_equal(y, [1, np.nan])


def normalise(x, y):
    offset = asc.get_block_idx() * 512
    row, total, offsets = load(x[offset:], 512), scratch(asc.float32, 8), scratch(asc.int32, 512)
    asc.reduce_sum(total, row, scratch(asc.float32, 8), 512)
    asc.muls(row, row, 1 / (abs(total.get_value(0)) + 1e-6), 512)
    asc.create_vec_index(offsets, 0, 512)
    asc.muls(offsets, offsets, 4, 512)
    result = scratch(asc.float32, 256)
    asc.gather(result, row, offsets, 64, 256)
    result.set_value(0, -row.get_value(3).cast(asc.float16) * 2)
    asc.sync_all()
    store(y[offset:], result, 256)


@pytest.mark.parametrize("hw", [A2, A5])
def test_timing_only_gives_the_same_times_and_writes_nothing(hw):
    x, y = ramp(2048), zeros(2048)
    timed = launch(normalise, x, y, cores=4, hw=hw, timing_only=True)
    assert not y.any()
    assert timed.outputs == []
    for check in ("raise", "off"):
        assert launch(normalise, x, y, cores=4, hw=hw, check=check).time_us == timed.time_us
    assert y.any()


def test_get_value_stalls_the_scalar_unit_even_without_values():
    def body(x, reads):
        tile, other = scratch(asc.float32, 4096), scratch(asc.float32, 4096)
        asc.data_copy(tile, x, 4096)
        (tile if reads else other).get_value(0)
        asc.exp(other, other, 4096)

    stalled, free = (
        launch(lambda x, reads=reads: body(x, reads), ramp(4096), timing_only=True).cycles
        for reads in (True, False)
    )
    assert stalled > free + 100


@pytest.mark.parametrize(
    ("derive", "expected"),
    [
        (lambda seven: seven.ceildiv(2), 4),
        (lambda seven: divmod(seven, 2)[1] + divmod(30, seven)[0], 5),
        (lambda seven: abs(0.5 - seven.cast(asc.float32)).cast(asc.int32), 6),
    ],
)
def test_scalar_arithmetic_runs_with_values_and_without(derive, expected):
    def call(tile):
        asc.duplicate(tile, derive(tile.get_value(0)), 1)

    assert compute(call, np.int32([7])) == expected
    assert compute(call, np.int32([7]), timing_only=True) == 7


@pytest.mark.parametrize(
    "use",
    [
        lambda x, value: value * 2 > 1 and None,
        lambda x, value: value in {1, 2},
        lambda x, value: x[value + 1 :],
        lambda x, value: list(asc.range(value)),
    ],
)
def test_a_branch_or_an_address_on_a_computed_value_is_refused_with_its_line(use):
    def body(x):
        tile = load(x)
        asc.adds(tile, tile, 1, 8)
        use(x, tile.get_value(0))

    launch(body, ramp(8, np.int32))
    with pytest.raises(perfmodel.Error, match=r"(?s)Run with values.*test_values.py:\d+: lambda x"):
        launch(body, ramp(8, np.int32), timing_only=True)
