// Masks, and the strides of repeats.
#pragma once

#include "tensors.h"

namespace AscendC {

// The fields are as narrow as the vendor's, so that what wraps on a board wraps here.
struct UnaryRepeatParams {
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                       uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep) {}
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_vector_mask", high, low,
                    perfmodel::Named{"dtype", perfmodel::Type<T>()},
                    perfmodel::Named{"mode", mode});
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_vector_mask", length,
                    perfmodel::Named{"dtype", perfmodel::Type<T>()},
                    perfmodel::Named{"mode", mode});
}
inline void ResetMask(PERFMODEL_SITE) { perfmodel::Call(site, "reset_mask"); }
inline void SetMaskCount(PERFMODEL_SITE) { perfmodel::Call(site, "set_mask_count"); }
inline void SetMaskNorm(PERFMODEL_SITE) { perfmodel::Call(site, "set_mask_norm"); }

class AscendCUtils {
public:
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    template <typename T>
    static void SetMask(int32_t length, PERFMODEL_SITE) {
        SetVectorMask<T>(length, site);
    }
    template <typename T>
    static void SetMask(uint64_t high, uint64_t low, PERFMODEL_SITE) {
        SetVectorMask<T>(high, low, site);
    }
    static void SetOverflow(uint64_t givesInfinity, PERFMODEL_SITE) {
        perfmodel::Call(site, "overflow_mode", givesInfinity == 1);
    }
    static void ResetMask(PERFMODEL_SITE) { AscendC::ResetMask(site); }
};

}  // namespace AscendC

namespace perfmodel {

// A call's mask: a number of lanes, or an array of bits. One parameter of this type stands for two
// of the vendor's overloads, which keeps the headers quick to compile.
template <typename Count>
struct MaskOf {
    template <typename T, std::enable_if_t<std::is_convertible_v<T, Count>, bool> = true>
    MaskOf(T lanes) : lanes(lanes) {}
    // Kernels for wide types pass a single word.
    template <size_t words>
    MaskOf(const uint64_t (&bitmap)[words])
        : bits{bitmap[0], words > 1 ? bitmap[words > 1] : 0}, isBitmap(true) {}
    template <typename T, std::enable_if_t<std::is_pointer_v<T>, bool> = true>
    MaskOf(const T& bitmap) : bits{bitmap[0], bitmap[1]}, isBitmap(true) {}
    Count lanes = 0;
    uint64_t bits[2] = {};
    bool isBitmap = false;
};
using Mask = MaskOf<uint64_t>;
using SignedMask = MaskOf<int32_t>;

template <typename Count>
void Put(Message& message, const MaskOf<Count>& mask) {
    mask.isBitmap ? Put(message, List{mask.bits, 2}) : Put(message, mask.lanes);
}

inline Named<bool> SetsMask(bool isSetMask) { return {"is_set_mask", false, !isSetMask}; }

inline void Put(Message& message, const AscendC::UnaryRepeatParams& p) {
    PutRecord(message, "UnaryRepeatParams", p.dstBlkStride, p.srcBlkStride, p.dstRepStride,
              p.srcRepStride);
}
inline void Put(Message& message, const AscendC::BinaryRepeatParams& p) {
    PutRecord(message, "BinaryRepeatParams", p.dstBlkStride, p.src0BlkStride, p.src1BlkStride,
              p.dstRepStride, p.src0RepStride, p.src1RepStride);
}

}  // namespace perfmodel
