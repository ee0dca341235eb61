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

}  // namespace perfmodel

// A kernel's calls of the C library's functions are renamed to these, which the model can see.
void* perfmodel_memcpy(void* to, const void* from, size_t bytes);
void* perfmodel_memmove(void* to, const void* from, size_t bytes);
int perfmodel_memcmp(const void* left, const void* right, size_t bytes);
void* perfmodel_memset(void* to, int value, size_t bytes);
