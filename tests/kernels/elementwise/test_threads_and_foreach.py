"""The element-wise kernels that the vendor runs in SIMT threads, and its kernel for lists."""

import numpy as np
import pytest

import perfmodel
from perfmodel import asc


def vector_operations(result):
    return set(result.trace.loc[result.trace["pipe"] == "V", "op"])


@pytest.mark.parametrize(("fuse", "in_threads"), [(None, True), (True, False), (False, False)])
def test_expm1_runs_in_threads_unless_fuse_is_given(fuse, in_threads):
    x = np.array([0, 1e-9, -30, 100, np.nan, np.inf, -np.inf, 1.5, -0.5], np.float32)
    result = perfmodel.run("expm1", x, fuse=fuse)
    assert ("simt" in vector_operations(result)) == in_threads
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(result.outputs[0], np.expm1(x), rtol=1e-6)


def test_threads_within_ub_are_predicted_as_they_would_run():
    request = {"shapes": [(1 << 18,)], "dtype": "float16", "cores": 1, "timing_only": True}
    fast, exact = (perfmodel.run("expm1", engine=x, **request) for x in ("fast", "exact"))
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.01)
    assert len(fast.simulation.program.rows) < 40 < exact.simulation.program.length / 5


@pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b3"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_foreach_addcdiv(hw, dtype):
    x, y, z = np.random.default_rng(0).uniform(1, 2, (3, 5003)).astype(dtype)
    result = perfmodel.run("foreach_addcdiv", x, y, z, value=0.3, hw=hw, cores=2, ub_bytes=16384)
    expected = x.astype(float) + 0.3 * y.astype(float) / z
    np.testing.assert_allclose(result.outputs[0], expected, rtol=2 * np.finfo(dtype).eps)


def test_on_the_910b_no_load_of_foreach_overlaps_a_store():
    request = {"shapes": [(40000,)], "hw": "ascend910b3", "cores": 1, "timing_only": True}
    trace = perfmodel.run("foreach_addcdiv", dtype="float32", **request).trace
    loads, stores = (trace[trace["pipe"] == pipe] for pipe in ("MTE2", "MTE3"))
    assert len(stores) > 2
    assert (loads["start"].to_numpy()[3::3] >= stores["end"].to_numpy()[:-1]).all()


def test_foreach_addcdiv_does_not_broadcast():
    with pytest.raises(perfmodel.Error, match="use addcdiv"):
        perfmodel.run("foreach_addcdiv", shapes=[(8,), (8,), (1,)])


def test_a_thread_refuses_an_unknown_operation():
    with pytest.raises(perfmodel.Error, match="no lane-wise operation"):
        asc.simt.apply("expm2", 1.0)
