"""RMSNorm over the last axis, as an operator of your own.

    perfmodel run examples/rms_norm.py:rms_norm --shape 512x4096 --shape 4096

Each core takes a share of the rows, a few at a time, and computes in float32.
"""

import numpy as np

import perfmodel
from perfmodel import asc

BLOCK_BYTES = 32
REPEAT_LANES = 64


def reference(x, weight, *, epsilon=1e-6):
    x = x.astype(np.float64)
    mean_square = np.mean(x * x, axis=-1, keepdims=True)
    return x / np.sqrt(mean_square + epsilon) * weight.astype(np.float64)


@asc.jit
def global_tensor(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


@asc.jit
def float32_buffer(pipe, name, count):
    buffer = asc.TBuf(name=name)
    pipe.init_buffer(buffer, count * asc.float32.sizeof())
    return buffer.get(asc.float32)


@asc.jit
def load_rows(queue, source, rows, columns):
    """Bring rows into UB, where each starts on a block."""
    local = queue.alloc_tensor(source.dtype)
    asc.data_copy_pad(local, source, asc.DataCopyExtParams(rows, columns * source.dtype.sizeof()))
    queue.enque(local)
    return queue.deque(source.dtype)


@asc.jit
def convert(dst, src, count):
    if dst.dtype == src.dtype:
        asc.adds(dst, src, 0, count)
    elif dst.dtype == asc.float32:
        asc.cast(dst, src, asc.RoundMode.CAST_NONE, count)
    else:
        asc.cast(dst, src, asc.RoundMode.CAST_RINT, count)


@asc.jit
def rms_norm_kernel(x, weight, y, rows, columns, pitch, share, tile, buffer_num, epsilon):
    dtype = x.dtype
    x_gm, y_gm = global_tensor(x), global_tensor(y)
    pipe = asc.TPipe()
    rows_in = asc.TQue(asc.TPosition.VECIN, 1)
    rows_out = asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(rows_in, buffer_num, tile * pitch * dtype.sizeof())
    pipe.init_buffer(rows_out, buffer_num, tile * pitch * dtype.sizeof())
    weights = float32_buffer(pipe, "weights", columns)
    row = float32_buffer(pipe, "row", columns)
    squares = float32_buffer(pipe, "squares", columns)
    partial_sums = float32_buffer(pipe, "partial_sums", asc.ceildiv(columns, REPEAT_LANES))
    root = float32_buffer(pipe, "root", 1)

    local = load_rows(rows_in, global_tensor(weight), 1, columns)
    convert(weights, local, columns)
    rows_in.free_tensor(local)

    first = asc.get_block_idx() * share
    end = min(first + share, rows)
    for start in asc.range(first, end, tile):
        count = min(tile, end - start)
        offset = start.cast(asc.int64) * columns  # rows times columns may pass 32 bits
        source = load_rows(rows_in, x_gm[offset:], count, columns)
        result = rows_out.alloc_tensor(dtype)
        for index in range(count):
            convert(row, source[index * pitch :], columns)
            asc.mul(squares, row, row, columns)
            asc.reduce_sum(root, squares, partial_sums, columns)
            asc.muls(root, root, 1 / columns, 1)
            asc.adds(root, root, epsilon, 1)
            asc.sqrt(root, root, 1)
            asc.muls(row, row, 1 / root.get_value(0), columns)
            asc.mul(row, row, weights, columns)
            convert(result[index * pitch :], row, columns)
        rows_in.free_tensor(source)
        rows_out.enque(result)

        result = rows_out.deque(dtype)
        bursts = asc.DataCopyExtParams(count, columns * dtype.sizeof())
        asc.data_copy_pad(y_gm[offset:], result, bursts)
        rows_out.free_tensor(result)


@perfmodel.operator(reference=reference, ranges={"tile": [1, 2, 4, 8], "buffer_num": [1, 2]})
def rms_norm(target, x, weight, *, tile: int = 1, buffer_num: int = 2, epsilon: float = 1e-6):
    """Divide each row by its root mean square and scale it; `tile` rows are loaded at once."""
    if not x.size or weight.shape != x.shape[-1:] or not x.shape or weight.dtype != x.dtype:
        raise perfmodel.Error(f"the weight {weight} must be like one row of {x}, and not empty.")
    if tile < 1:
        raise perfmodel.Error(f"tile counts rows, so it must be at least 1, not {tile}.")
    columns = x.shape[-1]
    rows = x.size // columns
    per_block = BLOCK_BYTES // x.dtype.sizeof()
    pitch = asc.ceildiv(columns, per_block) * per_block
    share = asc.ceildiv(rows, target.cores)
    return perfmodel.Launch(
        rms_norm_kernel,
        blocks=asc.ceildiv(rows, share),
        outputs=[x],
        args=(rows, columns, pitch, share, tile, buffer_num, epsilon),
        tiling={"rows_per_core": share, "rows_per_tile": tile, "pitch": pitch},
    )
