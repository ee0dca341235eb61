// Element types, and the names that the model knows them by.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

using half = _Float16;
using float16_t = half;
using float32_t = float;

namespace perfmodel {

template <typename To, typename From>
constexpr To BitCast(From from) {
    return __builtin_bit_cast(To, from);
}

template <typename T>
inline constexpr bool kIsNumber = std::is_arithmetic_v<T> || std::is_same_v<T, half>;

// A type that kernels move and convert with Cast, and that the scalar unit has no arithmetic for.
template <typename Tag>
struct Opaque {
    uint8_t bits;
};

}  // namespace perfmodel

// The upper half of a float. Arithmetic goes through float.
struct bfloat16_t {
    bfloat16_t() = default;
    template <typename T, std::enable_if_t<perfmodel::kIsNumber<T>, bool> = true>
    constexpr bfloat16_t(T value) : bits(Rounded(static_cast<float>(value))) {}
    constexpr operator float() const { return perfmodel::BitCast<float>(uint32_t{bits} << 16); }
    bfloat16_t& operator+=(float other) { return *this = *this + other; }
    bfloat16_t& operator-=(float other) { return *this = *this - other; }
    bfloat16_t& operator*=(float other) { return *this = *this * other; }
    bfloat16_t& operator/=(float other) { return *this = *this / other; }

    uint16_t bits;

private:
    // To nearest, ties to even. Rounding a NaN's payload could carry it into the sign.
    static constexpr uint16_t Rounded(float value) {
        uint32_t wide = perfmodel::BitCast<uint32_t>(value);
        return value != value ? wide >> 16 | 0x40 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
    }
};

using fp8_e4m3fn_t = perfmodel::Opaque<struct Float8E4M3>;
using fp8_e5m2_t = perfmodel::Opaque<struct Float8E5M2>;
using fp8_e8m0_t = perfmodel::Opaque<struct Float8E8M0>;
using hifloat8_t = perfmodel::Opaque<struct HiFloat8>;
using fp4x2_e2m1_t = perfmodel::Opaque<struct Float4E2M1>;
using fp4x2_e1m2_t = perfmodel::Opaque<struct Float4E1M2>;
using int4x2_t = perfmodel::Opaque<struct Int4Pair>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;

namespace AscendC {
using int4b_t = perfmodel::Opaque<struct Int4>;
}

namespace perfmodel {

constexpr const char* IntegerName(size_t bytes, bool isSigned) {
    switch (bytes) {
        case 1:
            return isSigned ? "int8" : "uint8";
        case 2:
            return isSigned ? "int16" : "uint16";
        case 4:
            return isSigned ? "int32" : "uint32";
        case 8:
            return isSigned ? "int64" : "uint64";
        default:
            return "struct";
    }
}

// A kernel's own small struct is moved as the unsigned integer of its size.
template <typename T>
inline constexpr const char* kTypeName = IntegerName(sizeof(T), std::is_signed_v<T>);
template <typename T>
inline constexpr const char* kTypeName<const T> = kTypeName<T>;

#define PERFMODEL_TYPE_NAME(Type, name) \
    template <>                         \
    inline constexpr const char* kTypeName<Type> = name;
PERFMODEL_TYPE_NAME(bool, "bool")
PERFMODEL_TYPE_NAME(half, "float16")
PERFMODEL_TYPE_NAME(float, "float32")
PERFMODEL_TYPE_NAME(double, "float64")
PERFMODEL_TYPE_NAME(bfloat16_t, "bfloat16")
PERFMODEL_TYPE_NAME(fp8_e4m3fn_t, "float8_e4m3fn")
PERFMODEL_TYPE_NAME(fp8_e5m2_t, "float8_e5m2")
PERFMODEL_TYPE_NAME(fp8_e8m0_t, "float8_e8m0")
PERFMODEL_TYPE_NAME(hifloat8_t, "hifloat8")
PERFMODEL_TYPE_NAME(fp4x2_e2m1_t, "float4_e2m1")
PERFMODEL_TYPE_NAME(fp4x2_e1m2_t, "float4_e1m2")
PERFMODEL_TYPE_NAME(AscendC::int4b_t, "int4b_t")
#undef PERFMODEL_TYPE_NAME

template <typename T>
constexpr uint64_t BytesOf(uint64_t elements) {
    return std::is_same_v<T, AscendC::int4b_t> ? elements / 2 : elements * sizeof(T);
}

// As a parameter's type: a number that is converted to T, and takes no part in deducing it.
template <typename T>
using Scalar = std::enable_if_t<true, T>;

}  // namespace perfmodel
