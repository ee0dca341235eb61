import math

import pytest

from perfmodel.digits import percent, rounded


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (15.0, "15"),
        (15.02, "15.0"),
        (2.5, "2.5"),
        (0.0139123, "0.0139"),
        (99.97, "100.0"),
        (261.04, "261.0"),
        (999.97, "1,000"),
        (math.inf, "inf"),
    ],
)
def test_a_number_keeps_its_significant_zeros(value, text):
    assert rounded(value) == text


def test_a_small_share_is_not_shown_as_none():
    assert [percent(each) for each in (0, 0.0005, 0.004, 0.006)] == [
        "0 %",
        "0.05 %",
        "0.4 %",
        "1 %",
    ]
