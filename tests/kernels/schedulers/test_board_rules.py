"""The schedulers keep within what a 910B's flags, comparisons and UB allow."""

import pytest

import perfmodel
from perfmodel.kernels import reduction
from perfmodel.kernels.graph import reduce, where

A2 = {"hw": "ascend910b1", "cores": 1}


def test_five_inputs_get_one_buffer_each():
    result = perfmodel.run("expr", shapes=[(40_000,)] * 5, expr="a + b + c + d + e", **A2)
    assert result.correct
    assert any(note.startswith("buffer_num is 1, not 2") for note in result.notes)


@pytest.mark.parametrize("scheduler", ["builtin", "uniform", "vector"])
@pytest.mark.parametrize("dtype", ["float16", "int32"])
def test_a_ragged_comparison_covers_its_tail_and_spares_the_top_of_ub(scheduler, dtype):
    result = perfmodel.run("less", shapes=[(50_001,)], dtype=dtype, scheduler=scheduler, **A2)
    assert result.correct
    assert result.findings == []


def test_a_reduction_may_compare_first():

    @reduction(reference=lambda x, axis, keepdims: (x > 0).sum(axis, keepdims=keepdims))
    def positives(x):
        return reduce("sum", where(x > 0, 1.0, 0.0))

    result = perfmodel.run(positives, shapes=[(33, 1001)], dtype="float32", axes=1, **A2)
    assert result.correct
    assert result.findings == []
