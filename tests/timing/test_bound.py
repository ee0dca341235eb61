import pytest

import perfmodel
from perfmodel.timing.bound import least_time_us


@pytest.mark.parametrize("hw", ["ascend910b1", "ascend950pr"])
@pytest.mark.parametrize(("kernel", "least_share"), [("gelu", 0.7), ("add", 0.05)])
def test_the_bound_is_below_the_time_and_near_it_where_a_pipe_limits(kernel, least_share, hw):
    result = perfmodel.run(kernel, shapes=[(1 << 20,)], cores=2, hw=hw, timing_only=True)
    bound_us = least_time_us(result.simulation.program, result.simulation.options.chip)
    assert least_share * result.time_us < bound_us < result.time_us
