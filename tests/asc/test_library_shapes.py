"""Library calls that make or move whole rows."""

import numpy as np
import pytest
from quiet import compute
from scipy import special
from workbench import A2, A5, kinds_of, launch, load, scratch, store

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv

both_chips = pytest.mark.parametrize("hw", [A2, A5])


@both_chips
@pytest.mark.parametrize("dtype", [np.float16, np.int32])
@pytest.mark.parametrize("count", [1, 37, 301])
def test_a_progression(count, dtype, hw):
    got = compute(lambda dst: adv.arange(dst, -5, 3, count), np.zeros(count, dtype), hw=hw)
    assert np.array_equal(got, np.arange(count) * 3 - 5)


@both_chips
@pytest.mark.parametrize(("step", "kinds"), [(-1, ["illegal"]), (1, [])])
def test_a_progression_counts_upwards(step, kinds, hw):
    assert kinds_of(lambda: adv.arange(scratch(asc.int32, 64), 0, step, 64), hw=hw) == kinds


@both_chips
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ((1,), (70,)),
        ((3, 5), (3, 5)),
        ((1, 48), (11, 48)),
        ((1, 4096), (2, 4096)),
        ((21, 1), (21, 80)),
        ((21, 1), (21, 7)),
        ((300, 1), (300, 16)),
    ],
)
def test_a_broadcast(given, wanted, dtype, hw):
    x = (np.arange(np.prod(given)) % 251 - 100).astype(dtype)
    output = np.zeros(np.prod(wanted), dtype)
    got = compute(lambda dst, src: adv.broadcast(dst, src, wanted, given), output, x, hw=hw)
    assert np.array_equal(got.reshape(wanted), np.broadcast_to(x.reshape(given), wanted))


def test_a_broadcast_takes_passes_through_a_small_scratch():
    def call(dst, src):
        adv.broadcast(dst, src, (21, 7), (21, 1), scratch(asc.uint8, 512))

    got = compute(call, np.zeros(147, np.float32), np.arange(21, dtype=np.float32), hw=A2)
    assert np.array_equal(got, np.repeat(np.arange(21), 7))


@pytest.mark.parametrize(("given", "wanted"), [((1, 7), (4, 7)), ((2, 1, 8), (2, 3, 8))])
def test_only_the_950_broadcasts_ragged_rows_and_more_axes(given, wanted):
    def body():
        dst, src = scratch(asc.float32, 64), scratch(asc.float32, 64)
        asc.duplicate(src, 1, 64)
        adv.broadcast(dst, src, wanted, given)

    assert kinds_of(body, hw=A2) == ["illegal"]
    assert kinds_of(body, hw=A5) == []


def test_shapes_that_do_not_stretch_are_refused():
    with pytest.raises(perfmodel.Error, match=r"cannot stretch \[2, 8\] to \[4, 8\]"):
        compute(lambda x, y: adv.broadcast(x, y, (4, 8), (2, 8)), *np.zeros((2, 32), np.float32))


@both_chips
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("rows", "pitch", "width"), [(1, 16, 5), (11, 144, 135), (2, 400, 400), (2, 2064, 2050)]
)
def test_softmax_and_its_statistics(rows, pitch, width, dtype, hw):
    x = np.random.default_rng(0).normal(0, 3, (rows, pitch)).astype(dtype)
    block = 32 // x.itemsize
    sums, maxima, y = np.zeros((rows, block), dtype), np.zeros((rows, block), dtype), x.copy()

    def body(*tensors):
        tile, *statistics = local = [load(each) for each in tensors]
        tile.set_shape_info(asc.ShapeInfo([rows, pitch], [rows, width]))
        adv.softmax(tile, *statistics, tile, adv.SoftmaxTiling(), scratch(asc.uint8, 9216))
        for tensor, result in zip(tensors, local, strict=True):
            store(tensor, result)

    assert launch(body, y, sums, maxima, hw=hw).findings == []
    exact = x[:, :width].astype(float)
    largest = exact.max(1, keepdims=True)
    terms, error = np.exp(exact - largest), 4 * np.finfo(dtype).eps
    np.testing.assert_allclose(y[:, :width], special.softmax(exact, 1), 4 * error, 1e-7)
    np.testing.assert_allclose(sums, terms.sum(1, keepdims=True).repeat(block, 1), error)
    np.testing.assert_array_equal(maxima, largest.repeat(block, 1))


@both_chips
@pytest.mark.parametrize(("pitch", "kinds"), [(20, ["illegal"]), (24, [])])
def test_softmax_needs_rows_of_whole_blocks(pitch, kinds, hw):
    def body():
        tile = scratch(asc.float32, 48)
        asc.duplicate(tile, 1, 48)
        adv.softmax(tile, None, None, tile, shape_info=adv.SoftmaxShapeInfo(2, pitch, 2, 20))

    assert kinds_of(body, hw=hw) == kinds


@both_chips
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("pitch", "width"), [(80, 70), (272, 272)])
def test_rmsnorm_in_two_passes_and_a_tail(pitch, width, dtype, hw):
    x, gamma = (np.random.default_rng(n).normal(size=(n, pitch)).astype(dtype) for n in (7, 1))
    tiling = adv.RmsNormTiling(
        h_length=pitch, original_h_length=width, reciprocal_of_h_length=1 / width, loop_round=2,
        main_bs_length=3, main_bs_length_align=8, main_bsh_length=3 * pitch,
        tail_bs_length=1, tail_bsh_length=pitch, input_tail_pos=6 * pitch,
    )  # fmt: skip
    got = compute(lambda *tensors: adv.rmsnorm(*tensors, 0.25, tiling), x * 0, x, gamma, hw=hw)
    exact = x[:, :width].astype(float)
    wanted = exact / np.sqrt((exact**2).mean(1, keepdims=True) + 0.25) * gamma[:, :width]
    np.testing.assert_allclose(got[:, :width], wanted, 8 * np.finfo(dtype).eps, 1e-7)
