// TPipe, and the queues and buffers that it gives UB to. The model makes each at its InitBuffer.
#pragma once

#include "launch.h"
#include "tensors.h"

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
public:
    template <typename T>
    LocalTensor<T> AllocTensor(PERFMODEL_SITE) {
        return Take<T>(site, "alloc_tensor");
    }
    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, PERFMODEL_SITE) {
        tensor = AllocTensor<T>(site);
    }

    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, PERFMODEL_SITE) {
        perfmodel::Call(site, {handle_, "enque"}, tensor);
        return true;
    }
    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T>& tensor, PERFMODEL_SITE) {
        perfmodel::Call(site, {handle_, "enque"}, tensor, from, to);
        return true;
    }

    template <typename T>
    LocalTensor<T> DeQue(PERFMODEL_SITE) {
        return Take<T>(site, "deque");
    }
    template <typename T>
    void DeQue(LocalTensor<T>& tensor, PERFMODEL_SITE) {
        tensor = DeQue<T>(site);
    }
    void DeQue(PERFMODEL_SITE) { DeQue<uint8_t>(site); }
    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(PERFMODEL_SITE) {
        return Take<T>(site, "deque", from, to);
    }

    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, PERFMODEL_SITE) {
        perfmodel::Call(site, {handle_, "free_tensor"}, tensor);
    }
    void FreeAllEvent(PERFMODEL_SITE) { perfmodel::Call(site, {handle_, "free_all_event"}); }

    bool VacantInQue(PERFMODEL_SITE) {
        return perfmodel::Ask<bool>(site, {handle_, "vacant_in_que"});
    }
    bool HasTensorInQue(PERFMODEL_SITE) {
        return perfmodel::Ask<bool>(site, {handle_, "has_tensor_in_que"});
    }
    bool HasIdleBuffer(PERFMODEL_SITE) {
        return perfmodel::Ask<bool>(site, {handle_, "has_idle_buffer"});
    }
    int32_t GetTensorCountInQue(PERFMODEL_SITE) {
        return perfmodel::Ask<int32_t>(site, {handle_, "get_tensor_count_in_que"});
    }

    perfmodel::Handle Created(perfmodel::Site site) {
        return handle_ ? handle_ : handle_ = perfmodel::Keep(site, "new_queue", src, dst, depth);
    }

private:
    template <typename T, typename... Positions>
    LocalTensor<T> Take(perfmodel::Site site, const char* how, Positions... positions) {
        return LocalTensor<T>(perfmodel::View{
            perfmodel::Keep(site, {handle_, how}, perfmodel::Type<T>(), positions...)});
    }

    perfmodel::Handle handle_ = 0;
};

// The two ends of a queue that is declared with one position.
constexpr TPosition QueueSource(TPosition position) {
    switch (position) {
        case TPosition::VECIN:
        case TPosition::A1:
        case TPosition::B1:
        case TPosition::C1:
        case TPosition::TSCM:
            return TPosition::GM;
        case TPosition::A2:
            return TPosition::A1;
        case TPosition::B2:
        case TPosition::C2PIPE2GM:
            return TPosition::B1;
        case TPosition::C2:
            return TPosition::C1;
        default:
            return position;
    }
}
constexpr TPosition QueueTarget(TPosition position) {
    return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<QueueSource(position), QueueTarget(position), depth, mask> {};

template <TPosition source, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<source, TPosition::TSCM, depth, mask>;

template <TPosition position = TPosition::LCM>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get(PERFMODEL_SITE) const {
        return Take<T>(site, "get", perfmodel::Type<T>());
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t count, PERFMODEL_SITE) const {
        return Take<T>(site, "get", perfmodel::Type<T>(), count);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset, PERFMODEL_SITE) const {
        return Take<T>(site, "get_with_offset", count, byteOffset, perfmodel::Type<T>());
    }

    // A TBuf can stand in for a queue, and then orders nothing.
    template <typename T>
    LocalTensor<T> AllocTensor(PERFMODEL_SITE) const {
        return Get<T>(site);
    }
    template <typename T>
    LocalTensor<T> DeQue(PERFMODEL_SITE) const {
        return Get<T>(site);
    }
    template <typename T>
    void EnQue(const LocalTensor<T>&) const {}
    template <typename T>
    void FreeTensor(const LocalTensor<T>&) const {}

    perfmodel::Handle Created(perfmodel::Site site) {
        return handle_ ? handle_ : handle_ = perfmodel::Keep(site, "new_buffer", position);
    }

private:
    template <typename T, typename... Operands>
    LocalTensor<T> Take(perfmodel::Site site, const char* how, Operands... operands) const {
        return LocalTensor<T>(perfmodel::View{perfmodel::Keep(site, {handle_, how}, operands...)});
    }

    perfmodel::Handle handle_ = 0;
};

class TPipe;

}  // namespace AscendC

namespace perfmodel {

inline AscendC::TPipe* latestPipe = nullptr;

// What TPipe and TBufPool share: handing out their UB.
#define PERFMODEL_INIT_BUFFER                                                                \
    template <typename Queue>                                                                \
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, PERFMODEL_SITE) {           \
        perfmodel::Callee callee(Created(site), "init_buffer");                              \
        perfmodel::Call(site, callee, perfmodel::Object{queue.Created(site)}, count, bytes); \
        return true;                                                                         \
    }                                                                                        \
    template <TPosition place>                                                               \
    bool InitBuffer(TBuf<place>& buffer, uint32_t bytes, PERFMODEL_SITE) {                   \
        perfmodel::Callee callee(Created(site), "init_buffer");                              \
        perfmodel::Call(site, callee, perfmodel::Object{buffer.Created(site)}, bytes);       \
        return true;                                                                         \
    }                                                                                        \
    template <typename Pool>                                                                 \
    bool InitBufPool(Pool& pool, uint32_t bytes, PERFMODEL_SITE) {                           \
        perfmodel::Callee callee(Created(site), "init_buf_pool");                            \
        perfmodel::Call(site, callee, perfmodel::Object{pool.Created(site)}, bytes);         \
        return true;                                                                         \
    }                                                                                        \
    template <typename Pool, typename Shared>                                                \
    bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared, PERFMODEL_SITE) {           \
        perfmodel::Callee callee(Created(site), "init_buf_pool");                            \
        perfmodel::Object other{shared.Created(site)};                                       \
        perfmodel::Call(site, callee, perfmodel::Object{pool.Created(site)}, bytes, other);  \
        return true;                                                                         \
    }                                                                                        \
    void Reset(PERFMODEL_SITE) { perfmodel::Call(site, {Created(site), "reset"}); }

}  // namespace perfmodel

namespace AscendC {

template <TPosition position, uint32_t mostBuffers = 4>
class TBufPool {
public:
    PERFMODEL_INIT_BUFFER

    perfmodel::Handle Created(perfmodel::Site site) {
        return handle_ ? handle_
                       : handle_ = perfmodel::Keep(site, "new_pool", position, mostBuffers);
    }

private:
    perfmodel::Handle handle_ = 0;
};

class TPipe {
public:
    // A global one is constructed before there is any block, and is made at its first use.
    TPipe(PERFMODEL_SITE) {
        perfmodel::latestPipe = this;
        if (perfmodel::isBlock) {
            Created(site);
        }
    }
    explicit TPipe(perfmodel::Object implicit) : handle_(implicit.handle) {
        perfmodel::latestPipe = this;
    }
    ~TPipe() {
        if (!isDestroyed_) {
            perfmodel::endedPipe = handle_;
        }
        if (perfmodel::latestPipe == this) {
            perfmodel::latestPipe = nullptr;
        }
    }

    PERFMODEL_INIT_BUFFER
    void Init(PERFMODEL_SITE) {
        perfmodel::Call(site, {Created(site), "init"});
        isDestroyed_ = false;
    }
    void Destroy(PERFMODEL_SITE) {
        perfmodel::Call(site, {Created(site), "destroy"});
        isDestroyed_ = true;
    }

    TEventID FetchEventID(HardEvent event, PERFMODEL_SITE) {
        return perfmodel::Ask<TEventID>(site, {Created(site), "fetch_event_id"}, event);
    }
    template <HardEvent event>
    TEventID FetchEventID(PERFMODEL_SITE) {
        return FetchEventID(event, site);
    }
    template <HardEvent event>
    TEventID AllocEventID(PERFMODEL_SITE) {
        return perfmodel::Ask<TEventID>(site, {Created(site), "alloc_event_id"}, event);
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id, PERFMODEL_SITE) {
        perfmodel::Call(site, {Created(site), "release_event_id"}, id, event);
    }

    perfmodel::Handle Created(perfmodel::Site site) {
        return handle_ ? handle_ : handle_ = perfmodel::Keep(site, "TPipe");
    }

private:
    bool isDestroyed_ = false;
    perfmodel::Handle handle_ = 0;
};

#undef PERFMODEL_INIT_BUFFER

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(PERFMODEL_SITE) {
    if (!perfmodel::latestPipe) {
        new AscendC::TPipe(perfmodel::Object{perfmodel::Keep(site, "get_tpipe_ptr")});
    }
    return perfmodel::latestPipe;
}

namespace AscendC {
using ::GetTPipePtr;
}
