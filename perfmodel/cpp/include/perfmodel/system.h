// What a kernel can ask of, or tell, the system around it.
#pragma once

#include "enums.h"
#include "extremes.h"

namespace AscendC {

// As in the vendor's code, it is 0 on a chip without vector registers.
#if __NPU_ARCH__ == 3510
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
#else
constexpr uint32_t GetVecLen() { return 0; }
#endif
// It is smaller only beside SIMT code, which is refused.
inline uint32_t GetRuntimeUBSize() { return GetUBSizeInBytes(); }

inline int64_t GetSystemCycle(PERFMODEL_SITE) { return perfmodel::Call(site, "clock"), 0; }

// The model's NDDMA has no cache to invalidate.
inline void NdDmaDci() {}

// These act only between kernels that the vendor's graph compiler has fused into one.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_MTE3>
void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

}  // namespace AscendC
