// What a Matmul object is declared with: the types of its operands, its template, and a tiling
// that is fixed at compile time.
#pragma once

#include "cube_tiling.h"
#include "enums.h"
#include "numbers.h"

// Numbered as those of asc. The vendor has them outside any namespace.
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
enum class LayoutMode { NONE, NORMAL, BSNGD, SBNGD, BNGS1S2 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255
};

// Each option's type, name, keyword in asc.adv.MatmulConfig, and default.
#define PERFMODEL_MATMUL_OPTIONS(X)                                                  \
    X(bool, doNorm, "do_norm", false)                                                \
    X(bool, doBasicBlock, "do_basic_block", false)                                   \
    X(bool, doMultiDataLoad, "do_multi_data_load", false)                            \
    X(uint32_t, basicM, "basic_m", 0)                                                \
    X(uint32_t, basicN, "basic_n", 0)                                                \
    X(uint32_t, basicK, "basic_k", 0)                                                \
    X(bool, intrinsicsCheck, "intrinsics_check", false)                              \
    X(bool, isNBatch, "is_n_batch", false)                                           \
    X(bool, enVecND2NZ, "en_vec_nd2nz", false)                                       \
    X(bool, doSpecialBasicBlock, "do_special_basic_block", false)                    \
    X(uint32_t, doMTE2Preload, "do_mte2_preload", 0)                                 \
    X(uint32_t, singleCoreM, "single_core_m", 0)                                     \
    X(uint32_t, singleCoreN, "single_core_n", 0)                                     \
    X(uint32_t, singleCoreK, "single_core_k", 0)                                     \
    X(uint32_t, stepM, "step_m", 0)                                                  \
    X(uint32_t, stepN, "step_n", 0)                                                  \
    X(uint32_t, baseMN, "base_mn", 0)                                                \
    X(uint32_t, singleCoreMN, "single_core_mn", 0)                                   \
    X(bool, enUnitFlag, "en_unit_flag", true)                                        \
    X(bool, isPerTensor, "is_per_tensor", false)                                     \
    X(bool, hasAntiQuantOffset, "has_anti_quant_offset", false)                      \
    X(bool, doIBShareNorm, "do_ib_share_norm", false)                                \
    X(bool, doSpecialMDL, "do_special_mdl", false)                                   \
    X(bool, enableInit, "enable_init", true)                                         \
    X(BatchMode, batchMode, "batch_mode", BatchMode::NONE)                           \
    X(bool, enableEnd, "enable_end", true)                                           \
    X(bool, enableGetTensorC, "enable_get_tensor_c", true)                           \
    X(bool, enableSetOrgShape, "enable_set_org_shape", true)                         \
    X(bool, enableSetBias, "enable_set_bias", true)                                  \
    X(bool, enableSetTail, "enable_set_tail", true)                                  \
    X(bool, enableQuantVector, "enable_quant_vector", true)                          \
    X(bool, enableSetDefineData, "enable_set_define_data", true)                     \
    X(uint8_t, iterateMode, "iterate_mode", ITERATE_MODE_DEFAULT)                    \
    X(bool, enableReuse, "enable_reuse", true)                                       \
    X(bool, enableUBReuse, "enable_ub_reuse", false)                                 \
    X(bool, enableL1CacheUB, "enable_l1_cache_ub", false)                            \
    X(bool, intraBlockPartSum, "intra_block_part_sum", false)                        \
    X(IterateOrder, iterateOrder, "iterate_order", IterateOrder::UNDEF)              \
    X(ScheduleType, scheduleType, "schedule_type", ScheduleType::INNER_PRODUCT)      \
    X(bool, enableDoubleCache, "enable_double_cache", false)                         \
    X(bool, isBiasBatch, "is_bias_batch", true)                                      \
    X(bool, enableStaticPadZeros, "enable_static_pad_zeros", false)                  \
    X(bool, isPartialOutput, "is_partial_output", false)                             \
    X(bool, enableMixDualMaster, "enable_mix_dual_master", false)                    \
    X(bool, isA2B2Shared, "is_a2b2_shared", false)                                   \
    X(bool, isEnableChannelSplit, "is_enable_channel_split", false)                  \
    X(bool, enableKdimReorderLoad, "enable_kdim_reorder_load", false)                \
    X(bool, isCO1Shared, "is_co1_shared", false)                                     \
    X(uint32_t, sharedCO1BufferSize, "shared_co1_buffer_size", 65536)                \
    X(BatchOutMode, bmmOutMode, "batch_out_mode", SINGLE_BATCH)                      \
    X(bool, enableL1BankConflictOptimise, "enable_l1_bank_conflict_optimise", false) \
    X(bool, enableRelu, "enable_relu", false)

struct MatmulConfig {
#define PERFMODEL_MEMBER(Type, name, keyword, initial) Type name = initial;
    PERFMODEL_MATMUL_OPTIONS(PERFMODEL_MEMBER)
#undef PERFMODEL_MEMBER
};

// A field that is -1 is left to the tiling that the kernel is given, or else to the model.
struct MatmulApiStaticTiling {
#define PERFMODEL_MEMBER(name) int32_t name = -1;
    PERFMODEL_CUBE_TILING(PERFMODEL_MEMBER)
#undef PERFMODEL_MEMBER
    MatmulConfig cfg;
};

constexpr MatmulConfig GetNormalConfig(
    bool checks = false, bool batchLoop = false, bool byVector = false,
    BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool /* reusesMessages */ = true,
    IterateOrder order = IterateOrder::UNDEF, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
    bool unitFlag = true, bool dualMaster = false, BatchOutMode outMode = SINGLE_BATCH) {
    MatmulConfig config;
    config.doNorm = true, config.intrinsicsCheck = checks, config.isNBatch = batchLoop;
    config.enVecND2NZ = byVector, config.batchMode = batchMode, config.iterateOrder = order;
    config.scheduleType = schedule, config.enUnitFlag = unitFlag, config.bmmOutMode = outMode;
    config.enableMixDualMaster = dualMaster;
    return config;
}

constexpr MatmulConfig GetMDLConfig(bool checks = false, bool batchLoop = false,
                                    uint32_t preload = 0, bool byVector = false,
                                    bool perTensor = false, bool hasOffset = false,
                                    bool unitFlag = false, bool /* reusesMessages */ = true,
                                    bool /* reusesUb */ = true, bool cachesUb = false,
                                    bool dualMaster = false, bool reordersK = false,
                                    bool avoidsConflicts = false) {
    MatmulConfig config;
    config.doMultiDataLoad = true, config.intrinsicsCheck = checks, config.isNBatch = batchLoop;
    config.doMTE2Preload = preload, config.enVecND2NZ = byVector, config.isPerTensor = perTensor;
    config.hasAntiQuantOffset = hasOffset, config.enUnitFlag = unitFlag;
    config.enableL1CacheUB = cachesUb, config.enableMixDualMaster = dualMaster;
    config.enableKdimReorderLoad = reordersK, config.enableL1BankConflictOptimise = avoidsConflicts;
    return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool checks = false, bool batchLoop = false,
                                            bool byVector = false,
                                            BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool cachesTwo = false, bool unitFlag = true) {
    MatmulConfig config = GetNormalConfig(checks, batchLoop, byVector, batchMode);
    config.doNorm = false, config.doIBShareNorm = true;
    config.enableDoubleCache = cachesTwo, config.enUnitFlag = unitFlag;
    return config;
}

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;

    constexpr void ApplyTo(MatmulConfig& config) const {
        config.singleCoreM = singleCoreM, config.singleCoreN = singleCoreN;
        config.singleCoreK = singleCoreK;
        config.basicM = basicM, config.basicN = basicN, config.basicK = basicK;
    }
};

struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = SINGLE_BATCH;

    constexpr void ApplyTo(MatmulConfig& config) const {
        config.isNBatch = isNBatch, config.batchMode = batchMode;
        config.isBiasBatch = isBiasBatch, config.bmmOutMode = bmmOutMode;
    }
};

struct MatmulBiasParams {
    bool enableSetBias = true;

    constexpr void ApplyTo(MatmulConfig& config) const { config.enableSetBias = enableSetBias; }
};

template <MatmulConfigMode mode, typename... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params) {
    MatmulConfig config = mode == MatmulConfigMode::CONFIG_MDL ? GetMDLConfig() : GetNormalConfig();
    config.doSpecialMDL = mode == MatmulConfigMode::CONFIG_SPECIALMDL;
    config.doIBShareNorm = mode == MatmulConfigMode::CONFIG_IBSHARE;
    config.doNorm = mode == MatmulConfigMode::CONFIG_NORM;
    (params.ApplyTo(config), ...);
    return config;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetMMConfig<MatmulConfigMode::CONFIG_IBSHARE>();

namespace AscendC {

using ::CubeFormat, ::LayoutMode, ::MatmulApiStaticTiling, ::MatmulConfig;

template <TPosition position, CubeFormat form, typename Element, bool transposes = false,
          LayoutMode batches = LayoutMode::NONE, bool isShared = false,
          TPosition origin = TPosition::GM>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position, srcPos = origin;
    static constexpr CubeFormat format = form;
    static constexpr bool isTrans = transposes, ibShare = isShared, isSparse = false;
    static constexpr LayoutMode layout = batches;
};

template <TPosition position, TPosition indexPosition, CubeFormat form, typename Element,
          bool transposes = false, LayoutMode batches = LayoutMode::NONE, bool isShared = false>
struct SparseMatmulType : MatmulType<position, form, Element, transposes, batches, isShared> {
    static_assert(indexPosition == TPosition::GM, "the model takes sparse indexes only from GM");
    static constexpr bool isSparse = true;
};

template <typename T>
struct GetMmDstType {
    using Type =
        std::conditional_t<std::is_same_v<T, int8_t> || std::is_same_v<T, int4b_t>, int32_t, float>;
};

namespace Impl {

inline constexpr int32_t QUEUE_DEPTH = 1;

namespace Detail {

// Each is numbered as in asc.MatmulPolicy. A policy derived from one would inherit that number
// and be taken for it, so they are final.
#define PERFMODEL_POLICY(Name, number)                                       \
    template <const auto&, typename, typename, typename, typename, typename> \
    struct Name final {                                                      \
        static constexpr int kNumber = number;                               \
    };
PERFMODEL_POLICY(MatmulPolicy, 0)
PERFMODEL_POLICY(TrianUpperMatmulPolicy, 1)
PERFMODEL_POLICY(TrianLowerMatmulPolicy, 2)
PERFMODEL_POLICY(NBuffer33MatmulPolicy, 3)
PERFMODEL_POLICY(SplitMMatmulPolicy, 4)
#undef PERFMODEL_POLICY

}  // namespace Detail
}  // namespace Impl

template <typename A, typename B, typename C, typename Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config,
                                                   int32_t l1Size = -1) {
    auto orOpen = [](uint32_t size) { return size ? static_cast<int32_t>(size) : -1; };
    MatmulApiStaticTiling tiling;
    tiling.cfg = config, tiling.shareL1Size = l1Size, tiling.isBias = config.enableSetBias;
    tiling.singleCoreM = orOpen(config.singleCoreM), tiling.baseM = orOpen(config.basicM);
    tiling.singleCoreN = orOpen(config.singleCoreN), tiling.baseN = orOpen(config.basicN);
    tiling.singleCoreK = orOpen(config.singleCoreK), tiling.baseK = orOpen(config.basicK);
    return tiling;
}

}  // namespace AscendC
