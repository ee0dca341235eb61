import numpy as np
import pytest

from perfmodel.isa import dtypes
from perfmodel.isa.access import read_lanes, write_lanes
from perfmodel.isa.regions import Buffer, Memory, Region

BUFFER = Buffer("x", Memory("GM", 32), 0, 32)


@pytest.mark.parametrize(
    ("layout", "elements"),
    [
        ((4, 6), [2, 3, 4]),
        ((16, 4, ((3, -8),)), [8, 9, 4, 5, 0, 1]),
        ((2, 2, (), np.array([10, 0, 4])), [6, 1, 3]),
        ((28, 8), [14, 15, None, None]),
        ((-2, 2, ((2, 6),)), [None, 2]),
    ],
)
def test_a_region_is_read_and_written_in_order_and_never_outside_its_memory(layout, elements):
    region, backing = Region(BUFFER, dtypes.int16, *layout), np.arange(-4, 20, dtype=np.int16)
    data, expected = backing[4:20].view(np.uint8), backing.copy()
    assert read_lanes(data, region, 0).tolist() == [
        -1 if each is None else each for each in elements
    ]
    write_lanes(data, region, np.arange(100, 100 + len(elements), dtype=np.int16))
    for value, element in enumerate(elements, 100):
        if element is not None:
            expected[4 + element] = value
    assert np.array_equal(backing, expected)


def test_mask_lanes_are_bits_with_the_least_significant_first():
    data, region = np.zeros(32, np.uint8), Region(BUFFER, dtypes.bit, 1, 2)
    lanes = np.isin(np.arange(10), [0, 2, 9])
    write_lanes(data, region, lanes)
    assert data[:4].tolist() == [0, 0b101, 0b10, 0]
    assert np.array_equal(read_lanes(data, region, 10), lanes)
