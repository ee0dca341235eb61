"""Add on the AI CPU."""

import json
from pathlib import Path

import numpy as np
import pytest

import perfmodel
from perfmodel import asc
from perfmodel.kernels.aicpu import FALLBACK_DTYPES, SUPPORTED_DTYPES, add_into

GOLDEN = Path(__file__).parents[2] / "golden" / "aicpu_add_upstream_tests.json"


def run(shapes, dtype="float32", **knobs):
    return perfmodel.run("aicpu_add", shapes=shapes, dtype=dtype, **knobs)


def as_array(values, shape, dtype):
    numbers = [complex(*each) if isinstance(each, list) else each for each in values]
    return np.array(numbers, dtype).reshape(shape)


@pytest.mark.parametrize("case", json.loads(GOLDEN.read_text())["cases"], ids=lambda c: c["name"])
def test_golden(case):
    given, expected = case["input"], case["expect"]
    (*shapes, out_shape), (*dtypes, out_dtype) = given["shapes"], given["dtypes"]
    output = {"out_shape": out_shape, "out_dtype": out_dtype}
    if expected["status"] != "ok":
        with pytest.raises(perfmodel.Error) as refusal:
            run(shapes, dtypes, **output)
        assert " raised " not in str(refusal.value)
    elif "y" in expected:
        inputs = map(as_array, (given["x1"], given["x2"]), shapes, dtypes)
        actual = perfmodel.run("aicpu_add", *inputs, **output).outputs[0]
        wanted = as_array(expected["y"], out_shape, out_dtype)
        np.testing.assert_allclose(actual, wanted, rtol=1e-6, strict=True)
    else:
        assert run(shapes, dtypes, **output).correct


@pytest.mark.parametrize(
    ("first", "second", "path"),
    [
        ((), (), "same_shape"),
        ((1,), (4, 5), "scalar_left"),
        ((4, 5), (1, 1), "scalar_right"),
        ((1, 1), (5,), "generic"),
        ((5,), (1, 5), "generic"),
        ((3, 1), (1, 4), "generic"),
        ((2, 1, 3, 1, 2, 1, 3, 1), (2, 1, 3, 2, 2, 1, 2), "generic"),
        ((0, 3), (3,), "empty"),
    ],
)
def test_paths_in_every_dtype(first, second, path):
    for dtype in SUPPORTED_DTYPES:
        result = run([first, second], dtype)
        assert result.tiling["path"] == path
        assert result.outputs[0].shape == np.broadcast_shapes(first, second)
        assert result.correct


@pytest.mark.parametrize(
    ("dtype", "count", "cores", "branch", "shards"),
    [
        ("float32", 49_151, 8, "serial", [49_151]),
        ("float32", 49_152, 8, "parallel", [49_152]),
        ("float32", 65_536, 8, "parallel", [65_536]),
        ("float32", 65_537, 8, "parallel", [32_769, 32_768]),
        ("float32", 98_304, 8, "parallel", [49_152] * 2),
        ("float64", 1_000_000, 8, "parallel", [62_500] * 16),
        ("float64", 1_000_000, 6, "parallel", [83_334] * 11 + [83_326]),
        ("float64", 1_000_000, 1, "parallel", [1_000_000]),
    ],
)
def test_shards(dtype, count, cores, branch, shards):
    for other in ((count,), (1,)):
        result = run([other, (count,)], dtype, set={"aicpu.count": cores})
        assert (result.tiling["branch"], result.tiling["shards"]) == (branch, shards)
        assert result.correct


def test_the_dtypes():
    names = {"int16", "uint16", "uint32", "uint64", "float64", "complex128"}
    assert set(map(str, FALLBACK_DTYPES)) == names
    assert len(SUPPORTED_DTYPES) == 13


@pytest.mark.parametrize(
    ("shapes", "dtype", "knobs", "words"),
    [
        ([(2,)] * 3, "int8", {}, "takes 2 inputs"),
        ([(0,), (2,)], ["int8", "int16"], {"out_dtype": "int32"}, "inputs are int8 and int16"),
        ([(0,), (2,)], "bool", {"out_dtype": "int32"}, "output is int32"),
        ([(1,) * 9], "bfloat16", {}, "does not add bfloat16"),
        ([(1,) * 9], "int8", {"out_shape": (1,)}, "x1 has 9 axes"),
        ([(2,), (3,)], "int8", {"out_shape": (1, 1)}, "output has 2 axes"),
        ([(2,), (3,)], "int8", {"out_shape": (4,)}, r"larger input size on each axis, \[3\]"),
        ([(2,), (3,)], "int8", {}, "axis 0 has sizes 2 and 3"),
    ],
)
def test_the_earliest_failing_check_is_the_one_reported(shapes, dtype, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        run(shapes, dtype, **knobs)


def test_an_empty_input_hides_the_later_checks_and_writes_nothing():
    assert run([(0, 2), (3,) * 9], "bool", out_shape=(5,)).tiling["path"] == "empty"
    y = np.ones(5, bool)
    add_into(np.ones((0, 2), bool), np.ones(3, bool), y)
    assert y.all()


def test_a_tensor_without_data_is_refused():
    with pytest.raises(perfmodel.Error, match="y has no data"):
        add_into(np.ones(3), np.ones(3), None)


def test_a_read_only_slice_of_a_writeable_array_is_refused():
    y = np.zeros(8)[2:6]
    y.flags.writeable = False
    with pytest.raises(perfmodel.Error, match="y is read-only"):
        add_into(np.ones(4), np.ones(4), y)


@pytest.mark.parametrize("part", [np.s_[:], np.s_[7:], np.s_[::2]])
def test_the_output_may_be_an_input(part):
    whole = np.arange(80_000.0)
    expected = whole.copy()
    expected[part] += 0.5
    add_into(whole[part], np.array(0.5), whole[part])
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("part", [np.s_[1:9], np.s_[:1], np.s_[7::-1]])
def test_a_partial_overlap_is_refused(part):
    whole = np.arange(9.0)
    with pytest.raises(perfmodel.Error, match="partly overlaps x2"):
        add_into(np.ones(8), whole[part], whole[:8])


def test_only_the_generic_path_minds_alignment():
    def time(shape, start):
        x1 = np.ones(4104, np.float32)[start : start + 4096].reshape(shape)
        y = np.empty(shape, np.float32)
        fast_memory = {"aicpu.core_gb_s": 1000, "aicpu.vector_cycles": 8}
        result = add_into(x1, np.ones(4096, np.float32), y, set=fast_memory)
        assert (y == 2).all()
        return result.time_us

    assert time((1, 4096), 1) > time((1, 4096), 4) == time((1, 4096), 0)
    assert time((4096,), 1) == time((4096,), 0)


def test_a_leading_one_costs_the_other_cores():
    size = 1 << 23
    flat, generic = (run([(size,), other], timing_only=True) for other in ((size,), (1, size)))
    assert (flat.tiling["cores"], generic.tiling["cores"]) == (6, 1)
    assert generic.time_us > 4 * flat.time_us
    assert "assumed constants for the AI CPU" in " ".join(flat.notes)


def test_time_does_not_depend_on_values():
    assert run([(200_000,)]).time_us == run([(200_000,)], timing_only=True).time_us


def shifted(x):
    asc.aicpu.apply("add", x[1:], x, x, shape=[4], strides=[[1], [1]])


@pytest.mark.parametrize(
    ("jit", "body", "words"),
    [
        (asc.jit, shifted, "runs on the AI CPU"),
        (asc.aicpu.jit, shifted, "writes over part of"),
        (asc.aicpu.jit, lambda x: x.get_value(0), "no UB and no pipes"),
        (
            asc.aicpu.jit,
            lambda x: asc.aicpu.apply("neg", x, x, shape=[2], strides=[]),
            "one stride",
        ),
        (
            asc.aicpu.jit,
            lambda x: asc.aicpu.apply("neg", x, x, shape=[9], strides=[[1]]),
            "byte 71",
        ),
    ],
)
def test_refusals_of_the_language(jit, body, words):
    def kernel(address):
        tensor = asc.GlobalTensor()
        tensor.set_global_buffer(address)
        body(tensor)

    with pytest.raises(perfmodel.Error, match=words):
        jit(kernel)[1](np.zeros(8))
