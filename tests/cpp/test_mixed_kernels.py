"""Kernel types in C++, and the two builds of a mixed kernel."""

from pathlib import Path

import numpy as np
import pytest
from workbench import A2, ramp, zeros

import perfmodel
from perfmodel import cpp
from perfmodel.asc.kernel_types import KernelType
from perfmodel.cpp.build import type_of
from perfmodel.cpp.source import ARCHITECTURES, Source

RELAY = Path(__file__).parent / "sources" / "relay.asc"


def test_each_kind_of_core_runs_its_own_build(tmp_path):
    path = tmp_path / "relay.cpp"
    text = RELAY.read_text().replace("if ASCEND_IS_AIC {", "if constexpr (kIsCube) {")
    prelude = (
        "#ifdef __DAV_C220_CUBE__\n#define kIsCube true\n#else\n#define kIsCube false\n#endif\n"
    )
    path.write_text(prelude + text)
    x, y = ramp(512), zeros(512)
    with perfmodel.device(A2):
        result = cpp.load(path)[2](x, y)
    assert np.array_equal(y, 2 * x)
    assert list(result.cores["kind"]) == ["cube"] * 2 + ["vector"] * 4
    with pytest.raises(perfmodel.Error, match="uses __DAV_C220_CUBE__, but a whole program"):
        cpp.run(path, hw=A2)


def test_a_whole_program_runs_both_kinds_and_is_checked():
    assert cpp.run(RELAY, hw=A2).passed
    with pytest.raises(perfmodel.HazardError, match="on cube core 0 and vector core 0"):
        cpp.run(RELAY, hw=A2, defines={"HAS_FLAG": False})


BY_KEY = (
    "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);"
    "KERNEL_TASK_TYPE(0x10UL, KERNEL_TYPE_AIC_ONLY);"
)


def declared(tmp_path, qualifiers, body="", key=0):
    path = tmp_path / "entry.cpp"
    path.write_text(f"{qualifiers} void entry() {{ {body} }}")
    return type_of(Source(path), "entry", ARCHITECTURES[0], key)


def test_the_type_comes_from_a_qualifier_or_a_macro(tmp_path):
    assert declared(tmp_path, "__global__ __aicore__") is None
    assert declared(tmp_path, "__cube__ __global__") is KernelType.AIC_ONLY
    assert declared(tmp_path, "__global__ __mix__(1, 1)") is KernelType.MIX_AIC_1_1
    assert declared(tmp_path, "__global__", BY_KEY) is KernelType.MIX_AIC_1_2
    assert declared(tmp_path, "__global__", BY_KEY, key=16) is KernelType.AIC_ONLY


def test_a_type_that_the_chips_lack_is_refused(tmp_path):
    with pytest.raises(perfmodel.Error, match=r"is __mix__\(2, 1\)"):
        declared(tmp_path, "__global__ __mix__(2, 1)")
    with pytest.raises(perfmodel.Error, match="KERNEL_TYPE_AICORE, which these chips lack"):
        declared(tmp_path, "__global__", "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AICORE);")
