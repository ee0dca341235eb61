// Copies between GM and UB, and the modes that they obey.
#pragma once

#include "tensors.h"

namespace AscendC {

// The records have constructors, as the vendor's do, so that braces must give every field.
struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t length, uint16_t srcStride, uint16_t dstStride)
        : blockCount(count), blockLen(length), srcStride(srcStride), dstStride(dstStride) {}
    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union {
        uint16_t srcStride = 0;
        uint16_t srcGap;
    };
    union {
        uint16_t dstStride = 0;
        uint16_t dstGap;
    };
};

struct DataCopyExtParams {
    using Stride = std::conditional_t<__NPU_ARCH__ == 3510, int64_t, uint32_t>;
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t count, uint32_t length, Stride srcStride, Stride dstStride,
                      uint32_t rsv)
        : blockCount(count),
          blockLen(length),
          srcStride(srcStride),
          dstStride(dstStride),
          rsv(rsv) {}
    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    Stride srcStride = 0;
    Stride dstStride = 0;
    uint32_t rsv = 0;
};

struct DataCopyPadParams {
    DataCopyPadParams() {}
    DataCopyPadParams(bool isPad, uint8_t left, uint8_t right, uint64_t value)
        : isPad(isPad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    uint64_t paddingValue = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    // The types that have no constructor from a number are padded with their bits.
    using Value =
        std::conditional_t<std::is_constructible_v<T, int> && std::is_constructible_v<float, T>, T,
                           uint8_t>;
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool isPad, uint8_t left, uint8_t right, Value value)
        : isPad(isPad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    Value paddingValue = 0;
};

template <typename T>
DataCopyPadExtParams(bool, uint8_t, uint8_t, T) -> DataCopyPadExtParams<T>;

struct LoopModeParams {
    uint32_t loop1Size = 0;
    uint32_t loop2Size = 0;
    uint64_t loop1SrcStride = 0;
    uint64_t loop1DstStride = 0;
    uint64_t loop2SrcStride = 0;
    uint64_t loop2DstStride = 0;
};

struct SliceInfo {
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32, shapeValue = 0;
};

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad;
    uint16_t loopRpSize = unsetPad;
    bool ascOptimize = false;
};
using MultiCopyConfig = NdDmaConfig;
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

template <uint8_t rank>
struct MultiCopyLoopInfo {
    uint64_t loopSrcStride[rank] = {};
    uint32_t loopDstStride[rank] = {};
    uint32_t loopSize[rank] = {};
    uint8_t loopLpSize[rank] = {};
    uint8_t loopRpSize[rank] = {};
};
template <typename T, uint8_t rank>
struct MultiCopyParams {
    MultiCopyLoopInfo<rank> loopInfo;
    T constantValue;
};
template <uint8_t rank>
using NdDmaLoopInfo = MultiCopyLoopInfo<rank>;
template <typename T, uint8_t rank>
using NdDmaParams = MultiCopyParams<T, rank>;

enum class PaddingMode : uint8_t { Normal, Compact };
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

}  // namespace AscendC

namespace perfmodel {

inline void Put(Message& message, const AscendC::DataCopyParams& p) {
    PutRecord(message, "DataCopyParams", p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}
inline void Put(Message& message, const AscendC::DataCopyExtParams& p) {
    PutRecord(message, "DataCopyExtParams", p.blockCount, p.blockLen, p.srcStride, p.dstStride,
              p.rsv);
}
inline void Put(Message& message, const AscendC::DataCopyPadParams& p) {
    PutRecord(message, "DataCopyPadParams", p.isPad, p.leftPadding, p.rightPadding, p.paddingValue);
}
template <typename T>
void Put(Message& message, const AscendC::DataCopyPadExtParams<T>& p) {
    PutRecord(message, "DataCopyPadExtParams", Type<T>(), p.isPad, p.leftPadding, p.rightPadding,
              p.paddingValue);
}

inline void Put(Message& message, const AscendC::LoopModeParams& p) {
    PutRecord(message, "LoopModeParams", p.loop1Size, p.loop2Size, p.loop1SrcStride,
              p.loop1DstStride, p.loop2SrcStride, p.loop2DstStride);
}
inline void Put(Message& message, const AscendC::SliceInfo& p) {
    PutRecord(message, "SliceInfo", p.startIndex, p.endIndex, p.stride, p.burstLen, p.shapeValue);
}

template <typename T, uint8_t rank>
struct Configured {
    AscendC::NdDmaParams<T, rank> params;
    const AscendC::NdDmaConfig& config;
};

// A configuration's padding, where it is set, holds for every axis.
template <typename T, uint8_t rank>
void Put(Message& message, const Configured<T, rank>& copy) {
    auto& [params, config] = copy;
    auto& loops = params.loopInfo;
    uint16_t left[rank], right[rank];
    for (int axis = 0; axis < rank; ++axis) {
        left[axis] =
            config.loopLpSize == config.unsetPad ? loops.loopLpSize[axis] : config.loopLpSize;
        right[axis] =
            config.loopRpSize == config.unsetPad ? loops.loopRpSize[axis] : config.loopRpSize;
    }
    PutRecord(message, "NdDmaParams", List{loops.loopSrcStride, rank},
              List{loops.loopDstStride, rank}, List{loops.loopSize, rank}, List{left, rank},
              List{right, rank}, params.constantValue,
              Named{"is_nearest_value_mode", config.isNearestValueMode});
}

PERFMODEL_ENUM(AscendC::DataCopyMVType, "DataCopyMVType")

inline Named<bool> Packing(AscendC::PaddingMode mode) {
    return {"compact", true, mode == AscendC::PaddingMode::Compact};
}

}  // namespace perfmodel

namespace AscendC {

#define PERFMODEL_DATA_COPY(To, From)                                                     \
    template <typename T>                                                                 \
    void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, PERFMODEL_SITE) { \
        perfmodel::Call(site, "data_copy", dst, src, count);                              \
    }                                                                                     \
    template <typename T>                                                                 \
    void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params,     \
                  PERFMODEL_SITE) {                                                       \
        perfmodel::Call(site, "data_copy", dst, src, params);                             \
    }
#define PERFMODEL_SLICE_COPY(To, From)                                                 \
    template <typename T>                                                              \
    void DataCopy(const To<T>& dst, const From<T>& src, const SliceInfo dstSlices[],   \
                  const SliceInfo srcSlices[], uint32_t rank = 1, PERFMODEL_SITE) {    \
        perfmodel::Call(site, "data_copy", dst, src, perfmodel::List{dstSlices, rank}, \
                        perfmodel::List{srcSlices, rank}, rank);                       \
    }
PERFMODEL_SLICE_COPY(LocalTensor, GlobalTensor)
PERFMODEL_SLICE_COPY(GlobalTensor, LocalTensor)
PERFMODEL_DATA_COPY(LocalTensor, GlobalTensor)
PERFMODEL_DATA_COPY(GlobalTensor, LocalTensor)
PERFMODEL_DATA_COPY(LocalTensor, LocalTensor)
#undef PERFMODEL_DATA_COPY

#define PERFMODEL_DATA_COPY_PAD(Params, PadParams)                                                \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                 \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                     const PadParams& padding, PERFMODEL_SITE) {                                  \
        perfmodel::Call(site, "data_copy_pad", dst, src, params, padding,                         \
                        perfmodel::Packing(mode));                                                \
    }                                                                                             \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                 \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                     PERFMODEL_SITE) {                                                            \
        perfmodel::Call(site, "data_copy_pad", dst, src, params, perfmodel::Packing(mode));       \
    }
PERFMODEL_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)
PERFMODEL_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
#undef PERFMODEL_DATA_COPY_PAD

template <typename T>
void SetAtomicAdd(PERFMODEL_SITE) {
    perfmodel::Call(site, "set_atomic_add", perfmodel::Type<T>());
}
template <typename T>
void SetAtomicMax(PERFMODEL_SITE) {
    perfmodel::Call(site, "set_atomic_max", perfmodel::Type<T>());
}
template <typename T>
void SetAtomicMin(PERFMODEL_SITE) {
    perfmodel::Call(site, "set_atomic_min", perfmodel::Type<T>());
}
template <typename T>
void SetAtomicType(PERFMODEL_SITE) {
    perfmodel::Call(site, "set_atomic_type", perfmodel::Type<T>());
}
inline void SetAtomicNone(PERFMODEL_SITE) { perfmodel::Call(site, "set_atomic_none"); }
inline void DisableDmaAtomic(PERFMODEL_SITE) { SetAtomicNone(site); }

template <typename T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, NdDmaParams<T, rank> params,
              PERFMODEL_SITE) {
    perfmodel::Call(site, "data_copy", dst, src, perfmodel::Configured<T, rank>{params, config});
}

inline void SetLoopModePara(const LoopModeParams& params, DataCopyMVType way, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_loop_mode_para", params, way);
}
inline void ResetLoopModePara(DataCopyMVType way, PERFMODEL_SITE) {
    perfmodel::Call(site, "reset_loop_mode_para", way);
}
template <typename T, TPosition position = TPosition::MAX>
void SetPadValue(T value, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_pad_value", value,
                    perfmodel::Named{"pos", position, position != TPosition::MAX},
                    perfmodel::Named{"dtype", perfmodel::Type<T>()});
}

template <typename T>
void Fill(const GlobalTensor<T>& dst, uint64_t count, perfmodel::Scalar<T> value, PERFMODEL_SITE) {
    perfmodel::Call(site, "fill", dst, count, value);
}
template <typename T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, perfmodel::Scalar<T> value,
                      PERFMODEL_SITE) {
    Fill(dst, count, value, site);
}
template <typename T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, perfmodel::Scalar<T> value = 0,
                PERFMODEL_SITE) {
    perfmodel::Call(site, "init_output", dst, count, value);
}

}  // namespace AscendC
