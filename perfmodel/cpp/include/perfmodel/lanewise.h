// Lane-wise calls. Each takes a count, or a mask with repeats and their strides.
#pragma once

#include "lanes.h"

// Declares both forms of a call. The lists in parentheses are its template parameters, its
// parameters before the count or mask, and those as operands.
#define PERFMODEL_LIST(...) __VA_ARGS__
#define PERFMODEL_LANEWISE(Name, name, Params, types, parameters, operands)         \
    template <PERFMODEL_LIST types, bool isSetMask = true>                          \
    void Name(PERFMODEL_LIST parameters, int32_t count, PERFMODEL_SITE) {           \
        perfmodel::Call(site, name, PERFMODEL_LIST operands, count,                 \
                        perfmodel::SetsMask(isSetMask));                            \
    }                                                                               \
    template <PERFMODEL_LIST types, bool isSetMask = true>                          \
    void Name(PERFMODEL_LIST parameters, perfmodel::Mask mask, uint8_t repeats,     \
              const Params& params, PERFMODEL_SITE) {                               \
        perfmodel::Call(site, name, PERFMODEL_LIST operands, mask, repeats, params, \
                        perfmodel::SetsMask(isSetMask));                            \
    }

#define PERFMODEL_UNARY(Name, name)                                 \
    PERFMODEL_LANEWISE(Name, name, UnaryRepeatParams, (typename T), \
                       (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))
#define PERFMODEL_BINARY(Name, name)                                                         \
    PERFMODEL_LANEWISE(                                                                      \
        Name, name, BinaryRepeatParams, (typename T),                                        \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
        (dst, src0, src1))
#define PERFMODEL_CONVERTING(Name, name)                                                     \
    PERFMODEL_LANEWISE(                                                                      \
        Name, name, BinaryRepeatParams, (typename T, typename U),                            \
        (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1), \
        (dst, src0, src1))
// The vendor has these both with and without the number's type as a second template argument.
#define PERFMODEL_WITH_SCALAR(Name, name)                                                    \
    PERFMODEL_LANEWISE(                                                                      \
        Name, name, UnaryRepeatParams, (typename T),                                         \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, perfmodel::Scalar<T> scalar), \
        (dst, src, scalar))                                                                  \
    PERFMODEL_LANEWISE(                                                                      \
        Name, name, UnaryRepeatParams, (typename T, typename U),                             \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, perfmodel::Scalar<U> scalar), \
        (dst, src, scalar))

namespace AscendC {

PERFMODEL_UNARY(Abs, "abs")
PERFMODEL_UNARY(Exp, "exp")
PERFMODEL_UNARY(Ln, "ln")
PERFMODEL_UNARY(Sqrt, "sqrt")
PERFMODEL_UNARY(Rsqrt, "rsqrt")
PERFMODEL_UNARY(Reciprocal, "reciprocal")
PERFMODEL_UNARY(Relu, "relu")
PERFMODEL_UNARY(Neg, "neg")
PERFMODEL_UNARY(Not, "bitwise_not")

PERFMODEL_BINARY(Add, "add")
PERFMODEL_BINARY(Sub, "sub")
PERFMODEL_BINARY(Mul, "mul")
PERFMODEL_BINARY(Div, "div")
PERFMODEL_BINARY(Max, "max")
PERFMODEL_BINARY(Min, "min")
PERFMODEL_BINARY(And, "bitwise_and")
PERFMODEL_BINARY(Or, "bitwise_or")
PERFMODEL_BINARY(AddRelu, "add_relu")
PERFMODEL_BINARY(SubRelu, "sub_relu")
PERFMODEL_BINARY(FusedMulAdd, "fused_mul_add")
PERFMODEL_BINARY(FusedMulAddRelu, "fused_mul_add_relu")
PERFMODEL_BINARY(MulAddRelu, "fused_mul_add_relu")

PERFMODEL_CONVERTING(MulAddDst, "mul_add_dst")
PERFMODEL_CONVERTING(AddDeqRelu, "add_deq_relu")
PERFMODEL_CONVERTING(MulCast, "mul_cast")
PERFMODEL_CONVERTING(AddReluCast, "add_relu_cast")
PERFMODEL_CONVERTING(SubReluCast, "sub_relu_cast")

PERFMODEL_WITH_SCALAR(Adds, "adds")
PERFMODEL_WITH_SCALAR(Muls, "muls")
PERFMODEL_WITH_SCALAR(Maxs, "maxs")
PERFMODEL_WITH_SCALAR(Mins, "mins")
PERFMODEL_WITH_SCALAR(Subs, "subs")
PERFMODEL_WITH_SCALAR(Divs, "divs")
PERFMODEL_WITH_SCALAR(Ands, "ands")
PERFMODEL_WITH_SCALAR(Ors, "ors")
PERFMODEL_WITH_SCALAR(LeakyRelu, "leaky_relu")
PERFMODEL_WITH_SCALAR(ShiftLeft, "shift_left")
PERFMODEL_WITH_SCALAR(ShiftRight, "shift_right")

PERFMODEL_LANEWISE(Axpy, "axpy", UnaryRepeatParams, (typename T, typename U),
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src,
                    perfmodel::Scalar<U> scalar),
                   (dst, src, scalar))
PERFMODEL_LANEWISE(Cast, "cast", UnaryRepeatParams, (typename T, typename U),
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode),
                   (dst, src, mode))

PERFMODEL_LANEWISE(Compare, "compare", BinaryRepeatParams, (typename T, typename U),
                   (const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                    const LocalTensor<T>& src1, CMPMODE mode),
                   (dst, src0, src1, mode))
#define PERFMODEL_COMPARES(Name)                                                            \
    PERFMODEL_LANEWISE(Name, "compare_scalar", UnaryRepeatParams, (typename T, typename U), \
                       (const LocalTensor<U>& dst, const LocalTensor<T>& src,               \
                        perfmodel::Scalar<T> scalar, CMPMODE mode),                         \
                       (dst, src, scalar, mode))
PERFMODEL_COMPARES(CompareScalar)
PERFMODEL_COMPARES(Compares)
#define PERFMODEL_SELECT(Other)                                                        \
    PERFMODEL_LANEWISE(Select, "select", BinaryRepeatParams, (typename T, typename U), \
                       (const LocalTensor<T>& dst, const LocalTensor<U>& bits,         \
                        const LocalTensor<T>& src0, Other src1, SELMODE mode),         \
                       (dst, bits, src0, src1, mode))
PERFMODEL_SELECT(const LocalTensor<T>&)
PERFMODEL_SELECT(perfmodel::Scalar<T>)

template <typename T>
void Duplicate(const LocalTensor<T>& dst, perfmodel::Scalar<T> scalar, int32_t count,
               PERFMODEL_SITE) {
    perfmodel::Call(site, "duplicate", dst, scalar, count);
}
template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, perfmodel::Scalar<T> scalar, perfmodel::Mask mask,
               uint8_t repeats, uint16_t blockStride, uint8_t repeatStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "duplicate", dst, scalar, mask, repeats, blockStride, repeatStride,
                    isSetMask);
}

inline void SetDeqScale(half scale, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_deq_scale", scale);
}

inline void SetDeqScale(float scale, int16_t offset, bool isSigned, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_deq_scale", scale, offset, isSigned);
}

#define PERFMODEL_CAST_DEQ(Name)                                                                \
    template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count,             \
              PERFMODEL_SITE) {                                                                 \
        perfmodel::Call(site, "cast_deq", dst, src, count, isVecDeq, halfBlock);                \
    }                                                                                           \
    template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true,              \
              bool halfBlock = true>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, perfmodel::SignedMask mask, \
              uint8_t repeats, const UnaryRepeatParams& params, PERFMODEL_SITE) {               \
        perfmodel::Call(site, "cast_deq", dst, src, mask, repeats, params, isSetMask, isVecDeq, \
                        halfBlock);                                                             \
    }
PERFMODEL_CAST_DEQ(CastDeq)
PERFMODEL_CAST_DEQ(CastDequant)

template <typename T, RoundMode mode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
              PERFMODEL_SITE) {
    perfmodel::Call(site, "truncate", dst, src, mode, count);
}

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, perfmodel::Scalar<T> bits,
                perfmodel::Mask mask, uint8_t repeats, const UnaryRepeatParams& params, bool rounds,
                PERFMODEL_SITE) {
    perfmodel::Call(site, "shift_right", dst, src, bits, mask, repeats, params, isSetMask,
                    perfmodel::Named{"round_en", rounds});
}

// The forms that go through the comparison register.
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             perfmodel::Mask mask, const BinaryRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "compare", src0, src1, mode, mask, params, isSetMask);
}
template <typename T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            uint8_t repeats, const BinaryRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "select", dst, src0, src1, repeats, params, mode);
}
template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            uint8_t repeats, const BinaryRepeatParams& params, PERFMODEL_SITE) {
    perfmodel::Call(site, "select", dst, bits, src0, repeats, params);
}
template <typename T>
void GetCmpMask(const LocalTensor<T>& dst, PERFMODEL_SITE) {
    perfmodel::Call(site, "get_cmp_mask", dst);
}
template <typename T>
void SetCmpMask(const LocalTensor<T>& src, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_cmp_mask", src);
}

}  // namespace AscendC
