"""From the profiler's products and attention to runs of the library."""

import pytest

from perfmodel.profiles.vendor import UnmodelledError, VendorOp, tensors_of
from perfmodel.profiles.vendor_cube import cube_case


def case(kind, inputs, outputs, dtypes=None, **attributes):
    def tensors(shapes, names=None):
        return tensors_of(shapes, names or ";".join(["FLOAT16"] * len(shapes.split(";"))))

    return cube_case(
        "MIX_AIC", VendorOp(kind, tensors(inputs, dtypes), tensors(outputs), attributes)
    )


@pytest.mark.parametrize(
    ("inputs", "turned"),
    [("4,8;8,6", (False, False)), ("4,8;6,8;6", (False, True)), ("8,4;8,6", (True, False))],
)
def test_the_transposes_of_a_product_follow_from_its_shapes(inputs, turned):
    knobs = case("MatMulV3", inputs, "4,6").knobs
    assert (knobs["trans_a"], knobs["trans_b"], knobs["bias"]) == (*turned, inputs.count(";") == 2)


@pytest.mark.parametrize(("stored", "shape"), [("3,4,16,16", (64, 40)), ("4,3,16,16", (40, 64))])
def test_weights_in_nz_get_their_own_shape_back(stored, shape):
    found = case("MatMulV2", f"4,64;{stored}", "4,40")
    assert (found.inputs[1].shape, found.knobs["b_format"]) == (shape, "nz")


@pytest.mark.parametrize(
    ("last", "dtype", "per_row"), [("64", "INT32", False), ("8", "FLOAT", True)]
)
def test_a_quantised_product_tells_a_bias_from_the_scales_of_rows(last, dtype, per_row):
    found = case(
        "QuantBatchMatmulV3", f"8,96;2,6,16,32;64;{last}", "8,64", f"INT8;INT8;FLOAT;{dtype}"
    )
    shapes = [each.shape for each in found.inputs]
    assert shapes == [(8, 96), (96, 64), (64,), (8,)][: 3 + per_row]
    assert (found.knobs["per_row"], found.knobs["b_format"]) == (per_row, "nz")


def test_stated_formats_tell_a_batch_of_small_matrices_from_fractals():
    shapes = "4,2,16,16"
    found = case("BatchMatMulV2", f"{shapes};{shapes}", shapes, formats="ND;ND")
    assert found.knobs["b_format"] == "nd"


@pytest.mark.parametrize(
    ("q", "k"),
    [
        ("2,8,100,64", "2,4,300,64"),
        ("2,100,8,64", "2,300,4,64"),
        ("2,100,512", "2,300,256"),
        ("100,2,512", "300,2,256"),
    ],
)
@pytest.mark.parametrize("mask", ["", "2048,2048"])
def test_attention_is_found_in_every_layout(q, k, mask):
    dtypes = "FLOAT16;FLOAT16;FLOAT16;FLOAT16;BOOL"
    found = case("FlashAttentionScore", f"{q};{k};{k};;{mask}", f"2,8,100,8;{q}", dtypes)
    assert [each.shape for each in found.inputs] == [(2, 8, 100, 64), *[(2, 4, 300, 64)] * 2]
    assert found.knobs["causal"] == bool(mask)


@pytest.mark.parametrize(
    ("operator", "reason"),
    [
        (("MatMulV3", "8,4;6,8", "5,5"), "axes cannot be deduced"),
        (("MatMulV3", "8;8", "1"), "axes cannot be deduced"),
        (("MatMulV2", "4,2,16,16;4,2,16,16", "4,2,16,16"), "fractal layout"),
        (("FlashAttentionScore", "9,2,64;9,2,64;9,2,64", "9,2,8"), "lengths of its sequences"),
        (("FlashAttentionScore", "9,1,63;9,1,64;9,1,64", "1,2,9,8"), "axes cannot be deduced"),
        (("FlashAttentionScore", "9,1,64;9,1,64;9,1,64;1,2,9,9", "1,2,9,8"), "adds a bias"),
    ],
)
def test_what_cannot_be_replayed_says_why(operator, reason):
    with pytest.raises(UnmodelledError, match=reason):
        case(*operator)


def test_other_tasks_are_left_to_others():
    assert case("Conv2D", "8,8;8,8", "8,8") is None
