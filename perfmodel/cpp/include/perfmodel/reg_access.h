// Loads and stores of registers. Each has two names, since MicroAPI called them all DataCopy.
#pragma once

#include "reg_types.h"

namespace perfmodel {

template <typename T>
T* Moved(T* address, int64_t bytes) {
    return reinterpret_cast<T*>(reinterpret_cast<int64_t>(address) + bytes);
}

// Returns the address to use now, and steps the pointer on if the mode says so.
template <AscendC::Reg::PostLiteral kMode, typename T>
T* Stepped(T*& address, int64_t bytes) {
    T* moved = Moved(address, bytes);
    if (kMode == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) {
        return moved;
    }
    T* now = address;
    address = moved;
    return now;
}

template <typename T>
constexpr int64_t Elements(int64_t count) {
    return static_cast<int32_t>(count) * static_cast<int64_t>(sizeof(T));
}

inline constexpr int64_t kBlockBytes = 32;

// `number` is a stride or a count, and `extra` a mask or a stream.
template <typename R>
Register LoadRegister(Site site, const char* call, int dist, R& target, const void* address,
                      Register extra = {}, int64_t number = 0) {
    Register result = Record({site, call, kLaneName<R>, "", {dist}},
                             {{}, extra, {}, address, number, 0, &target});
    target.Set(result);
    return result;
}

template <typename R>
Register StoreRegister(Site site, const char* call, int dist, const R& source, const void* address,
                       Register extra = {}, int64_t number = 0, Register second = {}) {
    return Record({site, call, kLaneName<R>, "", {dist}},
                  {{source, second}, extra, {}, address, number, 0, &source});
}

// A register, and not a mask, which has overloads of its own.
template <typename R>
using IfVector = std::void_t<typename R::ActualT>;

}  // namespace perfmodel

namespace AscendC::Reg {

#define PERFMODEL_LOADS(Name)                                                                   \
    template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename R>        \
    perfmodel::IfVector<R> Name(R& dst, T* src, AddrReg offset = {}, PERFMODEL_SITE) {          \
        perfmodel::LoadRegister(site, "load_align", int(dist), dst,                             \
                                perfmodel::Moved(src, offset.bytes));                           \
    }                                                                                           \
    template <typename T = DefaultType, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM,  \
              typename R>                                                                       \
    perfmodel::IfVector<R> Name(R& dst, T*& src, int32_t stride, PERFMODEL_SITE) {              \
        Name<T, dist>(dst, perfmodel::Stepped<post>(src, perfmodel::Elements<T>(stride)), {},   \
                      site);                                                                    \
    }                                                                                           \
    template <typename T = DefaultType, LoadDist dist, typename R>                              \
    perfmodel::IfVector<R> Name(R& even, R& odd, T* src, AddrReg offset = {}, PERFMODEL_SITE) { \
        T* address = perfmodel::Moved(src, offset.bytes);                                       \
        odd.Set(Second(perfmodel::LoadRegister(site, "load_pair", int(dist), even, address)));  \
    }                                                                                           \
    template <typename T = DefaultType, PostLiteral post, LoadDist dist, typename R>            \
    perfmodel::IfVector<R> Name(R& even, R& odd, T*& src, int32_t stride, PERFMODEL_SITE) {     \
        Name<T, dist>(even, odd, perfmodel::Stepped<post>(src, perfmodel::Elements<T>(stride)), \
                      {}, site);                                                                \
    }                                                                                           \
    template <typename T = DefaultType, DataCopyMode, typename R>                               \
    perfmodel::IfVector<R> Name(R& dst, T* src, uint32_t blockStride, const MaskReg& mask,      \
                                PERFMODEL_SITE) {                                               \
        perfmodel::LoadRegister(site, "load_blocks", 0, dst, src, mask, blockStride);           \
    }                                                                                           \
    template <typename T = DefaultType, DataCopyMode mode, PostLiteral post, typename R>        \
    perfmodel::IfVector<R> Name(R& dst, T*& src, uint32_t blockStride, uint32_t repeatStride,   \
                                const MaskReg& mask, PERFMODEL_SITE) {                          \
        T* address =                                                                            \
            perfmodel::Stepped<post>(src, int16_t(repeatStride) * perfmodel::kBlockBytes);      \
        Name<T, mode>(dst, address, blockStride, mask, site);                                   \
    }                                                                                           \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                  \
    void Name(MaskReg& dst, T* src, AddrReg offset = {}, PERFMODEL_SITE) {                      \
        perfmodel::LoadRegister(site, "load_mask", int(dist), dst,                              \
                                perfmodel::Moved(src, offset.bytes));                           \
    }                                                                                           \
    template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                \
    void Name(MaskReg& dst, T*& src, int32_t bytes, PERFMODEL_SITE) {                           \
        Name<T, dist>(dst, perfmodel::Stepped<post>(src, bytes), {}, site);                     \
    }
PERFMODEL_LOADS(LoadAlign)
PERFMODEL_LOADS(DataCopy)
#undef PERFMODEL_LOADS

#define PERFMODEL_STORES(Name)                                                                   \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename R>       \
    perfmodel::IfVector<R> Name(T* dst, R& src, const MaskReg& mask, PERFMODEL_SITE) {           \
        perfmodel::StoreRegister(site, "store_align", int(dist), src, dst, mask);                \
    }                                                                                            \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename R>       \
    perfmodel::IfVector<R> Name(T* dst, R& src, AddrReg offset, const MaskReg& mask,             \
                                PERFMODEL_SITE) {                                                \
        Name<T, dist>(perfmodel::Moved(dst, offset.bytes), src, mask, site);                     \
    }                                                                                            \
    template <typename T = DefaultType, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, \
              typename R>                                                                        \
    perfmodel::IfVector<R> Name(T*& dst, R& src, int32_t stride, const MaskReg& mask,            \
                                PERFMODEL_SITE) {                                                \
        Name<T, dist>(perfmodel::Stepped<post>(dst, perfmodel::Elements<T>(stride)), src, mask,  \
                      site);                                                                     \
    }                                                                                            \
    template <typename T = DefaultType, StoreDist dist, typename R>                              \
    perfmodel::IfVector<R> Name(T* dst, R& even, R& odd, const MaskReg&, PERFMODEL_SITE) {       \
        perfmodel::StoreRegister(site, "store_pair", int(dist), even, dst, {}, 0, odd);          \
    }                                                                                            \
    template <typename T = DefaultType, StoreDist dist, typename R>                              \
    perfmodel::IfVector<R> Name(T* dst, R& even, R& odd, AddrReg offset, const MaskReg& mask,    \
                                PERFMODEL_SITE) {                                                \
        Name<T, dist>(perfmodel::Moved(dst, offset.bytes), even, odd, mask, site);               \
    }                                                                                            \
    template <typename T = DefaultType, DataCopyMode, typename R>                                \
    perfmodel::IfVector<R> Name(T* dst, R& src, uint32_t blockStride, const MaskReg& mask,       \
                                PERFMODEL_SITE) {                                                \
        perfmodel::StoreRegister(site, "store_blocks", 0, src, dst, mask, blockStride);          \
    }                                                                                            \
    template <typename T = DefaultType, DataCopyMode mode, PostLiteral post, typename R>         \
    perfmodel::IfVector<R> Name(T*& dst, R& src, uint32_t blockStride, uint32_t repeatStride,    \
                                const MaskReg& mask, PERFMODEL_SITE) {                           \
        T* address =                                                                             \
            perfmodel::Stepped<post>(dst, int16_t(repeatStride) * perfmodel::kBlockBytes);       \
        Name<T, mode>(address, src, blockStride, mask, site);                                    \
    }                                                                                            \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                   \
    void Name(T* dst, MaskReg& src, AddrReg offset = {}, PERFMODEL_SITE) {                       \
        perfmodel::StoreRegister(site, "store_mask", int(dist), src,                             \
                                 perfmodel::Moved(dst, offset.bytes));                           \
    }                                                                                            \
    template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                 \
    void Name(T*& dst, MaskReg& src, int32_t bytes, PERFMODEL_SITE) {                            \
        Name<T, dist>(perfmodel::Stepped<post>(dst, bytes), src, {}, site);                      \
    }
PERFMODEL_STORES(StoreAlign)
PERFMODEL_STORES(DataCopy)
#undef PERFMODEL_STORES

#define PERFMODEL_STREAMS(Pre, LoadName, StoreName, Post)                                          \
    template <typename T>                                                                          \
    void Pre(UnalignReg& stream, T* src, AddrReg offset = {}, PERFMODEL_SITE) {                    \
        T* address = perfmodel::Moved(src, offset.bytes);                                          \
        stream.value =                                                                             \
            perfmodel::Record({site, "load_unalign_pre", "uint8"}, {{}, {}, {}, address}).value;   \
    }                                                                                              \
    template <typename T = DefaultType, typename R>                                                \
    void LoadName(R& dst, UnalignReg& stream, T* src, PERFMODEL_SITE) {                            \
        perfmodel::LoadRegister(site, "load_unalign", 0, dst, src, stream);                        \
    }                                                                                              \
    template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE,          \
              typename R>                                                                          \
    void LoadName(R& dst, UnalignReg& stream, T*& src, uint32_t stride, PERFMODEL_SITE) {          \
        LoadName<T>(dst, stream, perfmodel::Stepped<post>(src, perfmodel::Elements<T>(stride)),    \
                    site);                                                                         \
    }                                                                                              \
    template <typename T = DefaultType, typename R>                                                \
    void LoadName(R& dst, UnalignReg& stream, T*& src, AddrReg offset, uint32_t, PERFMODEL_SITE) { \
        LoadName<T>(dst, stream, perfmodel::Moved(src, offset.bytes), site);                       \
    }                                                                                              \
    template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE,          \
              typename R>                                                                          \
    void StoreName(T*& dst, R& src, UnalignReg& stream, uint32_t count, PERFMODEL_SITE) {          \
        T* address = perfmodel::Stepped<post>(dst, perfmodel::Elements<T>(count));                 \
        stream.value =                                                                             \
            perfmodel::StoreRegister(site, "store_unalign", 0, src, address, stream, count).value; \
    }                                                                                              \
    template <typename T, PostLiteral post = PostLiteral::POST_MODE_UPDATE>                        \
    void Post(T*& dst, UnalignReg& stream, int32_t stride, PERFMODEL_SITE) {                       \
        stream.value =                                                                             \
            perfmodel::Record({site, "store_unalign_post", "uint8"}, {{}, stream}).value;          \
        perfmodel::Stepped<post>(dst, perfmodel::Elements<T>(stride));                             \
    }                                                                                              \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename R>   \
    void StoreName(T*, R&, UnalignReg&, AddrReg = {}, PERFMODEL_SITE) {                            \
        perfmodel::Refuse(site, "Reg::" #StoreName " without a count");                            \
    }                                                                                              \
    template <typename T>                                                                          \
    void Post(T*, UnalignReg&, AddrReg = {}, PERFMODEL_SITE) {                                     \
        perfmodel::Refuse(site, "Reg::" #Post " without a stride");                                \
    }
PERFMODEL_STREAMS(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
PERFMODEL_STREAMS(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)
#undef PERFMODEL_STREAMS

template <typename T = DefaultType, typename R>
void Load(R& dst, T* src, PERFMODEL_SITE) {
    perfmodel::LoadRegister(site, "load", 0, dst, src);
}

template <typename T = DefaultType, typename R>
void Store(T* dst, R& src, uint32_t count = VECTOR_REG_WIDTH / sizeof(T), PERFMODEL_SITE) {
    perfmodel::StoreRegister(site, "store", 0, src, dst, {}, count);
}

#define PERFMODEL_INDEXED(GatherName, BlocksName, ScatterName)                                    \
    template <typename = DefaultType, typename T, typename = DefaultType, typename R, typename I> \
    void GatherName(R& dst, T* src, I& index, const MaskReg& mask, PERFMODEL_SITE) {              \
        dst.Set(                                                                                  \
            perfmodel::Record({site, "gather", perfmodel::kTypeName<T>, perfmodel::kLaneName<I>}, \
                              {{{}, index}, mask, {}, src, 0, 0, &dst}));                         \
    }                                                                                             \
    template <typename T = DefaultType, typename R, typename I>                                   \
    void BlocksName(R& dst, T* src, I& index, const MaskReg& mask, PERFMODEL_SITE) {              \
        dst.Set(perfmodel::Record(                                                                \
            {site, "gather_b", perfmodel::kLaneName<R>, perfmodel::kLaneName<I>},                 \
            {{{}, index}, mask, {}, src, 0, 0, &dst}));                                           \
    }                                                                                             \
    template <typename T = DefaultType, typename = DefaultType, typename R, typename I>           \
    void ScatterName(T* dst, R& src, I& index, const MaskReg& mask, PERFMODEL_SITE) {             \
        perfmodel::Record({site, "scatter", perfmodel::kLaneName<R>, perfmodel::kLaneName<I>},    \
                          {{src, index}, mask, {}, dst, 0, 0, &src});                             \
    }
PERFMODEL_INDEXED(Gather, GatherB, Scatter)
PERFMODEL_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)
#undef PERFMODEL_INDEXED

template <MemType src, MemType dst>
void LocalMemBar(PERFMODEL_SITE) {
    if constexpr (src >= MemType::SCALAR_STORE || dst >= MemType::SCALAR_STORE) {
        perfmodel::Refuse(site, "Reg::LocalMemBar with scalar accesses");
    }
    perfmodel::Record({site, "local_mem_bar", "uint8", "", {int(src), int(dst)}}, {});
}

}  // namespace AscendC::Reg
