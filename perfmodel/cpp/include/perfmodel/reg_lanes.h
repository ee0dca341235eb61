// Arithmetic, masks and shuffles of registers.
#pragma once

#include "control.h"
#include "reg_types.h"

namespace perfmodel {

// Some calls take either a MaskMergeMode or the address of a record that has one.
constexpr bool Merges(AscendC::Reg::MaskMergeMode mode) {
    return mode == AscendC::Reg::MaskMergeMode::MERGING;
}
constexpr bool IsPrecise(AscendC::Reg::MaskMergeMode) { return false; }

template <typename Mode>
constexpr bool Merges(const Mode* mode) {
    return Merges(mode->mrgMode);
}
template <typename Mode>
constexpr bool IsPrecise(const Mode* mode) {
    return mode->precisionMode || mode->algo > decltype(mode->algo)::PRECISION_1ULP_FTZ_TRUE;
}

template <auto kMode, typename R>
void Compute(Site site, const char* call, R& dst, RegisterOperands operands) {
    operands.merge = Merges(kMode) ? Register(dst) : Register();
    dst.Set(Record({site, call, kLaneName<R>, "", {Merges(kMode), IsPrecise(kMode)}}, operands));
}

template <typename R, typename Number>
RegisterOperands WithScalar(RegisterOperands operands, Number number) {
    using Lane = typename R::ActualT;
    if constexpr (std::is_constructible_v<Lane, Number>) {
        operands.scalar = BitsOf(static_cast<Lane>(number));
    } else {
        operands.scalar = BitsOf(number);  // a type that has no arithmetic is given as its bits
    }
    return operands;
}

}  // namespace perfmodel

namespace AscendC::Reg {

template <typename T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& left, PERFMODEL_SITE) {
    constexpr uint32_t lanes = trait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T);
    uint32_t count = left < lanes ? left : lanes;
    left -= count;
    return {perfmodel::Record({site, "update_mask", perfmodel::kTypeName<T>},
                              {{}, {}, {}, nullptr, count})};
}

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& = RegTraitNumOne>
MaskReg CreateMask(PERFMODEL_SITE) {
    return {
        perfmodel::Record({site, "create_mask", perfmodel::kTypeName<T>, "", {int(pattern)}}, {})};
}

#define PERFMODEL_REG_MODE auto mode = MaskMergeMode::ZEROING
#define PERFMODEL_REG_UNARY(Name, call)                               \
    template <typename = DefaultType, PERFMODEL_REG_MODE, typename R> \
    void Name(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {  \
        perfmodel::Compute<mode>(site, call, dst, {{src}, mask});     \
    }
// The last source is the destination as it was, which only some calls use.
#define PERFMODEL_REG_BINARY(Name, call)                                        \
    template <typename = DefaultType, PERFMODEL_REG_MODE, typename R>           \
    void Name(R& dst, R& left, R& right, const MaskReg& mask, PERFMODEL_SITE) { \
        perfmodel::Compute<mode>(site, call, dst, {{left, right, dst}, mask});  \
    }
#define PERFMODEL_REG_WITH_SCALAR(Name, call)                                               \
    template <typename = DefaultType, typename Number, PERFMODEL_REG_MODE, typename R>      \
    void Name(R& dst, R& src, Number number, const MaskReg& mask, PERFMODEL_SITE) {         \
        perfmodel::Compute<mode>(site, call, dst,                                           \
                                 perfmodel::WithScalar<R>({{src, {}, dst}, mask}, number)); \
    }
#define PERFMODEL_REG_SHIFT(Name, call)                                                       \
    template <typename = DefaultType, typename = DefaultType, PERFMODEL_REG_MODE, typename R, \
              typename S>                                                                     \
    void Name(R& dst, R& src, S& distance, const MaskReg& mask, PERFMODEL_SITE) {             \
        perfmodel::Compute<mode>(site, call, dst, {{src, distance}, mask});                   \
    }
PERFMODEL_REG_UNARY(Abs, "abs")
PERFMODEL_REG_UNARY(Neg, "neg")
PERFMODEL_REG_UNARY(Relu, "relu")
PERFMODEL_REG_UNARY(Exp, "exp")
PERFMODEL_REG_UNARY(Sqrt, "sqrt")
PERFMODEL_REG_UNARY(Ln, "ln")
PERFMODEL_REG_UNARY(Log, "ln")
PERFMODEL_REG_UNARY(Log2, "log2")
PERFMODEL_REG_UNARY(Log10, "log10")
PERFMODEL_REG_UNARY(Not, "bitwise_not")
PERFMODEL_REG_UNARY(MaskNot, "bitwise_not")
PERFMODEL_REG_UNARY(ReduceMax, "reduce_max")
PERFMODEL_REG_UNARY(ReduceMin, "reduce_min")
PERFMODEL_REG_UNARY(ReduceSumWithDataBlock, "block_sum")
PERFMODEL_REG_UNARY(ReduceMaxWithDataBlock, "block_max")
PERFMODEL_REG_UNARY(ReduceMinWithDataBlock, "block_min")
PERFMODEL_REG_UNARY(PairReduceSum, "pair_reduce_elem")
PERFMODEL_REG_BINARY(Add, "add")
PERFMODEL_REG_BINARY(Sub, "sub")
PERFMODEL_REG_BINARY(Mul, "mul")
PERFMODEL_REG_BINARY(Div, "div")
PERFMODEL_REG_BINARY(Max, "max")
PERFMODEL_REG_BINARY(Min, "min")
PERFMODEL_REG_BINARY(Prelu, "prelu")
PERFMODEL_REG_BINARY(AbsSub, "abs_sub")
PERFMODEL_REG_BINARY(FusedAbsSub, "abs_sub")
PERFMODEL_REG_BINARY(And, "bitwise_and")
PERFMODEL_REG_BINARY(MaskAnd, "bitwise_and")
PERFMODEL_REG_BINARY(Or, "bitwise_or")
PERFMODEL_REG_BINARY(MaskOr, "bitwise_or")
PERFMODEL_REG_BINARY(Xor, "bitwise_xor")
PERFMODEL_REG_BINARY(MaskXor, "bitwise_xor")
PERFMODEL_REG_BINARY(Select, "select")
PERFMODEL_REG_BINARY(MaskSel, "select")
PERFMODEL_REG_BINARY(MulAddDst, "mul_add_dst")
PERFMODEL_REG_BINARY(Mula, "mul_add_dst")
PERFMODEL_REG_BINARY(MulDstAdd, "mul_dst_add")
PERFMODEL_REG_BINARY(FusedMulDstAdd, "mul_dst_add")
PERFMODEL_REG_WITH_SCALAR(Adds, "adds")
PERFMODEL_REG_WITH_SCALAR(Muls, "muls")
PERFMODEL_REG_WITH_SCALAR(Maxs, "maxs")
PERFMODEL_REG_WITH_SCALAR(Mins, "mins")
PERFMODEL_REG_WITH_SCALAR(LeakyRelu, "leaky_relu")
PERFMODEL_REG_WITH_SCALAR(Axpy, "axpy")
PERFMODEL_REG_WITH_SCALAR(ShiftLefts, "shift_lefts")
PERFMODEL_REG_WITH_SCALAR(ShiftRights, "shift_rights")
PERFMODEL_REG_SHIFT(ShiftLeft, "shift_left")
PERFMODEL_REG_SHIFT(ShiftRight, "shift_right")
#undef PERFMODEL_REG_UNARY
#undef PERFMODEL_REG_BINARY
#undef PERFMODEL_REG_WITH_SCALAR
#undef PERFMODEL_REG_SHIFT

#define PERFMODEL_REG_MOVE(Name)                                                          \
    template <typename = DefaultType, MaskMergeMode = MaskMergeMode::MERGING, typename R> \
    void Name(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {                      \
        R kept = std::is_same_v<R, MaskReg> ? src : dst;                                  \
        const char* call = std::is_same_v<R, MaskReg> ? "bitwise_and" : "select";         \
        perfmodel::Compute<MaskMergeMode::ZEROING>(site, call, dst, {{src, kept}, mask}); \
    }                                                                                     \
    template <typename = DefaultType, typename R>                                         \
    void Name(R& dst, R& src, PERFMODEL_SITE) {                                           \
        perfmodel::Compute<MaskMergeMode::ZEROING>(site, "copy", dst, {{src}});           \
    }
PERFMODEL_REG_MOVE(Move)
PERFMODEL_REG_MOVE(Copy)
PERFMODEL_REG_MOVE(MaskMov)
#undef PERFMODEL_REG_MOVE

template <typename = DefaultType, typename Number, typename R>
void Duplicate(R& dst, Number number, PERFMODEL_SITE) {
    perfmodel::Compute<MaskMergeMode::ZEROING>(site, "fill", dst,
                                               perfmodel::WithScalar<R>({}, number));
}

template <typename = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename Number,
          typename R>
std::enable_if_t<!std::is_same_v<Number, R>> Duplicate(R& dst, Number number, const MaskReg& mask,
                                                       PERFMODEL_SITE) {
    perfmodel::Compute<mode>(site, "duplicate", dst, perfmodel::WithScalar<R>({{}, mask}, number));
}

template <typename = DefaultType, HighLowPart part = HighLowPart::LOWEST,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename R>
void Duplicate(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {
    if constexpr (part != HighLowPart::LOWEST) {
        perfmodel::Refuse(site, "Reg::Duplicate of the highest lane");
    }
    perfmodel::Compute<mode>(site, "spread", dst, {{src}, mask});
}

template <typename = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename Number,
          typename R>
void Arange(R& dst, Number first, PERFMODEL_SITE) {
    dst.Set(perfmodel::Record({site, "arange", perfmodel::kLaneName<R>, "", {int(order)}},
                              perfmodel::WithScalar<R>({}, first)));
}

template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R>
void Compare(MaskReg& dst, R& left, R& right, const MaskReg& mask, PERFMODEL_SITE) {
    dst.Set(perfmodel::Record({site, "compare", perfmodel::kLaneName<R>, "", {int(mode)}},
                              {{left, right}, mask}));
}

#define PERFMODEL_REG_COMPARES(Name)                                                            \
    template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R, typename Number>  \
    void Name(MaskReg& dst, R& src, Number number, const MaskReg& mask, PERFMODEL_SITE) {       \
        dst.Set(perfmodel::Record({site, "compares", perfmodel::kLaneName<R>, "", {int(mode)}}, \
                                  perfmodel::WithScalar<R>({{src}, mask}, number)));            \
    }
PERFMODEL_REG_COMPARES(Compares)
PERFMODEL_REG_COMPARES(CompareScalar)
#undef PERFMODEL_REG_COMPARES

// By value where the standard allows, since g++ 12 crashes on a reference to a template's local.
#if __cplusplus > 201703L
using CastTraitArgument = CastTrait;
#else
using CastTraitArgument = const CastTrait&;
#endif

template <typename = DefaultType, typename = DefaultType, CastTraitArgument trait = castTrait,
          typename R, typename S>
void Cast(R& dst, S& src, const MaskReg& mask, PERFMODEL_SITE) {
    constexpr int kNeverSaturates = 2;
    bool wraps = trait.satMode == SatMode::NO_SAT && !perfmodel::isSaturationGlobal;
    int saturation = wraps ? kNeverSaturates : int(trait.satMode);
    if constexpr (trait.mrgMode == MaskMergeMode::MERGING) {
        perfmodel::Refuse(site, "Reg::Cast with MaskMergeMode::MERGING");
    }
    dst.Set(perfmodel::Record({site,
                               "cast",
                               perfmodel::kLaneName<S>,
                               perfmodel::kLaneName<R>,
                               {int(trait.roundMode), int(trait.layoutMode), saturation}},
                              {{src}, mask}));
}

template <typename = DefaultType, RoundMode round = RoundMode::CAST_NONE,
          MaskMergeMode = MaskMergeMode::ZEROING, typename R>
void Truncate(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {
    dst.Set(perfmodel::Record({site, "truncate", perfmodel::kLaneName<R>, "", {int(round)}},
                              {{src}, mask}));
}

#define PERFMODEL_EXP_SUB(Name)                                                                   \
    template <typename = DefaultType, typename = DefaultType, RegLayout layout = RegLayout::ZERO, \
              PERFMODEL_REG_MODE, typename R, typename S>                                         \
    void Name(R& dst, S& left, S& right, const MaskReg& mask, PERFMODEL_SITE) {                   \
        dst.Set(                                                                                  \
            perfmodel::Record({site, "exp_sub", perfmodel::kLaneName<S>, "", {0, int(layout)}},   \
                              {{left, right}, mask}));                                            \
    }
PERFMODEL_EXP_SUB(ExpSub)
PERFMODEL_EXP_SUB(FusedExpSub)
#undef PERFMODEL_EXP_SUB

template <ReduceType kind = ReduceType::SUM, typename = DefaultType, typename = DefaultType,
          PERFMODEL_REG_MODE, typename R, typename S>
void Reduce(R& dst, const S& src, const MaskReg& mask, PERFMODEL_SITE) {
    constexpr const char* calls[] = {"reduce_sum", "reduce_max", "reduce_min"};
    dst.Set(perfmodel::Record({site, calls[int(kind)], perfmodel::kLaneName<S>}, {{src}, mask}));
}

template <typename = DefaultType, typename = DefaultType, PERFMODEL_REG_MODE, typename R,
          typename S>
void ReduceSum(R& dst, const S& src, const MaskReg& mask, PERFMODEL_SITE) {
    Reduce<ReduceType::SUM>(dst, src, mask, site);
}

template <ReduceType kind = ReduceType::SUM, typename = DefaultType, PERFMODEL_REG_MODE, typename R,
          typename S>
void ReduceDataBlock(R& dst, const S& src, const MaskReg& mask, PERFMODEL_SITE) {
    constexpr const char* calls[] = {"block_sum", "block_max", "block_min"};
    dst.Set(perfmodel::Record({site, calls[int(kind)], perfmodel::kLaneName<S>}, {{src}, mask}));
}

template <PairReduce = PairReduce::SUM, typename = DefaultType, PERFMODEL_REG_MODE, typename R>
void PairReduceElem(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {
    PairReduceSum(dst, src, mask, site);
}
#undef PERFMODEL_REG_MODE

// T says how wide the lanes of masks are.
#define PERFMODEL_TWO_WAY(Name, call)                                                         \
    template <typename T = DefaultType, typename R>                                           \
    void Name(R& first, R& second, R& left, R& right, PERFMODEL_SITE) {                       \
        const char* lanes = std::is_same_v<R, MaskReg> ? perfmodel::kTypeName<T> : "";        \
        auto result =                                                                         \
            perfmodel::Record({site, call, perfmodel::kLaneName<R>, lanes}, {{left, right}}); \
        first.Set(result);                                                                    \
        second.Set(Second(result));                                                           \
    }
PERFMODEL_TWO_WAY(Interleave, "interleave")
PERFMODEL_TWO_WAY(MaskInterleave, "interleave")
PERFMODEL_TWO_WAY(DeInterleave, "de_interleave")
PERFMODEL_TWO_WAY(MaskDeInterleave, "de_interleave")
#undef PERFMODEL_TWO_WAY

#define PERFMODEL_HALVES(Name, MaskName, call)                                                   \
    template <typename = DefaultType, typename = DefaultType,                                    \
              HighLowPart part = HighLowPart::LOWEST, typename R, typename S>                    \
    void Name(R& dst, S& src, PERFMODEL_SITE) {                                                  \
        dst.Set(                                                                                 \
            perfmodel::Record({site, call, perfmodel::kLaneName<S>, "", {int(part)}}, {{src}})); \
    }                                                                                            \
    template <HighLowPart part>                                                                  \
    void Name(MaskReg& dst, MaskReg& src, PERFMODEL_SITE) {                                      \
        Name<DefaultType, DefaultType, part>(dst, src, site);                                    \
    }                                                                                            \
    template <HighLowPart part = HighLowPart::LOWEST>                                            \
    void MaskName(MaskReg& dst, MaskReg& src, PERFMODEL_SITE) {                                  \
        Name<part>(dst, src, site);                                                              \
    }
PERFMODEL_HALVES(Pack, MaskPack, "pack")
PERFMODEL_HALVES(UnPack, MaskUnPack, "unpack")
#undef PERFMODEL_HALVES

template <typename = DefaultType, typename = DefaultType, typename R, typename I>
void Gather(R& dst, R& src, I& index, PERFMODEL_SITE) {
    dst.Set(perfmodel::Record({site, "pick", perfmodel::kLaneName<R>, perfmodel::kLaneName<I>},
                              {{src, index}}));
}

#define PERFMODEL_SQUEEZE(Name)                                                            \
    template <typename = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, \
              typename R>                                                                  \
    void Name(R& dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {                       \
        if constexpr (store == GatherMaskMode::STORE_REG) {                                \
            perfmodel::Refuse(site, "Reg::" #Name " with GatherMaskMode::STORE_REG");      \
        }                                                                                  \
        perfmodel::Compute<MaskMergeMode::ZEROING>(site, "squeeze", dst, {{src}, mask});   \
    }
PERFMODEL_SQUEEZE(Squeeze)
PERFMODEL_SQUEEZE(GatherMask)
#undef PERFMODEL_SQUEEZE

template <typename, int16_t offset, typename R>
void MaskGenWithRegTensor(MaskReg& dst, R& src, PERFMODEL_SITE) {
    dst.Set(
        perfmodel::Record({site, "mask_of_bits", perfmodel::kLaneName<R>, "", {offset}}, {{src}}));
}

template <typename, typename, HistogramsBinType bins, HistogramsType kind, typename R, typename S>
void Histograms(R& dst, S& src, const MaskReg& mask, PERFMODEL_SITE) {
    dst.Set(perfmodel::Record({site,
                               "histogram",
                               perfmodel::kLaneName<S>,
                               perfmodel::kLaneName<R>,
                               {int(bins), int(kind)}},
                              {{src, dst}, mask}));
}

// These compile, so that a kernel runs if it does not reach them.
#define PERFMODEL_REG_REFUSED(Name, ...)                                        \
    template <__VA_ARGS__, typename... Operands>                                \
    MaskReg Name(Operands&&...) {                                               \
        perfmodel::Refuse(perfmodel::LastSite(),                                \
                          "Reg::" #Name ", which comes after the line below,"); \
    }
PERFMODEL_REG_REFUSED(AddC, typename = DefaultType)
PERFMODEL_REG_REFUSED(SubC, typename = DefaultType)
PERFMODEL_REG_REFUSED(Mull, typename = DefaultType)
PERFMODEL_REG_REFUSED(Unsqueeze, typename = DefaultType)
PERFMODEL_REG_REFUSED(MoveMask, typename = DefaultType)
PERFMODEL_REG_REFUSED(ClearSpr, SpecialPurposeReg)
PERFMODEL_REG_REFUSED(MulsCast, typename = DefaultType, typename = DefaultType,
                      typename = DefaultType, RegLayout = RegLayout::ZERO)
PERFMODEL_REG_REFUSED(FusedMulsCast, typename = DefaultType, typename = DefaultType,
                      typename = DefaultType, RegLayout = RegLayout::ZERO)
#undef PERFMODEL_REG_REFUSED

template <typename = DefaultType, typename R>
void Add(MaskReg&, R&, R&, R&, const MaskReg&, PERFMODEL_SITE) {
    perfmodel::Refuse(site, "Reg::Add with a carry");
}

template <typename = DefaultType, typename R>
void Sub(MaskReg&, R&, R&, R&, const MaskReg&, PERFMODEL_SITE) {
    perfmodel::Refuse(site, "Reg::Sub with a carry");
}

template <SpecialPurposeReg>
int64_t GetSpr(PERFMODEL_SITE) {
    perfmodel::Refuse(site, "GetSpr");
}

}  // namespace AscendC::Reg

namespace AscendC {
using Reg::ClearSpr;
using Reg::GetSpr;
}  // namespace AscendC

// The compiler's own name for UpdateMask, which the vendor's kernels use too.
using vector_bool = AscendC::Reg::MaskReg;
inline constexpr struct PostUpdate {
} POST_UPDATE;
#define PERFMODEL_REG_COUNTED(bits)                                              \
    inline vector_bool plt_b##bits(uint32_t& left, PostUpdate, PERFMODEL_SITE) { \
        return AscendC::Reg::UpdateMask<uint##bits##_t>(left, site);             \
    }
PERFMODEL_REG_COUNTED(8)
PERFMODEL_REG_COUNTED(16)
PERFMODEL_REG_COUNTED(32)
#undef PERFMODEL_REG_COUNTED
