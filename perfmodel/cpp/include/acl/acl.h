// The host's calls for devices, streams and memory. program.py answers. There is one device, and a
// launch has finished by the time that it returns, so most of them have nothing to do.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perfmodel/memory.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

inline constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_RT_SUCCESS = 0;

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST,
    ACL_MEM_MALLOC_HUGE_ONLY,
    ACL_MEM_MALLOC_NORMAL_ONLY
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE
};

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) {
    return *context = context, ACL_SUCCESS;
}
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return *stream = stream, ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }

inline float aclFloat16ToFloat(aclFloat16 value) { return perfmodel::BitCast<half>(value); }
inline aclFloat16 aclFloatToFloat16(float value) {
    return perfmodel::BitCast<aclFloat16>(static_cast<half>(value));
}

inline aclError aclrtMallocHost(void** pointer, size_t bytes) {
    return *pointer = malloc(bytes), ACL_SUCCESS;
}
inline aclError aclrtFreeHost(void* pointer) { return free(pointer), ACL_SUCCESS; }

inline aclError aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy, PERFMODEL_SITE) {
    *pointer = reinterpret_cast<void*>(perfmodel::Ask<uint64_t>(site, "allocate", bytes));
    return ACL_SUCCESS;
}

inline aclError aclrtFree(void* pointer, PERFMODEL_SITE) {
    perfmodel::Call(site, "free", reinterpret_cast<uint64_t>(pointer));
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void* dst, size_t capacity, const void* src, size_t bytes,
                            aclrtMemcpyKind kind, PERFMODEL_SITE) {
    uint64_t to = reinterpret_cast<uint64_t>(dst), from = reinterpret_cast<uint64_t>(src);
    perfmodel::Ask<bool>(site, "check_copy", to, capacity, from, bytes, static_cast<int>(kind));
    if (kind == ACL_MEMCPY_HOST_TO_HOST) {
        memmove(dst, src, bytes);
    } else if (kind == ACL_MEMCPY_HOST_TO_DEVICE) {
        perfmodel::Call(site, "write", to, perfmodel::Bytes{src, bytes});
    } else if (kind == ACL_MEMCPY_DEVICE_TO_HOST) {
        perfmodel::AskBytes(dst, bytes, site, "read", from, bytes);
    } else {
        perfmodel::Call(site, "move", to, from, bytes);
    }
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpyAsync(void* dst, size_t capacity, const void* src, size_t bytes,
                                 aclrtMemcpyKind kind, aclrtStream, PERFMODEL_SITE) {
    return aclrtMemcpy(dst, capacity, src, bytes, kind, site);
}

inline aclError aclrtMemset(void* dst, size_t, int32_t value, size_t bytes, PERFMODEL_SITE) {
    if (perfmodel::IsOnChip(dst)) {
        perfmodel::Call(site, "fill", reinterpret_cast<uint64_t>(dst), static_cast<uint8_t>(value),
                        bytes);
    } else {
        memset(dst, value, bytes);
    }
    return ACL_SUCCESS;
}
