"""A kernel of one Matmul object, and what it takes."""

import numpy as np
from workbench import global_tensor

from perfmodel import asc
from perfmodel.asc import adv

GM, ND, NZ = asc.TPosition.GM, asc.CubeFormat.ND, asc.CubeFormat.NZ


def tiling_of(m, n, k, base=(32, 32, 32), **fields):
    sizes = {"m": m, "n": n, "k_a": k, "k_b": k}
    sizes |= {"single_core_m": m, "single_core_n": n, "single_core_k": k}
    sizes |= dict(zip(("base_m", "base_n", "base_k"), base, strict=True))
    ones = ("used_core_num", "depth_a1", "depth_b1", "step_m", "step_n", "step_k_a", "step_k_b")
    return adv.TCubeTiling(**dict.fromkeys(ones, 1) | sizes | fields)


def matmul_for(a, b, c, bias=None, config=None, formats=(ND, ND, ND), turned=(False, False)):
    described = zip(formats, (a, b, c), (*turned, False), strict=True)
    types = [adv.MatmulType(GM, form, x.dtype, turns) for form, x, turns in described]
    return adv.Matmul(*types, bias and adv.MatmulType(GM, ND, bias.dtype), config)


@asc.jit(matmul_cube_only=True)
def product(a, b, c, tiling, bias=None, config=None, turned=(False, False), formats=(ND, ND, ND)):
    matmul = matmul_for(a, b, c, bias, config, formats, turned)
    adv.register_matmul(asc.TPipe(), None, matmul, tiling)
    matmul.set_tensor_a(global_tensor(a), turned[0])
    matmul.set_tensor_b(global_tensor(b), turned[1])
    if bias:
        matmul.set_bias(global_tensor(bias))
    matmul.iterate_all(global_tensor(c))
    matmul.end()


def integers(generator, *shape, dtype=np.float16):
    return generator.integers(-4, 5, shape).astype(dtype)
