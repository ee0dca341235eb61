// The tilings of library calls, which host code fills and kernels pass on.
#pragma once

#include <stdint.h>

#define PERFMODEL_TILING_FIELD(Type, name)        \
    Type name = 0;                                \
    void set_##name(Type value) { name = value; } \
    Type get_##name() const { return name; }
#define PERFMODEL_COUNTS(a, b, c, d)    \
    PERFMODEL_TILING_FIELD(uint32_t, a) \
    PERFMODEL_TILING_FIELD(uint32_t, b) \
    PERFMODEL_TILING_FIELD(uint32_t, c) \
    PERFMODEL_TILING_FIELD(uint32_t, d)

namespace AscendC::tiling {

struct SoftMaxTiling {
    PERFMODEL_COUNTS(srcM, srcK, srcSize, outMaxM)
    PERFMODEL_COUNTS(outMaxK, outMaxSize, splitM, splitK)
    PERFMODEL_COUNTS(splitSize, reduceM, reduceK, reduceSize)
    PERFMODEL_COUNTS(rangeM, tailM, tailSplitSize, tailReduceSize)
};

struct LogSoftMaxTiling : SoftMaxTiling {};

struct RmsNormTiling {
    PERFMODEL_COUNTS(bLength, sLength, hLength, originalHLength)
    PERFMODEL_TILING_FIELD(float, reciprocalOfHLength)
    PERFMODEL_COUNTS(mainBshLength, mainBsLength, mainBsLengthAlign, loopRound)
    PERFMODEL_TILING_FIELD(uint32_t, inputTailPos)
    PERFMODEL_TILING_FIELD(uint32_t, tailBshLength)
    PERFMODEL_TILING_FIELD(uint32_t, tailBsLength)
};

struct LayerNormSeparateTiling {
    PERFMODEL_COUNTS(aLength, rLength, halfAddRepeatTimes, rHeadLength)
    PERFMODEL_TILING_FIELD(float, k2Rec)
    PERFMODEL_TILING_FIELD(float, k2RRec)
    PERFMODEL_COUNTS(inputXSize, meanVarSize, numberOfTmpBuf, varianceTmpTensorPos)
    PERFMODEL_COUNTS(varianceTmpTensorSize, tmpBufSize, oneTmpSize, firstTmpStartPos)
    PERFMODEL_COUNTS(secondTmpStartPos, loopRound, inputRoundSize, inputTailSize)
    PERFMODEL_COUNTS(inputTailPos, meanVarRoundSize, meanVarTailSize, meanVarTailPos)
    PERFMODEL_TILING_FIELD(uint32_t, arCurLength)
    PERFMODEL_TILING_FIELD(uint32_t, aCurLength)
    PERFMODEL_TILING_FIELD(float, rValueBack)
};

struct PadTiling {
    PERFMODEL_COUNTS(srcHeight, srcWidth, srcOriWidth, widthWithoutLastBlock)
    uint32_t ofTheVendorsSequence[22] = {};
};

struct UnPadTiling {
    PERFMODEL_COUNTS(srcHeight, srcWidth, tmpBuffer1BlockNum, tmpBuffer1RowNum)
    PERFMODEL_COUNTS(tmpBuffer2Offset, widthTiling, widthFractal, widthFractalTail)
};

}  // namespace AscendC::tiling

using AscendC::tiling::LayerNormSeparateTiling;
using AscendC::tiling::LogSoftMaxTiling, AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::PadTiling, AscendC::tiling::RmsNormTiling, AscendC::tiling::UnPadTiling;

namespace AscendC {
using ::LayerNormSeparateTiling;
using ::LogSoftMaxTiling, ::PadTiling, ::RmsNormTiling, ::SoftMaxTiling, ::UnPadTiling;
enum class ReducePattern { AR, RA };
}  // namespace AscendC
