import re
from pathlib import Path

import numpy as np
import pytest
from workbench import A2, A5, copy_exactly, drain, global_tensor, scratch

import perfmodel
from perfmodel import asc, kernels, testing
from perfmodel.operators.tolerance import wrong_elements

RMS_NORM = f"{Path(__file__).parents[1] / 'examples' / 'rms_norm.py'}:rms_norm"


@asc.jit
def double_kernel(x, y, length, share, fault):
    start = asc.get_block_idx() * share
    count = max(min(share, length - start), 0)
    tile = scratch(x.dtype, share)
    copy_exactly(tile, global_tensor(x + start), count)
    if fault != "race":
        drain()
    factor = 3 if fault == "value" and asc.get_block_idx() == 2 else 2
    asc.muls(tile, tile, factor, count)
    drain()
    (asc.data_copy if fault == "tail" else copy_exactly)(global_tensor(y + start), tile, count)


@perfmodel.operator(reference=lambda x: x * 2)
def double(target, x, *, tile=64, fault=""):
    share = -(-x.size // target.cores)
    return perfmodel.Launch(double_kernel, target.cores, [x], (x.size, share, fault))


def test_awkward_lengths_aim_at_the_edges():
    lengths = testing.awkward_lengths("float32", cores=5, tile=1000)
    assert {1, 4, 5, 6, 7, 9, 63, 65, 999, 1001, 4999, 5001} <= set(lengths)
    assert lengths == sorted(set(lengths)) == testing.awkward_lengths("float32", cores=5, tile=1000)
    assert lengths[0] == 1


def test_a_correct_operator_passes():
    testing.check_operator(double, dtypes=["float16", "int32"], cores=3)


def test_generated_shapes_find_a_tail_that_a_round_shape_hides():
    testing.assert_matches(double, shapes=[(256,)], cores=4, fault="tail")
    with pytest.raises(
        AssertionError, match=r"(?s)shapes=\[\(1,\)\].*truncated_copy.*nobody writes"
    ):
        testing.check_operator(double, cores=4, fault="tail")


def test_a_mismatch_names_the_element_the_core_and_the_instruction():
    with pytest.raises(AssertionError) as caught:
        testing.assert_matches(double, np.ones((4, 16), np.float32), cores=4, fault="value")
    assert "output[2, 0] is 3.0, but the reference gives 2.0; 16 of 64" in str(caught.value)
    assert "written on core 2 by copy_out" in str(caught.value)
    assert re.search(r"muls at test_testing.py:\d+: asc.muls\(tile", str(caught.value))


@pytest.mark.parametrize("settings", [{}, {"check": "raise"}])
def test_a_hazard_fails_although_the_values_are_right(settings):
    with pytest.raises(AssertionError, match="race: read-after-write"):
        testing.assert_matches(double, shapes=[(64,)], cores=1, fault="race", **settings)


@pytest.mark.parametrize(("dtype", "passes"), [("float16", True), ("float32", False)])
def test_the_tolerance_follows_the_dtype(dtype, passes):
    def check(**tolerance):
        testing.assert_matches(
            double, shapes=[(64,)], dtype=dtype, cores=1, reference=lambda x: x * 2.004, **tolerance
        )

    if passes:
        check()
    with pytest.raises(AssertionError, match="elements differ"):
        check(**{"tolerance": 0} if passes else {})


@pytest.mark.parametrize(
    ("dtype", "scale", "given", "is_correct"),
    [
        ("bfloat16", 1.01, {}, True),
        ("bfloat16", 1.05, {}, False),
        ("bfloat16", 1.05, {"tolerance": 16}, True),
        ("float16", 1.01, {}, True),
        ("float16", 1.05, {}, False),
        ("float8_e4m3fn", 1.125, {}, True),
        ("float8_e4m3fn", 1.5, {}, False),
    ],
)
def test_a_coarse_type_has_fewer_epsilons_by_default(dtype, scale, given, is_correct):
    @kernels.formula(reference=lambda x: x * scale)
    def rounded(x):
        return kernels.cast(x, dtype)

    assert perfmodel.run(rounded, np.ones(8, np.float32), **given).correct is is_correct


def test_the_float32_bound_of_a_built_in_excuses_no_error_in_bfloat16():
    inputs = {"shapes": [(64,), (64,)], "dtype": "bfloat16"}
    testing.assert_matches("pow", **inputs)
    with pytest.raises(AssertionError, match="elements differ"):
        testing.assert_matches("pow", reference=lambda x, y: x**y * 1.05, **inputs)


def off_by(steps, scale):
    """Return an operator with an integer and a float output, and a reference that is off."""

    def reference(x):
        return x.astype(np.int8) + np.int8(steps), x * np.float32(scale)

    @kernels.formula(reference=reference, dtype="float32", tolerance=[1, 4])
    def both(x):
        return kernels.cast(x, "int8"), x

    return both


@pytest.mark.parametrize(
    ("steps", "scale", "given", "is_correct"),
    [
        (1, 1, {}, True),
        (2, 1, {}, False),
        (1, 1.00001, {}, False),
        (2, 1.00001, {"tolerance": [2, 100]}, True),
        (1, 1, {"tolerance": 100}, False),
    ],
)
def test_each_output_has_its_own_tolerance(steps, scale, given, is_correct):
    assert perfmodel.run(off_by(steps, scale), np.float32([1, 2]), **given).correct is is_correct


def test_the_message_gives_the_largest_error():
    x = np.float32([1, 2, 3, 4])
    with pytest.raises(AssertionError, match=r"largest error is 5, at output0\[2\]: 3 for 8\."):
        testing.assert_matches(off_by([0, 2, 5, 3], 1), x)
    testing.assert_matches(off_by([0, 2, 5, 3], 1), x, tolerance=[5, 0])


@pytest.mark.parametrize(("tolerance", "message"), [([1], "2 outputs"), (-1, "not negative")])
def test_a_bad_tolerance_is_refused(tolerance, message):
    with pytest.raises(perfmodel.Error, match=message):
        testing.assert_matches(off_by(0, 1), np.float32([1, 2]), tolerance=tolerance)


def test_steps_between_integers_neither_wrap_nor_round():
    actual, expected = (
        np.int64([2**63 - 1, 2**60 + 1, 2**60]),
        np.int64([-(2**63), 2**60, 2**60 + 2]),
    )
    assert wrong_elements(actual, expected, 1, None).tolist() == [0, 2]


def test_there_is_nothing_to_assert_without_values():
    with pytest.raises(perfmodel.Error, match="needs values"):
        testing.assert_matches(double, shapes=[(64,)], timing_only=True)


def test_nan_and_infinity_match_only_themselves():
    actual = np.float32([np.nan, np.inf, 0.0, np.nan, 1, np.inf, 3e38])
    expected = np.float32([np.nan, np.inf, -0.0, 1, np.nan, -np.inf, np.inf])
    with np.errstate(all="ignore"):
        assert wrong_elements(actual, expected, 16, None).tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize("hw", [A2, A5])
def test_the_example_rms_norm(hw):
    for columns in (1, 100, 4096):
        testing.check_operator(
            RMS_NORM,
            shapes=lambda rows, columns=columns: [(rows, columns), (columns,)],
            dtypes=["float16", "bfloat16", "float32"],
            lengths=[1, 11],
            cores=2,
            tile=2,
            hw=hw,
        )
    arguments = {"shapes": [(40, 512), (512,)], "cores": 3, "hw": hw}
    timed = perfmodel.run(RMS_NORM, timing_only=True, **arguments)
    assert timed.time_us == perfmodel.run(RMS_NORM, **arguments).time_us


@pytest.mark.parametrize("count", [8, 1000])
def test_one_huge_value_excuses_no_error_in_the_others(count):
    expected = np.linspace(1, 2, count, dtype=np.float32)
    expected[0] = -1e30
    actual = expected.copy()
    actual[3] += 0.01
    assert wrong_elements(actual, expected, 16, None).tolist() == [3]


def test_a_real_output_lacks_the_imaginary_part_of_its_reference():
    actual = np.ones(3, np.float32)
    assert wrong_elements(actual, np.array([1, 1 + 1j, 1]), 16, None).tolist() == [1]
    assert wrong_elements(actual, np.ones(3, complex), 16, None).tolist() == []
