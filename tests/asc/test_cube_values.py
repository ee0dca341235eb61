"""What the cube core computes, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from cube_bench import Matmul, operands
from workbench import A2, A5

TYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.int8]
CASES = [(hw, dtype) for hw in (A2, A5) for dtype in TYPES]
CASES += [(A5, ml_dtypes.float8_e4m3fn), (A5, ml_dtypes.float8_e5m2)]


@pytest.mark.parametrize("turns_b", [False, True])
@pytest.mark.parametrize("turns_a", [False, True])
@pytest.mark.parametrize(("hw", "dtype"), CASES)
def test_matmuls_of_any_shape_are_exact(hw, dtype, turns_a, turns_b):
    random = np.random.default_rng([CASES.index((hw, dtype)), turns_a, turns_b])
    sums = np.int32 if dtype == np.int8 else np.float32
    for _ in range(2):
        m, n, k = random.integers(1, (100, 100, 200)).tolist()
        base = tuple(random.choice([32, 64], 3).tolist())
        steps, unit_flag, has_bias = random.integers((1, 0, 0), (3, 2, 2)).tolist()
        matmul = Matmul(m, n, k, hw, base, steps, turns_a, turns_b, bool(unit_flag))
        a, b, product = operands(matmul, dtype)
        bias = random.integers(-9, 9, n).astype(sums) if has_bias else None
        c = np.zeros((m, n), sums)
        assert not matmul.run(a, b, c, bias, cores=2).findings
        assert np.array_equal(c, product + (bias if has_bias else 0)), matmul
