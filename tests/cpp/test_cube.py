"""The cube's basic calls, from C++."""

from pathlib import Path

import numpy as np
import pytest
from workbench import A2, A5

import perfmodel
from perfmodel import cpp


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_matmul_has_its_values_and_its_findings(hw):
    product = cpp.load(Path(__file__).parent / "sources" / "cube.cpp", "product")
    random = np.random.default_rng(0)
    a, b, bias = (random.integers(-4, 4, x).astype(np.float16) for x in ((32, 64), (64, 48), 64))
    c = np.zeros((32, 48), np.float16)
    with perfmodel.device(hw):
        assert not product[1](a, b, bias, c, True).findings
        assert np.array_equal(c, (a @ b + bias[:48]).clip(0))
        with pytest.raises(perfmodel.HazardError, match=r"(?s)cube.cpp.*PipeBarrier<PIPE_M>"):
            product[1](a, b, bias, c, False)
