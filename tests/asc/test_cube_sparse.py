"""Products with a 2:4 sparse right operand, by the basic calls and by the Matmul object."""

import numpy as np
import pytest
from cube_bench import findings_of, local
from matmul_bench import GM, ND, integers, tiling_of
from workbench import A2, A5, global_tensor

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv


def pruned(generator, n, k):
    """Return B as [N, K], the elements kept, and their indexes in NZ."""
    places = np.sort(generator.random((n, k // 4, 4)).argsort()[..., :2])
    kept, whole = (
        integers(generator, n, k // 4, 2, dtype=np.int8),
        np.zeros((n, k // 4, 4), np.int8),
    )
    np.put_along_axis(whole, places, kept, axis=2)
    packed = ((places - [0, 1]).reshape(n, -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
    packed = np.pad(packed, ((0, -n % 16), (0, -packed.shape[1] % 8)))
    indexes = packed.reshape(len(packed), -1, 8).swapaxes(0, 1).copy()
    return whole.reshape(n, k), kept.reshape(n, -1), indexes


@asc.jit(matmul_cube_only=True)
def product(a, b, indexes, c, tiling, gives_indexes=True):
    left, sums = adv.MatmulType(GM, ND, asc.int8), adv.MatmulType(GM, ND, asc.int32)
    right = adv.MatmulType(GM, ND, asc.int8, True, is_sparse=True)
    matmul = adv.Matmul(left, right, sums, matmul_config=adv.get_mdl_config())
    adv.register_matmul(asc.TPipe(), None, matmul, tiling)
    matmul.set_tensor_a(global_tensor(a))
    matmul.set_tensor_b(global_tensor(b), True)
    if gives_indexes:
        matmul.set_sparse_index(global_tensor(indexes))
    matmul.iterate_all(global_tensor(c))
    matmul.end()


def multiplied(m, n, k, *more, hw=A2, base=(32, 32, 64), **fields):
    generator = np.random.default_rng(k)
    a, c = integers(generator, m, k, dtype=np.int8), np.zeros((m, n), np.int32)
    whole, kept, indexes = pruned(generator, n, k)
    with perfmodel.device(hw):
        result = product[1](a, kept, indexes, c, tiling_of(m, n, k, base, **fields), *more)
    return result, c, a.astype(np.int32) @ whole.T


@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        ((1, 16, 8), {}),
        ((40, 70, 328), {"step_k_b": 2, "depth_b1": 4}),
        ((33, 90, 232), {"base": (32, 32, 128), "step_k_b": 2, "step_n": 2, "depth_b1": 4}),
    ],
)
def test_a_sparse_product_is_that_of_the_whole_matrix(shape, fields):
    result, c, expected = multiplied(*shape, **fields)
    np.testing.assert_array_equal(c, expected)
    assert not result.findings


@pytest.mark.parametrize(
    ("more", "settings", "words"),
    [
        ((False,), {}, "call set_sparse_index"),
        ((), {"base": (32, 32, 32)}, "base_k a multiple of 64"),
        ((), {"hw": A5}, "has no sparse products"),
    ],
)
def test_what_a_sparse_product_lacks_is_named(more, settings, words):
    with pytest.raises(perfmodel.Error, match=words):
        multiplied(16, 16, 64, *more, **settings)


def test_a_sparse_mmad_must_wait_for_its_indexes_and_elements():
    def body(_):
        right, sums = local("B2", asc.int8, 512), local("CO1", asc.int32, 256)
        in_l1 = local("B1", asc.int8, 512), local("B1", asc.uint8, 128, 512)
        asc.load_data_with_sparse(right, *in_l1, asc.LoadData2DParams(0, 1))
        asc.mmad_with_sparse(sums, local("A2", asc.int8, 1024), right, asc.MmadParams(16, 16, 64))

    assert "race" in {each.kind for each in findings_of(body, np.ones(1))}
