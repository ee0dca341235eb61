// Raw loads and stores. The kernel is compiled with -fsanitize=thread, which puts a call before
// each access to memory, and is linked with these functions in place of the sanitizer's.
#include <string.h>
#include <sys/mman.h>

#include "runtime.h"

namespace perfmodel {
namespace {

bool isConstant[kWindows];
int unobserved;

// A store is announced before it is made, so its bytes can be passed on only later.
struct {
    uint64_t address;
    size_t bytes;
    bool mayBePassed;
} store;

uint64_t WindowOf(uint64_t address) { return (address - kFirstWindow) >> kWindowBits; }

void* At(uint64_t address) { return reinterpret_cast<void*>(address); }

inline void Load(const void* pointer, size_t bytes) {
    uint64_t address = reinterpret_cast<uint64_t>(pointer), window = WindowOf(address);
    if (window >= kWindows || isConstant[window] || unobserved || !bytes) {
        return;
    }
    // The copy of a struct announces its store, then its load, and only then moves the bytes. So
    // one load may pass the store before it, unless it reads the same bytes.
    auto waiting = store;
    bool isApart = address + bytes <= store.address || store.address + store.bytes <= address;
    bool passes = store.bytes && store.mayBePassed && isApart;
    if (passes) {
        store.bytes = 0;
    }
    AskBytes(At(address), bytes, LastSite(), "load", address, bytes);
    if (passes) {
        store = {waiting.address, waiting.bytes, false};
    }
}

inline void Store(void* pointer, size_t bytes) {
    uint64_t address = reinterpret_cast<uint64_t>(pointer);
    if (WindowOf(address) >= kWindows || unobserved || !bytes) {
        return;
    }
    // A store to a bit field, or of a struct to itself, keeps some of what was there.
    AskBytes(pointer, bytes, LastSite(), "peek", address, bytes);
    store = {address, bytes, true};
}

}  // namespace

void ReserveWindows() {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* first = At(kFirstWindow);
    if (mmap(first, kWindows << kWindowBits, PROT_READ | PROT_WRITE, flags, -1, 0) != first) {
        Call(Site(), "no_addresses");
        AwaitEnd();
    }
}

void HoldConstant(uint64_t address, size_t bytes) {
    AskBytes(At(address), bytes, Site(), "constant", address);
    isConstant[WindowOf(address)] = true;
}

void SettleStore() {
    if (size_t bytes = store.bytes) {
        store.bytes = 0;
        Call(LastSite(), "store", store.address, Bytes{At(store.address), bytes});
    }
}

Unobserved::Unobserved() {
    SettleStore();
    ++unobserved;
}

Unobserved::~Unobserved() { --unobserved; }

}  // namespace perfmodel

void* perfmodel_memmove(void* to, const void* from, size_t bytes) {
    perfmodel::Load(from, bytes);
    perfmodel::Store(to, bytes);
    return memmove(to, from, bytes);
}

void* perfmodel_memcpy(void* to, const void* from, size_t bytes) {
    return perfmodel_memmove(to, from, bytes);
}

int perfmodel_memcmp(const void* left, const void* right, size_t bytes) {
    perfmodel::Load(left, bytes);
    perfmodel::Load(right, bytes);
    return memcmp(left, right, bytes);
}

void* perfmodel_memset(void* to, int value, size_t bytes) {
    perfmodel::Store(to, bytes);
    return memset(to, value, bytes);
}

#define HOOKS(bytes)                                                            \
    void __tsan_read##bytes(void* at) { perfmodel::Load(at, bytes); }           \
    void __tsan_write##bytes(void* at) { perfmodel::Store(at, bytes); }         \
    void __tsan_unaligned_read##bytes(void* at) { perfmodel::Load(at, bytes); } \
    void __tsan_unaligned_write##bytes(void* at) { perfmodel::Store(at, bytes); }

// The standard library's headers count references with atomics. There is only one thread.
#define ATOMIC_HOOKS(bits)                                                                   \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* at, int) { return *at; }       \
    void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int) {        \
        *at = value;                                                                         \
    }                                                                                        \
    uint##bits##_t __tsan_atomic##bits##_fetch_add(uint##bits##_t* at, uint##bits##_t value, \
                                                   int) {                                    \
        return (*at += value) - value;                                                       \
    }

extern "C" {
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)
void __tsan_read_range(void* at, size_t bytes) { perfmodel::Load(at, bytes); }
void __tsan_write_range(void* at, size_t bytes) { perfmodel::Store(at, bytes); }
void* __tsan_memcpy(void* to, const void* from, size_t bytes) {
    return perfmodel_memmove(to, from, bytes);
}
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
    return perfmodel_memmove(to, from, bytes);
}
void* __tsan_memset(void* to, int value, size_t bytes) {
    return perfmodel_memset(to, value, bytes);
}
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
}
