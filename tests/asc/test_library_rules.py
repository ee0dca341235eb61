"""What the library's calls issue, and what they ask of their operands and their scratch."""

import numpy as np
import pytest
from workbench import A2, A5, compute, findings_of, instructions_of, kinds_of, launch, scratch

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv
from perfmodel.asc.scratch import pop_stack_buffer

COUNT = 256


def tiles(dtype=asc.float32):
    dst, src = scratch(dtype, COUNT), scratch(dtype, COUNT)
    asc.duplicate(src, 1, COUNT)
    return dst, src


def issued(call, dtype=asc.float32, hw=A2):
    """Return the instructions of ``call(dst, src)``."""
    result = launch(lambda: call(*tiles(dtype)), hw=hw)
    return instructions_of(result.simulation.program.blocks[0])[1:]


# Counted in the vendor's implementations for the 910B: float32, then float16.
INSTRUCTIONS = {
    "sin": (27, 29), "cos": (34, 36), "tan": (33, 34), "asin": (56, 60), "acos": (58, 63),
    "atan": (77, 79), "sinh": (6, 8), "cosh": (5, 7), "tanh": (7, 9), "asinh": (11, 14),
    "acosh": (7, 9), "atanh": (6, 8), "erf": (24, 26), "erfc": (40, 42), "log": (1, 1),
    "log2": (2, 4), "log10": (2, 2), "floor": (1, 3), "frac": (2, 4), "sign": (8, 8),
    "sigmoid": (5, 5), "silu": (4, 4), "gelu": (13, 13), "faster_gelu_v2": (13, 13),
}  # fmt: skip


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_a_call_issues_as_many_instructions_as_the_vendors(name):
    counts = tuple(len(issued(getattr(adv, name), each)) for each in (asc.float32, asc.float16))
    assert counts == INSTRUCTIONS[name]


def test_on_the_950_a_call_is_one_vector_function():
    assert len(issued(adv.atan, hw=A5)) == 1


@pytest.mark.parametrize("hw", [A2, A5])
def test_instructions_belong_to_the_line_of_the_call(hw):
    def call(dst, src):
        adv.tanh(dst, src)

    sites = {each.site for each in issued(call, hw=hw)}
    assert sites == {(__file__, call.__code__.co_firstlineno + 1)}


@pytest.mark.parametrize(
    ("nbytes", "reuses", "passes"),
    [(3072, False, 1), (2048, False, 2), (2048, True, 1), (384, False, 8)],
)
def test_less_scratch_means_more_passes(nbytes, reuses, passes):
    def call(dst, src):
        adv.sin(dst, src, COUNT, scratch(asc.uint8, nbytes), is_reuse_source=reuses)

    assert len(issued(call)) == 27 * passes


@pytest.mark.parametrize("reuses", [False, True])
def test_a_source_that_is_given_up_is_overwritten(reuses):
    x = np.linspace(4, 9, COUNT, dtype=np.float32)
    kept = compute(
        lambda src, dst: adv.sin(dst, src, is_reuse_source=reuses), x, np.zeros_like(x), hw=A2
    )
    assert np.array_equal(kept, x) != reuses


def test_scratch_may_come_before_the_count_as_in_ascend_c():
    instructions = issued(lambda dst, src: adv.tanh(dst, src, scratch(asc.uint8, 256), 128))
    assert [each.count for each in instructions] == [64] * 14


@pytest.mark.parametrize(
    ("nbytes", "hw", "kinds"), [(352, A2, ["illegal"]), (384, A2, []), (32, A5, [])]
)
def test_scratch_must_hold_one_pass(nbytes, hw, kinds):
    assert kinds_of(lambda: adv.sin(*tiles(), COUNT, scratch(asc.uint8, nbytes)), hw=hw) == kinds


@pytest.mark.parametrize(("left", "kinds"), [(0, ["ub_overflow"]), (1024, [])])
def test_without_scratch_some_ub_must_be_left(left, kinds):
    def body():
        dst, src = tiles()
        scratch(asc.uint8, pop_stack_buffer(asc.uint8).get_size() - left)
        adv.sin(dst, src)

    assert kinds_of(body, hw=A2) == kinds


@pytest.mark.parametrize(("offset", "kinds"), [(64, ["illegal"]), (128, [])])
def test_scratch_must_be_clear_of_the_operands(offset, kinds):
    def body():
        dst, src = tiles()
        adv.tanh(dst, src, 128, dst[offset:])

    assert kinds_of(body, hw=A2) == kinds


@pytest.mark.parametrize(
    ("name", "hw", "kinds"),
    [
        ("silu", A2, ["illegal"]),
        ("silu", A5, ["doubtful"]),
        ("tanh", A2, ["doubtful"]),
        ("gelu", A2, []),
    ],
)
def test_a_call_in_place(name, hw, kinds):
    def body():
        _, tile = tiles()
        getattr(adv, name)(tile, tile)

    assert kinds_of(body, hw=hw) == kinds


@pytest.mark.parametrize(
    "name",
    ["sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"],
)
def test_what_is_only_doubtful_in_place_gives_the_same_values(name):
    x, call = np.linspace(-2, 2, 64, dtype=np.float32), getattr(adv, name)
    in_place = compute(lambda tile: call(tile, tile), x, hw=A2)
    assert np.array_equal(in_place, compute(call, np.zeros_like(x), x, hw=A2), equal_nan=True)


def test_silu_in_place_gives_ones_as_on_a_910b():
    got = compute(lambda tile: adv.silu(tile, tile), np.float32([2] * 8), hw=A2, check="warn")
    assert got.tolist() == [1] * 8


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_type_that_the_library_lacks_is_a_finding(hw):
    [finding] = findings_of(lambda: adv.sin(*tiles(asc.bfloat16)), hw=hw)
    assert finding.kind == "illegal" and "sin on bfloat16" in finding.message


def test_scratch_that_only_runs_on_over_an_operand_is_doubtful():
    def body():
        dst, src = tiles()
        adv.tanh(dst[128:], src, 64, dst)

    assert kinds_of(body, hw=A2) == ["doubtful"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: adv.lgamma(*tiles()), "model has no asc.adv.lgamma"),
        (lambda: adv.power(*tiles(asc.int32), 2), "a board has adv.power on int32"),
        (lambda: adv.arange(scratch(asc.int64, 8), 0, 1, 8), "pairs of registers"),
        (lambda: adv.clamp_min(*tiles(), scratch(asc.uint8, 32), 0, 8), "in place of a number"),
    ],
)
def test_a_refusal_gives_its_true_reason(body, message):
    with pytest.raises(perfmodel.Error, match=message):
        launch(body)


def test_a_call_on_the_910b_resets_the_mask():
    def call(dst, src):
        asc.set_vector_mask(8)
        adv.tanh(dst, src)
        asc.duplicate(dst, 7, 0, 1, is_set_mask=False)

    assert compute(call, *np.zeros((2, 64), np.float32), hw=A2).tolist() == [7] * 64


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_run_without_values_takes_the_same_time(hw):
    def body():
        dst, src = tiles()
        adv.swish(dst, src, COUNT, src.get_value(0))
        adv.power(dst, src.get_value(0), src)
        adv.arange(dst, src.get_value(0), src.get_value(1), COUNT)
        adv.broadcast(dst, src, (COUNT,), (1,))

    assert launch(body, hw=hw, timing_only=True).time_us == launch(body, hw=hw).time_us


@pytest.mark.parametrize(("name", "kinds"), [("log", ["race"]), ("tanh", [])])
def test_only_some_calls_end_with_a_barrier(name, kinds):
    def body():
        dst, src = tiles()
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        getattr(adv, name)(dst, src)
        asc.adds(dst, dst, 1, COUNT)

    assert kinds_of(body, hw=A2, auto_sync=False) == kinds
