"""Formulas as text and as Python, against NumPy's evaluation of the same text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import instructions_of

import perfmodel
from perfmodel import asc, kernels
from perfmodel.hardware.loading import load_chip
from perfmodel.isa.dtypes import as_dtype
from perfmodel.kernels import graph
from perfmodel.kernels.graph.text import Formula

NUMPY = {"where": np.where, "max": np.maximum, "min": np.minimum, "exp": np.exp, "sqrt": np.sqrt}
EXACT = [
    "({} + {})", "({} - {})", "({} * {})", "max({}, {})", "min({}, {})", "abs({})", "(-{})",
    "(3 - {})", "({} * 5)", "where({} < {}, {}, 2)", "where(({} > 1) | ({} == 0), 1, {})",
]  # fmt: skip
REAL = [*EXACT, "({} / {})", "exp({})", "sqrt({})", "(0.1 / {})"]
SETTINGS = st.fixed_dictionaries(
    {
        "hw": st.sampled_from(["ascend950pr", "ascend910b1"]),
        "scheduler": st.sampled_from(["builtin", "uniform", "vector"]),
        "buffer_num": st.integers(1, 3),
        "fuse": st.sampled_from([None, False]),
    }
)
MEMORY = st.sampled_from([{}, {"mem_level": 1}, {"mem_level": 2}, {"mem_policy": "manual"}])


def formulas(templates):
    def extend(parts):
        triples = st.tuples(parts, parts, parts)
        return st.builds(lambda text, x: text.format(*x), st.sampled_from(templates), triples)

    return st.lists(
        st.recursive(st.sampled_from("abcde"), extend, max_leaves=12), min_size=1, max_size=2
    )


def check(statements, dtype, compute_in, knobs):
    text, generator = "; ".join(statements), np.random.default_rng(0)
    arrays = {name: generator.normal(0, 30, 333) for name in Formula(text).inputs}
    for array in arrays.values():
        if as_dtype(dtype).is_float():
            array[generator.integers(0, 333, 4)] = np.nan, np.inf, -np.inf, 0
    arrays = {name: each.astype(as_dtype(dtype).numpy) for name, each in arrays.items()}
    result = perfmodel.run("expr", *arrays.values(), expr=text, cores=2, tile=64, **knobs)
    assert result.mismatch is None
    scope = NUMPY | {name: each.astype(compute_in) for name, each in arrays.items()}
    for output, statement in zip(result.outputs, statements, strict=True):
        with np.errstate(all="ignore"):
            expected = eval(statement, scope).astype(output.dtype).astype(compute_in)
        assert output.dtype == as_dtype(dtype).numpy
        np.testing.assert_array_equal(output.astype(compute_in), expected)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(formulas(EXACT), st.sampled_from(["int8", "int16", "int32", "int64"]), SETTINGS, MEMORY)
def test_integer_formulas_wrap_as_numpys(statements, dtype, knobs, memory):
    check(statements, dtype, dtype, knobs | memory)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(formulas(REAL), SETTINGS, MEMORY)
def test_float32_formulas_round_as_numpys(statements, knobs, memory):
    check(statements, "float32", "float32", knobs | memory)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(formulas(REAL), st.sampled_from(["float16", "bfloat16"]), SETTINGS)
def test_compound_16_bit_formulas_round_once(statements, dtype, knobs):
    check([f"{each} * 0.7" for each in statements], dtype, "float32", knobs)


def operations(result):
    return [each.operation.name for each in instructions_of(result.simulation.program.blocks[0])]


def test_inputs_bind_in_order_of_appearance_and_named_values_are_temporaries():
    first, second = np.full(40, 5, np.int32), np.full(40, 2, np.int32)
    result = perfmodel.run("expr", first, second, expr="t = y - x; u = t * t; t + y")
    assert [output[0] for output in result.outputs] == [9, 8]


def test_assigning_to_an_input_overwrites_it_in_gm_but_not_in_the_callers_array():
    x = np.ones(100, np.float32)
    result = perfmodel.run("expr", x, x * 2, expr="x = x + y", mem_policy="manual")
    assert (result.outputs[0] == 3).all() and (x == 1).all()
    load, *_, store = instructions_of(result.simulation.program.blocks[0])
    assert store.writes[0].buffer.memory is load.reads[0].buffer.memory


def test_a_common_subexpression_is_computed_once_and_a_chain_fuses():
    request = {"expr": "(x + y) * (x + y)", "shapes": [(64,)], "dtype": "float32"}
    loads = ["copy_in", "copy_in"]
    assert operations(perfmodel.run("expr", fuse=False, **request)) == [
        *loads,
        "add",
        "mul",
        "copy_out",
    ]
    assert operations(perfmodel.run("expr", **request)) == [*loads, "fused", "copy_out"]


def test_zeros_of_either_sign_are_different_constants():
    plus, minus = perfmodel.run("expr", np.ones(8, np.float32), expr="x * 0.0; x * -0.0").outputs
    assert not np.signbit(plus).any() and np.signbit(minus).all()


def test_an_explicit_cast_rounds_in_the_middle_of_a_formula():
    x = np.full(8, 1 + 2**-12, np.float32)
    [output] = perfmodel.run("expr", x, expr="cast(x, float16) * 0.1 * 10 - x").outputs
    np.testing.assert_array_equal(output, 1 - x)


@pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b1"])
def test_many_inputs(hw):
    text = " + ".join(f"x{number}" for number in range(12))
    assert perfmodel.run("expr", expr=text, shapes=[(900,)], hw=hw, cores=1, tile=256).correct


@pytest.mark.parametrize("knobs", [{}, {"fuse": True}, {"hw": "ascend910b1"}])
def test_row_operations(knobs):
    x = np.random.default_rng(0).normal(size=(7, 200)).astype(np.float32)
    text = "x / sqrt(row_broadcast(row_sum(x * x)) / 200)"
    result = perfmodel.run("expr", x, expr=text, scheduler="uniform", cores=2, **knobs)
    assert result.correct
    expected = x / np.sqrt((x * x).mean(axis=1, keepdims=True))
    np.testing.assert_allclose(result.outputs[0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "knobs",
    [{"scheduler": "builtin"}, {"scheduler": "vector"}, {"scheduler": "uniform", "tile": (2, 32)}],
)
def test_row_operations_refuse_any_tile_but_a_row(knobs):
    with pytest.raises(perfmodel.Error, match="row"):
        perfmodel.tiling("expr", expr="row_broadcast(row_sum(x))", shapes=[(4, 32)], **knobs)


def test_a_row_sum_must_be_broadcast():
    with pytest.raises(perfmodel.Error, match="row_broadcast"):
        perfmodel.tiling("expr", expr="x / row_sum(x)", shapes=[(4, 32)], scheduler="uniform")


@pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b1"])
def test_a_python_formula_with_an_operation_of_its_own(hw):
    low_byte = asc.Operation("low_byte", lambda values: values.astype(np.int8), costs_as="copy")

    @kernels.formula(reference=lambda x, *, step: ((x + step).astype(np.int8), x), dtype="int16")
    def pack(x, *, step: int = 1):
        return kernels.apply(low_byte, x + step, dtype="int8"), x

    result = perfmodel.run(pack, shapes=[(999,)], step=7, hw=hw)
    assert result.correct and result.outputs[0].dtype == np.int8


def test_a_reduce_graph_splits_into_parts_with_their_buffer_counts():
    x = kernels.tensor("x", "int8")
    whole = kernels.Graph(
        [x], [kernels.cast(graph.reduce("prod", kernels.cast(x, "int16")), "int32")]
    )
    pre, reduction, post = graph.legalised(whole, load_chip("ascend910b1")).split()
    assert (reduction.name, reduction.dtype) == ("prod", asc.int16)
    assert [node.dtype for node in pre.nodes] == [asc.int8, asc.float16, asc.int16]
    assert post.inputs[0].dtype is asc.int16
    assert graph.stage(pre).counts.buffers(level=2) == 5


@pytest.mark.parametrize(
    ("text", "message", "part"),
    [
        ("x + exq(y)", "nearest is 'exp'", "exq"),
        ("x * (y + 1", "never closed", "("),
        ("1 + x.real", "cannot contain", "x.real"),
        ("x + __import__('os').getpid()", "cannot contain", "__import__('os').getpid()"),
        ("y + x ^ 2", r"\*\*", "y + x ^ 2"),
        ("2 * exp(x, y)", r"Write exp\(x\)", "exp(x, y)"),
        ("x + 1 / 0", "no value", "1 / 0"),
        ("x + 9.0 ** 9 ** 9", "no value", "9.0 ** 9 ** 9"),
        ("cast(x, flaot32) + 1", "nearest is 'float32'", "cast(x, flaot32)"),
        ("x + (x & y)", "need integers", "x & y"),
        ("x += 1", "name = expression", "x += 1"),
        ("é + 'a'", "cannot contain", "'a'"),
    ],
)
def test_a_bad_formula_points_at_the_offending_part(text, message, part):
    with pytest.raises(perfmodel.Error, match=message) as raised:
        perfmodel.tiling("expr", expr=text, shapes=[(64,)])
    *_, line, carets = str(raised.value).splitlines()
    assert line[carets.index("^") : len(carets)] == part


@pytest.mark.parametrize("text", ["", "1 + 2", "x; 3", "x" + " + x" * 5000, 7], ids=range(5))
def test_what_is_no_formula_is_refused(text):
    with pytest.raises(perfmodel.Error, match="formula"):
        perfmodel.tiling("expr", expr=text, shapes=[(64,)])


def test_python_cannot_branch_on_a_tensor():
    with pytest.raises(perfmodel.Error, match="where"):
        max(kernels.tensor("x", "float32"), 0)


def test_a_build_of_ones_own_decides_the_steps():
    def timed(build):
        @kernels.formula(reference=lambda x: (x + 1) * x, dtype="float32", build=build)
        def mine(x):
            return (x + 1) * x

        result = perfmodel.run(mine, shapes=[(4096,)], cores=1, hw="ascend950pr")
        assert result.correct
        return result.cycles

    one, each = (kernels.Build("mine", kernels.Steps[name]) for name in ("ONE", "EACH"))
    assert timed(one) < timed(each)
    with pytest.raises(perfmodel.Error, match="build must be like"):
        timed("each")
