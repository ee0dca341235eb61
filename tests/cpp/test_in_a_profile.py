"""A C++ operator that stands for a type in a profile."""

from pathlib import Path

import pytest
from workbench import A2

import perfmodel


def test_a_type_is_replayed_with_a_cpp_operator(tmp_path):
    scale = str(Path(__file__).parent / "sources" / "scale")
    alone = perfmodel.run(scale, shapes=[(4, 512)], hw=A2, cores=2, l2="busy", timing_only=True)
    dtype = alone.simulation.inputs[0].dtype.name
    (tmp_path / "op_summary.csv").write_text(
        "Op Name,OP Type,Task Duration(us),"
        "Input Shapes,Input Data Types,Output Shapes,Output Data Types\n"
        f'scale,Scale,9.1,"4,512",{dtype},"4,512",{dtype}\n'
    )
    comparison = perfmodel.compare(tmp_path, A2, operators={"Scale": (scale, {"cores": 2})})
    assert comparison.operators["predicted_us"][0] == pytest.approx(alone.time_us)
