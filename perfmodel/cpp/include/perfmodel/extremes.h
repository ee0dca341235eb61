// The extremes of each type, and the size of UB that kernels may count on.
#pragma once

#include "lanewise.h"

namespace perfmodel {

// How a type's extremes are written in bits. Those of a float follow from its fraction's length.
template <typename T>
struct Extremes {
    using Bits = std::conditional_t<sizeof(T) == 1, uint8_t,
                                    std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>;
    static_assert(sizeof(T) == sizeof(Bits), "NumericLimits takes types of up to 32 bits");
    static constexpr bool isFloat = !std::is_integral_v<T>;
    static constexpr uint32_t sign = std::is_unsigned_v<T> ? 0 : 1u << (8 * sizeof(T) - 1);
    static constexpr uint32_t leastNormal = 1u << (sizeof(T) == 4            ? 23
                                                   : std::is_same_v<T, half> ? 10
                                                                             : 7);
    static constexpr uint32_t infinity = sign - leastNormal;
    static constexpr uint32_t most = isFloat ? infinity - 1 : sign - 1;
    static constexpr T Of(uint32_t bits) { return BitCast<T>(static_cast<Bits>(bits)); }
};

}  // namespace perfmodel

namespace AscendC {

template <typename T>
class NumericLimits {
    using In = perfmodel::Extremes<T>;

public:
#define PERFMODEL_LIMIT(Name, isDefined, bits)                                    \
    static constexpr T Name() {                                                   \
        static_assert(isDefined, "only a float has NumericLimits::" #Name);       \
        return In::Of(bits);                                                      \
    }                                                                             \
    static void Name(const LocalTensor<T>& dst, uint32_t count, PERFMODEL_SITE) { \
        Duplicate(dst, Name(), count, site);                                      \
    }
    PERFMODEL_LIMIT(Max, true, In::most)
    PERFMODEL_LIMIT(Lowest, true, In::isFloat ? In::sign | In::most : In::sign)
    PERFMODEL_LIMIT(Min, true, In::isFloat ? In::leastNormal : In::sign)
    PERFMODEL_LIMIT(Infinity, In::isFloat, In::infinity)
    PERFMODEL_LIMIT(NegativeInfinity, In::isFloat, In::sign | In::infinity)
    PERFMODEL_LIMIT(QuietNaN, In::isFloat, In::infinity | In::leastNormal / 2)
    PERFMODEL_LIMIT(SignalingNaN, In::isFloat, In::infinity | In::leastNormal / 4)
    PERFMODEL_LIMIT(DeNormMin, In::isFloat, 1)
#undef PERFMODEL_LIMIT
};

inline constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;

// These are constants of the vendor's headers, and do not follow a chip file of the user's.
#if __NPU_ARCH__ == 3510
inline constexpr uint32_t TOTAL_UB_SIZE = 248 * 1024;
inline constexpr int32_t TOTAL_VEC_LOCAL_SIZE = 248 * 1024;
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
#else
inline constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024;
inline constexpr int32_t TOTAL_VEC_LOCAL_SIZE = 184 * 1024;
constexpr uint32_t GetUBSizeInBytes() { return 0; }  // as the vendor's does before the 950
#endif

}  // namespace AscendC
