"""The kernel behind an optimiser's ``_foreach_addcdiv``. Its list of tensors counts as one.

After hicann/ops-nn@e5c3fa9, foreach: foreach_addcdiv_scalar, which on the 950 is a SIMT function,
and for the 910B foreach_utils/op_kernel/foreach_one_scalar_quaternary_implict_output.h.
"""

from __future__ import annotations

import numbers
from typing import NamedTuple

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES, ceil_div, round_down

from ..common.buffers import global_tensor, scratch
from ..common.flags import hand_over
from ..common.shares import share
from ..common.wide import FLOATS, WIDE
from .references import precisely

_THREADS = 1024
_TILING_BYTES = 3 << 10
"""About what the vendor's tiling record takes, which it sets aside in UB."""
_BUFFERS = 8
_CHUNKS = 9
"""A narrow tile has so many times the bytes of what is widened at once."""


class _Plan(NamedTuple):
    size: int
    value: float
    tile: int = 0
    chunk: int = 0
    """The elements that are widened at once."""

    def own_part(self, dtype: asc.DataType) -> tuple[int, int]:
        """Return this core's first element and its end. Cores share out whole blocks."""
        block = BLOCK_BYTES // dtype.itemsize
        first, count = share(ceil_div(self.size, block), asc.get_block_num(), asc.get_block_idx())
        return first * block, min((first + count) * block, self.size)


@asc.jit(index_bits=64)
def foreach_in_threads(
    x_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    z_gm: asc.GlobalAddress,
    out_gm: asc.GlobalAddress,
    plan: _Plan,
) -> None:
    dtype, simt = x_gm.dtype, asc.simt
    first, stop = plan.own_part(dtype)

    def converted(value: asc.simt.PerThread, to: asc.DataType) -> asc.simt.PerThread:
        return value if dtype is WIDE else simt.apply("copy", value, dtype=to)

    def thread(item: asc.simt.PerThread, start: int) -> None:
        sources = (global_tensor(each)[start:] for each in (x_gm, y_gm, z_gm))
        x, y, z = (converted(simt.load(each, item), WIDE) for each in sources)
        result = simt.apply("axpy", y / z, plan.value, x)
        simt.store(global_tensor(out_gm)[start:], item, converted(result, dtype))

    for start in range(first, stop, simt.MOST_ITEMS):
        simt.call(thread, start, count=min(stop - start, simt.MOST_ITEMS), threads=_THREADS)


@asc.jit(index_bits=64)
def foreach_through_ub(
    x_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    z_gm: asc.GlobalAddress,
    out_gm: asc.GlobalAddress,
    plan: _Plan,
) -> None:
    pipe, dtype = asc.TPipe(), x_gm.dtype
    sources = [global_tensor(each) for each in (x_gm, y_gm, z_gm)]
    queues = [asc.TQue(asc.TPosition.VECIN, name=name) for name in "xyz"]
    for queue in queues:
        pipe.init_buffer(queue, 2, plan.tile * dtype.itemsize)
    wide = [] if dtype is WIDE else [scratch(pipe, f"wide {x}", WIDE, plan.chunk) for x in "xyz"]
    first, stop = plan.own_part(dtype)
    for start in asc.range(first, stop, plan.tile):
        count = int(min(plan.tile, stop - start))
        run = asc.DataCopyExtParams(1, count * dtype.itemsize)
        for queue, source in zip(queues, sources, strict=True):
            local = queue.alloc_tensor(dtype)
            asc.data_copy_pad(local, source[start:], run)
            queue.enque(local)
        tiles = [queue.deque(dtype) for queue in queues]
        if wide:
            for done in range(0, count, plan.chunk):
                length = min(plan.chunk, count - done)
                for room, tile in zip(wide, tiles, strict=True):
                    asc.cast(room, tile[done:], asc.RoundMode.CAST_NONE, length)
                _add_quotient(wide, plan.value, length)
                asc.cast(tiles[0][done:], wide[0], asc.RoundMode.CAST_RINT, length)
        else:
            _add_quotient(tiles, plan.value, count)
        # The result leaves from the first input's buffer, and the next loads wait for that.
        hand_over(asc.HardEvent.V_MTE3)
        asc.data_copy_pad(global_tensor(out_gm)[start:], tiles[0], run)
        hand_over(asc.HardEvent.MTE3_MTE2)
        for queue, tile in zip(queues, tiles, strict=True):
            queue.free_tensor(tile)


def _add_quotient(tiles: list[asc.LocalTensor], value: float, count: int) -> None:
    x, y, z = tiles
    asc.div(y, y, z, count)
    asc.axpy(x, y, value, count)


@operator(
    reference=precisely(lambda x, y, z, *, value: x + value * (y / z)),
    tolerance=2,
    magnitude=precisely(lambda x, y, z, *, value: abs(x) + abs(value * (y / z))),
)
def foreach_addcdiv(
    target: Target, x: TensorSpec, y: TensorSpec, z: TensorSpec, *, value: float = 1.0
) -> Launch:
    """x + value * y / z, by the vendor's kernel for lists of tensors."""
    if not x == y == z or x.dtype not in FLOATS:
        raise Error(
            f"x, y and z are {x}, {y} and {z}. Give them one shape and one of float16, bfloat16 "
            "and float32, or use addcdiv, which broadcasts."
        )
    if not isinstance(value, numbers.Real):
        raise Error(f"value must be a number, not {value!r}.")
    plan, size = _Plan(x.size, float(value)), x.dtype.itemsize
    if target.chip.features.simt:
        blocks = max(min(target.cores, ceil_div(x.size, _THREADS)), 1)
        return Launch(foreach_in_threads, blocks, [x], (plan,), tiling={"blockDim": blocks})
    unit = (target.ub_bytes - _TILING_BYTES) // _BUFFERS
    if x.dtype is WIDE:
        plan = plan._replace(tile=round_down(unit, BLOCK_BYTES) // size)
    else:
        unit = round_down(unit // (_CHUNKS + 1), 2 * BLOCK_BYTES)
        plan = plan._replace(tile=_CHUNKS * unit // size, chunk=unit // WIDE.itemsize)
    if plan.tile < 1:
        raise Error(f"{target.ub_bytes} bytes of UB leave no room for a tile. Raise ub_bytes.")
    blocks = max(min(target.cores, ceil_div(x.nbytes, BLOCK_BYTES)), 1)
    tiling = {"blockDim": blocks, "tile": plan.tile}
    return Launch(foreach_through_ub, blocks, [x], (plan,), tiling=tiling)
