// The host's side of the library: how much scratch a call takes, and its tiling.
// library_sizes.py answers.
#pragma once

// In one file with a kernel, these are the kernel's macros. They come back as constants below.
#undef DT_FLOAT
#undef DT_FLOAT16
#undef DT_INT8
#undef DT_INT32
#undef DT_UINT8
#undef DT_INT16
#undef DT_UINT16
#undef DT_UINT32
#undef DT_INT64
#undef DT_UINT64
#undef DT_DOUBLE
#undef DT_BOOL
#undef DT_BF16
#undef DT_INT4
#undef DT_HIFLOAT8
#undef DT_FLOAT8_E5M2
#undef DT_FLOAT8_E4M3FN

#include "perfmodel/library_tilings.h"
#include "registry.h"
#include "utilities.h"
// After registry.h, whose macros it looks for.
#include "matmul_tiling.h"

#ifdef __aicore__
using ge::DT_BF16, ge::DT_BOOL, ge::DT_DOUBLE, ge::DT_FLOAT, ge::DT_FLOAT16;
using ge::DT_FLOAT8_E4M3FN, ge::DT_FLOAT8_E5M2, ge::DT_HIFLOAT8, ge::DT_INT4;
using ge::DT_INT16, ge::DT_INT32, ge::DT_INT64, ge::DT_INT8;
using ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64, ge::DT_UINT8;
#endif

namespace ge {

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}
    size_t GetDimNum() const { return sizes_.size(); }
    int64_t GetDim(size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 0; }
    const std::vector<int64_t>& GetDims() const { return sizes_; }
    int64_t GetShapeSize() const {
        int64_t size = !sizes_.empty();
        for (int64_t each : sizes_) {
            size *= each;
        }
        return size;
    }

private:
    std::vector<int64_t> sizes_;
};

}  // namespace ge

namespace optiling {
using ::LogSoftMaxTiling, ::PadTiling, ::RmsNormTiling, ::SoftMaxTiling, ::UnPadTiling;
}

namespace perfmodel {

inline void Put(Message& message, const ge::Shape& shape) {
    Put(message, List{shape.GetDims().data(), shape.GetDimNum()});
}

struct ScratchBytes {
    uint32_t most, least;
    void Into(uint32_t& maxValue, uint32_t& minValue) const { maxValue = most, minValue = least; }
};

template <typename... Details>
ScratchBytes ScratchOf(Site site, const char* call, const Details&... details) {
    uint32_t bytes[2];
    AskSeveral(bytes, site, "scratch_bytes", call, details...);
    return {bytes[0], bytes[1]};
}

template <typename... Details>
void TileRows(SoftMaxTiling& tiling, Site site, const char* call, const Details&... details) {
    AskBytes(&tiling, sizeof(tiling), site, "softmax_tiling", call, details...);
}

}  // namespace perfmodel

#define PERFMODEL_BOUNDS uint32_t &most, uint32_t &least, PERFMODEL_SITE
#define PERFMODEL_SCRATCH_AS(Function, name)                                                      \
    inline bool Function(const TensorShape& shape, uint32_t typeSize, bool reuses,                \
                         PERFMODEL_BOUNDS) {                                                      \
        return perfmodel::ScratchOf(site, name, shape, typeSize, reuses).Into(most, least), true; \
    }
#define PERFMODEL_SCRATCH(Name) PERFMODEL_SCRATCH_AS(Get##Name##MaxMinTmpSize, #Name)
// Declares the functions that each return one of the two sizes.
#define PERFMODEL_SCRATCH_APART(Name, name, parameters, details)                         \
    inline uint32_t Get##Name##MaxTmpSize(PERFMODEL_UNWRAP parameters, PERFMODEL_SITE) { \
        return perfmodel::ScratchOf(site, name, PERFMODEL_UNWRAP details).most;          \
    }                                                                                    \
    inline uint32_t Get##Name##MinTmpSize(PERFMODEL_UNWRAP parameters, PERFMODEL_SITE) { \
        return perfmodel::ScratchOf(site, name, PERFMODEL_UNWRAP details).least;         \
    }
#define PERFMODEL_UNWRAP(...) __VA_ARGS__

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};

PERFMODEL_SCRATCH(Acosh)
PERFMODEL_SCRATCH(Axpy)
PERFMODEL_SCRATCH(Ceil)
PERFMODEL_SCRATCH(Clamp)
PERFMODEL_SCRATCH(DropOut)
PERFMODEL_SCRATCH(Erf)
PERFMODEL_SCRATCH(Exp)
PERFMODEL_SCRATCH(Fmod)
PERFMODEL_SCRATCH(Frac)
PERFMODEL_SCRATCH(GeGLU)
PERFMODEL_SCRATCH(Sigmoid)
PERFMODEL_SCRATCH(Tan)
PERFMODEL_SCRATCH(Tanh)
PERFMODEL_SCRATCH(Trunc)
PERFMODEL_SCRATCH(Xor)
PERFMODEL_SCRATCH_AS(GetSiluTmpSize, "Silu")
PERFMODEL_SCRATCH_AS(GetSwishTmpSize, "Swish")
PERFMODEL_SCRATCH_APART(Gelu, "Gelu", (const TensorShape& shape, uint32_t typeSize),
                        (shape, typeSize, false))
PERFMODEL_SCRATCH_APART(SoftMax, "SoftMax", (const TensorShape& shape, uint32_t typeSize, bool),
                        (shape, typeSize))
PERFMODEL_SCRATCH_APART(LogSoftMax, "SoftMax", (const TensorShape& shape, uint32_t typeSize, bool),
                        (shape, typeSize))

inline uint32_t GetSoftMaxGradMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool isFront,
                                         bool, PERFMODEL_SITE) {
    return perfmodel::ScratchOf(site, "SoftMaxGrad", shape, typeSize, isFront).least;
}
inline uint32_t GetSoftMaxFlashV2MinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t,
                                            bool, bool isBasicBlock = false, PERFMODEL_SITE) {
    return perfmodel::ScratchOf(site, "SoftMaxFlashV2", shape, typeSize, isBasicBlock).least;
}
inline void GetGeluMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "Gelu", shape, typeSize, false).Into(most, least);
}
inline void GetSwiGLUMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& most,
                                   uint32_t& least, bool reuses, PERFMODEL_SITE) {
    perfmodel::ScratchOf(site, "SwiGLU", shape, typeSize, reuses).Into(most, least);
}
inline void GetRintMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape& shape,
                                 uint32_t typeSize, bool reuses, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "Rint", shape, typeSize, reuses).Into(most, least);
}
inline void GetPadMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "Pad", shape, typeSize).Into(most, least);
}
inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&,
                                  const TensorShape& shape, uint32_t typeSize, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "UnPad", shape, typeSize, false).Into(most, least);
}
inline void GetPowerMaxMinTmpSize(const TensorShape& base, const TensorShape& exponent,
                                  bool isInteger, uint32_t typeSize, bool, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "Power", base, typeSize, exponent, isInteger).Into(most, least);
}
inline void GetSumMaxMinTmpSize(uint32_t count, uint32_t typeSize, bool, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "Sum", perfmodel::List{&count, 1}, typeSize).Into(most, least);
}
inline void GetCumSumMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool isLastAxis,
                                   bool, PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "CumSum", shape, typeSize, isLastAxis).Into(most, least);
}
inline void GetAscendQuantMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize,
                                        PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "AscendQuant", shape, typeSize).Into(most, least);
}
inline void GetAscendDequantMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize,
                                          PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(site, "AscendDequant", shape, typeSize).Into(most, least);
}
inline void GetAscendAntiQuantMaxMinTmpSize(const TensorShape&, const TensorShape&, bool,
                                            TensorDataType from, TensorDataType to,
                                            PERFMODEL_BOUNDS) {
    if (from != ge::DT_INT8 || to != ge::DT_FLOAT16) {
        perfmodel::Refuse(site, "AscendAntiQuant, other than from int8_t to half,");
    }
    most = least = 0;
}
inline void GetReduceMaxMaxMinTmpSize(const TensorShape& shape, TensorDataType type,
                                      ReducePattern pattern, bool, bool reuses, PERFMODEL_BOUNDS) {
    bool isLastAxis = pattern == ReducePattern::AR;
    perfmodel::ScratchOf(site, "ReduceMax", shape, ge::GetSizeByDataType(type), isLastAxis, reuses)
        .Into(most, least);
}
inline void GetSelectMaxMinTmpSize(const TensorShape& first, const TensorShape& second, uint32_t,
                                   const TensorShape& mask, uint32_t maskTypeSize, bool reusesMask,
                                   PERFMODEL_BOUNDS) {
    const TensorShape& tensor = first.GetShapeSize() > 1 ? first : second;
    perfmodel::ScratchOf(site, "Select", tensor, maskTypeSize, mask, reusesMask).Into(most, least);
}
inline void GetSortMaxMinTmpSize(const TensorShape& shape, TensorDataType values,
                                 TensorDataType indexes, bool reuses, const SortConfig& config,
                                 PERFMODEL_BOUNDS) {
    perfmodel::ScratchOf(
        site, "Sort", shape, ge::GetSizeByDataType(values), ge::GetSizeByDataType(indexes), reuses,
        config.type == SortType::MERGE_SORT, config.hasSrcIndex, config.hasDstIndex)
        .Into(most, least);
}

inline void SoftMaxTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t scratch,
                              SoftMaxTiling& tiling, PERFMODEL_SITE) {
    perfmodel::TileRows(tiling, site, "SoftMax", shape, typeSize, scratch, false);
}
inline void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t scratch,
                                  SoftMaxTiling& tiling, bool isFront = false, PERFMODEL_SITE) {
    perfmodel::TileRows(tiling, site, "SoftMaxGrad", shape, typeSize, scratch, isFront);
}
inline void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t,
                                     uint32_t scratch, SoftMaxTiling& tiling, bool,
                                     bool isBasicBlock = false, PERFMODEL_SITE) {
    perfmodel::TileRows(tiling, site, "SoftMaxFlashV2", shape, typeSize, scratch, isBasicBlock);
}
// Its other fields are for the vendor's own sequence.
inline void PadTilingFunc(const TensorShape& shape, const TensorShape& used, uint32_t, uint32_t,
                          PadTiling& tiling) {
    tiling.srcHeight = shape.GetDim(0);
    tiling.srcWidth = shape.GetDim(1);
    tiling.srcOriWidth = used.GetDim(1);
}
// Its other fields are for chips that unpad through scratch.
inline void UnPadTilingFunc(const TensorShape& shape, uint32_t, uint32_t, UnPadTiling& tiling) {
    tiling.srcHeight = shape.GetDim(0);
    tiling.srcWidth = shape.GetDim(1);
}

}  // namespace AscendC
