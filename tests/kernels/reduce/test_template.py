"""A user's formula becomes a reduction."""

import numpy as np
import pytest

import perfmodel
from perfmodel.kernels.graph import apply, cast, reduce
from perfmodel.kernels.reduce import reduction
from perfmodel.operators.lookup import library

CHIPS = ["ascend950pr", "ascend910b1"]


@reduction(reference=lambda x, y, **over: ((x - y + 1.0) ** 2).sum(**over))
def shifted_squares(x, y):
    difference = cast(x, "float32") - y + 1
    return reduce("sum", difference * difference)


@reduction(reference=lambda x, **over: np.log(np.exp(x.astype(float)).sum(**over)), tolerance=2)
def log_sum_exp(x):
    return cast(apply("ln", reduce("sum", apply("exp", cast(x, "float32")))), "float16")


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("shape", "axes"), [((7, 9, 21), (0, 2)), ((9001,), None), ((300, 5, 3), 0), ((70,), ())]
)
def test_padding_follows_the_pre_part_and_the_post_part_runs_once(shape, axes, hw):
    knobs = {"axes": axes, "hw": hw, "cores": 3, "ub_bytes": 49152}
    x, y = np.random.default_rng(0).integers(-3, 4, (2, *shape)).astype(np.float32)
    (output,) = perfmodel.run(shifted_squares, x.astype(np.float16), y, **knobs).outputs
    assert np.array_equal(output, ((x - y + 1) ** 2).sum(axes))
    result = perfmodel.run(log_sum_exp, x + 5, **knobs)
    assert result.correct, result.mismatch
    assert result.outputs[0].dtype == np.float16


def test_the_post_part_applies_to_a_reduction_of_nothing():
    result = perfmodel.run(log_sum_exp, shapes=[(2, 0)], axes=1)
    assert result.outputs[0].tolist() == [-np.inf] * 2


def test_a_users_reduction_is_not_a_built_in():
    assert "log_sum_exp" not in library()
    assert library()["reduce_prod"].summary == "The product over some axes."


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x, y: x + y, "one reduce node, not 0"),
        (lambda x, y: reduce("sum", x) + y, "y is used after the reduction"),
        (lambda x, y: reduce("sum", x), "does not use y"),
        (lambda x, y: reduce("median", x + y), "unknown reduction 'median'"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run(reduction(name="_faulty_reduction")(formula), shapes=[(4, 5)])


def test_inputs_have_one_shape():
    with pytest.raises(perfmodel.Error, match=r"float16\[4, 5\] and float16\[5\]"):
        perfmodel.run(shifted_squares, shapes=[(4, 5), (5,)])
