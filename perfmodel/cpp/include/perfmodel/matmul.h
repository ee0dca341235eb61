// The Matmul object. matmul_calls.py is the other end of what is not a method of asc.adv.Matmul.
#pragma once

#include "kernel_operator.h"
#include "matmul_config.h"

namespace perfmodel {

#ifdef ASCENDC_CUBE_ONLY
inline constexpr bool kServesVectorCores = false;
#else
inline constexpr bool kServesVectorCores = true;
#endif

#if ENABLE_CV_COMM_VIA_SSBUF
inline constexpr bool kViaSsbuf = true;
#else
inline constexpr bool kViaSsbuf = false;
#endif

PERFMODEL_ENUM(::CubeFormat, "CubeFormat")
PERFMODEL_ENUM(::LayoutMode, "LayoutMode")

template <typename Operand>
struct Declared {};

template <typename Operand>
void Put(Message& message, Declared<Operand>) {
    PutRecord(message, "adv.MatmulType", Operand::pos, Operand::format, Type<typename Operand::T>(),
              Operand::isTrans, Operand::layout, Operand::ibShare, Operand::isSparse);
}

inline void Put(Message& message, const MatmulConfig& config) {
#define PERFMODEL_OPTION(Type, name, keyword, initial) , Named{keyword, int64_t(config.name)}
    PutRecord(message, "adv.MatmulConfig" PERFMODEL_MATMUL_OPTIONS(PERFMODEL_OPTION));
#undef PERFMODEL_OPTION
}

constexpr const MatmulConfig& ConfigOf(const MatmulConfig& config) { return config; }
constexpr const MatmulConfig& ConfigOf(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

inline Bytes FixedBy(const MatmulConfig&) { return {"", 0}; }
inline Bytes FixedBy(const MatmulApiStaticTiling& tiling) { return {&tiling, sizeof(TCubeTiling)}; }

using CopyToL1 = void (*)(const AscendC::LocalTensor<int8_t>&, const void*, int, int, int, int,
                          uint64_t, uint64_t);

// Gathers the arguments of REGIST_MATMUL_OBJ: objects, each of which a tiling may follow.
class Registration {
public:
    explicit Registration(Site site) : site_(site), list_(Keep(site, "matmul_list")) {}

    // Returns whether this is a cube core that has served its vector cores, and so is done.
    template <typename... Items>
    bool Complete(const void* workspace, Items&&... items) {
        (Add(items), ...);
        return Ask<bool>(site_, "register_matmul", Object{list_},
                         reinterpret_cast<uint64_t>(workspace), kServesVectorCores, kViaSsbuf);
    }

private:
    template <typename Item>
    void Add(Item& item) {
        if constexpr (std::is_class_v<Item>) {
            Call(site_, "enlist_matmul", Object{list_}, Object{item.Created(site_)}, item.Fixed());
        } else {
            const TCubeTiling* tiling = item;
            Call(site_, "enlist_tiling", Object{list_},
                 Bytes{tiling, tiling ? sizeof(*tiling) : 0});
        }
    }

    Site site_;
    Handle list_;
};

}  // namespace perfmodel

#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                          \
    if ((void)(pipe),                                                                    \
        ::perfmodel::Registration(::perfmodel::Site()).Complete(workspace, __VA_ARGS__)) \
    return

namespace AscendC {

template <void (*copyOut)(const void*, const LocalTensor<int8_t>&, const void*, uint64_t,
                          uint64_t) = nullptr,
          perfmodel::CopyToL1 copyA = nullptr, perfmodel::CopyToL1 copyB = nullptr>
struct MatmulCallBackFunc {
    static constexpr auto DataCopyOutPtr = copyOut;
    static constexpr perfmodel::CopyToL1 CopyA1Ptr = copyA, CopyB1Ptr = copyB;
};

#define PERFMODEL_MATMUL_TEMPLATE                                                       \
    template <typename A, typename B, typename C, typename Bias = C,                    \
              const auto& config = CFG_NORM, typename Callbacks = MatmulCallBackFunc<>, \
              template <const auto&, typename, typename, typename, typename,            \
                        typename> class Policy = Impl::Detail::MatmulPolicy>

PERFMODEL_MATMUL_TEMPLATE
class MatmulImpl {
    using Site = perfmodel::Site;

public:
    void Init(const TCubeTiling* tiling, TPipe* = nullptr, PERFMODEL_SITE) {
        perfmodel::Call(site, "init_matmul", perfmodel::Object{Created(site)}, Fixed(),
                        perfmodel::Bytes{tiling, tiling ? sizeof(*tiling) : 0});
    }
    void SetSubBlockIdx(uint8_t half, PERFMODEL_SITE) { Tell(site, "set_sub_block_idx", half); }

    template <typename Tensor>
    void SetTensorA(const Tensor& tensor, bool transposes = false, PERFMODEL_SITE) {
        NoteStart(0, tensor);
        Tell(site, "set_tensor_a", tensor, transposes);
    }
    template <typename Tensor>
    void SetTensorB(const Tensor& tensor, bool transposes = false, PERFMODEL_SITE) {
        NoteStart(1, tensor);
        Tell(site, "set_tensor_b", tensor, transposes);
    }
    template <typename Tensor>
    void SetBias(const Tensor& tensor, PERFMODEL_SITE) {
        Tell(site, "set_bias", tensor);
    }
    void SetSparseIndex(const GlobalTensor<uint8_t>& indexes, PERFMODEL_SITE) {
        Tell(site, "set_sparse_index", indexes);
    }
    void DisableBias(PERFMODEL_SITE) { Tell(site, "disable_bias"); }
    void ClearBias(PERFMODEL_SITE) { DisableBias(site); }
    void SetOrgShape(int m, int n, int ka, int kb = 0, int kc = 0, PERFMODEL_SITE) {
        Tell(site, "set_org_shape", m, n, ka, kb, kc);
    }
    void SetSingleShape(int m, int n, int k, PERFMODEL_SITE) {
        Tell(site, "set_single_shape", m, n, k);
    }
    void SetTail(int m = -1, int n = -1, int k = -1, PERFMODEL_SITE) {
        Tell(site, "set_tail", m, n, k);
    }
    void SetHF32(bool isOn = false, int32_t rounding = 0, PERFMODEL_SITE) {
        Tell(site, "set_hf32", isOn, rounding);
    }
    void SetUserDefInfo(uint64_t tiling) { userTiling_ = tiling; }
    void SetSelfDefineData(uint64_t data) { userData_ = data; }
    void SetQuantScalar(uint64_t scale, PERFMODEL_SITE) { Tell(site, "set_quant_scalar", scale); }
    void SetQuantVector(const GlobalTensor<uint64_t>& scales, PERFMODEL_SITE) {
        Tell(site, "set_quant_vector", scales);
    }
    template <typename T>
    void SetWorkspace(const GlobalTensor<T>& room, PERFMODEL_SITE) {
        workspace_.SetGlobalBuffer(reinterpret_cast<typename C::T*>(room.GetPhyAddr()));
        Tell(site, "set_workspace", room);
    }
    template <typename T>
    void SetWorkspace(const T* address, int /* size */, PERFMODEL_SITE) {
        GlobalTensor<T> room;
        room.SetGlobalBuffer(const_cast<T*>(address));
        SetWorkspace(room, site);
    }

    template <bool sync = true>
    bool Iterate(bool adds = false, PERFMODEL_SITE) {
        return Advance(site, adds, sync, nullptr);
    }
    template <bool sync = true, typename T>
    bool Iterate(bool adds, const LocalTensor<T>& sums, PERFMODEL_SITE) {
        return Advance(site, adds, sync, sums);
    }
    template <bool sync = true, typename Tensor>
    void GetTensorC(const Tensor& c, uint8_t atomic = 0, bool packs = false, PERFMODEL_SITE) {
        Tell(site, "get_tensor_c", c, atomic, packs, sync);
    }
    template <bool sync = true, typename Tensor>
    void IterateAll(const Tensor& c, uint8_t atomic = 0, bool packs = false, bool isAwaited = false,
                    bool isFake = false, PERFMODEL_SITE) {
        Tell(site, "iterate_all", c, atomic, sync, packs, isAwaited, isFake);
        RunCallbacks(site);
    }
    template <bool sync = true, bool isAwaited = false, typename Tensor>
    void IterateBatch(const Tensor& c, uint32_t batchA, uint32_t batchB, bool packs,
                      uint32_t strideA = 0, uint32_t strideB = 0, uint32_t strideC = 0,
                      bool adds = false, uint8_t atomic = 0, PERFMODEL_SITE) {
        Tell(site, "iterate_batch", c, batchA, batchB, packs, strideA, strideB, strideC, adds,
             atomic, sync, isAwaited);
    }
    template <bool sync = true, bool isAwaited = false>
    void IterateNBatch(uint32_t loops, uint32_t batchA, uint32_t batchB, bool packs,
                       uint32_t strideA = 0, uint32_t strideB = 0, uint32_t strideC = 0,
                       PERFMODEL_SITE) {
        Tell(site, "iterate_n_batch", loops, batchA, batchB, packs, strideA, strideB, strideC, sync,
             isAwaited);
    }
    template <bool sync = true>
    GlobalTensor<typename C::T> GetBatchTensorC(uint32_t batchA, uint32_t batchB,
                                                bool packs = false, PERFMODEL_SITE) {
        auto offset =
            perfmodel::Ask<int64_t>(site, "batch_result", perfmodel::Object{Created(site)},
                                    workspace_, batchA, batchB, packs, sync);
        return workspace_[offset];
    }
    void WaitIterateBatch(PERFMODEL_SITE) { Tell(site, "wait_iterate_batch"); }
    // Only older chips use this scratch.
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}
    void WaitIterateAll(PERFMODEL_SITE) { Tell(site, "wait_iterate_all"); }
    void End(PERFMODEL_SITE) { Tell(site, "end"); }

    perfmodel::Bytes Fixed() const { return perfmodel::FixedBy(config); }
    perfmodel::Handle Created(Site site) {
        using perfmodel::Declared;
        if (Callbacks::DataCopyOutPtr) {
            perfmodel::Refuse(site, "A Matmul's callback for C");
        }
        if (!handle_) {
            handle_ = perfmodel::Keep(site, "adv.Matmul", Declared<A>(), Declared<B>(),
                                      Declared<C>(), Declared<Bias>(), perfmodel::ConfigOf(config),
                                      Policy<config, MatmulImpl, A, B, C, Bias>::kNumber);
            if (kCopiesA || kCopiesB) {
                perfmodel::Call(site, "use_callbacks", perfmodel::Object{handle_}, kCopiesA,
                                kCopiesB);
            }
        }
        return handle_;
    }

private:
    static constexpr bool kCopiesA = Callbacks::CopyA1Ptr, kCopiesB = Callbacks::CopyB1Ptr;

    // With ASCENDC_CUBE_ONLY, the vector cores of a mixed kernel pass over every call.
    static bool IsActive() { return perfmodel::kServesVectorCores || g_coreType == AIC; }

    template <typename... Operands>
    void Tell(Site site, const char* method, const Operands&... operands) {
        if (IsActive()) {
            perfmodel::Call(site, {Created(site), method}, operands...);
        }
    }

    template <typename Sums>
    bool Advance(Site site, bool adds, bool sync, const Sums& sums) {
        if (!IsActive()) {
            return false;
        }
        if constexpr (kCopiesA || kCopiesB) {  // the answer has to wait for the callbacks
            perfmodel::Call(site, "start_iterate", perfmodel::Object{Created(site)}, adds, sums);
            RunCallbacks(site);
            return perfmodel::Ask<bool>(site, "finish_iterate");
        }
        return perfmodel::Ask<bool>(site, {Created(site), "advance"}, adds, sync, sums);
    }

    template <typename T>
    void NoteStart(int operand, const GlobalTensor<T>& tensor) {
        starts_[operand] = tensor.GetPhyAddr();
    }
    template <typename Other>
    void NoteStart(int, const Other&) {}

    // The model stops in the middle of a product for each block that a callback is to copy.
    void RunCallbacks(Site site) {
        while ((kCopiesA || kCopiesB) && IsActive()) {
            int32_t block[5];  // the operand or -1; its row and column; its height and width
            perfmodel::AskSeveral(block, site, "next_callback");
            if (block[0] < 0) {
                return;
            }
            LocalTensor<int8_t> l1(perfmodel::View{perfmodel::Keep(site, "callback_tensor")});
            (block[0] ? Callbacks::CopyB1Ptr : Callbacks::CopyA1Ptr)(
                l1, starts_[block[0]], block[1], block[2], block[3], block[4], userTiling_,
                userData_);
            perfmodel::Call(site, "end_callback");
        }
    }

    perfmodel::Handle handle_ = 0;
    GlobalTensor<typename C::T> workspace_;
    const void* starts_[2] = {};
    uint64_t userTiling_ = 0, userData_ = 0;
};

PERFMODEL_MATMUL_TEMPLATE
using Matmul = MatmulImpl<A, B, C, Bias, config, Callbacks, Policy>;

#undef PERFMODEL_MATMUL_TEMPLATE

}  // namespace AscendC

namespace matmul = AscendC;
