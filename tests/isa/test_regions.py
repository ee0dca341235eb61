import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from perfmodel.isa import dtypes
from perfmodel.isa.regions import Buffer, Memory, Region

BUFFER = Buffer("x", Memory("GM", 1000), 0, 1000)
AXES = st.lists(st.tuples(st.integers(1, 4), st.integers(-12, 12)), max_size=3).map(tuple)


def offsets(axes):
    steps = ([step * stride for step in range(count)] for count, stride in axes)
    return [sum(each) for each in itertools.product(*steps)]


@st.composite
def regions(draw):
    """Return a region, and its bytes in order."""
    address, run, axes = draw(st.integers(200, 230)), draw(st.integers(1, 6)), draw(AXES)
    layout = ((), np.array(offsets(axes))) if draw(st.booleans()) else (axes,)
    listed = [address + offset + byte for offset in offsets(axes) for byte in range(run)]
    return Region(BUFFER, dtypes.uint8, address, run, *layout), listed


def bytes_in(region):
    return [start + byte for start in region.starts().tolist() for byte in range(region.run)]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(regions(), regions())
def test_overlap_agrees_with_sets_of_bytes(first, second):
    (region, listed), (other, others) = first, second
    assert bytes_in(region) == listed
    assert (region.low, region.high, region.nbytes) == (min(listed), max(listed) + 1, len(listed))
    assert set(bytes_in(region.compact())) == set(listed)
    common, shared = set(listed) & set(others), region.overlap(other)
    assert bool(shared) == bool(common)
    if shared:
        assert shared[0] == min(common) < shared[1]
        assert set(range(*shared)) <= common


def test_columns_of_one_pitch_overlap_only_if_they_share_a_byte():
    for offset, run, other_run in itertools.product(range(-9, 26), range(1, 8), range(1, 8)):
        first = Region(BUFFER, dtypes.uint8, 100, run, ((3, 8),))
        second = Region(BUFFER, dtypes.uint8, 100 + offset, other_run, ((2, 8),))
        assert bool(first.overlap(second)) == bool(set(bytes_in(first)) & set(bytes_in(second)))


@settings(derandomize=True, deadline=None)
@given(AXES)
def test_a_strided_view_keeps_its_order_when_runs_are_merged(axes):
    region = Region.strided(BUFFER, dtypes.uint16, 200, axes)
    assert bytes_in(region) == [200 + offset + byte for offset in offsets(axes) for byte in (0, 1)]


def test_different_memories_never_overlap():
    elsewhere = Buffer("y", Memory("GM", 1000), 0, 1000)
    assert not Region(BUFFER, dtypes.uint8, 0, 8).overlap(Region(elsewhere, dtypes.uint8, 0, 8))
