// The host's classes that fill a TCubeTiling. Each stands for one of asc.lib.host.
#pragma once

// Programs count on the vendor's header to bring these.
#include <iostream>
#include <string>
#include <vector>

#include "perfmodel/cube_tiling.h"
#include "platform.h"

// An operator's kernel has these as macros, but a program with host code has them as enumerators.
#undef DT_FLOAT
#undef DT_FLOAT16
#undef DT_INT8
#undef DT_INT32
#undef DT_UINT8
#undef DT_BF16
#undef DT_INT4
#undef DT_HIFLOAT8
#undef DT_FLOAT8_E5M2
#undef DT_FLOAT8_E4M3FN

namespace optiling {

class TCubeTiling {
public:
#define PERFMODEL_ACCESSORS(name)                          \
    void set_##name(int32_t value) { data_.name = value; } \
    int32_t get_##name() const { return data_.name; }
    PERFMODEL_CUBE_TILING(PERFMODEL_ACCESSORS)
#undef PERFMODEL_ACCESSORS
    size_t GetDataSize() const { return sizeof(data_); }
    void SaveToBuffer(void* to, size_t capacity) const {
        __builtin_memcpy(to, &data_, capacity < sizeof(data_) ? capacity : sizeof(data_));
    }

    AscendC::tiling::TCubeTiling data_;
};

}  // namespace optiling

namespace matmul_tiling {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, TSCM = 13 };
enum class CubeFormat {
    ND,
    NZ,
    ZN,
    ZZ,
    NN,
    ND_ALIGN,
    SCALAR,
    VECTOR,
    COLUMN_MAJOR,
    ROW_MAJOR = ND
};
enum class DataType {
    DT_FLOAT,
    DT_FLOAT16,
    DT_INT8,
    DT_INT32,
    DT_UINT8,
    DT_BF16 = 27,
    DT_BFLOAT16 = DT_BF16,
    DT_INT4 = 29,
    DT_HIFLOAT8 = 34,
    DT_FLOAT8_E5M2,
    DT_FLOAT8_E4M3FN
};
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class DequantType { SCALAR, TENSOR };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct MatmulConfigParams {
    MatmulConfigParams(int32_t type = 1, bool cachesUb = false,
                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse traverse = MatrixTraverse::NOSET, bool byVector = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(traverse),
          enVecND2NZ(byVector) {}
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
};

// Its arguments are all numbers, and what is left out takes the default of the model's method.
#define PERFMODEL_SETTER(Name, name)                                       \
    template <typename... Numbers>                                         \
    int32_t Name(Numbers... numbers) {                                     \
        return perfmodel::Ask<int32_t>(site_, "tiler_call", number_, name, \
                                       static_cast<int64_t>(numbers)...);  \
    }

class MatmulApiTiling {
public:
    explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC& = Platform(), PERFMODEL_SITE)
        : site_(site), number_(perfmodel::Ask<int32_t>(site, "tiler")) {}

    PERFMODEL_SETTER(SetAType, "set_a_type")
    PERFMODEL_SETTER(SetBType, "set_b_type")
    PERFMODEL_SETTER(SetCType, "set_c_type")
    PERFMODEL_SETTER(SetBiasType, "set_bias_type")
    PERFMODEL_SETTER(EnableBias, "enable_bias")
    PERFMODEL_SETTER(SetBias, "enable_bias")
    PERFMODEL_SETTER(SetSparse, "set_sparse")
    PERFMODEL_SETTER(SetDequantType, "set_dequant_type")
    PERFMODEL_SETTER(SetShape, "set_shape")
    PERFMODEL_SETTER(SetOrgShape, "set_org_shape")
    PERFMODEL_SETTER(SetFixSplit, "set_fix_split")
    PERFMODEL_SETTER(SetSplitRange, "set_split_range")
    PERFMODEL_SETTER(SetBufferSpace, "set_buffer_space")
    PERFMODEL_SETTER(SetTraverse, "set_traverse")
    PERFMODEL_SETTER(GetBaseM, "get_base_m")
    PERFMODEL_SETTER(GetBaseN, "get_base_n")
    PERFMODEL_SETTER(GetBaseK, "get_base_k")
    PERFMODEL_SETTER(SetALayout, "set_a_layout")
    PERFMODEL_SETTER(SetBLayout, "set_b_layout")
    PERFMODEL_SETTER(SetCLayout, "set_c_layout")
    PERFMODEL_SETTER(SetBatchNum, "set_batch_num")
    PERFMODEL_SETTER(SetBatchInfoForNormal, "set_batch_info_for_normal")
    PERFMODEL_SETTER(SetMatmulConfigParams, "set_matmul_config_params")
    void SetMatmulConfigParams(const MatmulConfigParams& params) {
        SetMatmulConfigParams(params.mmConfigType, params.enableL1CacheUB, params.scheduleType,
                              params.traverse, params.enVecND2NZ);
    }

    int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling, PERFMODEL_SITE) {
        perfmodel::AskBytes(&tiling, sizeof(tiling), site, "tiler_result", number_);
        return tiling.usedCoreNum ? 0 : -1;
    }
    int64_t GetTiling(optiling::TCubeTiling& tiling, PERFMODEL_SITE) {
        return GetTiling(tiling.data_, site);
    }

protected:
    using Platform = platform_ascendc::PlatformAscendC;

    int32_t Three(const char* name, int32_t& first, int32_t& second, int32_t& third) const {
        int32_t answer[3];
        perfmodel::AskSeveral(answer, site_, "tiler_call", number_, name);
        first = answer[0], second = answer[1], third = answer[2];
        return 0;
    }

    perfmodel::Site site_;
    int32_t number_;
};

using MatmulApiTilingBase = MatmulApiTiling;
using BatchMatmulTiling = MatmulApiTiling;

class MultiCoreMatmulTiling : public MatmulApiTiling {
public:
    explicit MultiCoreMatmulTiling(const Platform& platform = Platform(), PERFMODEL_SITE)
        : MatmulApiTiling(platform, site) {}

    PERFMODEL_SETTER(SetDim, "set_dim")
    PERFMODEL_SETTER(SetSingleShape, "set_single_shape")
    PERFMODEL_SETTER(SetSingleRange, "set_single_range")
    PERFMODEL_SETTER(SetAlignSplit, "set_align_split")
    PERFMODEL_SETTER(EnableMultiCoreSplitK, "enable_multi_core_split_k")
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
        return Three("get_single_shape", m, n, k);
    }
    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
        return Three("get_core_num", cores, alongM, alongN);
    }
};

#undef PERFMODEL_SETTER

}  // namespace matmul_tiling
