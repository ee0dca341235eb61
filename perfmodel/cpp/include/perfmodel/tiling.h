// How a kernel gets its tiling. source.py finds the marks in the preprocessed text.
#pragma once

#include "launch.h"

namespace perfmodel {

// A board has the tiling at hand when the kernel starts, so reading it takes no instructions.
template <typename T>
void FetchTiling(T& tiling, const void* source, size_t offset = 0, PERFMODEL_SITE) {
    AskBytes(&tiling, sizeof(T), site, "tiling", reinterpret_cast<uint64_t>(source) + offset,
             sizeof(T));
}

}  // namespace perfmodel

// The vendor's compiler has this, to make a constant of a tiling's bytes.
template <typename T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
    struct {
        uint8_t items[sizeof(T)];
    } copy{};
    for (size_t i = 0; i < sizeof(T); ++i) {
        copy.items[i] = bytes[i];
    }
    return __builtin_bit_cast(T, copy);
}

#define REGISTER_TILING_DEFAULT(...) __perfmodel_registered__(__VA_ARGS__)
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING

#define GET_TILING_DATA(name, source) \
    __perfmodel_tiling__ name;        \
    ::perfmodel::FetchTiling(name, source)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, source) \
    __perfmodel_fetched__(Struct) Struct name;            \
    ::perfmodel::FetchTiling(name, source)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, source)  \
    GET_TILING_DATA_WITH_STRUCT(Struct, name##_bytes, source); \
    Struct* name = &name##_bytes
#define GET_TILING_DATA_MEMBER(Struct, member, name, source)     \
    __perfmodel_fetched__(Struct) decltype(Struct::member) name; \
    ::perfmodel::FetchTiling(name, source, offsetof(Struct, member))

// Keys are compared as the kernel runs, so one build serves them all.
#define TILING_KEY_VAR ::perfmodel::tilingKey
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
