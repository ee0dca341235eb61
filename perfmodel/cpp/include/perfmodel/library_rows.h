// The library's further calls on the rows of a matrix.
#pragma once

#include "normalising.h"

namespace AscendC {

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};
enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

}  // namespace AscendC

namespace perfmodel {

// A tensor that a call fills only if it is asked to.
template <typename T>
struct Optional {
    const T& value;
    bool isWanted;
};
template <typename T>
Optional(const T&, bool) -> Optional<T>;

template <typename T>
void Put(Message& message, const Optional<T>& optional) {
    optional.isWanted ? Put(message, optional.value) : Put(message, nullptr);
}

}  // namespace perfmodel

// The model works out its own passes, so it leaves the tilings of the softmaxes unread.
#define PERFMODEL_TILED_ROWS , const SoftMaxTiling&, const SoftMaxShapeInfo& rows = {}
#define PERFMODEL_WITH_TOTALS                                                     \
    const LocalTensor<T>&dst, const LocalTensor<U>&sum, const LocalTensor<U>&max, \
        const LocalTensor<T>&src
#define PERFMODEL_IN_ROWS(isNz) typename = std::enable_if_t<!isNz>

namespace AscendC {

PERFMODEL_LIBRARY(LogSoftMax, "log_softmax",
                  (typename T, bool = false, bool isNz = false, typename U,
                   PERFMODEL_IN_ROWS(isNz)),
                  (PERFMODEL_WITH_TOTALS), (PERFMODEL_TILED_ROWS),
                  (dst, sum, max, src, RowsOf(src, rows)))
PERFMODEL_LIBRARY(SoftmaxFlashV2, "softmax_flash_v2",
                  (typename T, bool isUpdate = false, bool = false, bool = false, typename U),
                  (PERFMODEL_WITH_TOTALS, const LocalTensor<T>& expMax, const LocalTensor<U>& inSum,
                   const LocalTensor<U>& inMax),
                  (PERFMODEL_TILED_ROWS),
                  (dst, sum, max, src, expMax, inSum, inMax, Named{"is_update", isUpdate},
                   RowsOf(src, rows)))
PERFMODEL_LIBRARY(SoftmaxGrad, "softmax_grad", (typename T, bool = false),
                  (const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                   const LocalTensor<T>& src),
                  (, const SoftMaxTiling&, bool isFront = false, const SoftMaxShapeInfo& rows = {}),
                  (dst, grad, src, Named{"is_front", isFront}, RowsOf(src, rows)))
PERFMODEL_LIBRARY(SoftmaxGradFront, "softmax_grad", (typename T, bool = false),
                  (const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                   const LocalTensor<T>& src),
                  (PERFMODEL_TILED_ROWS),
                  (dst, grad, src, Named{"is_front", true}, RowsOf(src, rows)))

template <typename T, typename U>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<U>& max, uint32_t bits,
                      perfmodel::Scalar<T> to, const SoftMaxShapeInfo& rows, PERFMODEL_SITE) {
    return perfmodel::Ask<bool>(site, "adv.adjust_softmax_res", result, max, bits, to, rows);
}

PERFMODEL_LIBRARY(CumSum, "cumsum",
                  (typename T, const CumSumConfig& config = defaultCumSumConfig,
                   typename = std::enable_if_t<config.algorithm == CumSumAlgorithm{}>),
                  (const LocalTensor<T>& dst, const LocalTensor<T>& lastRow,
                   const LocalTensor<T>& src),
                  (, const CumSumInfo& info),
                  (dst, Optional{lastRow, config.outputLastRow}, src, info.outter, info.inner,
                   Named{"is_last_axis", config.isLastAxis}))

PERFMODEL_LIBRARY(Pad, "pad", (typename T), (PERFMODEL_DST_SRC, const PadParams& params),
                  (, const PadTiling& tiling),
                  (dst, src, params.leftPad, params.rightPad, static_cast<T>(params.padValue),
                   tiling.srcHeight, tiling.srcWidth, tiling.srcOriWidth))

template <typename T>
void UnPad(PERFMODEL_DST_SRC, const UnPadParams& params, const UnPadTiling& tiling,
           PERFMODEL_SITE) {
    if (params.leftPad) {
        perfmodel::Refuse(site, "UnPad with a leftPad");
    }
    perfmodel::Call(site, "adv.unpad", dst, src, params.rightPad, tiling.srcHeight,
                    tiling.srcWidth);
}
template <typename T>
void UnPad(PERFMODEL_DST_SRC, const UnPadParams& params, perfmodel::Scratch,
           const UnPadTiling& tiling, PERFMODEL_SITE) {
    UnPad(dst, src, params, tiling, site);
}

template <typename From, typename To, bool isTransposed>
void AscendAntiQuant(const LocalTensor<To>& dst, const LocalTensor<From>& src,
                     const LocalTensor<To>& offset, const LocalTensor<To>& scale,
                     perfmodel::Scratch, uint32_t rows, PERFMODEL_SITE) {
    if (isTransposed) {
        perfmodel::Refuse(site, "AscendAntiQuant of a transposed matrix");
    }
    perfmodel::Call(site, "adv.antiquant", dst, src, offset, scale, rows);
}

}  // namespace AscendC
