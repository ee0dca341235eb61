"""The library's choices, masks and running sums, and interleaving, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from workbench import A2, A5

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv

RANDOM = np.random.default_rng(0)
X, Y, Z = RANDOM.uniform(-4, 4, (3, 192)).astype(np.float32)
FLAGS = RANDOM.random(192) < 0.5
BYTES = FLAGS.astype(np.uint8)
WHOLE = (X * 20).astype(np.int32)
ODD = np.where(FLAGS, X, np.resize(np.float32([np.inf, -np.inf, np.nan]), 192))
ROWS, GRADS = X.reshape(3, 64), Y.reshape(3, 64)
HALVES = X.astype(np.float16)
SHAPE = (3, 64, 3, 64)
SOFT = np.exp(ROWS) / np.exp(ROWS).sum(1, keepdims=True)


def apply(call, arrays, result):
    pipe = asc.TPipe()
    tensors = []
    for address, size in (result, *arrays):
        in_gm, buffer = asc.GlobalTensor(), asc.TBuf(asc.TPosition.VECCALC)
        in_gm.set_global_buffer(address)
        pipe.init_buffer(buffer, size * in_gm.dtype.itemsize)
        asc.data_copy(buffer.get(in_gm.dtype), in_gm, size)
        tensors.append((buffer.get(in_gm.dtype), in_gm))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    call(*(local for local, _ in tensors))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(tensors[0][1], tensors[0][0], result[1])


def computed(hw, call, arrays, like, **settings):
    out = np.zeros(like.size, like.dtype)

    @asc.jit
    def kernel(dst, first, second=None, third=None):
        sizes = (each.size for each in (out, *arrays))
        sized = list(zip((dst, first, second, third), sizes, strict=False))
        apply(call, sized[1:], sized[0])

    with perfmodel.device(hw, **settings):
        return out, kernel[1](out, *(each.copy() for each in arrays))


def flash(dst, x, y, spare):
    sums, maxima, factors = spare, spare[64:], spare[128:]
    for src, is_update in ((x, False), (y, True)):
        adv.softmax_flash_v2(
            y if is_update else x,
            *(sums, maxima, src, factors, sums, maxima),
            is_update=is_update,
            shape_info=SHAPE,
        )
    asc.adds(dst, sums, 0, 24)


def adjusted(dst, x, maxima):
    asc.adds(dst, x, 0, 192)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    assert adv.adjust_softmax_res(dst, maxima, 0x3F800000, 7, SHAPE)


BOTH = np.hstack([ROWS, GRADS])
ZIPPED = np.stack([X, Y], 1).ravel()
CASES = {
    "rint": ([A5], adv.rint, [X], np.rint(X)),
    "fma": ([A5], adv.fma, [X, Y, Z], X * Y + Z),
    "clamp": ([A5], lambda d, x, y: adv.clamp(d, x, y, 1), [X, Y], np.minimum(np.maximum(X, Y), 1)),
    "and": ([A5], adv.bitwise_and, [WHOLE, WHOLE[::-1]], WHOLE & WHOLE[::-1]),
    "or": ([A5], adv.bitwise_or, [WHOLE, WHOLE[::-1]], WHOLE | WHOLE[::-1]),
    "both": ([A5], adv.logical_and, [X * FLAGS, X * (Y > 0)], FLAGS & (Y > 0)),
    "either": ([A5], adv.logical_or, [FLAGS, Y > 0], FLAGS | (Y > 0)),
    "finite": ([A5], adv.is_finite, [ODD], FLAGS),
    "where": ([A5], lambda d, x, c: adv.where(d, x, 2, c, 192), [X, FLAGS], np.where(FLAGS, X, 2)),
    "zip": ([A5], lambda d, x, y: asc.interleave(d, d[192:], x, y, 192), [X, Y], ZIPPED),
    "unzip": (
        [A5],
        lambda d, x: asc.de_interleave(d, d[192:], x, x[192:], 192),
        [ZIPPED],
        np.r_[X, Y],
    ),
    "fmod": ([A2], adv.fmod, [X, Y], np.fmod(X, Y)),
    "geglu": (
        [A2, A5],
        adv.geglu,
        [X, Y],
        X * Y / 2 * (1 + np.tanh(0.79788456 * (Y + 0.044715 * Y**3))),
    ),
    "drop by bytes": (
        [A2, A5],
        lambda d, x, m: adv.drop_out(d, x, m, 0.5, (3, 64, 64)),
        [X, BYTES],
        2 * X * FLAGS,
    ),
    "drop by bits": (
        [A2, A5],
        lambda d, x, m: adv.drop_out(d, x, m, 0.5, (3, 64, 8)),
        [X, np.resize(np.packbits(FLAGS, bitorder="little"), 32)],
        2 * X * FLAGS,
    ),
    "select": (
        [A2, A5],
        lambda d, x, m: adv.select(d, 9, x, m, (2, 64, 96)),
        [X, BYTES],
        np.where(FLAGS.reshape(2, 96)[:, :64], ROWS[:2], 9),
    ),
    "pad": (
        [A2, A5],
        lambda d, x: adv.pad(d, x, 1, 2, 7, 8, 21),
        [X],
        np.pad(X[:168].reshape(8, 21), ((0, 0), (1, 2)), constant_values=7),
    ),
    "pad of whole blocks": (
        [A2, A5],
        lambda d, x: adv.pad(d, x, 0, 5, 7, 6, 32, 27),
        [HALVES],
        np.pad(HALVES.reshape(6, 32)[:, :27], ((0, 0), (0, 5)), constant_values=7),
    ),
    "unpad": ([A2, A5], lambda d, x: adv.unpad(d, x, 3, 8, 24), [X], X.reshape(8, 24)[:, :21]),
    "cumsum": (
        [A2, A5],
        lambda d, x: adv.cumsum(d, None, x, 3, 64, is_last_axis=False),
        [HALVES],
        HALVES.reshape(3, 64).cumsum(0, np.float32).astype(np.float16),
    ),
    "antiquant": (
        [A2, A5],
        lambda d, x, offset, scale: adv.antiquant(d, x, offset, scale, 3),
        [WHOLE.astype(np.int8), HALVES[:64], HALVES[64:128]],
        (WHOLE.reshape(3, 64).astype(np.float16) + HALVES[:64]) * HALVES[64:128],
    ),
    "log_softmax": (
        [A2],
        lambda d, x: adv.log_softmax(d, None, None, x, shape_info=SHAPE),
        [X],
        np.log10(SOFT),
    ),
    "softmax_grad": (
        [A2],
        lambda d, grad, x: adv.softmax_grad(d, grad, x, shape_info=SHAPE),
        [Y, SOFT.ravel()],
        (GRADS - (GRADS * SOFT).sum(1, keepdims=True)) * SOFT,
    ),
    "flash": ([A2], flash, [X, Y, Z], np.exp(BOTH - BOTH.max(1, keepdims=True)).sum(1).repeat(8)),
    "adjust": (
        [A2],
        adjusted,
        [X, np.float32([0, 1, 2]).repeat(8)],
        np.r_[X[:64], np.full(64, 7, np.float32), X[128:]],
    ),
}


@pytest.mark.parametrize(("name", "hw"), [(x, hw) for x in CASES for hw in CASES[x][0]])
def test_a_call_is_right_and_free_of_hazards(name, hw):
    _, call, arrays, expected = CASES[name]
    out, result = computed(hw, call, arrays, expected)
    assert_allclose(out.astype(float), expected.ravel().astype(float), rtol=1e-5, atol=1e-5)
    assert result.findings == []


@pytest.mark.parametrize("name", ["fma", "where", "zip"])
def test_the_910b_lacks_the_calls_of_the_950(name):
    _, result = computed(A2, *CASES[name][1:], check="warn")
    assert [each.kind for each in result.findings] == ["illegal"]


@pytest.mark.parametrize("hands_out", [False, True])
@pytest.mark.parametrize("pipe_is_first", [False, True])
def test_an_allocator_clashes_only_with_a_pipe_that_hands_out_buffers(hands_out, pipe_is_first):
    def piped():
        pipe = asc.TPipe()
        if hands_out:
            pipe.init_buffer(asc.TBuf(asc.TPosition.VECCALC), 32)

    @asc.jit
    def kernel():
        steps = [piped, asc.LocalMemAllocator]
        for step in steps if pipe_is_first else reversed(steps):
            step()

    with perfmodel.device(A2, check="warn"):
        assert [each.kind for each in kernel[1]().findings] == ["illegal"] * hands_out
