import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfmodel


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    kernel=st.sampled_from(["add", "gelu", "tensor_move"]),
    hw=st.sampled_from(["ascend950pr", "ascend950dt", "ascend910b1", "ascend910b4"]),
    length=st.integers(1, 200_000),
    cores=st.integers(1, 70),
    tile=st.sampled_from([512, 2048]),
    buffer_num=st.integers(1, 3),
    l2_bypass=st.sampled_from(["none", "inputs", "outputs", "all"]),
    l2_bytes=st.sampled_from([1 << 15, 1 << 27]),
    hbm=st.sampled_from([20, 1600]),
)
def test_nothing_goes_faster_than_the_hardware(kernel, length, l2_bytes, hbm, **knobs):
    figures = {"l2.bytes": l2_bytes, "hbm.peak_gb_s": hbm}
    arguments = {"shapes": [(length,)], "dtype": "float16", "set": figures, **knobs}
    result = perfmodel.run(kernel, timing_only=True, **arguments)
    trace, summary = result.trace, result.summary
    depth = result.simulation.options.chip.core.queue_depth

    for (_, pipe), rows in trace.groupby(["core", "pipe"]):
        starts, ends = np.sort(rows["start"]), np.sort(rows["end"])
        at_once = depth if pipe.startswith("MTE") else 1
        assert (starts[at_once:] >= ends[:-at_once] - 1e-6).all()
    assert trace["end"].max() <= result.cycles + 1
    assert summary["hbm_gb_s"] <= hbm * (1 + 1e-9)
    assert summary["l2_gb_s"] <= summary["l2_peak_gb_s"]
    assert summary["gflops"] <= summary["peak_gflops"]

    read, written = 2 * length * (2 if kernel == "add" else 1), 2 * length
    assert trace.loc[trace["pipe"] == "MTE2", "bytes"].sum() == read
    assert trace.loc[trace["pipe"] == "MTE3", "bytes"].sum() == written
    assert read <= summary["hbm_read_bytes"] <= summary["l2_bytes"]
    assert summary["hbm_write_bytes"] >= written - l2_bytes  # what L2 cannot keep is written back

    with_values = perfmodel.run(kernel, **arguments)
    assert with_values.time_us == result.time_us
    assert with_values.trace.equals(trace)


def test_a_timing_only_run_allocates_no_tensors():
    result = perfmodel.run("add", shapes=[(1 << 36,)], timing_only=True)
    assert result.outputs == []
    assert result.summary["requested_bytes"] == pytest.approx(6 << 36, rel=1e-6)
