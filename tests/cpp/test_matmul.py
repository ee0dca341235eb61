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
    loads = run.results[1].trace.query("pipe == 'MTE2'")
    assert loads["source"].nunique() == 1  # only the callback's line loads
    assert len(loads) == 2 * (5 + 1)


def test_both_languages_have_the_fields_of_a_tiling_in_one_order():
    declared = re.findall(r"\bX\((\w+)\)", (INCLUDE / "perfmodel" / "cube_tiling.h").read_text())
    assert [each.lower() for each in declared] == [each.replace("_", "") for each in FIELDS]
