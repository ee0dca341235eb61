// Calls of the library that the model lacks, with the records that kernels fill in for them.
#pragma once

#include <type_traits>

#include "library_tilings.h"
#include "unsupported.h"

// Only a call with a `Record` among its operands is the library's. Kernels have functions of their
// own by such names, which must not lose to one that takes anything.
#define PERFMODEL_UNSUPPORTED_WITH(Record, Name, ...)                                          \
    template <__VA_ARGS__, typename... Operands>                                               \
    auto Name(Operands&&...)                                                                   \
        -> std::enable_if_t<(std::is_same_v<std::decay_t<Operands>, Record> || ...)> {         \
        perfmodel::Refuse(perfmodel::LastSite(), #Name ", which comes after the line below,"); \
    }

struct TopkTiling {
    int32_t tmpLocalSize, allDataSize, innerDataSize;
    uint32_t sortRepeat;
    int32_t mrgSortRepeat, kAlignFourBytes, kAlignTwoBytes, maskOffset;
    int32_t maskVreducev2FourBytes, maskVreducev2TwoBytes;
    int32_t mrgSortSrc1offset, mrgSortSrc2offset, mrgSortSrc3offset, mrgSortTwoQueueSrc1Offset;
    int32_t mrgFourQueueTailPara1, mrgFourQueueTailPara2, srcIndexOffset;
    uint32_t copyUbToUbBlockCount;
    int32_t topkMrgSrc1MaskSizeOffset, topkNSmallSrcIndexOffset;
    uint32_t vreduceValMask0, vreduceValMask1, vreduceIdxMask0, vreduceIdxMask1;
    uint16_t vreducehalfValMask0, vreducehalfValMask1, vreducehalfValMask2, vreducehalfValMask3;
    uint16_t vreducehalfValMask4, vreducehalfValMask5, vreducehalfValMask6, vreducehalfValMask7;
};

namespace AscendC {

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
struct TopKInfo {
    int32_t outter = 1, inner, n;
};

PERFMODEL_UNSUPPORTED(TopK, void, typename = void, bool = false, bool = false, bool = false,
                      TopKMode = TopKMode::TOPK_NORMAL, )

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM;

struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};

PERFMODEL_UNSUPPORTED_WITH(LayerNormPara, LayerNorm, typename = void, typename = void, bool = false,
                           const LayerNormConfig& = LNCFG_NORM)
PERFMODEL_UNSUPPORTED_WITH(NormalizePara, Normalize, typename = void, typename = void, bool = false,
                           const NormalizeConfig& = NLCFG_NORM)
PERFMODEL_UNSUPPORTED_WITH(WelfordUpdateParam, WelfordUpdate, typename = void, typename = void,
                           bool = false)
PERFMODEL_UNSUPPORTED_WITH(WelfordFinalizePara, WelfordFinalize, bool = false)

}  // namespace AscendC
