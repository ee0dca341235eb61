"""The least time of a task that cannot be simulated, from its bytes and operations alone."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

from ..hardware.schema import Chip
from ..isa.cube import SIDE, Product
from ..isa.dtypes import DataType, float16
from ..isa.roster import CUBE
from ..timing.cube import mmad_cycles
from .vendor import UnmodelledError, VendorOp
from .vendor_cube import cube_case

# A profile lists whole tensors, also where a task touches only a part. Only its type tells.
_TAKES_A_SHAPE = re.compile(r"like$|^shape|^fills?d?$", re.IGNORECASE)
_SELECTS = re.compile(r"gather|slice|strided|^embedding(bag)?$|^index(select)?$", re.IGNORECASE)
_TOUCHES_A_PART = re.compile(
    r"scatter|index|cache|paged|incre|infer|group|sparse|embedding|viewcopy|nllloss", re.IGNORECASE
)
_PRODUCTS_IN_ATTENTION = {"flashattentionscore": 2, "flashattentionscoregrad": 5}
"""The backward pass forms the scores again, and then four gradients."""
_FULL_DEPTH = 256
"""A length of K that no type pads."""


class Bound(NamedTuple):
    """The least work of a task, and its time at the peak that it takes longest at."""

    time_us: float = math.nan
    roof: str = ""
    """``HBM``, ``L2`` or ``cube``."""
    hbm_bytes: int = 0
    l2_bytes: int = 0
    cube_flops: float = 0.0
    peak_gflops: float = 0.0

    def summary(self, chip: Chip) -> dict[str, Any]:
        """Return what a roofline needs of a run's summary, for a run that took just this time."""
        time_ns = 1000 * self.time_us
        return self._asdict() | {
            "percent_of_roof": 100.0,
            "flops": self.cube_flops,
            "gflops": self.cube_flops / time_ns,
            "hbm_gb_s": self.hbm_bytes / time_ns,
            "l2_gb_s": self.l2_bytes / time_ns,
            "hbm_peak_gb_s": chip.hbm.peak_gb_s,
            "l2_peak_gb_s": chip.l2_read_gb_s + chip.l2_write_gb_s,
        }


def least_read(op: VendorOp) -> list[int]:
    """Return how many bytes of each input a task has to read."""
    sizes = [spec.nbytes for spec in op.inputs]
    if _TAKES_A_SHAPE.search(op.type):
        return [0] * len(sizes)
    if _SELECTS.search(op.type):
        return [min(size, sum(spec.nbytes for spec in op.outputs)) for size in sizes]
    return _but_the_largest(sizes, op)


def _but_the_largest(sizes: list[int], op: VendorOp) -> list[int]:
    """Leave out the table or the cache of an operator that works on some of its rows."""
    if _SELECTS.search(op.type) or not _TOUCHES_A_PART.search(op.type):
        return sizes
    largest = max((spec.nbytes for spec in (*op.inputs, *op.outputs)), default=0)
    return [size * (size < largest) for size in sizes]


def bound_of(op: VendorOp, chip: Chip, l2: str) -> Bound:
    """Return a time that no kernel beats at the chip's peak rates, if the task has shapes.

    Under ``auto`` and ``warm`` it holds whatever was in L2, so that it rests on no inference.
    """
    read = sum(least_read(op))
    written = sum(_but_the_largest([spec.nbytes for spec in op.outputs], op))
    fetched = read if l2 in ("cold", "busy") else max(read - chip.l2.bytes, 0)
    written_back = written if l2 == "busy" else max(written - chip.l2.bytes, 0)
    try:
        flops = 2 * _multiply_adds(op) if chip.cube else 0.0
    except UnmodelledError:  # its shapes do not tell its operations, which leaves its bytes
        flops = 0.0
    peak_gflops = _cube_gflops(op.inputs[0].dtype if flops else float16, chip)
    times_ns = {
        "HBM": (fetched + written_back) / chip.hbm.peak_gb_s,
        "L2": max(read / chip.l2_read_gb_s, written / chip.l2_write_gb_s),
        "cube": flops and flops / peak_gflops,
    }
    roof = max(times_ns, key=times_ns.__getitem__)
    work = fetched + written_back, read + written, flops, peak_gflops
    return Bound(times_ns[roof] / 1000, roof, *work) if times_ns[roof] else Bound()


def _cube_gflops(dtype: DataType, chip: Chip) -> float:
    if chip.cube is None:
        return math.inf
    # float32 is taken at HF32's rate, which is the faster.
    product = Product(SIDE, SIDE, _FULL_DEPTH, dtype, "ZZ", _FULL_DEPTH, mantissa=1)
    per_cycle = 2 * SIDE * SIDE * _FULL_DEPTH / mmad_cycles(chip.cube, product)
    return per_cycle * chip.kind(CUBE).count * chip.cycles_per_ns


def _multiply_adds(op: VendorOp) -> float:
    """Return the cube's work where shapes tell it: in attention, and in one dense product."""
    kind = op.type.lower()
    if kind in _PRODUCTS_IN_ATTENTION:
        forward = cube_case("CUBE", op if kind == "flashattentionscore" else _forward_of(op))
        assert forward is not None
        q, k = forward.inputs[:2]
        queries, keys = q.shape[2], k.shape[2]
        # Under a causal mask the last query sees every key, and each earlier one a key fewer.
        seen = keys - min(queries, keys) / 2 if forward.knobs["causal"] else keys
        return _PRODUCTS_IN_ATTENTION[kind] * q.size * seen
    if re.search("matmul|gemm", kind) and not _TOUCHES_A_PART.search(kind):
        product = cube_case("CUBE", replace(op, type="MatMul", inputs=op.inputs[:2]))
        assert product is not None
        depth = product.inputs[0].shape[-2 if product.knobs["trans_a"] else -1]
        return op.outputs[0].size * depth
    return 0.0


def _forward_of(op: VendorOp) -> VendorOp:
    """The gradient takes q, k and v, and among much else the mask and the softmax's statistics."""
    rest = op.inputs[3:]
    masks = [spec for spec in rest if not spec.dtype.is_float()]
    statistics = [spec for spec in rest if len(spec.shape) == 4 and spec.shape[-1] == 8]
    return VendorOp("FlashAttentionScore", (*op.inputs[:3], *masks), tuple(statistics[:1]))
