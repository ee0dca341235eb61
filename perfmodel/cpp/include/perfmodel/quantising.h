// AscendQuant with a scale for each column. Its forms with a single scale are in library.h.
#pragma once

#include "library.h"

#define PERFMODEL_QUANT(parameters, operands)                                      \
    PERFMODEL_LIBRARY(AscendQuant, "quant", (typename T, bool reuses = false),     \
                      (const LocalTensor<int8_t>& dst, const LocalTensor<T>& src), \
                      (, const LocalTensor<T>& scales, PERFMODEL_LIST parameters), \
                      (dst, src, scales, PERFMODEL_LIST operands, Named{"reuse_source", reuses}))

namespace AscendC {

PERFMODEL_QUANT((perfmodel::Scalar<T> offset), (offset))
PERFMODEL_QUANT((const LocalTensor<T>& offsets), (offsets))
PERFMODEL_QUANT((perfmodel::Scalar<T> offset, uint32_t scaleCount, uint32_t count),
                (offset, count, Named{"scale_count", scaleCount}))
// There are as many offsets as scales.
PERFMODEL_QUANT((const LocalTensor<T>& offsets, uint32_t scaleCount, uint32_t, uint32_t count),
                (offsets, count, Named{"scale_count", scaleCount}))

}  // namespace AscendC

#undef PERFMODEL_QUANT
