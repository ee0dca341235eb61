"""From the profiler's operators to runs of the library."""

import pytest

from perfmodel import TensorSpec
from perfmodel.profiles.vendor import UnmodelledError, VendorOp, case_on, tensors_of


def case(kind, inputs, outputs, unit="AI_VECTOR_CORE"):
    def tensors(shapes):
        return tensors_of(f'"{shapes}"', ";".join(["FLOAT"] * len(shapes.split(";"))))

    return case_on(unit, VendorOp(kind, tensors(inputs), tensors(outputs)))


def test_tensors_are_read_with_scalars_and_without_absent_ones():
    assert tensors_of('"4,8;;;2"', "DT_BF16;FLOAT;DT_UNDEFINED;INT64") == (
        TensorSpec((4, 8), "bfloat16"),
        TensorSpec((), "float32"),
        TensorSpec(2, "int64"),
    )


@pytest.mark.parametrize(
    ("shapes", "dtypes", "reason"),
    [
        ('"-1,8"', "FLOAT", "dynamic"),
        ('"8"', "DT_INT4", "no dtype int4"),
        ('"8;8"', "FLOAT", "do not match"),
    ],
)
def test_unusable_tensors_give_a_reason(shapes, dtypes, reason):
    with pytest.raises(UnmodelledError, match=reason):
        tensors_of(shapes, dtypes)


@pytest.mark.parametrize(
    ("operator", "kernel", "knobs"),
    [
        (("RealDiv", "8;8", "8"), "div", {}),
        (("greaterequal", "8;8", "8"), "greater_equal", {}),
        (("FloorMod", "8;8", "8"), "floor_mod", {}),
        (("Add", "8;8", "8", "AI_CORE"), "add", {}),
        (("Add", "8;8", "8", "AI_CPU"), "aicpu_add", {}),
        (("ReduceSumD", "4,6,8", "4,8", "MIX_AIV"), "reduce_sum", {"axes": (1,)}),
        (("ReduceMax", "4,6,8;1", "1,6,8"), "reduce_max", {"axes": (0,)}),
        (("Transpose", "4,6,8;3", "8,4,6"), "transpose", {"perm": (2, 0, 1)}),
        (("Transpose", "8,8;2", "8,8"), "transpose", {"perm": (1, 0)}),
        (("Transpose", "8,8,512;3", "8,8,512"), "transpose", {"perm": (1, 0, 2)}),
        (("Pows", "8;", "8"), "square", {"scheduler": "uniform"}),
        (("StridedSliceD", "9", "4"), "slice", {"offsets": (0,), "size": (4,), "step": (1,)}),
    ],
)
def test_an_operator_finds_its_kernel_and_attributes(operator, kernel, knobs):
    found = case(*operator)
    assert (found.kernel, found.knobs) == (kernel, knobs)


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        (("Conv2D", "8,8;8,8", "8,8", "AI_CORE"), "cube cores"),
        (("hcom_allReduce_", "8", "8", "HCCL"), "communication"),
        (("Cast", "8", "8", "AI_CPU"), "no such AI CPU kernel"),
        (("Add", "8;8", "8", "DSA_SQE"), "runs on DSA_SQE"),
        (("Tril", "8,8", "8,8"), "no such kernel"),
        (("Expr", "8", "8"), "no such kernel"),
        (("AsStrided", "64", "8,8"), "strides are not recorded"),
        (("ReduceSum", "4,6", "5,6"), "axes cannot be deduced"),
        (("Add", "8", "8"), "inputs are not those"),
    ],
)
def test_an_operator_without_a_kernel_gives_a_reason(operator, reason):
    with pytest.raises(UnmodelledError, match=reason):
        case(*operator)


@pytest.mark.parametrize(("kind", "knobs"), [("Gelu", {}), ("GeluV2", {"approximate": "none"})])
def test_only_gelu_v2_has_an_exact_form(kind, knobs):
    tensors = (TensorSpec(8, "float32"),)
    assert (
        case_on("AI_CORE", VendorOp(kind, tensors, tensors, {"approximate": "none"})).knobs == knobs
    )
