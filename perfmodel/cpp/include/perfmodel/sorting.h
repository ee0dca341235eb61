// Sorting, on pairs of a value and its index.
#pragma once

#include "tensors.h"

namespace AscendC {

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[4], bool stopsEarly, uint16_t validBit, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stopsEarly),
          validBit(validBit),
          repeatTimes(repeats) {}
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
};
template <typename T>
MrgSortSrcList(LocalTensor<T>, LocalTensor<T>, LocalTensor<T>, LocalTensor<T>) -> MrgSortSrcList<T>;

}  // namespace AscendC

namespace perfmodel {

inline void Put(Message& message, const AscendC::MrgSort4Info& p) {
    PutRecord(message, "MrgSort4Info", List{p.elementLengths, 4}, p.ifExhaustedSuspension,
              p.validBit, p.repeatTimes);
}

// A kernel that merges two lists need not set the other two.
template <typename T>
void Put(Message& message, const AscendC::MrgSortSrcList<T>& p) {
    auto orFirst = [&](const AscendC::LocalTensor<T>& list) {
        return list.view_.tensor ? list : p.src1;
    };
    PutRecord(message, "MrgSortSrcList", Type<T>(), p.src1, p.src2, orFirst(p.src3),
              orFirst(p.src4));
}

}  // namespace perfmodel

namespace AscendC {

template <typename T>
uint32_t GetSortLen(uint32_t count, PERFMODEL_SITE) {
    return perfmodel::Ask<uint32_t>(site, "get_sort_len", count, perfmodel::Type<T>());
}
template <typename T>
uint32_t GetSortOffset(uint32_t count, PERFMODEL_SITE) {
    return perfmodel::Ask<uint32_t>(site, "get_sort_offset", count, perfmodel::Type<T>());
}

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& values,
            const LocalTensor<uint32_t>& indexes, int32_t repeats, PERFMODEL_SITE) {
    perfmodel::Call(site, "sort32", dst, values, indexes, repeats);
}

template <typename T>
void Concat(LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t repeats,
            PERFMODEL_SITE) {
    dst = src;  // as the model does too, but to its own copy
    perfmodel::Call(site, "concat", dst, src, src, repeats);
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& values,
          const LocalTensor<uint32_t>& indexes, const LocalTensor<T>& scratch, int32_t repeats,
          PERFMODEL_SITE) {
    perfmodel::Call(site, "sort", dst, values, indexes, scratch, repeats, isFullSort);
}

template <typename T>
void Extract(const LocalTensor<T>& values, const LocalTensor<uint32_t>& indexes,
             const LocalTensor<T>& sorted, int32_t repeats, PERFMODEL_SITE) {
    perfmodel::Call(site, "extract", values, indexes, sorted, repeats);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth,
                             PERFMODEL_SITE) {
    uint16_t taken[4];
    perfmodel::AskSeveral(taken, site, "get_mrg_sort_result");
    first = taken[0], second = taken[1], third = taken[2], fourth = taken[3];
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info,
             PERFMODEL_SITE) {
    perfmodel::Call(site, "mrg_sort", dst, lists, info);
}
template <typename T, bool stopsEarly = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4],
             uint32_t taken[4], uint16_t validBit, int32_t repeats, PERFMODEL_SITE) {
    MrgSort(dst, lists, MrgSort4Info(lengths, stopsEarly, validBit, repeats), site);
    if (stopsEarly) {
        perfmodel::AskSeveral(*reinterpret_cast<uint32_t (*)[4]>(taken), site,
                              "get_mrg_sort_result");
    }
}

}  // namespace AscendC
