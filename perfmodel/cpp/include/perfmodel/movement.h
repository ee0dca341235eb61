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

}  // namespace AscendC

namespace perfmodel {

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

}  // namespace AscendC
