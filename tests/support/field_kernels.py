"""Operators of the kinds that users bring: indexed, stencilled, and in two stages."""

import numpy as np
from workbench import global_tensor, scratch

import perfmodel
from perfmodel import asc

IN, OUT = asc.TPosition.VECIN, asc.TPosition.VECOUT


def queue_of(position, buffers, nbytes, name):
    queue = asc.TQue(position, 1, name=name)
    asc.get_tpipe_ptr().init_buffer(queue, buffers, nbytes)
    return queue


def handed_over(queue, tensor):
    queue.enque(tensor)
    return queue.deque(tensor.dtype)


@asc.jit
def rotate(q, positions, table, out, tokens, heads, width, share, buffer_num):
    dtype, length, half = q.dtype, heads * width, width // 2
    queries, places, angles, rotated = map(global_tensor, (q, positions, table, out))
    inward = queue_of(IN, buffer_num, (length + width) * 2, "inward")
    outward = queue_of(OUT, buffer_num, length * 2, "outward")
    wide, by_cos, by_sin = (scratch(asc.float32, length, name) for name in ("wide", "cos", "sin"))
    factors = scratch(asc.float32, width, "factors")
    by_head = asc.BinaryRepeatParams(1, 1, 1, width // 8, width // 8, 0)
    alike = asc.BinaryRepeatParams(1, 1, 1, width // 8, width // 8, width // 8)
    first = asc.get_block_idx() * share
    for token in asc.range(first, min(first + share, tokens)):
        position = places.get_value(token)
        row = inward.alloc_tensor(dtype)
        asc.data_copy(row, queries[token * length :], length)
        asc.data_copy(row[length:], angles[position * width :], width)
        row = handed_over(inward, row)
        asc.cast(wide, row, asc.RoundMode.CAST_NONE, length)
        asc.cast(factors, row[length:], asc.RoundMode.CAST_NONE, width)
        inward.free_tensor(row)
        asc.mul(by_cos, wide, factors, half, heads, by_head)
        asc.mul(by_cos[half:], wide[half:], factors, half, heads, by_head)
        asc.mul(by_sin, wide[half:], factors[half:], half, heads, by_head)
        asc.mul(by_sin[half:], wide, factors[half:], half, heads, by_head)
        asc.sub(by_cos, by_cos, by_sin, half, heads, alike)
        asc.add(by_cos[half:], by_cos[half:], by_sin[half:], half, heads, alike)
        row = outward.alloc_tensor(dtype)
        asc.cast(row, by_cos, asc.RoundMode.CAST_RINT, length)
        row = handed_over(outward, row)
        asc.data_copy(rotated[token * length :], row, length)
        outward.free_tensor(row)


def rotated(q, positions, table):
    cos, sin = np.split(table[positions].astype(np.float32)[:, None, :], 2, -1)
    first, second = np.split(q.astype(np.float32), 2, -1)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def indexes_or_numbers(generator, spec):
    if len(spec.shape) == 1:
        return generator.permutation(spec.size)
    return generator.uniform(-1, 1, spec.shape)


INDEXED = {"domain": indexes_or_numbers, "dtype": ["float16", "int32", "float16"]}


@perfmodel.operator(reference=rotated, ranges={"buffer_num": [1, 2, 4]}, tolerance=2, **INDEXED)
def rope(target, q, positions, table, *, buffer_num: int = 2):
    tokens, heads, width = q.shape
    share = asc.ceildiv(tokens, target.cores)
    arguments = tokens, heads, width, share, buffer_num
    return perfmodel.Launch(rotate, asc.ceildiv(tokens, share), [q], arguments)


@asc.jit
def scatter_rows(key, slots, cache, out, tokens, width, share, tile, buffer_num):
    keys, places, cached = map(global_tensor, (key, slots, out))
    queue = asc.TQueBind(IN, OUT)
    asc.TPipe().init_buffer(queue, buffer_num, tile * width * 2)
    first = asc.get_block_idx() * share
    end = min(first + share, tokens)
    for token in asc.range(first, end, tile):
        count = min(tile, end - token)
        rows = queue.alloc_tensor(key.dtype)
        asc.data_copy(rows, keys[token * width :], count * width)
        rows = handed_over(queue, rows)
        for row in range(count):
            slot = places.get_value(token + row)
            if slot >= 0:
                asc.data_copy(cached[slot.cast(asc.int64) * width :], rows[row * width :], width)
        queue.free_tensor(rows)


def scattered(key, slots, cache):
    cache = cache.copy()
    cache[slots[slots >= 0]] = key[slots >= 0]
    return cache


@perfmodel.operator(
    reference=scattered, ranges={"tile": [1, 8, 32], "buffer_num": [1, 2]}, tolerance=0, **INDEXED
)
def kv_scatter(target, key, slots, cache, *, tile: int = 8, buffer_num: int = 2):
    tokens, width = key.shape
    share = asc.ceildiv(tokens, target.cores)
    arguments = tokens, width, share, tile, buffer_num
    blocks = asc.ceildiv(tokens, share)
    return perfmodel.Launch(scatter_rows, blocks, [cache], arguments, in_place={0: 2})


@asc.jit
def add_lagged(x, y, tiles, tile, lag):
    source, target = global_tensor(x), global_tensor(y)
    near, far = (queue_of(IN, 2, tile * 4, name) for name in ("near", "far"))
    sums = queue_of(OUT, 2, tile * 4, "sums")
    for index in asc.range(tiles):
        start = (asc.get_block_idx() * tiles + index) * tile
        here, there = near.alloc_tensor(x.dtype), far.alloc_tensor(x.dtype)
        asc.data_copy(here, source[start:], tile)
        asc.data_copy(there, source[start + lag * tile :], tile)
        here, there = handed_over(near, here), handed_over(far, there)
        total = sums.alloc_tensor(x.dtype)
        asc.add(total, here, there, tile)
        near.free_tensor(here)
        far.free_tensor(there)
        total = handed_over(sums, total)
        asc.data_copy(target[start:], total, tile)
        sums.free_tensor(total)


def lagged_sum(x, *, tile, lag):
    return x[: -lag * tile] + x[lag * tile :]


@perfmodel.operator(reference=lagged_sum, dtype="float32")
def stencil(target, x, *, tile: int = 256, lag: int = 2):
    length = x.size - lag * tile
    output = perfmodel.TensorSpec(length, x.dtype)
    return perfmodel.Launch(
        add_lagged, target.cores, [output], (length // tile // target.cores, tile, lag)
    )


@asc.jit
def sum_in_stages(x, y, workspace, rows, width, meets):
    source, target = global_tensor(x), global_tensor(y)
    partials = global_tensor(workspace.reinterpret_cast(x.dtype))
    core, cores = asc.get_block_idx(), asc.get_block_num()
    inward, total = queue_of(IN, 2, width * 4, "inward"), scratch(x.dtype, width, "total")

    def add_up(tensor, numbers, result):
        asc.duplicate(total, 0, width)
        for number in numbers:
            row = inward.alloc_tensor(x.dtype)
            asc.data_copy(row, tensor[number * width :], width)
            row = handed_over(inward, row)
            asc.add(total, row, total, width)
            inward.free_tensor(row)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(result, total, width)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    add_up(source, asc.range(core, rows, cores), partials[core * width :])
    if meets:
        asc.sync_all()
    if core == 0:
        add_up(partials, range(cores), target)


@perfmodel.operator(reference=lambda x: x.sum(0), dtype="float32", tolerance=64)
def column_sums(target, x, *, meets: bool = True):
    rows, width = x.shape
    output, workspace = perfmodel.TensorSpec(width, x.dtype), target.cores * width * 4
    return perfmodel.Launch(
        sum_in_stages, target.cores, [output], (rows, width, meets), workspace=workspace
    )


@asc.jit
def add_in_a_plain_loop(x, y, z, length, share, tile, buffer_num):
    x, y, z = map(global_tensor, (x, y, z))
    lefts = queue_of(asc.TPosition.VECIN, buffer_num, tile * 2, "lefts")
    rights = queue_of(asc.TPosition.VECIN, buffer_num, tile * 2, "rights")
    sums = queue_of(asc.TPosition.VECOUT, buffer_num, tile * 2, "sums")
    first = asc.get_block_idx() * share
    for start in range(first, min(first + share, length), tile):
        left, right = lefts.alloc_tensor(asc.float16), rights.alloc_tensor(asc.float16)
        asc.data_copy(left, x[start:], tile)
        asc.data_copy(right, y[start:], tile)
        left, right = handed_over(lefts, left), handed_over(rights, right)
        total = sums.alloc_tensor(asc.float16)
        asc.add(total, left, right, tile)
        lefts.free_tensor(left)
        rights.free_tensor(right)
        total = handed_over(sums, total)
        asc.data_copy(z[start:], total, tile)
        sums.free_tensor(total)


@perfmodel.operator(reference=np.add)
def plain_add(target, x, y, *, tile: int = 4096, buffer_num: int = 2):
    """For whole tiles only."""
    share = asc.ceildiv(x.size // tile, target.cores) * tile
    blocks = asc.ceildiv(x.size, share)
    return perfmodel.Launch(add_in_a_plain_loop, blocks, [x], (x.size, share, tile, buffer_num))
