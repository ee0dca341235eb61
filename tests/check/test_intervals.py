from hypothesis import given, settings
from hypothesis import strategies as st

from perfmodel.check.intervals import Coverage, gaps
from perfmodel.isa import dtypes
from perfmodel.isa.regions import Buffer, Memory, Region

BUFFER = Buffer("x", Memory("GM", 100), 0, 100)
LAYOUTS = st.tuples(st.integers(0, 40), st.integers(1, 6), st.integers(1, 4), st.integers(0, 12))


@settings(derandomize=True, deadline=None)
@given(st.lists(LAYOUTS, max_size=8))
def test_coverage_and_gaps_agree_with_a_set_of_bytes(layouts):
    coverage, covered, regions = Coverage(), set(), []
    for address, run, count, stride in layouts:
        regions.append(Region(BUFFER, dtypes.uint8, address, run, ((count, stride),)))
        own = {address + step * stride + byte for step in range(count) for byte in range(run)}
        assert coverage.touches(regions[-1]) == bool(own & covered)
        coverage.add(regions[-1])
        covered |= own
    touched = {
        byte for byte in range(100) if coverage.touches(Region(BUFFER, dtypes.uint8, byte, 1))
    }
    assert touched == covered
    missing = {byte for gap in zip(*gaps(regions, 5, 50), strict=True) for byte in range(*gap)}
    assert missing == set(range(5, 50)) - covered
