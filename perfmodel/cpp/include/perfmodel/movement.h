// Calls that move elements between lanes.
#pragma once

#include "lanes.h"

namespace AscendC {

struct CopyRepeatParams {
    CopyRepeatParams() {}
    CopyRepeatParams(uint16_t dstStride, uint16_t srcStride, uint16_t dstRepeat, uint16_t srcRepeat)
        : dstStride(dstStride),
          srcStride(srcStride),
          dstRepeatSize(dstRepeat),
          srcRepeatSize(srcRepeat) {}
    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

struct GatherRepeatParams {
    GatherRepeatParams() {}
    GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint8_t dstBlkStride = 1;
    uint16_t dstRepStride = 8;
};

struct GatherMaskParams {
    GatherMaskParams() {}
    GatherMaskParams(uint8_t src0Block, uint16_t repeats, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(src0Block),
          repeatTimes(repeats),
          src0RepeatStride(src0Repeat),
          src1RepeatStride(src1Repeat) {}
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

struct TransDataTo5HDParams {
    TransDataTo5HDParams() {}
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep,
                         uint16_t srcRep)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(repeats),
          dstRepStride(dstRep),
          srcRepStride(srcRep) {}
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_ND2ND_B16 = 10,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

inline constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

}  // namespace AscendC

namespace perfmodel {

PERFMODEL_ENUM(AscendC::TransposeType, "TransposeType")
inline void Put(Message& message, const AscendC::GatherRepeatParams& p) {
    PutRecord(message, "GatherRepeatParams", p.dstBlkStride, p.dstRepStride);
}
inline void Put(Message& message, const AscendC::GatherMaskParams& p) {
    PutRecord(message, "GatherMaskParams", p.src0BlockStride, p.repeatTimes, p.src0RepeatStride,
              p.src1RepeatStride);
}
inline void Put(Message& message, const AscendC::TransDataTo5HDParams& p) {
    PutRecord(message, "TransDataTo5HDParams", p.dstHighHalf, p.srcHighHalf, p.repeatTimes,
              p.dstRepStride, p.srcRepStride);
}
inline void Put(Message& message, const AscendC::TransposeParamsExt& p) {
    PutRecord(message, "TransposeParamsExt", p.nSize, p.cSize, p.hSize, p.wSize, p.transposeType);
}
inline void Put(Message& message, const AscendC::CopyRepeatParams& p) {
    PutRecord(message, "CopyRepeatParams", p.dstStride, p.srcStride, p.dstRepeatSize,
              p.srcRepeatSize);
}
inline void Put(Message& message, const AscendC::BrcbRepeatParams& p) {
    PutRecord(message, "BrcbRepeatParams", p.dstBlkStride, p.dstRepStride);
}

}  // namespace perfmodel

namespace AscendC {

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, perfmodel::Mask mask,
          uint8_t repeats, const CopyRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "copy", dst, src, mask, repeats, params, isSetMask);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
          const BrcbRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "brcb", dst, src, repeats, params);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "gather", dst, src, offsets, base, count);
}
template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, perfmodel::Mask mask,
            uint8_t repeats, uint16_t dstRepStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "gather", dst, src, offsets, base, mask, repeats, dstRepStride);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, perfmodel::Scalar<T> first, uint32_t count,
                    PERFMODEL_SITE) {
    perfmodel::Call(site, "create_vec_index", dst, first, count);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, perfmodel::Scalar<T> first, perfmodel::Mask mask,
                    uint8_t repeats, uint16_t blockStride, uint8_t repeatStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "create_vec_index", dst, first, mask, repeats, blockStride, repeatStride);
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "copy", dst, src, perfmodel::Named{"count", count});
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint8_t repeats,
             const GatherRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "gatherb", dst, src, offsets, repeats, params);
}

template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "scatter", dst, src, offsets, base, count);
}
template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, perfmodel::Mask mask,
             uint8_t repeats, uint8_t srcRepStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "scatter", dst, src, offsets, base, mask, repeats, srcRepStride);
}

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& kept,
                PERFMODEL_SITE) {
    kept =
        perfmodel::Ask<uint64_t>(site, "gather_mask", dst, src, pattern, reduceMode, mask, params);
}
template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& kept,
                PERFMODEL_SITE) {
    kept =
        perfmodel::Ask<uint64_t>(site, "gather_mask", dst, src, pattern, reduceMode, mask, params);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, PERFMODEL_SITE) {
    perfmodel::Call(site, "transpose", dst, src);
}
template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& scratch, const TransposeParamsExt& params,
               PERFMODEL_SITE) {
    perfmodel::Call(site, "transpose", dst, src, scratch, params);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "trans_data_to_5hd", perfmodel::List{dst, 16}, perfmodel::List{src, 16},
                    params);
}
template <typename T>
void TransDataTo5HD(const uint64_t dst[16], const uint64_t src[16],
                    const TransDataTo5HDParams& params, PERFMODEL_SITE) {
    uint32_t targets[16], sources[16];  // narrowed, a pointer is its address in UB
    for (int row = 0; row < 16; ++row) {
        targets[row] = dst[row], sources[row] = src[row];
    }
    perfmodel::Call(site, "trans_data_to_5hd", perfmodel::List{targets, 16},
                    perfmodel::List{sources, 16}, params, perfmodel::Type<T>());
}
template <typename T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "trans_data_to_5hd", dst, src, params, perfmodel::Type<T>());
}

}  // namespace AscendC
