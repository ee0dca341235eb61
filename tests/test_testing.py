import re
from pathlib import Path

import numpy as np
import pytest
from workbench import A2, A5, copy_exactly, drain, global_tensor, scratch

import perfmodel
from perfmodel import asc, testing
from perfmodel.operators.compare import wrong_elements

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
