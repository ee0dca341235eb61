"""The library's matmul against NumPy, under the checker, and what it refuses."""

import ml_dtypes
import numpy as np
import pytest

import perfmodel
from perfmodel import Error

CHIPS = ("ascend910b1", "ascend950pr")
TYPES = (np.float16, ml_dtypes.bfloat16, np.float32, np.int8)
FLOAT8 = (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)


def whole_numbers(generator, shape, dtype):
    """Small enough for every type to hold them and their sums, so that results are exact."""
    return generator.integers(-4, 5, shape).astype(dtype)


def random_case(seed, hw):
    generator = np.random.default_rng(seed)

    def pick(*choices):
        return choices[generator.integers(len(choices))]

    types = TYPES + FLOAT8 * (hw == "ascend950pr")
    dtype, trans_a, trans_b = types[seed // 4 % len(types)], bool(seed & 1), bool(seed & 2)
    m, n, k = (pick(1, 17, 32, 33, int(generator.integers(2, most))) for most in (90, 120, 300))
    batches = pick(((), ()), ((), ()), ((2,), ()), ((2,), (2,)), ((2, 1), (2,)))
    a = whole_numbers(generator, (*batches[0], m, k), dtype)
    b = whole_numbers(generator, (*batches[1], k, n), dtype)
    sums = np.int32 if dtype is np.int8 else np.float32
    bias = [whole_numbers(generator, n, pick(sums, np.float16) if sums is np.float32 else sums)]
    bias = pick([], bias)
    knobs = {
        "trans_a": trans_a,
        "trans_b": trans_b,
        "out_dtype": np.dtype(sums).name,
        "b_format": pick("nd", "nd", "nz"),
        "cores": pick(1, 2, 3),
        "base_m": pick(None, 32, 64),
        "base_n": pick(None, 32, 96),
        "base_k": pick(None, 32, 64),
        "step_k": pick(None, 1, 2),
        "split_k": pick(None, None, 2, 3),
        "buffer_num": pick(1, 2, 2),
        "unit_flag": pick(True, False),
        "order": pick(None, "diagonals", "bands", "rows"),
        "a_format": pick("nd", "nd", "nz"),
        "convert": pick("long", "unaligned"),
    }
    expected = a.astype(np.int64) @ b.astype(np.int64) + sum(x.astype(np.int64) for x in bias)
    stored = [
        np.ascontiguousarray(x.swapaxes(-1, -2)) if turned else x
        for x, turned in ((a, trans_a), (b, trans_b))
    ]
    return [*stored, *bias], knobs, expected


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("seed", range(24))
def test_any_shape_type_layout_and_tiling_is_exact_and_free_of_findings(hw, seed):
    inputs, knobs, expected = random_case(seed, hw)
    result = perfmodel.run("matmul", *inputs, hw=hw, **knobs)
    np.testing.assert_array_equal(result.outputs[0], expected)
    assert not result.findings


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("seed", range(20))
def test_so_is_every_other_schedule(hw, seed):
    inputs, knobs, expected = random_case(100 + seed, hw)
    generator = np.random.default_rng(seed)
    schedule = ("full_a", "slabs", "full_b", "slabs", "stream_k")[seed % 5]
    knobs |= {"schedule": schedule, "unit_flag": generator.choice([None, None, True, False])}
    if inputs[0].dtype.kind != "i" and generator.random() < 0.6:
        knobs["out_dtype"] = "float16"  # which the vector cores cast to, and holds these sums
    if schedule.startswith("full"):
        held = schedule == "full_b"
        inputs[held] = inputs[held].reshape(-1, *inputs[held].shape[-2:])[0]
        a, b = (x.astype(np.int64) for x in inputs[:2])
        a, b = (x.swapaxes(-1, -2) if knobs[f"trans_{y}"] else x for x, y in ((a, "a"), (b, "b")))
        expected, knobs["split_k"] = a @ b + sum(x.astype(np.int64) for x in inputs[2:]), None
    else:
        knobs |= {"base_k": 32, "cores": 3 if knobs["split_k"] else knobs["cores"]}
    if schedule == "stream_k":
        knobs["cores"] = 7
    result = perfmodel.run("matmul", *inputs, hw=hw, **knobs)
    np.testing.assert_array_equal(result.outputs[0], expected)
    assert not result.findings


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("dtype", "knobs", "returned"),
    [
        ("float16", {}, "float16"),
        ("bfloat16", {"split_k": 2}, "bfloat16"),
        ("float32", {"hf32": True}, "float32"),
        ("int8", {}, "int32"),
    ],
)
def test_random_values_meet_the_reference(hw, dtype, knobs, returned):
    result = perfmodel.run("matmul", shapes=[(40, 200), (200, 72)], dtype=dtype, hw=hw, **knobs)
    assert result.correct
    assert result.outputs[0].dtype.name == returned


def test_rows_too_long_for_a_copy_are_converted_by_the_vector_cores():
    generator = np.random.default_rng(0)
    a, b = (whole_numbers(generator, (rows, 65570), np.int8) for rows in (3, 2))
    result = perfmodel.run("matmul", a, b, trans_b=True, hw="ascend910b1", cores=2)
    np.testing.assert_array_equal(result.outputs[0], a.astype(np.int32) @ b.T)
    assert not result.findings
    assert result.summary["aiv_mte3_time_us"] > 0


@pytest.mark.parametrize(
    ("hw", "shape", "expected"),
    [
        ("ascend910b1", (8192, 8192, 8192), (128, 256, 64, 8, 4, 1)),
        ("ascend950pr", (8192, 8192, 8192), (256, 256, 64, 4, 4, 1)),
        ("ascend910b1", (128, 128, 24576), (128, 128, 128, 3, 3, 24)),
        ("ascend950pr", (256, 512, 8192), (256, 256, 64, 4, 4, 16)),
    ],
)
def test_default_tilings_are_the_vendors(hw, shape, expected):
    m, n, k = shape
    plan = perfmodel.tiling("matmul", shapes=[(m, k), (k, n)], hw=hw)
    names = ("base_m", "base_n", "base_k", "step_ka", "step_kb", "split_k")
    assert tuple(plan[name] for name in names) == expected


@pytest.mark.parametrize(
    ("shapes", "knobs", "words"),
    [
        ([(256, 256)], {"base_m": 256, "base_k": 128}, r"L0A is 65536 B:\s+a_step: 2 x 65536 B"),
        ([(512, 512)], {"base_m": 128, "step_k": 32}, r"L1 is 524288 B:\s+a_chunk.*\s+b_chunk"),
        ([(16, 70000), (70000, 16)], {"convert": "none"}, "pitch .* at most 65535"),
        ([(70000, 70000), (70000, 16)], {}, "pitch .* at most 65535"),
        ([(64, 64)], {"base_n": 24}, "multiples of 16. Use 32"),
        ([(64, 32), (64, 32)], {}, "K is 32 for one and 64"),
        ([(2, 8, 8), (3, 8, 8)], {}, "do not broadcast"),
        ([(8,), (8, 8)], {}, "takes matrices"),
        ([(8, 8)], {"dtype": "float8_e4m3fn"}, "two matrices of one type"),
        ([(8, 8)], {"out_dtype": "int32"}, "is stored as float16"),
        ([(64, 64)], {"schedule": "full"}, "full_a"),
        (
            [(64, 4096), (4096, 64)],
            {"schedule": "full_b"},
            "all of b in L1, but that takes 524288 B",
        ),
        ([(64, 3968), (3968, 64)], {"schedule": "full_a", "step_k": 4}, r"L1 is .*\s+a_whole"),
        ([(2, 64, 64)], {"schedule": "full_b"}, "b has one for each batch"),
        ([(64, 64)], {"schedule": "full_a", "split_k": 2}, "keeps all of K in one core"),
        ([(64, 64)], {"schedule": "slabs", "split_k": 25}, "Use at most 24"),
        ([(2048, 2048)], {"schedule": "slabs", "step_k": 8}, r"L1 is .*\s+a_chunk.*\s+b_chunk"),
        ([(8, 8), (8, 8), (4,)], {"bias": True}, "each of the 8 columns"),
    ],
)
def test_what_cannot_work_is_named(shapes, knobs, words):
    with pytest.raises(Error, match=words):
        perfmodel.run("matmul", shapes=shapes, hw="ascend910b1", timing_only=True, **knobs)


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("k", "knobs"),
    [
        (32, {}),
        (96, {"bias": True, "unit_flag": False}),
        (500, {"order": "rows", "b_format": "nz", "base_n": 160}),
    ],
)
def test_predicted_tiles_are_those_that_running_gives(hw, k, knobs):
    def stream(**settings):
        shapes = [(300, k), (k, 140), (140,)][: 2 + ("bias" in knobs)]
        tiling = {"base_m": 32, "base_n": 32, "base_k": 32, "step_k": 1, "cores": 2} | knobs
        result = perfmodel.run("matmul", shapes=shapes, hw=hw, **tiling, **settings)
        program = result.simulation.program
        signatures = {row: row.signature for row in program.rows}
        return [[(signatures[row], address) for row, address in block] for block in program.blocks]

    assert stream(timing_only=True) == stream(timing_only=True, check="raise")
