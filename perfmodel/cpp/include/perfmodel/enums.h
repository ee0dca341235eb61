// The enumerations and constants. Those that `asc` has too are numbered as there.
#pragma once

#include "wire.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7,
    PERFMODEL_ANY_EVENT = 0x7FFFFFFF
};

namespace AscendC {

enum class TPosition : int32_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    C2PIPE2GM,
    C2PIPE2LOCAL,
    MAX
};
using QuePosition = TPosition;

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

enum class HardEvent : uint8_t {
    MTE2_MTE1,
    MTE1_MTE2,
    MTE1_M,
    M_MTE1,
    MTE2_V,
    V_MTE2,
    MTE3_V,
    V_MTE3,
    M_V,
    V_M,
    V_V,
    MTE3_MTE1,
    MTE1_MTE3,
    MTE1_V,
    MTE2_M,
    M_MTE2,
    V_MTE1,
    M_FIX,
    FIX_M,
    MTE3_MTE2,
    MTE2_MTE3,
    S_V,
    V_S,
    S_MTE2,
    MTE2_S,
    S_MTE3,
    MTE3_S,
    MTE2_FIX,
    FIX_MTE2,
    FIX_S,
    M_S,
    FIX_MTE3,
    MTE1_FIX,
    FIX_MTE1,
    FIX_FIX
};

enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    UNKNOWN = 0xFF
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class MaskMode : uint8_t { NORMAL, COUNTER };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class MemDsbT { ALL, DDR, UB, SEQ };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

using TEventID = int8_t;

inline constexpr uint16_t ONE_BLK_SIZE = 32;
inline constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
inline constexpr uint8_t ONE_REPEAT_FLOAT_SIZE = 64;
inline constexpr uint8_t ONE_REPEAT_HALF_SIZE = 128;
inline constexpr uint8_t ONE_BYTE_BIT_SIZE = 8;
inline constexpr uint8_t MAX_REPEAT_TIMES = 255;
inline constexpr int32_t DEFAULT_BLK_NUM = 8;
inline constexpr uint8_t DEFAULT_BLK_STRIDE = 1;
inline constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
inline constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
inline constexpr int32_t DEFAULT_C0_SIZE = 32;
inline constexpr int32_t BLOCK_CUBE = 16;
inline constexpr int32_t B16_BYTE_SIZE = 2;
inline constexpr int32_t B32_BYTE_SIZE = 4;
inline constexpr uint32_t B16_DATA_NUM_PER_BLOCK = 16;
inline constexpr uint32_t B32_DATA_NUM_PER_BLOCK = 8;
inline constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
inline constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
inline constexpr uint64_t MASK_PLACEHOLDER = 0;
inline constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
inline constexpr uint64_t FULL_MASK = ~uint64_t{0};
inline constexpr uint32_t VECTOR_REG_WIDTH = 256;
inline constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
inline constexpr int32_t K_MAX_DIM = 8;
// Internal to the vendor's library, but kernels have come to use them.
inline constexpr float PI = 3.14159265358979323846f;
inline constexpr uint32_t TWO = 2;

}  // namespace AscendC

namespace perfmodel {
PERFMODEL_ENUM(pipe_t, "PipeID")
PERFMODEL_ENUM(AscendC::TPosition, "TPosition")
PERFMODEL_ENUM(AscendC::HardEvent, "HardEvent")
PERFMODEL_ENUM(AscendC::RoundMode, "RoundMode")
PERFMODEL_ENUM(AscendC::CMPMODE, "CMPMODE")
PERFMODEL_ENUM(AscendC::SELMODE, "SelMode")
PERFMODEL_ENUM(AscendC::MaskMode, "MaskMode")
PERFMODEL_ENUM(AscendC::ReduceOrder, "ReduceOrder")
PERFMODEL_ENUM(AscendC::MemDsbT, "MemDsbT")
PERFMODEL_ENUM(AscendC::Hardware, "Hardware")
PERFMODEL_ENUM(AscendC::CacheLine, "CacheLine")
PERFMODEL_ENUM(AscendC::DcciDst, "DcciDst")
}  // namespace perfmodel
