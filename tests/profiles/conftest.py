"""Made-up profiles."""

import csv

import pytest

HEADER = (
    "Name,Type,Accelerator Core,Stream ID,Duration(us),Block Dim,aiv_time(us),aiv_total_cycles,"
    "Input Shapes,Input Data Types,Output Shapes,Output Data Types,Device_id"
)


@pytest.fixture
def profile(tmp_path):
    def write(*tasks):
        with (tmp_path / "profile.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([HEADER.split(","), *tasks])
        return tmp_path / "profile.csv"

    return write
