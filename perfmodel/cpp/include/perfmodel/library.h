// The vendor's library: calls that each stand for a sequence of instructions.
#pragma once

#include "lanewise.h"

namespace perfmodel {

using Scratch = const AscendC::LocalTensor<uint8_t>&;

inline Named<AscendC::LocalTensor<uint8_t>> Using(Scratch scratch) {
    return {"temp_buffer", scratch};
}
inline Named<bool> Reusing(bool isReuseSource) { return {"is_reuse_source", true, isReuseSource}; }

}  // namespace perfmodel

// Declares a call without and with a scratch tensor, which comes between two lists of parameters.
// The second list starts with a comma, unless it is empty.
#define PERFMODEL_LIBRARY(Name, name, types, before, after, operands)                 \
    template <PERFMODEL_LIST types>                                                   \
    void Name(PERFMODEL_LIST before PERFMODEL_LIST after, PERFMODEL_SITE) {           \
        using namespace perfmodel;                                                    \
        Call(site, "adv." name, PERFMODEL_LIST operands);                             \
    }                                                                                 \
    template <PERFMODEL_LIST types>                                                   \
    void Name(PERFMODEL_LIST before, perfmodel::Scratch scratch PERFMODEL_LIST after, \
              PERFMODEL_SITE) {                                                       \
        using namespace perfmodel;                                                    \
        Call(site, "adv." name, PERFMODEL_LIST operands, Using(scratch));             \
    }

// Declares all four forms of a function of each element: it may have a count, too.
#define PERFMODEL_FUNCTION(Name, name, parameters, operands)                         \
    PERFMODEL_LIBRARY(Name, name, (typename T, bool reuses = false), parameters, (), \
                      (PERFMODEL_LIST operands, Reusing(reuses)))                    \
    PERFMODEL_LIBRARY(Name, name, (typename T, bool reuses = false), parameters,     \
                      (, uint32_t count), (PERFMODEL_LIST operands, count, Reusing(reuses)))
#define PERFMODEL_DST_SRC const LocalTensor<T>&dst, const LocalTensor<T>&src
#define PERFMODEL_MATH(Name, name) PERFMODEL_FUNCTION(Name, name, (PERFMODEL_DST_SRC), (dst, src))

#define PERFMODEL_GELU(Name, name)                                                              \
    PERFMODEL_LIBRARY(                                                                          \
        Name, name, (typename T, bool precise = false, bool fast = false), (PERFMODEL_DST_SRC), \
        (, uint32_t count),                                                                     \
        (dst, src, count, Named{"high_precision", precise}, Named{"high_performance", fast}))
#define PERFMODEL_CLAMP(Name, name)                                                       \
    PERFMODEL_LIBRARY(Name, name, (typename T, bool reuses = false), (PERFMODEL_DST_SRC), \
                      (, perfmodel::Scalar<T> limit, uint32_t count),                     \
                      (dst, src, limit, count, Reusing(reuses)))
#define PERFMODEL_BROADCAST(Name)                                                                  \
    PERFMODEL_LIBRARY(Name, "broadcast",                                                           \
                      (typename T, int32_t rank, int32_t axis, bool reuses = false),               \
                      (PERFMODEL_DST_SRC, const uint32_t* dstShape, const uint32_t* srcShape), (), \
                      (dst, src, List{dstShape, rank}, List{srcShape, rank}, Named{"axis", axis},  \
                       Reusing(reuses)))
#define PERFMODEL_BY_PATTERN(Name, name)                                                   \
    PERFMODEL_LIBRARY(                                                                     \
        Name, name, (typename T, typename Axes, bool reuses = false), (PERFMODEL_DST_SRC), \
        (, const uint32_t* shape, bool isPadded),                                          \
        (dst, src, List{shape, 2}, isPadded, Named{"pattern", Axes::value}, Reusing(reuses)))

namespace perfmodel {
enum class ReducedAxis { FIRST, LAST };
PERFMODEL_ENUM(ReducedAxis, "adv.ReducePattern")
}  // namespace perfmodel

namespace AscendC {

namespace Pattern::Reduce {
struct RA : std::integral_constant<perfmodel::ReducedAxis, perfmodel::ReducedAxis::FIRST> {};
struct AR : std::integral_constant<perfmodel::ReducedAxis, perfmodel::ReducedAxis::LAST> {};
}  // namespace Pattern::Reduce

struct SumParams {
    uint32_t outter = 1, inner, n;
};
struct MeanParams {
    uint32_t outter = 1, inner, n;
};
struct DequantParams {
    uint32_t m, n, calCount;
};

}  // namespace AscendC

namespace perfmodel {
inline void Put(Message& message, const AscendC::SumParams& p) {
    PutRecord(message, "adv.SumParams", p.outter, p.inner, p.n);
}
inline void Put(Message& message, const AscendC::MeanParams& p) {
    PutRecord(message, "adv.MeanParams", p.outter, p.inner, p.n);
}
inline void Put(Message& message, const AscendC::DequantParams& p) {
    PutRecord(message, "adv.DequantParams", p.m, p.n, p.calCount);
}
}  // namespace perfmodel

namespace AscendC {

PERFMODEL_MATH(Sin, "sin")
PERFMODEL_MATH(Cos, "cos")
PERFMODEL_MATH(Tan, "tan")
PERFMODEL_MATH(Asin, "asin")
PERFMODEL_MATH(Acos, "acos")
PERFMODEL_MATH(Atan, "atan")
PERFMODEL_MATH(Sinh, "sinh")
PERFMODEL_MATH(Cosh, "cosh")
PERFMODEL_MATH(Tanh, "tanh")
PERFMODEL_MATH(Asinh, "asinh")
PERFMODEL_MATH(Acosh, "acosh")
PERFMODEL_MATH(Atanh, "atanh")
PERFMODEL_MATH(Log, "log")
PERFMODEL_MATH(Log2, "log2")
PERFMODEL_MATH(Log10, "log10")
PERFMODEL_MATH(Erf, "erf")
PERFMODEL_MATH(Erfc, "erfc")
PERFMODEL_MATH(Floor, "floor")
PERFMODEL_MATH(Ceil, "ceil")
PERFMODEL_MATH(Round, "round")
PERFMODEL_MATH(Trunc, "trunc")
PERFMODEL_MATH(Frac, "frac")
PERFMODEL_MATH(Sign, "sign")
PERFMODEL_MATH(Sigmoid, "sigmoid")
PERFMODEL_MATH(Silu, "silu")

PERFMODEL_FUNCTION(Xor, "xor", (PERFMODEL_DST_SRC, const LocalTensor<T>& other), (dst, src, other))
PERFMODEL_FUNCTION(Power, "power", (PERFMODEL_DST_SRC, const LocalTensor<T>& exponent),
                   (dst, src, exponent))
PERFMODEL_FUNCTION(Power, "power", (PERFMODEL_DST_SRC, perfmodel::Scalar<T> exponent),
                   (dst, src, exponent))
PERFMODEL_FUNCTION(Power, "power",
                   (const LocalTensor<T>& dst, perfmodel::Scalar<T> base,
                    const LocalTensor<T>& exponent),
                   (dst, base, exponent))
PERFMODEL_FUNCTION(SwiGLU, "swiglu", (PERFMODEL_DST_SRC, const LocalTensor<T>& gate, float beta),
                   (dst, src, gate, beta))

PERFMODEL_GELU(Gelu, "gelu")
PERFMODEL_GELU(FasterGelu, "faster_gelu")
PERFMODEL_GELU(FasterGeluV2, "faster_gelu_v2")
PERFMODEL_CLAMP(ClampMin, "clamp_min")
PERFMODEL_CLAMP(ClampMax, "clamp_max")
PERFMODEL_BROADCAST(BroadCast)
PERFMODEL_BROADCAST(Broadcast)
PERFMODEL_BY_PATTERN(ReduceSum, "reduce_sum")
PERFMODEL_BY_PATTERN(ReduceMax, "reduce_max")
PERFMODEL_BY_PATTERN(ReduceMin, "reduce_min")
PERFMODEL_BY_PATTERN(ReduceMean, "reduce_mean")
PERFMODEL_BY_PATTERN(ReduceProd, "reduce_prod")

PERFMODEL_LIBRARY(Exp, "exp", (typename T, uint8_t terms, bool reuses), (PERFMODEL_DST_SRC),
                  (, uint32_t count), (dst, src, count, terms, Reusing(reuses)))
PERFMODEL_LIBRARY(Sum, "sum", (typename T, int32_t = -1, bool = false, bool = false),
                  (PERFMODEL_DST_SRC), (, const SumParams& params), (dst, src, params))
PERFMODEL_LIBRARY(Mean, "mean",
                  (typename T, typename Sums = T, bool = false, bool = false, int32_t = -1),
                  (PERFMODEL_DST_SRC), (, const MeanParams& params),
                  (dst, src, params, Named{"acc_type", Type<Sums>()}))
PERFMODEL_LIBRARY(AscendQuant, "quant", (typename T, bool reuses = false),
                  (const LocalTensor<int8_t>& dst, const LocalTensor<T>& src),
                  (, float scale, float offset, uint32_t count),
                  (dst, src, scale, offset, count, Named{"reuse_source", reuses}))
PERFMODEL_LIBRARY(AscendQuant, "quant", (typename T, bool reuses = false),
                  (const LocalTensor<int8_t>& dst, const LocalTensor<T>& src),
                  (, float scale, float offset),
                  (dst, src, scale, offset, Named{"reuse_source", reuses}))
PERFMODEL_LIBRARY(AscendDequant, "dequant", (typename T, typename Scale),
                  (const LocalTensor<T>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<Scale>& scale),
                  (, DequantParams params), (dst, src, scale, params))

template <typename T, typename U, bool reuses = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, perfmodel::Scalar<U> scalar,
          perfmodel::Scratch scratch, uint32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "adv.axpy", dst, src, scalar, count, scratch, reuses);
}
template <typename T, bool reuses = false>
void Swish(PERFMODEL_DST_SRC, uint32_t count, perfmodel::Scalar<T> beta, PERFMODEL_SITE) {
    perfmodel::Call(site, "adv.swish", dst, src, count, beta, reuses);
}
template <typename T>
void Arange(const LocalTensor<T>& dst, perfmodel::Scalar<T> first, perfmodel::Scalar<T> step,
            int32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "adv.arange", dst, first, step, count);
}
template <typename T>
void ArithProgression(const LocalTensor<T>& dst, perfmodel::Scalar<T> first,
                      perfmodel::Scalar<T> step, int32_t count, PERFMODEL_SITE) {
    Arange(dst, first, step, count, site);
}

}  // namespace AscendC
