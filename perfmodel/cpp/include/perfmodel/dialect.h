// The keywords, macros and global names that the vendor's compiler provides.
#pragma once

#include "launch.h"

// Marks for source.py, which finds them in the preprocessed text and takes them out.
#define __global__ __perfmodel_entry__
#define __vector__ __perfmodel_cores__(0, 1)
#define __cube__ __perfmodel_cores__(1, 0)
#define __mix__(...) __perfmodel_cores__(__VA_ARGS__)
#define KERNEL_TASK_TYPE(key, type) __perfmodel_task__(key, type)
#define KERNEL_TASK_TYPE_DEFAULT(type) __perfmodel_task__(default, type)

#define __aicore__
#define __host__
#define __host_aicore__
// harness.py points the parameter that has this mark past the system's part of the workspace.
#define __kfc_workspace__ __perfmodel_workspace__
#define __gm__
#define __ubuf__
#define __local_mem__
// harness.py puts a VectorScope in each function that has this mark.
#define __simd_vf__ __perfmodel_vector_function__
#define __simd_callee__
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __sync_alias__
#define __sync_noalias__
#define __schedmode__(...)
#define __BLOCK_LOCAL__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))

// A board's build drops ASSERT, and so kernels write conditions in it that would not compile.
#define ASSERT(...)
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::perfmodel::Call(::perfmodel::Site(), "assertion_failed", #condition))
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#define ENABLE_PRINTF()
#define assert(...) ascendc_assert(__VA_ARGS__)

// The numbers of the types, as in ORIG_DTYPE_X.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_BF16 27
#define DT_INT4 29
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36

namespace AscendC {
inline constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
}

// A mixed kernel is built once for each kind of core. A whole program is one process, so there
// the kind is a variable, as it is in the vendor's own builds for a CPU.
#if defined(PERFMODEL_EITHER_CORE)
#define g_coreType (::perfmodel::isCube ? AscendC::AIC : AscendC::AIV)
#define PERFMODEL_IF(condition) (condition)
#else
#if defined(__DAV_CUBE__)
inline constexpr int32_t g_coreType = AscendC::AIC;
#else
inline constexpr int32_t g_coreType = AscendC::AIV;
#endif
#define PERFMODEL_IF(condition) constexpr(condition)
#endif
#define ASCEND_IS_AIV PERFMODEL_IF(g_coreType == AscendC::AIV)
#define ASCEND_IS_AIC PERFMODEL_IF(g_coreType == AscendC::AIC)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
inline int64_t get_subblockid() { return perfmodel::subBlock; }
inline int64_t get_subblockdim() { return perfmodel::subBlocks; }
constexpr uint64_t sbitset0(uint64_t bits, int64_t place) { return bits & ~(uint64_t{1} << place); }
constexpr uint64_t sbitset1(uint64_t bits, int64_t place) { return bits | uint64_t{1} << place; }
inline void trap(PERFMODEL_SITE) { perfmodel::Call(site, "trap"); }

// The built-in scalar functions. Their last parameter makes them the worse match, so that a
// kernel's own functions of these names, and the C library's, are taken where they fit.
template <typename A, typename B, typename... Worse>
constexpr auto min(A a, B b, Worse...) -> std::decay_t<decltype(a < b ? a : b)> {
    return b < a ? b : a;
}
template <typename A, typename B, typename... Worse>
constexpr auto max(A a, B b, Worse...) -> std::decay_t<decltype(a < b ? a : b)> {
    return a < b ? b : a;
}
template <typename T, typename... Worse>
constexpr std::enable_if_t<perfmodel::kIsNumber<T>, T> abs(T value, Worse...) {
    return value < 0 ? -value : value == 0 ? T(0) : value;
}
template <typename T, typename... Worse>
std::enable_if_t<perfmodel::kIsNumber<T>, T> sqrt(T value, Worse...) {
    return static_cast<T>(__builtin_sqrt(static_cast<double>(value)));
}
