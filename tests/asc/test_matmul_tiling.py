"""The host's tiling classes."""

import numpy as np
import pytest
from workbench import A2, A5, global_tensor

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv
from perfmodel.asc.lib import host

GM, ND = host.TPosition.GM, host.CubeFormat.ND
TYPES = {
    host.DataType.DT_FLOAT16: (asc.float16, asc.float32),
    host.DataType.DT_FLOAT: (asc.float32, asc.float32),
    host.DataType.DT_INT8: (asc.int8, asc.int32),
}


def tiler_for(m, n, k, cores=1, hw=A2):
    tiler = host.MultiCoreMatmulTiling(host.PlatformAscendCManager.get_instance(hw))
    tiler.set_dim(cores)
    tiler.set_org_shape(m, n, k)
    tiler.set_shape(m, n, k)
    return tiler


def tiling_from(tiler):
    tiling = adv.TCubeTiling()
    assert tiler.get_tiling(tiling) == 0
    return tiling


@asc.jit(matmul_cube_only=True)
def first_tile(memory, tiling, types, turned, config):
    a, b = (adv.MatmulType(GM, ND, types[0], each) for each in turned)
    wide = adv.MatmulType(GM, ND, types[1])
    matmul = adv.Matmul(a, b, wide, wide, config)
    adv.register_matmul(asc.TPipe(), None, matmul, tiling)
    matmul.set_org_shape(256, 256, 1024)
    matmul.set_tail(tiling.base_m, tiling.base_n, tiling.base_k)
    matmul.set_tensor_a(global_tensor(memory.reinterpret_cast(types[0])), turned[0])
    matmul.set_tensor_b(global_tensor(memory.reinterpret_cast(types[0])), turned[1])
    matmul.iterate_all(global_tensor(memory.reinterpret_cast(types[1])))


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("seed", range(12))
def test_every_tiling_covers_the_product_and_fits_the_core(hw, seed):
    generator = np.random.default_rng(seed)
    m, n, k = (int(2**each) for each in generator.uniform(0, 14, 3))
    cores, data_type = int(generator.integers(1, 49)), list(TYPES)[seed % 3]
    turn_a, turn_b, has_bias, splits_k = map(bool, generator.integers(0, 2, 4))
    tiler = tiler_for(m, n, k, cores, hw)
    tiler.set_a_type(GM, ND, data_type, turn_a)
    tiler.set_b_type(GM, ND, data_type, turn_b)
    tiler.enable_bias(has_bias)
    tiler.enable_multi_core_split_k(splits_k)
    tiling = tiling_from(tiler)
    shares = -(-np.array([m, n, k]) // tiler.get_single_shape())
    assert tiling.used_core_num == shares.prod() <= cores
    assert splits_k or tiling.single_core_k == k
    for config in (adv.get_normal_config(), adv.get_mdl_config()):
        with perfmodel.device(hw, timing_only=True):
            arguments = tiling, TYPES[data_type], (turn_a, turn_b), config
            assert not first_tile[1](np.zeros(1 << 22, np.uint8), *arguments).findings


def test_what_is_fixed_is_kept():
    tiler = tiler_for(8192, 8192, 8192, 24)
    tiler.set_single_shape(2048, 1536, 8192)
    tiler.set_fix_split(128, 256)
    tiler.set_traverse(host.MatrixTraverse.FIRSTN)
    tiling = tiling_from(tiler)
    assert tiler.get_core_num() == (24, 4, 6)
    assert (tiling.base_m, tiling.base_n, tiling.base_k, tiling.iterate_order) == (128, 256, 64, 1)
    assert (tiling.step_k_a, tiling.step_k_b, tiling.depth_a1, tiling.depth_b1) == (8, 4, 16, 8)


def test_less_room_gives_a_smaller_tiling():
    tiler = tiler_for(1024, 1024, 1024)
    tiler.set_buffer_space(l1_size=128 << 10, l0_c_size=32 << 10)
    tiling = tiling_from(tiler)
    assert tiling.base_m * tiling.base_n * 4 <= 32 << 10
    blocks = tiling.depth_a1 * tiling.base_m + tiling.depth_b1 * tiling.base_n
    assert blocks * tiling.base_k * 2 <= 128 << 10


def test_a_wish_that_cannot_be_met_fails_with_its_reason():
    tiler = tiler_for(1024, 1024, 1024)
    tiler.set_fix_split(256, 256)
    with pytest.warns(UserWarning, match="does not fit"):
        assert tiler.get_tiling(adv.TCubeTiling()) == -1


def test_a_misspelt_field_is_refused():
    with pytest.raises(perfmodel.Error, match="step_k_a"):
        adv.TCubeTiling(step_ka=2)
