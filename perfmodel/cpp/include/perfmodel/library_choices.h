// The library's tests, logic and choices, and its other lane-wise calls of several sources.
#pragma once

#include "library.h"

// Declares a call that takes a count and no scratch.
#define PERFMODEL_COUNTED(Name, name, types, parameters, operands)         \
    template <PERFMODEL_LIST types>                                        \
    void Name(PERFMODEL_LIST parameters, uint32_t count, PERFMODEL_SITE) { \
        perfmodel::Call(site, name, PERFMODEL_LIST operands, count);       \
    }
#define PERFMODEL_OF_TWO(Name, name)                                                         \
    PERFMODEL_COUNTED(                                                                       \
        Name, name, (typename T, typename U),                                                \
        (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1), \
        (dst, src0, src1))
// Declares a call for each way in which two of its operands may be tensors or numbers.
#define PERFMODEL_EITHER(Declare)                                \
    Declare(const LocalTensor<T>&, const LocalTensor<T>&)        \
        Declare(const LocalTensor<T>&, perfmodel::Scalar<T>)     \
            Declare(perfmodel::Scalar<T>, const LocalTensor<T>&) \
                Declare(perfmodel::Scalar<T>, perfmodel::Scalar<T>)
#define PERFMODEL_CLAMP_BETWEEN(Low, High)                                                       \
    PERFMODEL_COUNTED(Clamp, "adv.clamp", (typename T), (PERFMODEL_DST_SRC, Low low, High high), \
                      (dst, src, low, high))
#define PERFMODEL_WHERE(First, Second)                                                         \
    PERFMODEL_COUNTED(                                                                         \
        Where, "adv.where", (typename T, typename U),                                          \
        (const LocalTensor<T>& dst, First src0, Second src1, const LocalTensor<U>& condition), \
        (dst, src0, src1, condition))
#define PERFMODEL_SELECT_BY_BYTES(Name, First, Second)                                        \
    template <typename T, typename U, bool reusesMask = true>                                 \
    void Name(const LocalTensor<T>& dst, First src0, Second src1, const LocalTensor<U>& mask, \
              perfmodel::Scratch scratch, const SelectWithBytesMaskShapeInfo& info,           \
              PERFMODEL_SITE) {                                                               \
        uint32_t shape[] = {info.firstAxis, info.srcLastAxis, info.maskLastAxis};             \
        perfmodel::Call(site, "adv.select", dst, src0, src1, mask, perfmodel::List{shape, 3}, \
                        scratch);                                                             \
    }

namespace AscendC {

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

}  // namespace AscendC

namespace perfmodel {
inline void Put(Message& message, const AscendC::DropOutShapeInfo& info) {
    PutRecord(message, "adv.MaskedShape", info.firstAxis, info.srcLastAxis, info.maskLastAxis);
}
}  // namespace perfmodel

namespace AscendC {

PERFMODEL_MATH(Rint, "rint")
PERFMODEL_FUNCTION(GeGLU, "geglu", (PERFMODEL_DST_SRC, const LocalTensor<T>& gate),
                   (dst, src, gate))
PERFMODEL_FUNCTION(Fmod, "fmod", (PERFMODEL_DST_SRC, const LocalTensor<T>& divisor),
                   (dst, src, divisor))
PERFMODEL_FUNCTION(Fma, "fma",
                   (PERFMODEL_DST_SRC, const LocalTensor<T>& factor, const LocalTensor<T>& term),
                   (dst, src, factor, term))

PERFMODEL_OF_TWO(BitwiseAnd, "adv.bitwise_and")
PERFMODEL_OF_TWO(BitwiseOr, "adv.bitwise_or")
PERFMODEL_OF_TWO(LogicalAnd, "adv.logical_and")
PERFMODEL_OF_TWO(LogicalOr, "adv.logical_or")
PERFMODEL_COUNTED(IsFinite, "adv.is_finite", (typename T, typename U),
                  (const LocalTensor<U>& dst, const LocalTensor<T>& src), (dst, src))
PERFMODEL_EITHER(PERFMODEL_CLAMP_BETWEEN)
PERFMODEL_EITHER(PERFMODEL_WHERE)

PERFMODEL_SELECT_BY_BYTES(Select, const LocalTensor<T>&, perfmodel::Scalar<T>)
PERFMODEL_SELECT_BY_BYTES(Select, perfmodel::Scalar<T>, const LocalTensor<T>&)
PERFMODEL_SELECT_BY_BYTES(SelectWithBytesMask, const LocalTensor<T>&, perfmodel::Scalar<T>)
PERFMODEL_SELECT_BY_BYTES(SelectWithBytesMask, perfmodel::Scalar<T>, const LocalTensor<T>&)
// Its mode follows from its shape. One that the kernel names is left undeclared.
PERFMODEL_LIBRARY(DropOut, "drop_out", (typename T),
                  (PERFMODEL_DST_SRC, const LocalTensor<uint8_t>& mask),
                  (, float keptShare, const DropOutShapeInfo& info),
                  (dst, src, mask, keptShare, info))

PERFMODEL_COUNTED(Interleave, "interleave", (typename T),
                  (const LocalTensor<T>& dst0, const LocalTensor<T>& dst1,
                   const LocalTensor<T>& src0, const LocalTensor<T>& src1),
                  (dst0, dst1, src0, src1))
PERFMODEL_COUNTED(DeInterleave, "de_interleave", (typename T),
                  (const LocalTensor<T>& dst0, const LocalTensor<T>& dst1,
                   const LocalTensor<T>& src0, const LocalTensor<T>& src1),
                  (dst0, dst1, src0, src1))
template <typename T>
void DeInterleave(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<T>&, int32_t,
                  PERFMODEL_SITE) {
    perfmodel::Refuse(site, "DeInterleave of one source");
}

}  // namespace AscendC
