"""Launches and references for vLLM's kernels that use the 950's registers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn
from scipy.special import expit

from .packages import VLLM
from .running import Array, Bench, Comparison, cases, wide

_EPSILON = 1e-6
_BFLOAT = 2**-8
"""What rounding to bfloat16 may add, as a share of the value."""


def _inverse_root_mean_square(rows: Array) -> Array:
    result: Array = (np.square(rows).mean(-1, keepdims=True) + _EPSILON) ** -0.5
    return result


def fused_transpose_gated_rmsnorm(bench: Bench) -> Iterator[Comparison]:
    x, gate = bench.normal(bfloat16, 5, 2, 3, 128), bench.normal(bfloat16, 2, 6, 3, 128)
    weight, y = bench.normal(bfloat16, 128), np.ones_like(gate)
    shape = {"tpSize": 2, "capacity": 6, "tokens": 5, "rankHeads": 3, "gateStride": 384}
    tiling = bench.tiling(2, None, **shape, chunksPerRank=2, tokensPerChunk=3, eps=_EPSILON)
    bench.launch(3, x, gate, weight, y, bench.workspace, tiling)
    rows, gates, expected = wide(x).swapaxes(0, 1), wide(gate)[:, :5], np.zeros(y.shape)
    expected[:, :5] = rows * _inverse_root_mean_square(rows) * wide(weight) * gates * expit(gates)
    yield Comparison(y, expected, 2 * _BFLOAT)


def mega_post_sfa_gate(bench: Bench) -> Iterator[Comparison]:
    for width in (256, 200):
        x, gate = bench.normal(bfloat16, 5, 2, width), bench.normal(bfloat16, 2, 6, width)
        y, expected = np.ones_like(gate), np.zeros(gate.shape)
        tiling = bench.tiling(tLocal=5, tpSize=2, chunkSize=width, gateCap=6, oCap=6)
        bench.launch(3, x, gate, y, bench.workspace, tiling)
        expected[:, :5] = wide(x).swapaxes(0, 1) * expit(wide(gate)[:, :5])
        yield Comparison(y, expected, 2 * _BFLOAT)


def hc_post(bench: Bench) -> Iterator[Comparison]:
    x, streams = bench.normal(bfloat16, 5, 400), bench.normal(bfloat16, 5, 4, 400)
    gains, mixing = bench.normal(np.float32, 5, 4), bench.normal(np.float32, 5, 4, 4)
    y = np.zeros_like(streams)
    shape = {"bsParam": 5, "hcParam": 4, "dParam": 400, "dOnceDealing": 4096, "dLastDealing": 400}
    shares = {"usedCoreNum": 2, "frontCore": 1, "batchOneCore": 3, "batchOneCoreTail": 2}
    tiling = bench.tiling(1, None, **shape, **shares)
    types = {"DTYPE_X": "bfloat16_t", "DTYPE_POST": "float"}
    bench.launch(2, x, streams, gains, mixing, y, bench.workspace, tiling, entry=None, **types)
    mixed = np.einsum("bji,bjd->bid", wide(mixing), wide(streams))
    yield Comparison(y, gains[:, :, None] * wide(x)[:, None] + mixed, _BFLOAT)


def add_rms_norm_bias_apt(bench: Bench) -> Iterator[Comparison]:
    for width, folded in ((700, 512), (100, 64)):
        left, right, y, total = (bench.normal(np.float16, 10, width) for _ in range(4))
        weight, bias = bench.normal(np.float16, width), bench.normal(np.float16, width)
        factors = np.zeros((10, 1), np.float32)
        tiling = bench.tiling(
            1000,
            "AddRMSNormBiasRegbaseRFullLoadTilingData",
            numRow=10,
            numCol=width,
            numColAlign=width + -width % 16,
            blockFactor=5,
            rowFactor=3,
            binAddQuotient=folded,
            epsilon=_EPSILON,
            avgFactor=1 / width,
        )
        arrays = left, right, weight, bias, y, factors, total
        bench.launch(2, *arrays, bench.workspace, tiling, DTYPE_X1="half")
        sums = wide(left) + right
        yield Comparison(total, sums, 1e-3)
        yield Comparison(factors, _inverse_root_mean_square(sums), 1e-3)
        yield Comparison(y, sums * _inverse_root_mean_square(sums) * weight + bias, 2e-3)


def inplace_partial_rotary_mul(bench: Bench) -> Iterator[Comparison]:
    x = bench.normal(bfloat16, 2, 4, 3, 256)
    cosines, sines, y = bench.normal(bfloat16, 4, 192), bench.normal(bfloat16, 4, 192), x.copy()
    shape = {
        "B": 2,
        "S": 4,
        "N": 3,
        "D": 256,
        "sliceStart": 64,
        "sliceEnd": 256,
        "sliceLength": 192,
    }
    shares = {"blockNumB": 2, "blockFactorB": 1, "blockNumS": 1, "blockFactorS": 4}
    tiles = {"ubFactorS": 2, "ubFactorN": 3, "ubLoopNumN": 1, "ubTailFactorN": 3}
    tiling = bench.tiling(20020, "RopeRegbaseTilingData", **shape, **shares, **tiles, rotaryMode=1)
    types = {"DTYPE_X": "bfloat16_t", "DTYPE_COS": "bfloat16_t"}
    bench.launch(2, x, cosines, sines, y, bench.workspace, tiling, entry=None, **types)
    expected = wide(x)
    part = expected[..., 64:]
    turned = np.stack([-part[..., 1::2], part[..., ::2]], -1).reshape(part.shape)
    part[:] = part * wide(cosines)[:, None] + turned * wide(sines)[:, None]
    yield Comparison(y, expected, _BFLOAT)


def swiglu_group_quant(bench: Bench) -> Iterator[Comparison]:
    x = bench.normal(bfloat16, 6, 512)
    y, scales = np.zeros((6, 2, 128), float8_e4m3fn), np.zeros((6, 2, 1), np.float32)
    shape = {"bs": 6, "d": 512, "splitD": 256, "scaleCol": 2, "coreNum": 2, "ubSize": 200_000}
    tiles = {"rowFactor": 2, "dLoop": 1, "dFactor": 256, "tailDFactor": 256}
    for block in ("Former", "Tail"):
        tiles |= {f"rowOf{block}Block": 3, f"rowLoopOf{block}Block": 2}
        tiles |= {f"tailRowFactorOf{block}Block": 1}
    arrays, tiling = (x, None, None, y, scales, None), bench.tiling(1, None, **shape, **tiles)
    types = {"DTYPE_X": "bfloat16_t", "DTYPE_Y": "fp8_e4m3fn_t", "DTYPE_SCALE": "float"}
    bench.launch(2, *arrays, bench.workspace, tiling, entry=None, **types)
    gates, values = np.split(wide(x), 2, 1)
    groups = (gates * expit(gates) * values).reshape(y.shape)
    expected = np.abs(groups).max(-1, keepdims=True) / 448
    yield Comparison(scales, expected, 1e-5)
    yield Comparison(y, (groups / expected).astype(float8_e4m3fn))


CASES = [
    *cases(VLLM, fused_transpose_gated_rmsnorm, is_3510=True),
    *cases(VLLM, mega_post_sfa_gate, is_3510=True),
    *cases(VLLM, hc_post, is_3510=True),
    *cases(VLLM, add_rms_norm_bias_apt, is_3510=True),
    *cases(VLLM, inplace_partial_rotary_mul, is_3510=True),
    *cases(VLLM, swiglu_group_quant, is_3510=True),
]
