"""The operators of language models are right and free of hazards, however they are tiled."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfmodel
from perfmodel.launch import recording
from perfmodel.testing import assert_matches

CHIPS = ["ascend910b1", "ascend950pr"]
SEEDED = settings(max_examples=4, derandomize=True, deadline=None)


def calls(r, c, dtype, flag):
    """Return each operator's arguments for `r` rows of `c` elements. `flag` picks a variant."""
    rows, row, angles = (r, c), (c,), (2 if flag else 1, 1, r, 1, 32)
    return {
        "add_rms_norm": {"shapes": [rows, rows, row]},
        "layer_norm": {
            "shapes": [rows, row, row],
            "dtype": [dtype, *["float32" if flag else dtype] * 2],
        },
        "rms_norm_grad": {
            "shapes": [rows, rows, (r, 1), row],
            "dtype": [dtype, dtype, "float32", dtype],
        },
        "softmax": {"shapes": [(2, c, r + 1) if flag else (2, r, c + 1)], "axis": 1},
        "swiglu": {"shapes": [(2 * r, 2 * c)], "packed": True, "axis": -int(flag)},
        "swiglu_grad": {"shapes": [rows, (r, 2 * c)]},
        "quantize": {"shapes": [rows, row, row][: 2 + flag], "offset": flag},
        "dynamic_quantize": {"shapes": [rows]},
        "rotary": {"shapes": [(2, 2, r, 3, 32), angles, angles], "backward": c % 2 == 1},
        "gather_rows": {"shapes": [(5, c), (r,)], "dtype": [dtype, "int64" if flag else "int32"]},
        "scatter_rows": {"shapes": [(r + 3, c), (r,), rows], "dtype": [dtype, "int32", dtype]},
        "concat": {
            "shapes": [rows, (r, 3) if flag else (1, c), rows],
            "count": 3,
            "axis": int(flag),
        },
        "pad": {"shapes": [(2, *rows)], "before": int(flag), "after": (0, 2, 3), "value": 1.5},
        "sort": {"shapes": [(r, min(c, 250))], "descending": flag},
        "top_k": {"shapes": [rows], "k": min(c, 40), "largest": flag},
        "moe_gating": {
            "shapes": [rows, row][: 1 + flag],
            "k": min(c, 6),
            "bias": flag,
            "score": "sigmoid" if r % 2 else "softmax",
            "tile": None,
        },
        "adamw": {"shapes": [rows], "step": 3, "lr": 0.1},
    }


NAMES = list(calls(1, 1, "float16", False))


def arguments(name, rows, columns, dtype, flag, **knobs):
    merged = {"dtype": dtype, **knobs, **calls(rows, columns, dtype, flag)[name]}
    return {key: value for key, value in merged.items() if value is not None}


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("name", NAMES)
@SEEDED
@given(
    rows=st.sampled_from([3, 1, 2, 10]),
    columns=st.sampled_from([600, 1, 7, 64, 65, 200]),
    dtype=st.sampled_from(["bfloat16", "float16", "float32"]),
    flag=st.booleans(),
    tile=st.sampled_from([256, None, 1000]),
    buffer_num=st.integers(1, 2),
    cores=st.integers(1, 3),
)
def test_any_shape_type_and_tiling(name, hw, rows, columns, dtype, flag, tile, buffer_num, cores):
    knobs = {"tile": tile, "buffer_num": buffer_num, "cores": cores, "hw": hw}
    assert_matches(name, **arguments(name, rows, columns, dtype, flag, **knobs))


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("name", NAMES)
def test_loops_and_blocks_depend_on_their_indexes_alone(name, hw, monkeypatch):
    """The fast engine predicts those of built-in kernels with no check."""
    monkeypatch.setattr(recording, "_ALWAYS_RUN", -1)
    knobs = {"tile": 256, "cores": 2, "hw": hw, "timing_only": True, "engine": "fast"}
    call = arguments(name, 27, 130, "float16", True, **knobs)

    def stream(check):
        program = perfmodel.run(name, check=check, **call).simulation.program
        return [[(row.signature, address) for row, address in block] for block in program.blocks]

    assert stream("auto") == stream("raise")


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(("p", "axes"), [(1, 0), (2, None), (np.inf, (1,)), (2, ())])
def test_norms(p, axes, hw):
    assert_matches("lp_norm", shapes=[(9, 70)], dtype="float16", p=p, axes=axes, cores=2, hw=hw)


@pytest.mark.parametrize(
    "name", ["add_rms_norm", "rms_norm_grad", "swiglu", "quantize", "rotary", "top_k"]
)
def test_a_batch_may_be_empty(name):
    assert_matches(name, **arguments(name, 0, 64, "float16", True, cores=2, hw=CHIPS[0]))


def outputs(name, *inputs, **knobs):
    return [each.tolist() for each in assert_matches(name, *inputs, cores=2, **knobs).outputs]


def floats(*values):
    return np.array(values, np.float32)


def test_one_array_is_a_packed_swiglu_and_two_are_not():
    gate, x = floats(0, 20, 30), floats(5, 2, -1)
    assert outputs("swiglu", np.r_[gate, x]) == outputs("swiglu", gate, x) == [[0, 40, -30]]


@pytest.mark.parametrize("hw", CHIPS)
def test_quantisation_rounds_to_even_and_clamps(hw):
    x, ones = floats(0.5, 1.5, -2.5, 1e9, -1e9), np.ones(5, np.float32)
    assert outputs("quantize", x, ones, hw=hw) == [[0, 2, -2, 127, -128]]
    assert outputs("dynamic_quantize", floats([0, 0], [-254, 8]), hw=hw) == [
        [[0, 0], [-127, 4]],
        [0, 2],
    ]


@pytest.mark.parametrize("hw", CHIPS)
def test_sorting_is_stable_and_puts_nan_first(hw):
    x = floats(2, -np.inf, np.nan, 2, np.inf)
    assert outputs("sort", x, hw=hw)[1] == [2, 1, 0, 3, 4]
    assert outputs("top_k", np.zeros(300, np.float32), k=3, tile=64, hw=hw)[1] == [0, 1, 2]


def test_a_bias_sways_the_choice_of_experts_and_not_their_weights():
    found = outputs("moe_gating", floats([0, 0, 0, 0]), floats(0, 1, 0, 2), k=2, score="sigmoid")
    assert found == [[[0.5, 0.5]], [[3, 1]]]


def test_the_backward_rotation_is_the_transpose_of_the_forward_one():
    x, dy, cos, sin = np.random.default_rng(0).random((4, 3, 16), np.float32)
    (y,), (dx,) = outputs("rotary", x, cos, sin), outputs("rotary", dy, cos, sin, backward=True)
    assert np.sum(y * dy) == pytest.approx(np.sum(x * dx))


def test_a_long_row_with_a_large_mean_keeps_its_variance():
    x, ones = 1000 + np.sin(np.arange(700, dtype=np.float32)), np.ones(700, np.float32)
    assert outputs("layer_norm", x, ones, ones, tile=256)[2] == pytest.approx([2**0.5], rel=0.01)


@pytest.mark.parametrize("dtype", ["int8", "int64", "bool"])
def test_elements_of_any_width_are_moved(dtype):
    x = np.arange(12).reshape(4, 3).astype(dtype)
    assert outputs("pad", x, before=(0, 1), value=1)[0][0] == [1, *x[0]]
    assert outputs("gather_rows", x, np.array([-1, 0])) == [x[[3, 0]].tolist()]
    assert outputs("concat", x, x[:0], x) == [[*x.tolist(), *x.tolist()]]


@pytest.mark.parametrize("shape", [(70, 90), (3, 33, 5)])
def test_the_910b_transposes_bytes(shape):
    assert_matches("transpose", shapes=[shape], dtype="int8", cores=2, hw="ascend910b1")


@pytest.mark.parametrize(
    ("name", "call", "reason"),
    [
        ("add_rms_norm", {"shapes": [(4, 8), (4, 9), (8,)]}, "one shape and dtype"),
        ("add_rms_norm", {"shapes": [(4, 8), (4, 8), (8,)], "eps": -1}, "eps must be a number"),
        ("layer_norm", {"shapes": [(4, 8)]}, r"Give it the shape \(8,\)"),
        ("layer_norm", {"shapes": [(8,)], "ub_bytes": 1024}, "Raise ub_bytes"),
        ("rms_norm_grad", {"shapes": [(4, 8), (4, 8), (3,), (8,)]}, "float32 for each row"),
        ("softmax", {"shapes": [(4, 8)], "axis": 2}, "names an axis"),
        ("swiglu", {"shapes": [(4, 7)], "packed": True}, "even size"),
        ("swiglu", {"shapes": [(4, 8)], "packed": True, "fuse": True}, "on two tensors"),
        ("swiglu", {"shapes": [(4, 8)], "axis": 0}, "Set packed"),
        ("dynamic_quantize", {"shapes": [(4, 8)], "dtype": "int8"}, "Cast it first"),
        ("dynamic_quantize", {"shapes": [(4, 8)], "saturate": False}, "casts that clamp"),
        ("rotary", {"shapes": [(4, 24)]}, "multiple of 16"),
        ("rotary", {"shapes": [(4, 16), (3, 16), (3, 16)]}, "broadcast"),
        ("concat", {"shapes": [(4, 8), (4, 9)]}, "only along axis 0"),
        ("pad", {"shapes": [(4, 8)], "after": (1,)}, "one for each axis"),
        ("pad", {"shapes": [(4,)], "dtype": "int8", "value": 300}, "no int8"),
        ("sort", {"shapes": [(100_000,)]}, "within one tile"),
        ("top_k", {"shapes": [(4,)], "k": 5}, "Lower k"),
        ("moe_gating", {"shapes": [(4, 4096)]}, "2048 at most"),
        ("adamw", {"shapes": [(8,)], "beta1": 1}, "beta1 must be"),
        ("adamw", {"shapes": [(8,)], "buffer_num": 3}, "at most 2"),
        ("lp_norm", {"shapes": [(8,)], "p": 3}, "1, 2 or inf"),
    ],
)
def test_refusals_name_the_cause(name, call, reason):
    with pytest.raises(perfmodel.Error, match=reason):
        perfmodel.run(name, **call)


def test_indexes_that_a_board_would_mishandle_are_refused():
    table = np.zeros((4, 2), np.float32)
    with pytest.raises(perfmodel.Error, match="index 4 is outside"):
        perfmodel.run("gather_rows", table, np.array([0, 4]))
    with pytest.raises(perfmodel.Error, match="comes twice"):
        perfmodel.run("scatter_rows", table, np.array([3, -1]), table[:2])
