// GM and UB as the kernel's pointers see them. windows.py has the same figures.
//
// Each has a wide window of reserved addresses with its bytes in the middle, so that arithmetic on
// pointers just works, and a stray one still tells which argument it came from. The model holds
// the bytes: a raw load fetches them just in time, and a raw store is passed on.
#pragma once

#include "wire.h"

namespace perfmodel {

inline constexpr uint64_t kFirstWindow = uint64_t{1} << 45;
inline constexpr int kWindowBits = 37;
inline constexpr uint64_t kWindows = 128;
// UB's address 0, in the first window. Narrowed to 32 bits, a pointer is its address in UB.
inline constexpr uint64_t kUnifiedBuffer = kFirstWindow + (uint64_t{1} << (kWindowBits - 1));

inline bool IsOnChip(const void* pointer) {
    return (reinterpret_cast<uint64_t>(pointer) - kFirstWindow) >> kWindowBits < kWindows;
}

// While one of these lives, raw accesses touch only this process's copy of the bytes, and are no
// instructions. The "peek" adapter brings that copy up to date.
class Unobserved {
public:
    Unobserved();
    ~Unobserved();
    Unobserved(const Unobserved&) = delete;
};

// A pointer, as an asc.GlobalAddress.
template <typename T>
struct Pointer {
    const T* address;
};
template <typename T>
Pointer(const T*) -> Pointer<T>;

template <typename T>
void Put(Message& message, Pointer<T> pointer) {
    message.Operand("pointer", kTypeName<T>, reinterpret_cast<uint64_t>(pointer.address));
}

// Code that was compiled without the hooks would find stale bytes behind such a pointer.
template <typename T>
void RequireOffChip(const char* refused, T argument) {
    if constexpr (std::is_pointer_v<T>) {
        if (IsOnChip(reinterpret_cast<const void*>(reinterpret_cast<uint64_t>(argument)))) {
            Refuse(LastSite(), refused);
        }
    }
}

}  // namespace perfmodel

// A kernel's calls of the C library's functions are renamed to these, which the model can see.
void* perfmodel_memcpy(void* to, const void* from, size_t bytes);
void* perfmodel_memmove(void* to, const void* from, size_t bytes);
int perfmodel_memcmp(const void* left, const void* right, size_t bytes);
void* perfmodel_memset(void* to, int value, size_t bytes);

// Its other functions of bytes and strings are refused on GM and UB. harness.py has the same list.
#define PERFMODEL_OFF_CHIP(name)                                                                  \
    template <typename... Arguments>                                                              \
    auto perfmodel_##name(Arguments... arguments) {                                               \
        (perfmodel::RequireOffChip(#name " on GM or UB, after the line below,", arguments), ...); \
        return __builtin_##name(arguments...);                                                    \
    }
PERFMODEL_OFF_CHIP(mempcpy)
PERFMODEL_OFF_CHIP(memchr)
PERFMODEL_OFF_CHIP(bcopy)
PERFMODEL_OFF_CHIP(bzero)
PERFMODEL_OFF_CHIP(bcmp)
PERFMODEL_OFF_CHIP(strlen)
PERFMODEL_OFF_CHIP(strcmp)
PERFMODEL_OFF_CHIP(strncmp)
PERFMODEL_OFF_CHIP(strcpy)
PERFMODEL_OFF_CHIP(strncpy)
PERFMODEL_OFF_CHIP(strcat)
PERFMODEL_OFF_CHIP(strncat)
PERFMODEL_OFF_CHIP(strchr)
PERFMODEL_OFF_CHIP(strrchr)
PERFMODEL_OFF_CHIP(strstr)
PERFMODEL_OFF_CHIP(strspn)
PERFMODEL_OFF_CHIP(strcspn)
PERFMODEL_OFF_CHIP(strpbrk)
PERFMODEL_OFF_CHIP(strcasecmp)
PERFMODEL_OFF_CHIP(strncasecmp)
PERFMODEL_OFF_CHIP(strdup)
PERFMODEL_OFF_CHIP(strndup)
