"""Launches and references for mx-driving and FBGEMM, whose tilings are worked out here."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from perfmodel import cpp

from .packages import DRIVING, FBGEMM
from .running import Bench, Comparison, cases, wide


def _uneven_shares(bench: Bench) -> cpp.Tiling:
    """8192 elements on four cores, each of which ends with half a tile."""
    return bench.tiling(
        formerNum=2,
        formerLength=2560,
        formerTileLength=1024,
        formerTileNum=3,
        formerRemainTileLength=512,
        tailLength=1536,
        tailTileLength=1024,
        tailTileNum=2,
        tailRemainTileLength=512,
    )


def hypot(bench: Bench) -> Iterator[Comparison]:
    x, y, z = (bench.normal(np.float32, 8192) for _ in range(3))
    bench.launch(4, x, y, z, bench.workspace, _uneven_shares(bench))
    yield Comparison(z, np.hypot(wide(x), wide(y)), 1e-6)


def hypot_grad(bench: Bench) -> Iterator[Comparison]:
    x, y, outer, by_x, by_y = (bench.normal(np.float32, 8192) for _ in range(5))
    bench.launch(4, x, y, np.hypot(x, y), outer, by_x, by_y, bench.workspace, _uneven_shares(bench))
    angle = np.arctan2(wide(y), wide(x))
    yield Comparison(by_x, outer * np.cos(angle), 1e-6)
    yield Comparison(by_y, outer * np.sin(angle), 1e-6)


def add_relu(bench: Bench) -> Iterator[Comparison]:
    x, y = bench.normal(np.float32, 1500), bench.normal(np.float32, 1500)
    expected = np.maximum(x + y, 0)
    tiling = bench.tiling(
        core_used=3,
        core_data=576,
        available_ub_size=256,
        copy_loop=2,
        copy_tail=64,
        last_copy_loop=1,
        last_copy_tail=92,
    )
    bench.launch(3, x, y, x, bench.workspace, tiling, DTYPE_X="float", DTYPE_Y="float")
    yield Comparison(x, expected)


def fused_bias_leaky_relu_v2(bench: Bench) -> Iterator[Comparison]:
    x, bias, y = (bench.normal(np.float32, 7 * 256) for _ in range(3))
    tiling = bench.tiling(negative_slope=0.25, scale=1.5, average=2, remainder=1, singleBlock=256)
    bench.launch(3, x, bias, y, bench.workspace, tiling, DTYPE_X="float")
    total = wide(x) + bias
    yield Comparison(y, 1.5 * np.maximum(total, total / 4), 1e-6)


def batch_matmul_vector(bench: Bench) -> Iterator[Comparison]:
    matrices, points, y = (bench.normal(np.float32, 150, 4) for _ in range(3))
    tiling = bench.tiling(
        coreUsed=2,
        coreData=80,
        availableUbSize=32,
        copyLoop=2,
        copyTail=16,
        lastCopyLoop=2,
        lastCopyTail=6,
        dimSizeSecondLast=4,
        dimSizeLast=4,
    )
    bench.launch(2, matrices, points, y, bench.workspace, tiling)
    yield Comparison(y, matrices * points)  # the package sums these on the host


def gather_nms3d_mask(bench: Bench) -> Iterator[Comparison]:
    spares = 1 - np.triu(bench.random.random((48, 48)) < 0.1, 1).astype(np.int16)
    kept, count = np.zeros(48, np.int16), np.zeros(1, np.int16)
    bench.launch(1, spares, kept, count, bench.workspace, bench.tiling(box_num=48, mask_num=48))
    survivors: list[int] = []
    for box in range(48):
        if spares[survivors, box].all():
            survivors.append(box)
    yield Comparison(kept[: count[0]], np.array(survivors))


def group_points(bench: Bench) -> Iterator[Comparison]:
    points, chosen = bench.normal(np.float32, 2, 30, 16), bench.random.integers(0, 30, (2, 24))
    y = np.zeros((2, 24, 16), np.float32)
    shape = {"batchSize": 2, "nSize": 30, "cSize": 16, "cAligned": 16, "npoints": 6, "nsample": 4}
    loops = {"mainCoreLoop": 1, "mainCoreTail": 8, "lastCoreLoop": 1, "lastCoreTail": 8}
    shares = {"useCoreNum": 2, "coreTaskNum": 24, "maxUbTaskNum": 16, "lastCoreTailAligned": 8}
    tiling = bench.tiling(0, None, **shape, **loops, **shares)
    types = {"DTYPE_POINTS": "float", "DTYPE_OUT": "float"}
    bench.launch(
        2, points, chosen.astype(np.int32), y, bench.workspace, tiling, entry=None, **types
    )
    yield Comparison(y, np.take_along_axis(points, chosen[..., None], 1))


def group_points_grad(bench: Bench) -> Iterator[Comparison]:
    outer, y = bench.normal(np.float32, 2, 10, 16), np.zeros((2, 7, 16), np.float32)
    # It fetches eight indices to use one, so the array has seven to spare.
    chosen = bench.random.integers(0, 7, 27, np.int32)
    shape = {"b": 2, "n": 7, "c": 16, "cAligned": 16, "npoints": 5, "nsample": 2}
    tiling = bench.tiling(1, None, **shape, indicesAligned=8, average=6, taskLast=2)
    bench.launch(3, outer, chosen, y, bench.workspace, tiling)
    yield Comparison(
        y, np.einsum("bsn,bsc->bnc", np.eye(7)[chosen[:20].reshape(2, 10)], outer), 1e-6
    )


def voxel_pooling_train_grad(bench: Bench) -> Iterator[Comparison]:
    outer, y = bench.normal(np.float32, 2, 3, 5, 16), np.zeros((20, 16), np.float32)
    # It fetches eight numbers to use three, so the array has two rows to spare.
    places = bench.random.integers([-1, 0, 0], [2, 3, 5], (22, 3), np.int32)
    shape = {"batchSize": 2, "numPoints": 10, "h": 3, "w": 5, "numChannels": 16}
    shares = {"numChannelsAligned": 16, "indicesAligned": 8, "average": 6, "taskLast": 2}
    bench.launch(3, outer, places, y, bench.workspace, bench.tiling(0, None, **shape, **shares))
    yield Comparison(y, (outer[tuple(places.T)] * (places[:, :1] >= 0))[:20])


def bev_pool_v3(bench: Bench) -> Iterator[Comparison]:
    depths, features = bench.normal(np.float32, 90), bench.normal(np.float32, 40, 16)
    depth, feature, cell = (bench.random.integers(0, each, 200, np.int32) for each in (90, 40, 12))
    y = np.zeros((12, 16), np.float32)
    tasks = {"totalTaskNum": 5, "avgTaskNum": 2, "tailTaskNum": 1}
    tiling = bench.tiling(1, None, **tasks, avgRankNum=48, tailRankNum=8, channel=16)
    bench.launch(2, depths, features, depth, feature, cell, y, bench.workspace, tiling)
    yield Comparison(y, np.eye(12)[cell].T @ (wide(depths)[depth, None] * features[feature]), 1e-6)


def offsets_range(bench: Bench) -> Iterator[Comparison]:
    lengths = np.array([5, 0, 150, 1, 37, 64])
    starts, y = (lengths.cumsum() - lengths).astype(np.int32), np.zeros(lengths.sum(), np.int32)
    tiling = bench.tiling(offsetsLen=6, totalRows=6, rangeSize=y.size, lutSize=64)
    bench.launch(3, starts, y, bench.workspace, tiling, DTYPE_OFFSETS="int32_t")
    yield Comparison(y, np.concatenate([np.arange(each) for each in lengths]))


def segment_sum_csr(bench: Bench) -> Iterator[Comparison]:
    bounds = np.array([0, 3, 4, 44, 60, 100], np.int32)
    values, y = bench.normal(np.float32, 400), np.zeros(5, np.float32)
    shares = {"remainedSegments": 1, "formerCoreSegments": 3, "baseCoreSegments": 2}
    tiling = bench.tiling(0, None, **shares, batchSize=4, segmentNums=5, maxSegmentLen=160)
    bench.launch(2, bounds, values, y, bench.workspace, tiling)
    yield Comparison(y, np.add.reduceat(wide(values), 4 * bounds[:-1]), 1e-6)


CASES = [
    *cases(DRIVING, hypot),
    *cases(DRIVING, hypot_grad),
    *cases(DRIVING, add_relu),
    *cases(DRIVING, fused_bias_leaky_relu_v2),
    *cases(DRIVING, batch_matmul_vector),
    *cases(DRIVING, gather_nms3d_mask),
    *cases(DRIVING, group_points),
    *cases(DRIVING, group_points_grad),
    *cases(DRIVING, voxel_pooling_train_grad),
    *cases(DRIVING, bev_pool_v3),
    *cases(FBGEMM, offsets_range),
    *cases(FBGEMM, segment_sum_csr),
]
