// The block's place in the launch, and what the scalar unit computes as plain C++.
#pragma once

#include <tuple>

#include "enums.h"
#include "launch.h"

namespace perfmodel {

// A string, and the line of the call that it is the first argument of.
struct Format {
    Format(const char* text, PERFMODEL_SITE) : text(text), site(site) {}
    const char* text;
    Site site;
};

template <typename T>
auto Printable(T value) {
    if constexpr (std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>) {
        return static_cast<double>(value);
    } else {
        if constexpr (std::is_convertible_v<T, const char*>) {
            RequireOffChip("printf of a string in GM or UB, after the line below,", value);
        }
        return value;
    }
}

}  // namespace perfmodel

namespace AscendC {

inline int64_t GetBlockIdx() { return block_idx * perfmodel::subBlocks + perfmodel::subBlock; }
inline int64_t GetBlockNum() { return block_num; }
inline int64_t GetSubBlockIdx() { return perfmodel::subBlock; }
inline int64_t GetSubBlockNum() { return perfmodel::subBlocks; }
inline int64_t GetTaskRatio() { return perfmodel::subBlocks; }
inline int64_t GetTaskRation() { return perfmodel::subBlocks; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline void Trap(PERFMODEL_SITE) { perfmodel::Call(site, "trap"); }

inline void InitSocState(PERFMODEL_SITE) { perfmodel::Call(site, "init_soc_state"); }
// The model has no instruction cache to fill.
inline void ICachePreLoad(int64_t) {}

// The vendor's library keeps the first 16 MiB of a workspace for itself.
inline constexpr uint32_t RESERVED_WORKSPACE = 16 * 1024 * 1024;
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace + RESERVED_WORKSPACE; }
inline void SetSysWorkspace(uint8_t* workspace) { perfmodel::systemWorkspace = workspace; }
inline void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }

template <typename... Values>
void printf(perfmodel::Format format, Values... values) {
    if (perfmodel::isBlock) {
        perfmodel::Print(format.site, format.text, perfmodel::Printable(values)...);
    } else {  // host code, where `using namespace AscendC` has hidden the C library's
        __builtin_printf(format.text, perfmodel::Printable(values)...);
    }
}
template <typename... Values>
void PRINTF(perfmodel::Format format, Values... values) {
    printf(format, values...);
}

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }

template <typename From, typename To, RoundMode mode>
To ScalarCast(From value, PERFMODEL_SITE) {
    return perfmodel::Ask<To>(site, "scalar_cast", value, perfmodel::Type<To>(), mode);
}
template <typename From, typename To, RoundMode mode>
To Cast(From value, PERFMODEL_SITE) {
    return ScalarCast<From, To, mode>(value, site);
}

template <int bit>
int64_t GetBitCount(uint64_t value) {
    return __builtin_popcountll(bit ? value : ~value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value) {
    return __builtin_ffsll(bit ? value : ~value) - 1;
}
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
    return GetBitCount<bit>(value);
}
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
    return GetSFFValue<bit>(value);
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

inline int64_t CountBitsCntSameAsSignBit(int64_t value, PERFMODEL_SITE) {
    return perfmodel::Ask<int64_t>(site, "count_bits_cnt_same_as_sign_bit", value);
}

template <typename A, typename B>
struct IsSameType : std::is_same<A, B> {};
template <bool condition, typename A, typename B>
struct Conditional : std::conditional<condition, A, B> {};
template <typename T, typename... Choices>
constexpr bool SupportType() {
    return (std::is_same_v<T, Choices> || ...);
}

namespace Std {
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_pointer;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_pointer_t;
using std::add_rvalue_reference, std::add_rvalue_reference_t, std::add_volatile;
using std::add_volatile_t, std::is_array, std::is_const, std::is_pointer, std::is_reference;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::forward, std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element,
    std::tuple_size, std::tuple_size_v;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_integral, std::is_integral_v, std::is_same, std::is_same_v;
using std::is_void, std::remove_const, std::remove_cv, std::remove_pointer;
using std::remove_reference, std::remove_volatile, std::remove_volatile_t;
template <typename T>
struct is_floating_point
    : bool_constant<std::is_floating_point_v<T> || std::is_same_v<std::remove_cv_t<T>, half>> {};
using std::remove_const_t, std::remove_cv_t, std::remove_pointer_t, std::remove_reference_t;
template <typename T, typename... Choices>
inline constexpr bool is_one_of_v = SupportType<T, Choices...>();
template <typename...>
inline constexpr bool always_false_v = false;
template <typename A, typename B>
constexpr A min(A a, B b) {
    return a < b ? a : b;
}
template <typename A, typename B>
constexpr A max(A a, B b) {
    return a > b ? a : b;
}
}  // namespace Std

}  // namespace AscendC

inline uint8_t* GetSysWorkSpacePtr() { return perfmodel::systemWorkspace; }

namespace AscendC {
using ::GetSysWorkSpacePtr;
}
