"""A C++ kernel and its Python twin give the same values, findings and time."""

from pathlib import Path

import numpy as np
import pytest
from field_kernels import add_in_a_plain_loop
from numpy.testing import assert_array_equal
from workbench import A2, A5, global_tensor

import perfmodel
from perfmodel import asc, cpp

ADD = Path(__file__).parent / "sources" / "add.cpp"
CORES, TILE = 3, 256
VECIN, ALL = asc.TPosition.VECIN, asc.PipeID.PIPE_ALL


def arrays(length):
    x, y = np.random.default_rng(0).normal(size=(2, length)).astype(np.float16)
    return x, y, np.zeros_like(x)


def with_flags(x, y, z, waits):
    left = asc.LocalTensor(asc.float16, VECIN, 0, TILE)
    right = asc.LocalTensor(asc.float16, VECIN, 4096, TILE)
    start = asc.get_block_idx() * TILE
    asc.data_copy(left, x[start:], TILE)
    asc.data_copy(right, y[start:], TILE)
    if waits:
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    asc.add(left, left, right, TILE)
    asc.set_flag(asc.HardEvent.V_MTE3, 1)
    asc.wait_flag(asc.HardEvent.V_MTE3, 1)
    asc.data_copy(z[start:], left, TILE)


@asc.jit
def twin(x, y, z, key):
    x, y, z = map(global_tensor, (x, y, z))
    with_flags(x, y, z, waits=key != 2)
    if key > 2:
        asc.sync_all() if key == 3 else asc.pipe_barrier(ALL)
        passed = asc.LocalTensor(asc.float16, VECIN, 8192, TILE)
        asc.data_copy(passed, z[(asc.get_block_idx() + 1) % CORES * TILE :], TILE)
        asc.pipe_barrier(ALL)
        asc.data_copy(x[asc.get_block_idx() * TILE :], passed, TILE)


def essence(result):
    findings = [(x.kind, x.core, x.pipe, x.buffer, x.byte_range, x.count) for x in result.findings]
    return result.time_us, findings


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("timing_only", [False, True])
def test_queues(hw, timing_only):
    ours, theirs = arrays(11 * TILE), arrays(11 * TILE)
    tiling = cpp.Tiling({"length": 11 * TILE, "share": 4 * TILE})
    with perfmodel.device(hw, timing_only=timing_only):
        in_cpp = cpp.load(ADD)[CORES](*ours, tiling)
        in_python = add_in_a_plain_loop[CORES](*theirs, 11 * TILE, 4 * TILE, TILE, 2)
    assert essence(in_cpp) == essence(in_python) == (in_python.time_us, [])
    assert_array_equal(ours[2], 0 if timing_only else ours[0] + ours[1])


@pytest.mark.parametrize(
    ("key", "kinds"),
    [(1, set()), (2, {"race"}), (3, set()), (4, {"race"})],
    ids=["flags", "a flag missing", "SyncAll", "SyncAll missing"],
)
def test_flags_and_barriers(key, kinds):
    ours, theirs = arrays(CORES * TILE), arrays(CORES * TILE)
    with perfmodel.device(A2, check="warn"):
        in_cpp = cpp.load(ADD, "add")[CORES](*ours, cpp.Tiling({"tile": TILE}, key=key))
        in_python = twin[CORES](*theirs, key)
    assert essence(in_cpp) == essence(in_python)
    assert {each.kind for each in in_cpp.findings} == kinds
    assert_array_equal(ours, theirs)


def test_a_race_names_the_cpp_lines_and_its_remedy_is_cpp():
    with perfmodel.device(A2), pytest.raises(perfmodel.HazardError) as caught:
        cpp.load(ADD)[1](*arrays(TILE), cpp.Tiling({"tile": TILE}, key=2))
    text = str(caught.value)
    assert "left = left + right;" in text
    assert "DataCopy(left, x[GetBlockIdx() * tile], tile);" in text
    assert "SetFlag<HardEvent::MTE2_V>(" in text
    assert "asc." not in text


def test_a_tiling_is_the_same_as_bytes_as_a_record_and_as_a_dict():
    fields = [("length", "u4"), ("share", "u8"), ("tile", "u4")]
    values = (4 * TILE, 2 * TILE, 128)
    padded = np.array(values, np.dtype(fields, align=True))
    forms = [
        padded.tobytes(),
        np.array(values, fields),
        dict(zip(padded.dtype.names, values, strict=True)),
    ]
    times = set()
    for form in forms:
        x, y, z = arrays(4 * TILE)
        with perfmodel.device(A2):
            times.add(cpp.load(ADD)[2](x, y, z, cpp.Tiling(form)).time_us)
        assert_array_equal(z, x + y)
    assert len(times) == 1


@pytest.mark.parametrize(
    ("tiling", "message"),
    [
        ({"tile": -1}, "tile is uint32, which cannot hold -1"),
        ({"tile": 1.5}, "cannot hold 1.5"),
        ({"tile": [1, 2]}, "has 4 bytes, and is given 8"),
        ({"tiles": 1}, "unknown field of the tiling 'tiles'. The nearest is 'tile'"),
        (b"1234", "reads 24 bytes of tiling, but tiling has 4"),
    ],
)
def test_a_tiling_that_does_not_fit_is_refused(tiling, message):
    with perfmodel.device(A2), pytest.raises(perfmodel.Error, match=message):
        cpp.load(ADD)[1](*arrays(TILE), cpp.Tiling(tiling))


def test_a_constant_and_a_field_can_be_swept():
    kernel = cpp.load(ADD)

    @perfmodel.operator(reference=np.add)
    def add(target, x, y, *, tile: int = 256, buffers: int = 2):
        tiling = cpp.Tiling({"length": x.size, "share": x.size, "tile": tile})
        return perfmodel.Launch(kernel.with_defines(BUFFER_NUM=buffers), 1, [x], [tiling])

    grid = {"tile": [256, 2048, 4096], "buffers": [1, 2]}
    table = perfmodel.sweep(add, shapes=[(32768,)], hw=A2, grid=grid, workers=1)
    times = table.set_index(["tile", "buffers"])["time_us"]
    assert times[2048, 1] > times[2048, 2] > times[4096, 2]
    assert times[256, 1] == times[256, 2]  # the queue calls set the pace
