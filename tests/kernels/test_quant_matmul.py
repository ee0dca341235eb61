"""The library's quant_matmul."""

import numpy as np
import pytest
from workbench import A2, A5

import perfmodel


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("seed", range(8))
def test_any_shape_and_tiling_is_right_and_clean(hw, seed):
    generator = np.random.default_rng(seed)
    m, n, k = (int(each) for each in generator.integers(1, (100, 200, 300)))
    per_row, trans_b, out_dtype = seed % 2, seed % 3 == 0, ("float16", "bfloat16")[seed // 2 % 2]
    a, b = (generator.integers(-128, 128, each, np.int8) for each in ((m, k), (k, n)))
    # Powers of two leave only the last rounding, so the answer is known exactly.
    scales = [2 ** generator.integers(-12, -5, each).astype(np.float32) for each in (n, m)]
    knobs = {"base_m": 32, "base_n": 32, "step_k": 1} if seed >= 4 else {}
    knobs |= {"trans_b": trans_b, "out_dtype": out_dtype, "cores": 2, "hw": hw}
    knobs["b_format"] = "nz" if seed in (1, 3, 4, 6) else "nd"
    inputs = a, np.ascontiguousarray(b.T) if trans_b else b, *scales[: 1 + per_row]
    result = perfmodel.run("quant_matmul", *inputs, **knobs)
    exact = a.astype(np.float64) @ b * scales[0] * (scales[1][:, None] if per_row else 1)
    assert result.correct
    assert not result.findings
    np.testing.assert_array_equal(result.outputs[0], exact.astype(result.outputs[0].dtype))


@pytest.mark.parametrize(
    ("hw", "knobs", "scaled_by"),
    [
        (A2, {}, "fixpipe"),
        (A2, {"out_dtype": "bfloat16"}, "vector"),
        (A5, {"out_dtype": "bfloat16"}, "fixpipe"),
        (A5, {"per_row": True}, "vector"),
    ],
)
def test_vector_cores_scale_only_where_fixpipe_cannot(hw, knobs, scaled_by):
    shapes = [(20, 64), (64, 40), (40,), (20,)][: 3 + ("per_row" in knobs)]
    result = perfmodel.run("quant_matmul", shapes=shapes, hw=hw, **knobs)
    assert result.correct
    assert result.tiling["scaled_by"] == scaled_by


@pytest.mark.parametrize(
    ("shapes", "knobs", "words"),
    [
        ([(8, 32), (16, 8), (8,)], {}, "Give b 32 rows"),
        ([(8, 32), (32, 8), (9,)], {}, r"shape \(8,\)"),
        ([(8, 32), (32, 8), (8,), (8,)], {"per_row": True, "scaled_by": "fixpipe"}, "by column"),
        ([(8, 32), (32, 8), (8,)], {"base_n": 48}, "multiples of 16 and of 32"),
    ],
)
def test_bad_input_is_named(shapes, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        perfmodel.run("quant_matmul", shapes=shapes, **knobs)


def test_rows_beyond_the_pitch_of_a_copy_are_loaded_one_by_one():
    shapes = [(2, 65600), (2, 65600), (2,)]
    result = perfmodel.run("quant_matmul", shapes=shapes, trans_b=True, hw=A2, timing_only=True)
    loads = result.trace.query("pipe == 'MTE2'")["weight"].sum()
    assert loads > 4 * 65600 / 512  # two rows of each operand, in chunks of 512
