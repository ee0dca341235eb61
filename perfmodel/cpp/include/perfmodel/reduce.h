// Reductions: of each block, of each repeat, and of a whole tensor.
#pragma once

#include "lanes.h"

#if __NPU_ARCH__ == 3510
#include "reg_types.h"
#else
namespace AscendC {
enum class ReduceType { SUM, MAX, MIN };
}
#endif

// A call on each repeat. `first` and `second` are its mask and its repeats, in the vendor's order.
#define PERFMODEL_PER_REPEAT(Name, name, First, Second)                                           \
    template <typename T, bool isSetMask = true>                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, First first, Second second,   \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, PERFMODEL_SITE) { \
        perfmodel::Call(site, name, dst, src, first, second, dstRepStride, srcBlkStride,          \
                        srcRepStride, perfmodel::SetsMask(isSetMask));                            \
    }

#define PERFMODEL_EXTREME(Kind, kind)                                                             \
    template <typename T, bool isSetMask = true>                                                  \
    void WholeReduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                           perfmodel::SignedMask mask, int32_t repeats, int32_t dstRepStride,     \
                           int32_t srcBlkStride, int32_t srcRepStride,                            \
                           ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, PERFMODEL_SITE) {  \
        perfmodel::Call(site, "whole_reduce_" kind, dst, src, mask, repeats, dstRepStride,        \
                        srcBlkStride, srcRepStride, order, isSetMask);                            \
    }                                                                                             \
    template <typename T>                                                                         \
    void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,                       \
                      const LocalTensor<T>& scratch, int32_t count, bool calIndex = false,        \
                      PERFMODEL_SITE) {                                                           \
        perfmodel::Call(site, "reduce_" kind, dst, src, scratch, count,                           \
                        perfmodel::Named{"cal_index", calIndex});                                 \
    }                                                                                             \
    template <typename T>                                                                         \
    void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,                       \
                      const LocalTensor<T>& scratch, perfmodel::SignedMask mask, int32_t repeats, \
                      int32_t srcRepStride, bool calIndex = false, PERFMODEL_SITE) {              \
        perfmodel::Call(site, "reduce_" kind, dst, src, scratch, mask, repeats, srcRepStride,     \
                        calIndex);                                                                \
    }

namespace AscendC {

PERFMODEL_PER_REPEAT(WholeReduceSum, "whole_reduce_sum", perfmodel::SignedMask, int32_t)
PERFMODEL_PER_REPEAT(BlockReduceSum, "block_reduce_sum", int32_t, perfmodel::SignedMask)
PERFMODEL_PER_REPEAT(BlockReduceMax, "block_reduce_max", int32_t, perfmodel::SignedMask)
PERFMODEL_PER_REPEAT(BlockReduceMin, "block_reduce_min", int32_t, perfmodel::SignedMask)
PERFMODEL_PER_REPEAT(PairReduceSum, "pair_reduce_sum", int32_t, perfmodel::SignedMask)
PERFMODEL_EXTREME(Max, "max")
PERFMODEL_EXTREME(Min, "min")

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,
                     int32_t mask, int32_t dstBlkStride, int32_t srcBlkStride, int32_t dstRepStride,
                     int32_t srcRepStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "repeat_reduce_sum", dst, src, repeats, mask, dstBlkStride, srcBlkStride,
                    dstRepStride, srcRepStride, isSetMask);
}

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,
               int32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "reduce_sum", dst, src, scratch, count, perfmodel::SetsMask(isSetMask));
}
template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,
               perfmodel::SignedMask mask, int32_t repeats, int32_t srcRepStride, PERFMODEL_SITE) {
    perfmodel::Call(site, "reduce_sum", dst, src, scratch, mask, repeats, srcRepStride);
}

template <typename T>
T GetAccVal(PERFMODEL_SITE) {
    return perfmodel::Ask<T>(site, "get_acc_val", perfmodel::Type<T>());
}

template <typename T>
T GetReduceRepeatSumSpr(PERFMODEL_SITE) {
    return GetAccVal<T>(site);
}

#define PERFMODEL_LAST_EXTREME(Name)                                                          \
    template <typename T>                                                                     \
    void Name(T& value, T& index, PERFMODEL_SITE) {                                           \
        T found[2];                                                                           \
        perfmodel::AskSeveral(found, site, "get_reduce_max_min_count", perfmodel::Type<T>()); \
        value = found[0], index = found[1];                                                   \
    }                                                                                         \
    template <typename T>                                                                     \
    void Name(T& value, PERFMODEL_SITE) {                                                     \
        T index;                                                                              \
        Name(value, index, site);                                                             \
    }
PERFMODEL_LAST_EXTREME(GetReduceMaxMinCount)
PERFMODEL_LAST_EXTREME(GetReduceRepeatMaxMinSpr)

// The newer names of the calls on each repeat, with the kind as a template argument.
template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, perfmodel::SignedMask mask,
                  int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, PERFMODEL_SITE) {
    const char* names[] = {"whole_reduce_sum", "whole_reduce_max", "whole_reduce_min"};
    perfmodel::Call(site, names[static_cast<int>(kind)], dst, src, mask, repeats, dstRepStride,
                    srcBlkStride, srcRepStride,
                    perfmodel::Named{"order", order, kind != ReduceType::SUM},
                    perfmodel::SetsMask(isSetMask));
}
template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                     perfmodel::SignedMask mask, int32_t repeats, int32_t dstRepStride,
                     int32_t srcBlkStride, int32_t srcRepStride, PERFMODEL_SITE) {
    const char* names[] = {"block_reduce_sum", "block_reduce_max", "block_reduce_min"};
    perfmodel::Call(site, names[static_cast<int>(kind)], dst, src, repeats, mask, dstRepStride,
                    srcBlkStride, srcRepStride, perfmodel::SetsMask(isSetMask));
}
template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                    perfmodel::SignedMask mask, int32_t repeats, int32_t dstRepStride,
                    int32_t srcBlkStride, int32_t srcRepStride, PERFMODEL_SITE) {
    static_assert(kind == ReduceType::SUM, "pairs can only be summed");
    perfmodel::Call(site, "pair_reduce_sum", dst, src, repeats, mask, dstRepStride, srcBlkStride,
                    srcRepStride, perfmodel::SetsMask(isSetMask));
}

}  // namespace AscendC
