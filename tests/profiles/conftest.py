"""Made-up profiles."""

import csv

import pytest
from made_profiles import HEADER


@pytest.fixture
def profile(tmp_path):
    def write(*tasks):
        with (tmp_path / "profile.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([HEADER.split(","), *tasks])
        return tmp_path / "profile.csv"

    return write
