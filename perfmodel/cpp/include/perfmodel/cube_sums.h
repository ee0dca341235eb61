// The cube's sums: Mmad, which makes them, and Fixpipe, which takes them out of L0C.
#pragma once

#include "copies.h"

// Numbered as asc.QuantModes. The compiler provides it outside any namespace.
enum QuantMode_t {
    NoQuant,
    F322F16,
    F322BF16,
    DEQF16,
    VDEQF16,
    QF322B8_PRE,
    VQF322B8_PRE,
    REQ8,
    VREQ8,
    QF322FP8_PRE,
    VQF322FP8_PRE,
    QS322BF16_PRE,
    VQS322BF16_PRE,
    QF322F16_PRE,
    VQF322F16_PRE,
    QF322BF16_PRE,
    VQF322BF16_PRE,
    QF322F32_PRE,
    VQF322F32_PRE
};

namespace AscendC {

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct MmadParams {
    MmadParams() {}
    MmadParams(uint16_t m, uint16_t n, uint16_t k, bool adds, int32_t offset, bool sparse,
               bool winogradA, bool winogradB)
        : m(m),
          n(n),
          k(k),
          fmOffset(offset),
          isBias(adds),
          enSsparse(sparse),
          enWinogradA(winogradA),
          enWinogradB(winogradB) {}
    MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unitFlag, bool fromTable, bool fromZero)
        : m(m),
          n(n),
          k(k),
          unitFlag(unitFlag),
          cmatrixSource(fromTable),
          cmatrixInitVal(fromZero) {}
    uint16_t m = 0, n = 0, k = 0;
    int32_t fmOffset = 0;
    uint8_t unitFlag = 0;
    bool isBias = false, enSsparse = false, enWinogradA = false, enWinogradB = false;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false, disableGemv = false;
};

struct FixpipeConfig {
    constexpr FixpipeConfig(CO2Layout format, bool isToUB = false)
        : format(format), isToUB(isToUB) {}
    CO2Layout format;
    bool isToUB;
};
inline constexpr FixpipeConfig CFG_NZ(CO2Layout::NZ), CFG_ROW_MAJOR(CO2Layout::ROW_MAJOR),
    CFG_COLUMN_MAJOR(CO2Layout::COLUMN_MAJOR);

struct FixpipeParamsV220 {
    FixpipeParamsV220() {}
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t srcStride, uint32_t dstStride, bool relu)
        : FixpipeParamsV220(n, m, srcStride, dstStride, relu, NoQuant, 0, 1, 0, 0, 0) {}
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t srcStride, uint32_t dstStride, bool relu,
                      QuantMode_t mode, int64_t scale, uint16_t matrices, uint16_t srcStep,
                      uint16_t dstStep, uint8_t unitFlag, bool splits = false)
        : nSize(n),
          mSize(m),
          srcStride(srcStride),
          dstStride(dstStride),
          quantPre(mode),
          deqScalar(scale),
          ndNum(matrices),
          srcNdStride(srcStep),
          dstNdStride(dstStep),
          unitFlag(unitFlag),
          reluEn(relu),
          isChannelSplit(splits) {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint8_t unitFlag = 0;
    bool reluEn = false, isChannelSplit = false;
};

struct Nz2NdParams {
    Nz2NdParams() {}
    Nz2NdParams(uint16_t matrices, uint16_t srcStep, uint32_t dstStep)
        : ndNum(matrices), srcNdStride(srcStep), dstNdStride(dstStep) {}
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;
};

struct Nz2DnParams {
    Nz2DnParams() {}
    Nz2DnParams(uint16_t matrices, uint16_t srcStep, uint32_t dstStep, uint16_t rowStep)
        : dnNum(matrices),
          srcNzMatrixStride(srcStep),
          srcNzC0Stride(rowStep),
          dstDnMatrixStride(dstStep) {}
    uint16_t dnNum = 1, srcNzMatrixStride = 0, srcNzC0Stride = 0;
    uint32_t dstDnMatrixStride = 0;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    FixpipeParamsArch3510() {}
    FixpipeParamsArch3510(uint16_t n, uint16_t m, uint16_t srcStride, uint32_t dstStride)
        : nSize(n), mSize(m), srcStride(srcStride), dstStride(dstStride) {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool reluEn = false, subBlockId = false, isChannelSplit = false;
    std::conditional_t<format == CO2Layout::COLUMN_MAJOR, Nz2DnParams, Nz2NdParams> params;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

struct DataCopyCO12DstParams {
    DataCopyCO12DstParams() {}
    DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride,
                          QuantMode_t mode, uint8_t relu, bool splits, bool byRows)
        : nSize(n),
          mSize(m),
          srcStride(srcStride),
          dstStride(dstStride),
          quantPre(mode),
          reluPre(relu),
          channelSplit(splits),
          nz2ndEn(byRows) {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0, unitFlag = 0, sid = 0;
    bool channelSplit = false, nz2ndEn = false;
};

}  // namespace AscendC

namespace perfmodel {

PERFMODEL_ENUM(QuantMode_t, "QuantModes")
PERFMODEL_ENUM(AscendC::CO2Layout, "CO2Layout")

inline void Put(Message& message, const AscendC::MmadParams& p) {
    PutRecord(message, "MmadParams", p.m, p.n, p.k, p.isBias, p.fmOffset, p.enSsparse,
              p.enWinogradA, p.enWinogradB, p.unitFlag, p.cmatrixSource, p.cmatrixInitVal,
              Named{"k_direction_align", p.kDirectionAlign}, Named{"disable_gemv", p.disableGemv});
}
inline void Put(Message& message, const AscendC::FixpipeConfig& config) {
    PutRecord(message, "FixpipeConfig", config.format, config.isToUB);
}
inline void Put(Message& message, const AscendC::FixpipeParamsV220& p) {
    PutRecord(message, "FixpipeParamsV220", p.nSize, p.mSize, p.srcStride, p.dstStride, p.quantPre,
              p.deqScalar, p.ndNum, p.srcNdStride, p.dstNdStride, p.reluEn, p.unitFlag,
              p.isChannelSplit);
}
inline void Put(Message& message, const AscendC::Nz2NdParams& p) {
    PutRecord(message, "Nz2NdParams", p.ndNum, p.srcNdStride, p.dstNdStride);
}
inline void Put(Message& message, const AscendC::Nz2DnParams& p) {
    PutRecord(message, "Nz2DnParams", p.dnNum, p.srcNzMatrixStride, p.dstDnMatrixStride,
              p.srcNzC0Stride);
}
template <AscendC::CO2Layout format>
void Put(Message& message, const AscendC::FixpipeParamsArch3510<format>& p) {
    PutRecord(message, "FixpipeParamsArch3510", p.nSize, p.mSize, p.srcStride, p.dstStride,
              p.quantPre, p.deqScalar, p.reluEn, p.unitFlag, p.dualDstCtl, p.subBlockId, p.params,
              p.isChannelSplit);
}
inline void Put(Message& message, const AscendC::DataCopyCO12DstParams& p) {
    PutRecord(message, "DataCopyCO12DstParams", p.nSize, p.mSize, p.dstStride, p.srcStride,
              p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn, p.unitFlag);
}

}  // namespace perfmodel

namespace AscendC {

template <typename T, typename U, typename S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const MmadParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "mmad", dst, left, right, params);
}
template <typename T, typename U, typename S, typename V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const LocalTensor<V>& bias, const MmadParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "mmad", dst, left, right, bias, params);
}
template <typename T, typename U>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& left,
                    const LocalTensor<U>& right, const MmadParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "mmad_with_sparse", dst, left, right, params);
}

inline void SetHF32Mode(bool isOn, PERFMODEL_SITE) { perfmodel::Call(site, "set_hf32_mode", isOn); }
inline void SetHF32Mode(HF32Mode mode, PERFMODEL_SITE) {
    SetHF32Mode(mode == HF32Mode::ENABLE, site);
}
inline void SetHF32TransMode(bool tiesToZero, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_hf32_trans_mode", tiesToZero);
}
inline void SetHF32TransMode(HF32TransMode mode, PERFMODEL_SITE) {
    SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO, site);
}
inline void SetMMLayoutTransform(bool mode, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_mm_layout_transform", mode);
}
inline void SetMMRowMajor(PERFMODEL_SITE) { SetMMLayoutTransform(true, site); }
inline void SetMMColumnMajor(PERFMODEL_SITE) { SetMMLayoutTransform(false, site); }

#define PERFMODEL_FIXPIPE(To, Params)                                                              \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                 \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const Params& params,                \
                 PERFMODEL_SITE) {                                                                 \
        perfmodel::Call(site, "fixpipe", dst, src, params, config);                                \
    }                                                                                              \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                 \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, \
                 const Params& params, PERFMODEL_SITE) {                                           \
        perfmodel::Call(site, "fixpipe", dst, src, scales, params, config);                        \
    }
#define PERFMODEL_SUMS_TO(To)                                            \
    PERFMODEL_FIXPIPE(To, FixpipeParamsV220)                             \
    PERFMODEL_FIXPIPE(To, FixpipeParamsArch3510<config.format>)          \
    template <typename T, typename U>                                    \
    void DataCopy(const To<T>& dst, const LocalTensor<U>& src,           \
                  const DataCopyCO12DstParams& params, PERFMODEL_SITE) { \
        perfmodel::Call(site, "data_copy", dst, src, params);            \
    }
PERFMODEL_SUMS_TO(GlobalTensor)
PERFMODEL_SUMS_TO(LocalTensor)
#undef PERFMODEL_SUMS_TO
#undef PERFMODEL_FIXPIPE

inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t srcStep, uint32_t dstStep,
                                PERFMODEL_SITE) {
    perfmodel::Call(site, "set_fixpipe_nz2nd_flag", matrices, srcStep, dstStep);
}
inline void SetFixpipePreQuantFlag(uint64_t scale, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_fix_pipe_pre_quant_flag", scale);
}
template <typename T, bool isRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clearsUnitFlags = false, PERFMODEL_SITE) {
    if (isRelu) {
        perfmodel::Refuse(site, "SetFixPipeConfig for a ReLU with slopes");
    }
    perfmodel::Call(site, "set_fix_pipe_config", scales, clearsUnitFlags);
}
// Its first tensor is reserved, and unused.
template <typename T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales,
                      bool clearsUnitFlags = false, PERFMODEL_SITE) {
    SetFixPipeConfig(scales, clearsUnitFlags, site);
}

}  // namespace AscendC
