// The way into the cube: copies to NZ, loads into L0A and L0B, and biases.
#pragma once

#include "copies.h"

namespace perfmodel {
// The 950 has wider fields for the sizes of a matrix in GM.
template <typename Wide>
using WideOn950 = std::conditional_t<__NPU_ARCH__ == 3510, Wide, uint16_t>;
}  // namespace perfmodel

namespace AscendC {

// The records have constructors, as the vendor's do, so that braces must give every field.
struct Nd2NzParams {
    using Size = perfmodel::WideOn950<uint32_t>;
    using Pitch = perfmodel::WideOn950<uint64_t>;
    Nd2NzParams() {}
    Nd2NzParams(uint16_t matrices, uint16_t rows, Size columns, Pitch srcStep, Pitch pitch,
                uint16_t blockStep, uint16_t rowStep, Size dstStep)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(srcStep),
          srcDValue(pitch),
          dstNzC0Stride(blockStep),
          dstNzNStride(rowStep),
          dstNzMatrixStride(dstStep) {}
    uint16_t ndNum = 0, nValue = 0;
    Size dValue = 0;
    Pitch srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    Size dstNzMatrixStride = 0;
};

struct Dn2NzParams {
    Dn2NzParams() {}
    Dn2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcStep,
                uint64_t pitch, uint16_t blockStep, uint16_t rowStep, uint32_t dstStep)
        : dnNum(matrices),
          nValue(rows),
          dValue(columns),
          srcDnMatrixStride(srcStep),
          srcDValue(pitch),
          dstNzC0Stride(blockStep),
          dstNzNStride(rowStep),
          dstNzMatrixStride(dstStep) {}
    uint16_t dnNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};

struct LoadData2DParams {
    LoadData2DParams() {}
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t sid, uint16_t gap,
                     bool turns, uint8_t backwards)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          repeatTimes(repeats),
          sid(sid),
          addrMode(backwards),
          ifTranspose(turns) {}
    uint16_t startIndex = 0, srcStride = 0, dstGap = 0;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
    bool ifTranspose = false;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    LoadData2DParamsV2() {}
    LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t mStep, uint16_t kStep,
                       int32_t srcStride, uint16_t dstStride, bool turns, uint8_t sid)
        : mStartPosition(mStart),
          kStartPosition(kStart),
          mStep(mStep),
          kStep(kStep),
          srcStride(srcStride),
          dstStride(dstStride),
          ifTranspose(turns),
          sid(sid) {}
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
};

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                              uint16_t pieceGap, uint8_t backwards = 0)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(pieceGap),
          repeatTimes(repeats),
          addrMode(backwards) {}
    uint16_t startIndex = 0, srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t repeatTimes = 0, addrMode = 0;
};

struct LoadData2dTransposeParamsV2 {
    LoadData2dTransposeParamsV2() {}
    LoadData2dTransposeParamsV2(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                                uint16_t dstPieceGap, uint16_t srcPieceGap, uint8_t backwards = 0)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(dstPieceGap),
          srcFracGap(srcPieceGap),
          repeatTimes(repeats),
          addrMode(backwards) {}
    uint16_t startIndex = 0, srcStride = 0, dstGap = 0, dstFracGap = 0, srcFracGap = 0;
    uint8_t repeatTimes = 0, addrMode = 0;
};

template <typename T>
struct LoadData3DParamsV2 {
    using Value = typename DataCopyPadExtParams<T>::Value;
    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t (&pads)[4], uint16_t height, uint16_t width, uint16_t channels,
                       uint16_t columns, uint16_t rows, uint16_t firstColumn, uint16_t firstRow,
                       uint8_t strideW, uint8_t strideH, uint8_t filterW, uint8_t filterH,
                       uint8_t dilationW, uint8_t dilationH, bool turns, bool smallK, Value padding,
                       bool wideFilter = false, bool tallFilter = false, bool rightMatrix = false)
        : padList{pads[0], pads[1], pads[2], pads[3]},
          l1H(height),
          l1W(width),
          channelSize(channels),
          kExtension(columns),
          mExtension(rows),
          kStartPt(firstColumn),
          mStartPt(firstRow),
          strideW(strideW),
          strideH(strideH),
          filterW(filterW),
          filterH(filterH),
          dilationFilterW(dilationW),
          dilationFilterH(dilationH),
          enTranspose(turns),
          enSmallK(smallK),
          filterSizeW(wideFilter),
          filterSizeH(tallFilter),
          fMatrixCtrl(rightMatrix),
          padValue(padding) {}
    uint8_t padList[4] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0;
    uint16_t kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1;
    uint8_t dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    Value padValue = 0;
};

struct LoadDataRepeatParamWithStride {
    LoadDataRepeatParamWithStride() {}
    LoadDataRepeatParamWithStride(uint16_t stride, uint8_t repeats, uint8_t mode,
                                  uint16_t dstStride)
        : repeatStride(stride), dstStride(dstStride), repeatTime(repeats), repeatMode(mode) {}
    uint16_t repeatStride = 0, dstStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
};

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() {}
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};

}  // namespace AscendC

namespace perfmodel {

inline void Put(Message& message, const AscendC::Nd2NzParams& p) {
    PutRecord(message, "Nd2NzParams", p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcDValue,
              p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride);
}
inline void Put(Message& message, const AscendC::Dn2NzParams& p) {
    PutRecord(message, "Dn2NzParams", p.dnNum, p.nValue, p.dValue, p.srcDnMatrixStride, p.srcDValue,
              p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride);
}
inline void Put(Message& message, const AscendC::LoadData2DParams& p) {
    PutRecord(message, "LoadData2DParams", p.startIndex, p.repeatTimes, p.srcStride, p.sid,
              p.dstGap, p.ifTranspose, p.addrMode);
}
inline void Put(Message& message, const AscendC::LoadData2DParamsV2& p) {
    PutRecord(message, "LoadData2DParamsV2", p.mStartPosition, p.kStartPosition, p.mStep, p.kStep,
              p.srcStride, p.dstStride, p.ifTranspose, p.sid);
}
inline void Put(Message& message, const AscendC::LoadData2dTransposeParams& p) {
    PutRecord(message, "LoadData2dTransposeParams", p.startIndex, p.repeatTimes, p.srcStride,
              p.dstGap, p.dstFracGap, p.addrMode);
}
inline void Put(Message& message, const AscendC::LoadData2dTransposeParamsV2& p) {
    PutRecord(message, "LoadData2dTransposeParamsV2", p.startIndex, p.repeatTimes, p.srcStride,
              p.dstGap, p.dstFracGap, p.srcFracGap, p.addrMode);
}
template <typename T>
void Put(Message& message, const AscendC::LoadData3DParamsV2<T>& p) {
    PutRecord(message, "LoadData3DParamsV2", List{p.padList, 4}, p.l1H, p.l1W, p.channelSize,
              p.kExtension, p.mExtension, p.kStartPt, p.mStartPt, p.strideW, p.strideH, p.filterW,
              p.filterH, p.dilationFilterW, p.dilationFilterH, p.enTranspose, p.padValue,
              p.filterSizeW, p.filterSizeH, p.fMatrixCtrl);
}
inline void Put(Message& message, const AscendC::LoadDataRepeatParamWithStride& p) {
    PutRecord(message, "LoadDataRepeatParamWithStride", p.repeatStride, p.repeatTime, p.repeatMode,
              p.dstStride);
}
template <typename T>
void Put(Message& message, const AscendC::InitConstValueParams<T>& p) {
    PutRecord(message, "InitConstValueParams", p.repeatTimes, p.blockNum, p.dstGap, p.initValue);
}

}  // namespace perfmodel

namespace AscendC {

#define PERFMODEL_LOAD(Name, call, From, Params)                                   \
    template <typename T>                                                          \
    void Name(const LocalTensor<T>& dst, const From<T>& src, const Params& params, \
              PERFMODEL_SITE) {                                                    \
        perfmodel::Call(site, call, dst, src, params);                             \
    }
PERFMODEL_LOAD(DataCopy, "data_copy", GlobalTensor, Nd2NzParams)
PERFMODEL_LOAD(DataCopy, "data_copy", LocalTensor, Nd2NzParams)
PERFMODEL_LOAD(LoadData, "load_data", GlobalTensor, LoadData2DParams)
PERFMODEL_LOAD(LoadData, "load_data", LocalTensor, LoadData2DParams)
PERFMODEL_LOAD(LoadData, "load_data", GlobalTensor, LoadData2DParamsV2)
PERFMODEL_LOAD(LoadData, "load_data", LocalTensor, LoadData2DParamsV2)
PERFMODEL_LOAD(LoadData, "load_data", LocalTensor, LoadData3DParamsV2<T>)
PERFMODEL_LOAD(LoadDataWithStride, "load_data_with_stride", LocalTensor, LoadData3DParamsV2<T>)
PERFMODEL_LOAD(LoadDataWithTranspose, "load_data_with_transpose", LocalTensor,
               LoadData2dTransposeParams)
PERFMODEL_LOAD(LoadDataWithTranspose, "load_data_with_transpose", LocalTensor,
               LoadData2dTransposeParamsV2)
#undef PERFMODEL_LOAD

template <typename T, typename U>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                        const LocalTensor<U>& indexes, const LoadData2DParams& params,
                        PERFMODEL_SITE) {
    perfmodel::Call(site, "load_data_with_sparse", dst, src, indexes, params);
}

// The record's type is deduced, so that a braced list is never taken for one.
template <typename T, typename Params>
std::enable_if_t<std::is_same_v<Params, Dn2NzParams>> DataCopy(const LocalTensor<T>& dst,
                                                               const GlobalTensor<T>& src,
                                                               const Params& params,
                                                               PERFMODEL_SITE) {
    perfmodel::Call(site, "data_copy", dst, src, params);
}

inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params,
                                        PERFMODEL_SITE) {
    perfmodel::Call(site, "set_load_data_repeat_with_stride", params);
}

// A bias may be widened on its way into the table.
template <typename T, typename U, std::enable_if_t<!std::is_same_v<T, U>, bool> = true>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
              PERFMODEL_SITE) {
    perfmodel::Call(site, "data_copy", dst, src, params);
}

template <typename T, uint8_t subBlockId = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                    PERFMODEL_SITE) {
    perfmodel::Call(site, "data_copy_l1_to_ub", dst, src, count, subBlockId);
}
template <typename T, uint8_t subBlockId = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                    const DataCopyParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "data_copy_l1_to_ub", dst, src, params, subBlockId);
}

template <typename T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params,
                    PERFMODEL_SITE) {
    perfmodel::Call(site, "init_const_value", dst, params);
}
template <typename T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& params, PERFMODEL_SITE) {
    InitConstValue(dst, params, site);
}

}  // namespace AscendC
