"""Broadcasting by the built-in template."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import instructions_of

import perfmodel

CHIPS = ["ascend950pr", "ascend910b1"]
DTYPES = ["float32", "float16", "bfloat16", "int8", "uint8", "int32", "int64", "bool"]


@st.composite
def broadcasts(draw, inputs):
    rank = draw(st.integers(1, 8))
    sizes = st.integers(1, 3) if rank > 4 else st.integers(1, 6)
    shape = [draw(sizes) for _ in range(rank - 1)] + [draw(st.sampled_from([2, 5, 16, 32, 37]))]
    return [
        tuple(size if draw(st.booleans()) else 1 for size in shape[draw(st.integers(0, 1)) :])
        for _ in range(inputs)
    ]


KNOBS = {
    "hw": st.sampled_from(CHIPS),
    "cores": st.integers(1, 3),
    "tile": st.none() | st.integers(20, 400),
    "buffer_num": st.integers(1, 3),
}


def copies_in(result, name):
    blocks = result.simulation.program.blocks
    instructions = [each for block in blocks for each in instructions_of(block)]
    return [
        each
        for each in instructions
        if each.reads and each.reads[0].buffer.role == "input" and each.reads[0].buffer.name == name
    ]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(shapes=broadcasts(2), dtype=st.sampled_from(DTYPES), **KNOBS)
def test_two_inputs(**request):
    assert perfmodel.run("add", **request).mismatch is None


@settings(derandomize=True, deadline=None, max_examples=40)
@given(shapes=broadcasts(3), dtype=st.sampled_from(DTYPES), mem_level=st.integers(0, 2), **KNOBS)
def test_three_inputs_of_mixed_widths(dtype, **request):
    assert perfmodel.run("select", dtype=["bool", dtype, dtype], **request).mismatch is None


@settings(derandomize=True, deadline=None, max_examples=30)
@given(shapes=broadcasts(2), dtype=st.sampled_from(DTYPES), **KNOBS)
def test_broadcast_to(shapes, **request):
    size = np.broadcast_shapes(*shapes)
    assert perfmodel.run("broadcast_to", shapes=shapes[:1], size=size, **request).mismatch is None


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("shape", [(1, 1000), (9000, 1), (1, 70000)])
def test_the_default_tile_of_a_bare_broadcast_fits(hw, shape):
    size = (max(shape[0], 300), max(shape[1], 100))
    knobs = {"dtype": "float32", "hw": hw, "timing_only": True, "cores": 2}
    assert not perfmodel.run("broadcast_to", shapes=[shape], size=size, **knobs).findings


def test_axes_fuse_and_split_as_the_vendor_does():
    tiling = perfmodel.tiling("add", shapes=[(16, 256, 56, 56), (256, 1, 1)], dtype="float32")
    assert tiling["outputDims"] == [16, 256, 3136]
    assert tiling["inputStrides"] == [[256 * 3136, 3136, 1], [0, 1, 0]]
    # 253952 / (6 * 4) is 10560 in whole registers: 3 rows, so 16 * 86 tiles over 64 cores.
    keys = "ubSplitAxis", "ubFormer", "blockFormer", "blockNum"
    assert [tiling[key] for key in keys] == [1, 3, 22, 63]


@pytest.mark.parametrize(
    ("shapes", "dtype", "hw", "expansion"),
    [
        ([(64, 1000), (1000,)], "float32", "ascend950pr", "nddma"),
        ([(64, 1024), (1024,)], "float32", "ascend950pr", "ub"),
        ([(64, 48), (64, 1)], "float16", "ascend950pr", "ub"),
        ([(64, 50), (64, 1)], "float16", "ascend950pr", "nddma"),
        ([(64, 50), (64, 1)], "float16", "ascend910b1", "ub"),
    ],
)
def test_how_an_input_is_expanded(shapes, dtype, hw, expansion):
    result = perfmodel.run("mul", shapes=shapes, dtype=dtype, hw=hw)
    assert result.correct and result.tiling["expansion"] == expansion
    used = {each.operation.name for each in copies_in(result, "y")}
    assert used == {"nddma" if expansion == "nddma" else "copy_in"}


@pytest.mark.parametrize("hw", CHIPS)
def test_a_resident_is_reloaded_only_when_it_changes(hw):
    result = perfmodel.run("sub", shapes=[(3, 40, 24), (3, 1, 24)], tile=128, cores=1, hw=hw)
    assert result.correct and result.tiling["resident"] == ["y"]
    assert len(copies_in(result, "y")) == 3 < len(copies_in(result, "x"))


@pytest.mark.parametrize("shapes", [[(200, 900), (200, 1)], [(9000, 24), (24,)]])
def test_the_fast_engine_agrees_on_a_broadcast(shapes):
    fast, exact = (
        perfmodel.run("sub", shapes=shapes, tile=256, cores=1, timing_only=True, engine=engine)
        for engine in ("fast", "exact")
    )
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.05)


@pytest.mark.parametrize("scheduler", ["builtin", "uniform", "vector"])
def test_one_element_is_read_once_by_each_core(scheduler):
    x = np.arange(2048, dtype=np.float32)
    result = perfmodel.run("sub", 3.0, x, scheduler=scheduler, tile=256, cores=2)
    np.testing.assert_array_equal(result.outputs[0], 3 - x)
    assert [each.operation.name for each in copies_in(result, "x")] == ["get_value"] * 2


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"shapes": [(4, 5), (3,)]}, r"x \[4, 5\] and y \[3\] do not broadcast: axis -1"),
        ({"shapes": [(4, 5), (5,)], "scheduler": "uniform"}, "cannot broadcast.*'builtin'"),
        ({"shapes": [(4, 5), (5,)], "scheduler": "vector"}, "cannot broadcast.*'builtin'"),
        ({"shapes": [(5,), (4, 5)], "in_place": True}, "cannot overwrite x"),
        ({"shapes": [(2,) * 9, (1, 2) * 4 + (1,)]}, "9 axes"),
    ],
)
def test_shapes_that_cannot_run_are_named(knobs, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.tiling("add", **knobs)


@pytest.mark.parametrize(("hw", "bursts"), [("ascend910b1", 1), ("ascend950pr", 3)])
def test_the_910b_packs_ragged_rows_before_it_stores_them(hw, bursts):
    result = perfmodel.run("add", shapes=[(3, 2051), (2051,)], dtype="float16", hw=hw, cores=1)
    (block,) = result.simulation.program.blocks
    (store,) = (x for x in instructions_of(block) if x.writes[0].buffer.role == "output")
    assert result.correct
    assert store.count == bursts
