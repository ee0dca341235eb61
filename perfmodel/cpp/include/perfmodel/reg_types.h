// The registers of a vector function, and the list of its calls that goes to the model when it
// returns. registers.py is the other end. A register holds only the number of its value.
#pragma once

#include "enums.h"
#include "memory.h"

namespace perfmodel {

// Collects register calls while it lives. The outermost one sends them.
class VectorScope {
public:
    explicit VectorScope(PERFMODEL_SITE);
    // For a caller that cannot know its line. The function's own is used.
    explicit VectorScope(decltype(nullptr));
    ~VectorScope();
    VectorScope(const VectorScope&) = delete;
};

// Kernels cast references to registers of one type to those of another.
struct __attribute__((may_alias)) Register {
    uint64_t value = 0;  // 0 until something sets it
};

// What is the same each time that the program passes a call.
struct RegisterStatement {
    Site site;
    const char* call;
    const char* type;
    const char* otherType = "";
    int options[3] = {};
};

struct RegisterOperands {
    Register sources[3] = {};
    Register mask = {};
    Register merge = {};
    const void* address = nullptr;
    int64_t number = 0;
    uint64_t scalar = 0;
    const void* variable = nullptr;  // the register that is loaded or stored
};

// Returns the call's result. A second one has the next number.
Register Record(const RegisterStatement& statement, const RegisterOperands& operands);

inline Register Second(Register first) { return {first.value + 1}; }

template <typename T>
uint64_t BitsOf(T value) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}

}  // namespace perfmodel

#define __VEC_SCOPE__ if (::perfmodel::VectorScope perfmodel_scope; true)

namespace AscendC {

enum class ReduceType { SUM, MAX, MIN };
enum class SpecialPurposeReg { AR };

// The first member of each is the bare instruction. The others are sequences of the library's.
enum class ExpAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
using LnAlgo = ExpAlgo;
using LogAlgo = ExpAlgo;
using Log2Algo = ExpAlgo;
using Log10Algo = ExpAlgo;
enum class DivAlgo {
    INTRINSIC,
    PRECISION_1ULP_FTZ_TRUE,
    DIFF_COMPENSATION,
    PRECISION_0ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
enum class SqrtAlgo {
    INTRINSIC,
    PRECISION_1ULP_FTZ_TRUE,
    FAST_INVERSE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};

namespace Reg {

// These six are numbered as in asc.reg. Members that it lacks come last, and are refused.
enum class LoadDist {
    DIST_NORM,
    DIST_BRC_B8,
    DIST_BRC_B16,
    DIST_BRC_B32,
    DIST_US_B8,
    DIST_US_B16,
    DIST_DS_B8,
    DIST_DS_B16,
    DIST_UNPACK_B8,
    DIST_UNPACK_B16,
    DIST_UNPACK_B32,
    DIST_UNPACK4_B8,
    DIST_BLK,
    DIST_E2B_B16,
    DIST_E2B_B32,
    DIST_DINTLV_B8,
    DIST_DINTLV_B16,
    DIST_DINTLV_B32,
    DIST_BDINTLV,
    DIST_SPLT4CHN_B8,
    DIST_SPLT2CHN_B8,
    DIST_SPLT2CHN_B16
};
enum class StoreDist {
    DIST_NORM,
    DIST_NORM_B8,
    DIST_NORM_B16,
    DIST_NORM_B32,
    DIST_FIRST_ELEMENT_B8,
    DIST_FIRST_ELEMENT_B16,
    DIST_FIRST_ELEMENT_B32,
    DIST_PACK_B16,
    DIST_PACK_B32,
    DIST_PACK_B64,
    DIST_PACK4_B32,
    DIST_INTLV_B8,
    DIST_INTLV_B16,
    DIST_INTLV_B32,
    DIST_MRG4CHN_B8,
    DIST_MRG2CHN_B8,
    DIST_MRG2CHN_B16
};
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };
enum class MaskPattern {
    ALL,
    VL1,
    VL2,
    VL3,
    VL4,
    VL8,
    VL16,
    VL32,
    VL64,
    VL128,
    M3,
    M4,
    H,
    Q,
    ALLF
};
enum class MemType { VEC_STORE, VEC_LOAD, VEC_ALL, SCALAR_STORE, SCALAR_LOAD, SCALAR_ALL };
enum class HighLowPart { LOWEST, HIGHEST };

enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class PairReduce { SUM };
enum class HistogramsBinType { BIN0, BIN1, BIN2, BIN3, BIN4, BIN5, BIN6, BIN7 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
using AscendC::ReduceType;

struct DefaultType {};

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait;

struct ExpSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    ExpAlgo algo = ExpAlgo::INTRINSIC;
    bool precisionMode = false;
};
using LnSpecificMode = ExpSpecificMode;
using LogSpecificMode = ExpSpecificMode;
using Log2SpecificMode = ExpSpecificMode;
using Log10SpecificMode = ExpSpecificMode;

template <typename Algorithm>
struct SpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    Algorithm algo = Algorithm::INTRINSIC;
};
using DivSpecificMode = SpecificMode<DivAlgo>;
using SqrtSpecificMode = SpecificMode<SqrtAlgo>;

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne = {1}, RegTraitNumTwo = {2};

template <typename T, const RegTrait& kTrait = RegTraitNumOne>
struct __attribute__((may_alias)) RegTensor {
    using ActualT = T;
    static constexpr RegTrait trait = kTrait;
    static constexpr int REG_NUM = kTrait.REG_NUM;

    RegTensor(PERFMODEL_SITE) {
        if constexpr (REG_NUM != 1) {
            perfmodel::Refuse(site, "Reg::RegTraitNumTwo");
        }
    }
    operator perfmodel::Register() const { return reg[0]; }
    void Set(perfmodel::Register value) { reg[0] = value; }

    perfmodel::Register reg[REG_NUM];
};

struct MaskReg : perfmodel::Register {
    void Set(perfmodel::Register other) { value = other.value; }
};

struct UnalignReg : perfmodel::Register {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    int64_t bytes = 0;
};

template <typename T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0,
                      uint16_t index2 = 0, uint32_t stride2 = 0, uint16_t index3 = 0,
                      uint32_t stride3 = 0) {
    uint32_t elements = index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3;
    return {static_cast<int32_t>(elements * sizeof(T))};
}

}  // namespace Reg

namespace MicroAPI = Reg;

// Two traits of the library's own, which its examples use.
inline constexpr Reg::CastTrait layoutZMrgZ = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN,
                                               Reg::MaskMergeMode::ZEROING, RoundMode::UNKNOWN};
inline constexpr Reg::CastTrait LayoutZMrgZRndRSatNS = {
    Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

template <auto function, typename... Arguments>
void VF_CALL(Arguments&&... arguments) {
    perfmodel::VectorScope scope(nullptr);
    function(arguments...);
}

}  // namespace AscendC

template <auto function, typename... Arguments>
void asc_vf_call(Arguments&&... arguments) {
    AscendC::VF_CALL<function>(arguments...);
}

namespace perfmodel {

// The name of the type of a register's lanes.
template <typename R>
inline constexpr const char* kLaneName = kTypeName<typename R::ActualT>;
template <>
inline constexpr const char* kLaneName<AscendC::Reg::MaskReg> = "bit";

}  // namespace perfmodel
