// Flags, barriers, and order between cores.
#pragma once

#include "tensors.h"

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_flag", event, id);
}
template <HardEvent event>
void WaitFlag(int32_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "wait_flag", event, id);
}
template <pipe_t pipe>
void PipeBarrier(PERFMODEL_SITE) {
    perfmodel::Call(site, "pipe_barrier", pipe);
}

template <pipe_t from, pipe_t to>
class TQueSync {
public:
    void SetFlag(TEventID id, PERFMODEL_SITE) {
        perfmodel::Call(site, "set_flag_between", from, to, id);
    }
    void WaitFlag(TEventID id, PERFMODEL_SITE) {
        perfmodel::Call(site, "wait_flag_between", from, to, id);
    }
};

template <bool isAIVOnly = true>
void SyncAll(PERFMODEL_SITE) {
    perfmodel::Call(site, "sync_all", perfmodel::Named{"is_aiv_only", isAIVOnly});
}
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>& ubWorkspace,
             int32_t usedCores = 0, PERFMODEL_SITE) {
    perfmodel::Call(site, "sync_all", gmWorkspace, ubWorkspace, usedCores, isAIVOnly);
}

#define PERFMODEL_WORKSPACES const GlobalTensor<int32_t>&gm, const LocalTensor<int32_t>&ub
template <bool isAIVOnly = true>
void IBSet(PERFMODEL_WORKSPACES, int32_t blockIdx, int32_t eventID, PERFMODEL_SITE) {
    perfmodel::Call(site, "ib_set", gm, ub, blockIdx, eventID, isAIVOnly);
}
template <bool isAIVOnly = true>
void IBWait(PERFMODEL_WORKSPACES, int32_t blockIdx, int32_t eventID, PERFMODEL_SITE) {
    perfmodel::Call(site, "ib_wait", gm, ub, blockIdx, eventID, isAIVOnly);
}
inline void InitDetermineComputeWorkspace(PERFMODEL_WORKSPACES, PERFMODEL_SITE) {
    perfmodel::Call(site, "init_determine_compute_workspace", gm, ub);
}
inline void WaitPreBlock(PERFMODEL_WORKSPACES, PERFMODEL_SITE) {
    perfmodel::Call(site, "wait_pre_block", gm, ub);
}
inline void NotifyNextBlock(PERFMODEL_WORKSPACES, PERFMODEL_SITE) {
    perfmodel::Call(site, "notify_next_block", gm, ub);
}
#undef PERFMODEL_WORKSPACES

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "cross_core_set_flag", id, mode, pipe);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "cross_core_wait_flag", id, mode, pipe);
}

template <MemDsbT memory>
void DataSyncBarrier(PERFMODEL_SITE) {
    perfmodel::Call(site, "data_sync_barrier", memory);
}

using MutexID = uint8_t;

class Mutex {
public:
    template <pipe_t pipe>
    static void Lock(MutexID id, PERFMODEL_SITE) {
        perfmodel::Call(site, "Mutex.lock", pipe, id);
    }
    template <pipe_t pipe>
    static void Unlock(MutexID id, PERFMODEL_SITE) {
        perfmodel::Call(site, "Mutex.unlock", pipe, id);
    }
};

inline MutexID AllocMutexID(PERFMODEL_SITE) {
    return perfmodel::Ask<MutexID>(site, "alloc_mutex_id");
}
inline void ReleaseMutexID(MutexID id, PERFMODEL_SITE) {
    perfmodel::Call(site, "release_mutex_id", id);
}

template <typename T, CacheLine lines, DcciDst target = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, PERFMODEL_SITE) {
    perfmodel::Call(site, "data_cache_clean_and_invalid", lines, perfmodel::Named{"dst", dst},
                    perfmodel::Named{"dcci_dst", target});
}

}  // namespace AscendC

inline void pipe_barrier(pipe_t pipe, PERFMODEL_SITE) {
    perfmodel::Call(site, "pipe_barrier", pipe);
}
inline void set_flag(pipe_t from, pipe_t to, int32_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "set_flag_between", from, to, id);
}
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, PERFMODEL_SITE) {
    perfmodel::Call(site, "wait_flag_between", from, to, id);
}
