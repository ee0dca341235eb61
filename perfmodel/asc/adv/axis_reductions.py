"""The library's reductions of one axis of a matrix."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa.reductions import axis_reduction
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from ...record.scalars import as_index
from ..core import current
from ..lanewise.arithmetic import muls
from ..reductions.registers import along_axis
from ..tensors import LocalTensor
from .axis_folds import Fold
from .issuing import restore_mask
from .reducing import Scratch, begin_reduction


class ReducePattern(enum.IntEnum):
    """Which axis is reduced (R) and which is kept (A). The value is the first one's number."""

    RA = 0
    AR = 1


class _AxisReduction:
    """Reduces the axis of a matrix that `pattern` marks R.

    On the 910B each row is padded to whole blocks, and on the 950 the rows are packed.
    With `is_reuse_source` the call may leave anything in the source.
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        src_shape: Sequence[int],
        src_inner_pad: bool = True,
        temp_buffer: LocalTensor | None = None,
        *,
        pattern: ReducePattern,
        is_reuse_source: bool = False,
    ) -> None:
        core, call = current(), f"reduce_{self._kind}"
        kind = "sum" if self._kind == "mean" else self._kind
        shape = tuple(map(as_index, src_shape))
        if len(shape) != 2 or min(shape) < 1:
            raise Error(f"{call} cannot take the shape {shape}. Give two lengths of at least 1.")
        if not isinstance(pattern, ReducePattern):
            raise Error(f"{call} has no pattern {pattern!r}. Use ReducePattern.AR or RA.")
        (rows, width), results = shape, shape[1 - pattern]
        if not begin_reduction(core, call, dst, results, src, rows * width):
            return
        itemsize = src.dtype.itemsize
        if core.chip.holds("library_reduces_in_registers"):
            registers = rows * ceil_div(width * itemsize, REPEAT_BYTES)
            if width * itemsize < REPEAT_BYTES and pattern is ReducePattern.RA:
                registers = ceil_div(rows * round_up(width * itemsize, BLOCK_BYTES), REPEAT_BYTES)
            operation, source = axis_reduction(kind, rows, pattern), src.first(rows * width)
            along_axis(core, operation, dst.first(results), source, registers, is_reuse_source)
        else:
            if not src_inner_pad and rows > 1 and width * itemsize % BLOCK_BYTES:
                core.report(
                    "illegal",
                    f"{call} on {core.chip.name} takes rows that are padded to whole blocks only.",
                    "copy the rows in with data_copy_pad, and set src_inner_pad.",
                )
            fold = Fold(core, kind, src, (rows, width), Scratch(call, temp_buffer), is_reuse_source)
            (fold.rows if pattern is ReducePattern.AR else fold.columns)(dst)
            restore_mask()
        if self._kind == "mean":
            core.vector_barrier()
            muls(dst, dst, 1 / shape[pattern], results)
            core.vector_barrier()


reduce_sum = _AxisReduction("sum")
reduce_max = _AxisReduction("max")
reduce_min = _AxisReduction("min")
reduce_mean = _AxisReduction("mean")
reduce_prod = _AxisReduction("prod")
