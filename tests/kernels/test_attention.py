"""The library's attention."""

import numpy as np
import pytest
from workbench import A2, A5

import perfmodel


def shapes_of(batches, heads, kv_heads, queries, keys, width):
    return [(batches, heads, queries, width), *[(batches, kv_heads, keys, width)] * 2]


@pytest.mark.parametrize("seed", range(10))
def test_any_shape_and_tiling_is_right_and_clean(seed):
    generator = np.random.default_rng(seed)

    def pick(*choices):
        return int(generator.choice(choices))

    queries, kv_heads = pick(1, 3, 9, 33, 50), pick(1, 2)
    keys, heads = queries + pick(0, 5, 70, 130), kv_heads * pick(1, 2)
    shapes = shapes_of(1, heads, kv_heads, queries, keys, pick(16, 48, 80))
    knobs = {"block_m": pick(16, 32), "block_n": pick(64, 128), "lookahead": pick(0, 1, 2, 3)}
    knobs |= {"dtype": ("float16", "bfloat16")[seed % 3 == 0], "cores": pick(1, 2)}
    result = perfmodel.run(
        "attention", shapes=shapes, causal=seed < 7, hw=(A2, A5)[seed % 2], **knobs
    )
    assert result.correct
    assert not result.findings


@pytest.mark.parametrize("seed", range(6))
def test_the_vendors_schedule_is_right_and_clean(seed):
    generator = np.random.default_rng(seed)

    def pick(*choices):
        return int(generator.choice(choices))

    queries, kv_heads = pick(1, 9, 33, 50), pick(1, 2)
    keys, heads = queries + pick(0, 5, 70, 130), kv_heads * pick(1, 2)
    shapes = shapes_of(1, heads, kv_heads, queries, keys, pick(16, 48, 144))
    knobs = {"block_m": pick(16, 32), "block_n": pick(64, 128), "cores": pick(1, 2)}
    knobs |= {"causal": seed % 4 < 3, "whole_mask": seed % 4 == 0, "schedule": "vendor"}
    result = perfmodel.run("attention", shapes=shapes, hw=A2, **knobs)
    assert result.correct
    assert not result.findings


def test_the_last_query_sees_every_key_and_the_others_fewer():
    q, k = np.zeros((1, 1, 3, 16), np.float16), np.ones((1, 1, 70, 16), np.float16)
    v = np.arange(70, dtype=np.float16)[:, None] * k
    result = perfmodel.run("attention", q, k, v, causal=True, block_n=64)
    np.testing.assert_array_equal(result.outputs[0][0, 0, :, 0], [33.5, 34, 34.5])


def test_a_late_high_score_rescales_what_came_before():
    q, k = np.full((1, 1, 1, 16), 8, np.float16), np.zeros((1, 1, 130, 16), np.float16)
    k[0, 0, 129], v = 8, np.arange(130, dtype=np.float16)[:, None] + k * 0
    result = perfmodel.run("attention", q, k, v, block_n=64)
    assert (result.outputs[0] == 129).all()


@pytest.mark.parametrize(
    ("shapes", "knobs", "words"),
    [
        (shapes_of(1, 3, 2, 8, 8, 16), {}, "heads that divides"),
        (shapes_of(1, 1, 1, 8, 8, 24), {}, "multiple of 16"),
        (shapes_of(1, 1, 1, 9, 8, 16), {"causal": True}, "as many keys as queries"),
        (shapes_of(1, 1, 1, 8, 8, 16), {"block_n": 100}, "multiple of 64"),
        (shapes_of(1, 1, 1, 128, 8, 512), {"block_m": 128}, "smaller block_m"),
        (shapes_of(1, 1, 1, 8, 8, 16), {"whole_mask": True}, "needs a mask in GM"),
        (shapes_of(1, 1, 1, 8, 8, 16), {"dtype": "float32"}, "float16"),
    ],
)
def test_bad_input_is_named(shapes, knobs, words):
    with pytest.raises(perfmodel.Error, match=words):
        perfmodel.run("attention", shapes=shapes, hw=A2, **knobs)


@pytest.mark.parametrize(
    ("kernel", "shapes", "knobs"),
    [
        ("attention", shapes_of(1, 28, 14, 32, 32, 16), {"causal": True, "block_m": 16}),
        (
            "attention",
            shapes_of(1, 6, 3, 32, 96, 16),
            {"causal": True, "block_m": 16, "block_n": 64, "schedule": "vendor"},
        ),
        ("quant_matmul", [(64, 64), (64, 1280), (1280,)], {"base_m": 32, "base_n": 32}),
        ("quant_matmul", [(16, 64), (64, 1280), (1280,), (16,)], {"base_n": 32, "per_row": True}),
    ],
)
def test_turns_depend_on_their_indexes_alone(kernel, shapes, knobs):
    settings = {"shapes": shapes, "cores": 2, "hw": A2, "timing_only": True} | knobs
    results = [perfmodel.run(kernel, check=each, **settings) for each in ("auto", "raise")]
    programs = [each.simulation.program for each in results]
    has_repeats = any(part.times > 1 for block in programs[0].blocks for part in block.parts)
    assert has_repeats or "schedule" in knobs  # whose turns are predicted one by one
    assert results[0].time_us == pytest.approx(results[1].time_us, rel=0.01)
    # A core that is recorded alone does not hear of its own pipes from others, so waits differ.
    predicted, run = (
        [[(row.signature[:3], address) for row, address in block] for block in each.blocks]
        for each in programs
    )
    assert predicted == run
