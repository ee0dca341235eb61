"""From the vendor's operators for language models to runs of the library."""

import pytest

import perfmodel
from perfmodel.calibration import published_llm
from perfmodel.profiles.vendor import UnmodelledError, VendorOp, case_on, tensors_of


def case(kind, inputs, outputs, unit="AI_VECTOR_CORE"):
    """A shape that starts with # is of integers."""

    def tensors(shapes):
        dtypes = ["INT64" if each.startswith("#") else "FLOAT" for each in shapes.split(";")]
        return tensors_of(shapes.replace("#", ""), ";".join(dtypes)) if shapes else ()

    return case_on(unit, VendorOp(kind, tensors(inputs), tensors(outputs)))


def outputs_of(found):
    shapes, dtypes = zip(*((each.shape, each.dtype) for each in found.inputs), strict=True)
    settings = {"hw": "ascend910b1", "cores": 1, **found.knobs}
    return perfmodel.run(found.kernel, shapes=shapes, dtype=dtypes, **settings).outputs


@pytest.mark.parametrize(
    ("operator", "kernel", "knobs"),
    [
        (("SwiGlu", "4,16", "2,16"), "swiglu", {"packed": True, "axis": 0}),
        (("SwiGluGrad", "4,8;4,16", "4,16"), "swiglu_grad", {"axis": 1}),
        (("AddRmsNorm", "4,8;4,8;8", "4,8"), "add_rms_norm", {}),
        (("RmsNormGrad", "4,8;4,8;4,1;8", "4,8", "MIX_AIV"), "rms_norm_grad", {}),
        (("LayerNormV4", "4,8;#1;8;8", "4,8"), "layer_norm", {}),
        (("AscendQuantV2", "4,8;8;8", "4,8"), "quantize", {"offset": True}),
        (("RotaryPositionEmbedding", "4,16;1,16;1,16", "4,16", "MIX_AIC"), "rotary", {}),
        (("RotaryPositionEmbeddingGrad", "4,16;4,16;4,16", "4,16"), "rotary", {"backward": True}),
        (("ConcatV2", "4,8;4,2;#1", "4,10"), "concat", {"count": 2, "axis": 1}),
        (("TensorMove", "4,8", "4,8"), "concat", {"count": 1, "axis": 0}),
        (("PadV3", "4,8;#4", "5,11"), "pad", {"after": (1, 3)}),
        (("GatherV2", "9,8;#2,3;#1", "2,3,8"), "gather_rows", {}),
        (("Index", "9,7,8;#2;#2;#3;#3", "3,8"), "gather_rows", {}),
        (("ScatterNdUpdate", "9,8;#3,1;3,8", "9,8"), "scatter_rows", {}),
        (("TopKV2", "4,8;#1", "4,3"), "top_k", {"k": 3}),
        (
            ("MoeGatingTopK", "4,8;8", "4,2"),
            "moe_gating",
            {"k": 2, "bias": True, "score": "sigmoid"},
        ),
        (("LpNormV2", "4,8", "8"), "lp_norm", {"axes": (0,)}),
        (("ZerosLike", "4,8", "4,8"), "fill", {}),
    ],
)
def test_an_operator_finds_a_run_with_its_output(operator, kernel, knobs):
    found = case(*operator)
    assert (found.kernel, found.knobs) == (kernel, knobs)
    assert ",".join(map(str, outputs_of(found)[0].shape)) == operator[2]


def test_adamw_is_recorded_without_outputs():
    assert len(outputs_of(case("ApplyAdamWV2", "8;8;8;8;#1", ""))) == 3


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        (("DynamicQuant", "4,8;8", "4,8"), "inputs are not those"),
        (("ApplyAdamWV2", "8;8;8;8;#1;8", ""), "inputs are not those"),
        (("GatherV2", "9,8;#3;#1", "9,3"), "whole rows"),
        (("TopKV2", "4,8;#1", "2,8"), "last axis"),
        (("PadV3", "4,8;#4", "4,6"), "axes cannot be deduced"),
        (("Quantize", "4,8;8", "4,8"), "no such kernel"),
        (("SwiGlu", "", ""), "shapes were not recorded"),
    ],
)
def test_other_work_under_the_same_name_is_not_passed_off(operator, reason):
    with pytest.raises(UnmodelledError, match=reason):
        case(*operator)


def test_nine_in_ten_published_vector_rows_have_a_run():
    rows = [each for each in published_llm.measurements() if "AI CPU" not in each.skipped]
    assert sum(each.case is not None for each in rows) >= 0.9 * len(rows)
