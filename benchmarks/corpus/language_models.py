"""Launches and references for the vector kernels of llama.cpp and vLLM."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from .packages import LLAMA, OLD_VLLM
from .running import Array, Bench, Comparison, cases, wide

_GROUP = 32
"""The elements that share a scale in ggml's quantised types."""
_FLOATS = {"16": np.float16, "32": np.float32}


def _sizes(array: Array) -> Array:
    """ggml's four sizes, innermost first."""
    return np.array([*array.shape[::-1], 1, 1, 1][:4], np.int64)


def _layout(array: Array) -> tuple[Array, Array]:
    """Its sizes, and its strides in bytes."""
    return _sizes(array), array.itemsize * np.cumprod([1, *_sizes(array)[:3]], dtype=np.int64)


def _nibbles(values: Array) -> Array:
    pairs = values.astype(np.uint8).reshape(-1, 2) & 15
    packed: Array = pairs[:, 0] | pairs[:, 1] << 4
    return packed


def dup(bench: Bench) -> Iterator[Comparison]:
    for source, target in product(_FLOATS, _FLOATS):
        x, y = bench.normal(_FLOATS[source], 6, 100), np.zeros((6, 100), _FLOATS[target])
        entry = f"ascendc_dup_by_rows_fp{source}" + f"_to_fp{target}" * (source != target)
        bench.launch(6, x, y, *_layout(x), *_layout(y), entry=entry)
        yield Comparison(y, x.astype(y.dtype))


def rows(bench: Bench) -> Iterator[Comparison]:
    table = bench.normal(_FLOATS[bench.kernel.path.stem[-2:]], 50, 208)
    chosen, y = bench.random.integers(0, 50, 13, np.int32), np.zeros((13, 208), np.float32)
    bench.launch(4, table, chosen, y, *_layout(table), *_layout(chosen), *_layout(y))
    yield Comparison(y, table[chosen])


def quantised_rows(bench: Bench) -> Iterator[Comparison]:
    has_nibbles = "q4" in bench.kernel.name
    limit = 8 if has_nibbles else 128
    table = bench.random.integers(-limit, limit, (20, 4 * _GROUP), np.int8)
    scales = bench.normal(np.float16, 20, 4)
    codes = _nibbles(table) if has_nibbles else table.view(np.uint8).ravel()
    stored = np.concatenate([codes, scales.view(np.uint8).ravel()])
    chosen, y = bench.random.integers(0, 20, 7, np.int32), np.zeros((7, 4 * _GROUP), np.float32)
    bench.launch(3, stored, chosen, y, _sizes(table), *_layout(chosen), *_layout(y))
    yield Comparison(y, (table * wide(scales).repeat(_GROUP, 1))[chosen])


def quantise_to_bytes(bench: Bench) -> Iterator[Comparison]:
    x = bench.normal(np.float16 if "f16" in bench.kernel.name else np.float32, 8, 8 * _GROUP)
    groups = wide(x).reshape(-1, _GROUP)
    stored = np.zeros(x.size + 2 * len(groups), np.int8)
    bench.launch(4, x, stored, *_layout(x), _sizes(x))
    scales = np.abs(groups).max(1) / 127
    yield Comparison(stored[x.size :].view(np.float16), scales, 1e-3)
    # Each code is the nearest whole number, but for the rounding of the quotient.
    yield Comparison(stored[: x.size].reshape(groups.shape), groups / scales[:, None], 0.501 / 127)


def quantize_float_to_q4_0(bench: Bench) -> Iterator[Comparison]:
    for bits, dtype in _FLOATS.items():
        x = bench.normal(dtype, 8, 8 * _GROUP)
        groups = wide(x).reshape(-1, _GROUP)
        stored = np.zeros(x.size // 2 + 2 * len(groups), np.uint8)
        bench.launch(
            4, x, stored, *_layout(x), _sizes(x), entry=f"ascendc_quantize_f{bits}_to_q4_0"
        )
        scales = np.take_along_axis(groups, np.abs(groups).argmax(1, keepdims=True), 1) / -8
        codes = np.minimum(np.floor(groups / scales + 0.5), 7).astype(np.int8)
        yield Comparison(stored[x.size // 2 :].view(np.float16), scales.ravel(), 1e-3)
        yield Comparison(stored[: x.size // 2], _nibbles(codes))


def _adapters(bench: Bench) -> tuple[Array, tuple[Array | int, ...]]:
    """Return the adapter of each of six tokens, or -1, and the arguments that say so."""
    adapters, lengths = np.array([2, -1, 0, 1]), np.array([2, 1, 1, 2])
    by_token = adapters.repeat(lengths)
    is_segmented = bench.kernel.name.startswith("sgmv")
    return by_token, (adapters, 4, lengths, 4) if is_segmented else (by_token, 6)


def shrink(bench: Bench) -> Iterator[Comparison]:
    x, weights = bench.normal(np.float16, 6, 512), bench.normal(np.float16, 3, 16, 512)
    y, (chosen, choice) = np.zeros((6, 16), np.float32), _adapters(bench)
    bench.launch(3, x, weights, *choice, y, 6, 2, 512, 16, 0.5, entry=f"{bench.kernel.name}_half")
    products = np.einsum("th,trh->tr", wide(x), wide(weights)[chosen])
    yield Comparison(y, 0.5 * products * (chosen >= 0)[:, None], 1e-5)


def expand(bench: Bench) -> Iterator[Comparison]:
    for rank in (8, 16, 32, 64):
        x, weights = bench.normal(np.float32, 6, rank), bench.normal(np.float16, 3, 640, rank)
        before, (chosen, choice) = bench.normal(np.float16, 6, 768), _adapters(bench)
        y, entry = before.copy(), f"{bench.kernel.name}_half"
        bench.launch(3, x, weights, *choice, before, y, 6, 2, rank, 640, 128, 768, entry=entry)
        expected = wide(before)
        products = np.einsum("tr,thr->th", wide(x), wide(weights)[chosen])
        expected[:, 128:] += products * (chosen >= 0)[:, None]
        yield Comparison(y, expected, 1e-3)


def pos_encoding_kernels(bench: Bench) -> Iterator[Comparison]:
    query, key = bench.normal(np.float16, 5, 6, 64), bench.normal(np.float16, 5, 2, 64)
    table, positions = bench.normal(np.float16, 20, 64), bench.random.integers(0, 20, 5)
    turned = np.zeros_like(query), np.zeros_like(key)
    strides = query[0].size, key[0].size
    sizes = 64, *strides, *strides, 6, 2, 64, 5, 3, 2
    bench.launch(2, positions, *turned, query, key, table, *sizes, entry="rope_custom_true_half")
    cosines, sines = np.split(wide(table)[positions, None], 2, -1)
    for computed, heads in zip(turned, (query, key), strict=True):
        real, imaginary = np.split(wide(heads), 2, -1)
        product = (real + 1j * imaginary) * (cosines + 1j * sines)
        yield Comparison(computed, np.concatenate([product.real, product.imag], -1), 2e-3)


CASES = [
    *cases(LLAMA, dup),
    *cases(LLAMA, rows, "get_row_f16", "get_row_f32"),
    *cases(LLAMA, quantised_rows, "get_row_q4_0", "get_row_q8_0"),
    *cases(LLAMA, quantise_to_bytes, "quantize_f16_q8_0", "quantize_f32_q8_0"),
    *cases(LLAMA, quantize_float_to_q4_0),
    *cases(OLD_VLLM, shrink, "bgmv_shrink", "sgmv_shrink"),
    *cases(OLD_VLLM, expand, "bgmv_expand", "sgmv_expand"),
    *cases(OLD_VLLM, pos_encoding_kernels),
]
