"""On the 950, 8-bit and 64-bit types have no calls in repeats."""

import pytest

import perfmodel


@pytest.mark.parametrize(("kernel", "dtype"), [("reduce_max", "int8"), ("reduce_prod", "int64")])
@pytest.mark.parametrize(("shape", "axes"), [((37, 301), 1), ((5, 7, 9), (0, 2)), ((200, 5), 1)])
def test_reductions_of_them_use_only_forms_that_a_board_has(kernel, dtype, shape, axes):
    result = perfmodel.run(kernel, shapes=[shape], dtype=dtype, axes=axes, cores=2)
    assert result.correct
    assert "in repeats" not in " ".join(result.notes)
