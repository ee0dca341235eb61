"""The Matmul object and its host tiling, from C++."""

import re
from pathlib import Path

from perfmodel import cpp
from perfmodel.asc.adv.matmul.tiling import FIELDS
from perfmodel.cpp.toolchain import INCLUDE


def test_a_program_tiles_on_the_host_and_is_served_by_the_cube_core():
    run = cpp.run(Path(__file__).parent / "sources" / "matmul.asc", hw="ascend910b1")
    assert run.passed
    trace = run.results[0].trace
    assert (trace["pipe"] == "M").sum() == 5 * 4  # the constant base cuts M in five and K in four


def test_both_languages_have_the_fields_of_a_tiling_in_one_order():
    declared = re.findall(r"\bX\((\w+)\)", (INCLUDE / "perfmodel" / "cube_tiling.h").read_text())
    assert [each.lower() for each in declared] == [each.replace("_", "") for each in FIELDS]
