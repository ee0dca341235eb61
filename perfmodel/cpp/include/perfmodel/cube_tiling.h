// TCubeTiling, which the host fills and the Matmul object reads. asc.adv.TCubeTiling has its fields
// in the same order.
#pragma once

#include "wire.h"

// clang-format off
#define PERFMODEL_CUBE_TILING(X)                                                                  \
    X(usedCoreNum) X(M) X(N) X(Ka) X(Kb) X(singleCoreM) X(singleCoreN) X(singleCoreK)             \
    X(baseM) X(baseN) X(baseK) X(depthA1) X(depthB1) X(stepM) X(stepN) X(isBias) X(transLength)   \
    X(iterateOrder) X(shareMode) X(shareL1Size) X(shareL0CSize) X(shareUbSize)                    \
    X(batchM) X(batchN) X(singleBatchM) X(singleBatchN) X(stepKa) X(stepKb)                       \
    X(depthAL1CacheUB) X(depthBL1CacheUB) X(dbL0A) X(dbL0B) X(dbL0C)                              \
    X(ALayoutInfoB) X(ALayoutInfoS) X(ALayoutInfoN) X(ALayoutInfoG) X(ALayoutInfoD)               \
    X(BLayoutInfoB) X(BLayoutInfoS) X(BLayoutInfoN) X(BLayoutInfoG) X(BLayoutInfoD)               \
    X(CLayoutInfoB) X(CLayoutInfoS1) X(CLayoutInfoN) X(CLayoutInfoG) X(CLayoutInfoS2)             \
    X(BatchNum) X(mxTypePara)
// clang-format on

namespace AscendC::tiling {

struct TCubeTiling {
#define PERFMODEL_MEMBER(name) int32_t name = 0;
    PERFMODEL_CUBE_TILING(PERFMODEL_MEMBER)
#undef PERFMODEL_MEMBER
};

}  // namespace AscendC::tiling

// An operator's host code has optiling::TCubeTiling under this name instead.
#ifndef PERFMODEL_AT_START
using AscendC::tiling::TCubeTiling;
#endif
