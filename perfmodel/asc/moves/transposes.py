"""`transpose`: of 16 x 16 elements, and between channels first and channels last."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from ...errors import Error
from ...isa.rearranging import transposition
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ..copies import data_copy
from ..core import Core, current
from ..lanewise.support import require_local
from ..limits import check_range, check_type
from ..params import DataCopyParams
from ..tensors import LocalTensor
from .issuing import check_apart, common_type, counted_barrier, issue_move
from .trans_data import ROWS, TransDataTo5HDParams, transpose_rows


class TransposeType(IntEnum):
    """The kinds that `transpose` has. The vendor's other numbers belong to other calls."""

    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


@dataclass(slots=True)
class TransposeParamsExt:
    """The number of images, and the channels, height and width of each."""

    n_size: int = 0
    c_size: int = 0
    h_size: int = 0
    w_size: int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor | None = None,
    params: TransposeParamsExt | None = None,
) -> None:
    """Transpose 16 x 16 elements of 16 bits or, given scratch and `params`, reorder images."""
    core, dtype = current(), common_type("transpose", dst, src)
    if params is None and shared_tmp_buffer is None:
        if check_type(core, "transpose", dtype):
            _square(core, dst, src)
        return
    if params is None or shared_tmp_buffer is None:
        raise Error("transpose takes a scratch tensor and TransposeParamsExt together, or neither.")
    kind = params.transpose_type
    if kind in (TransposeType.TRANSPOSE_NCHW2NHWC, TransposeType.TRANSPOSE_NHWC2NCHW):
        require_local("transpose", shared_tmp_buffer)
        if check_type(core, "trans_data_to_5hd", dtype):
            _images(core, dst, src, shared_tmp_buffer.reinterpret_cast(dtype), params)
    elif kind == TransposeType.TRANSPOSE_ND2ND_B16 and params.h_size == params.w_size == ROWS:
        if check_type(core, "transpose", dtype):
            _square(core, dst, src)
    elif kind != TransposeType.TRANSPOSE_TYPE_NONE:
        core.report(
            "illegal",
            "with these parameters transpose does nothing.",
            "give TRANSPOSE_ND2ND_B16 a height and a width of 16, or choose TRANSPOSE_NCHW2NHWC "
            "or TRANSPOSE_NHWC2NCHW.",
        )


def _square(core: Core, dst: LocalTensor, src: LocalTensor) -> None:
    target, source = dst.first(ROWS * ROWS), src.first(ROWS * ROWS)
    if target.low != source.low:
        check_apart(core, "transpose", target, source)
    issue_move(core, transposition("transpose", ROWS), target, (source,))


def _images(
    core: Core, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, params: TransposeParamsExt
) -> None:
    images, channels = as_index(params.n_size), as_index(params.c_size)
    pixels = as_index(params.h_size) * as_index(params.w_size)
    for what, size in ("c_size", channels), ("h_size times w_size", pixels):
        check_range(core, "transposed_size", size, what, "transpose it in parts.")
    if min(images, channels, pixels) <= 0:
        return
    if pixels * dst.dtype.itemsize % BLOCK_BYTES:
        core.report(
            "illegal",
            f"transpose takes channels of whole blocks, not of {pixels} {dst.dtype} elements.",
            f"pad h_size times w_size to a multiple of {BLOCK_BYTES // dst.dtype.itemsize}.",
        )
        return
    size = channels * pixels
    check_apart(core, "transpose", dst.first(images * size), src.first(images * size))
    if channels == 1:
        data_copy(dst, src, images * size)
        return
    shuffle = _Shuffle(core, tmp, channels, pixels)
    is_to_last = params.transpose_type == TransposeType.TRANSPOSE_NCHW2NHWC
    squares = channels + 2 if is_to_last else 2 * channels + 1
    tmp.first(squares * shuffle.square)
    for start in range(0, images * size, size):
        (shuffle.to_last if is_to_last else shuffle.to_first)(dst[start:], src[start:])


class _Shuffle:
    """Reorders an image as the vendor's library does, at the price of a copy for each element.

    Copies move whole blocks. So a transposition first spreads each element over a block, copies
    then put these blocks in order, and a second transposition takes one element from each.
    """

    def __init__(self, core: Core, tmp: LocalTensor, channels: int, pixels: int) -> None:
        self._core, self._tmp, self._channels, self._pixels = core, tmp, channels, pixels
        self._block = BLOCK_BYTES // tmp.dtype.itemsize
        self._rows = max(ROWS, self._block)
        self.square = self._rows * self._block
        """The elements in one transposition, which has `_rows` blocks."""

    def to_last(self, dst: LocalTensor, src: LocalTensor) -> None:
        channels, block, rows, square = self._channels, self._block, self._rows, self.square
        spread, lined_up = self._tmp, self._tmp[channels * square :]
        turned, size = lined_up[square:], channels * self._pixels
        for element in range(size):
            pixel, channel = divmod(element, channels)
            if element % (channels * block) == 0:
                self._turn(spread, src[pixel:], 0, channels, self._pixels // block)
            row = element % rows
            self._copy(lined_up[row * block :], spread[channel * square + pixel % block * rows :])
            if row == rows - 1 or element == size - 1:
                self._turn(turned, lined_up, block)
                self._copy(dst[element - row :], turned, row + 1)

    def to_first(self, dst: LocalTensor, src: LocalTensor) -> None:
        channels, block, rows, square = self._channels, self._block, self._rows, self.square
        spread, lined_up = self._tmp, self._tmp[square:]
        turned = lined_up[channels * square :]
        for element in range(channels * self._pixels):
            pixel, channel = divmod(element, channels)
            if element % block == 0:
                self._turn(spread, src[element:], 0)
            row = pixel % rows
            self._copy(lined_up[channel * square + row * block :], spread[element % block * rows :])
            if channel == channels - 1 and (row == rows - 1 or pixel == self._pixels - 1):
                for start in range(0, channels * square, square):
                    self._turn(turned[start:], lined_up[start:], block)
                length = (row + 1) // block
                bursts = DataCopyParams(
                    channels, length, rows - length, self._pixels // block - length
                )
                data_copy(dst[pixel - row :], turned, bursts)
                counted_barrier(self._core)

    def _copy(self, dst: LocalTensor, src: LocalTensor, count: int = 0) -> None:
        data_copy(dst, src, count or self._block)
        counted_barrier(self._core)

    def _turn(
        self, dst: LocalTensor, src: LocalTensor, pitch: int, times: int = 1, stride: int = 0
    ) -> None:
        """Transpose squares whose rows are `pitch` elements apart. 8-bit ones go by quarters."""
        strides = (self._rows, stride) if times > 1 else (0, 0)
        for first_source in range(0, self._rows, ROWS):
            for first_target in range(0, self._rows, ROWS):
                targets = [dst[(first_target + row) * self._block :] for row in range(ROWS)]
                sources = [src[(first_source + row) * pitch :] for row in range(ROWS)]
                params = TransDataTo5HDParams(first_source > 0, first_target > 0, times, *strides)
                transpose_rows(self._core, targets, sources, params)
                counted_barrier(self._core)
