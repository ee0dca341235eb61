// LocalTensor and GlobalTensor. Both are plain values, as on a board.
#pragma once

#include "enums.h"
#include "memory.h"

namespace AscendC {
template <typename T>
class LocalTensor;
}

namespace perfmodel {

// Some bytes of a tensor that the model has handed out.
struct View {
    Handle tensor = 0;
    int64_t offset = 0;
    int64_t bytes = kToTheEnd;
    static constexpr int64_t kToTheEnd = INT64_MIN;

    void Put(Message& message, const char* type) const {
        message.Operand(bytes == kToTheEnd ? "local" : "sized", type, tensor);
        message.Word(offset);
        if (bytes != kToTheEnd) {
            message.Word(bytes);
        }
    }
};

// An operator cannot have a default argument, but the conversion of its operand can.
template <typename T>
struct Located {
    Located(const AscendC::LocalTensor<T>& tensor, PERFMODEL_SITE) : tensor(tensor), site(site) {}
    const AscendC::LocalTensor<T>& tensor;
    Site site;
};

// The right side of `dst = left + right`, or of a comparison.
template <typename T>
struct Expression {
    const char* call;
    const AscendC::LocalTensor<T>& left;
    Located<T> right;
};

template <typename T>
struct Comparison {
    AscendC::CMPMODE mode;
    const AscendC::LocalTensor<T>& left;
    Located<T> right;
};

}  // namespace perfmodel

namespace AscendC {

template <typename T>
using PrimT = T;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t dim, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dim, sizes, dim, sizes, format) {}
    ShapeInfo(uint8_t dim, const uint32_t sizes[], uint8_t originalDim,
              const uint32_t originalSizes[], DataFormat format)
        : shapeDim(dim), originalShapeDim(originalDim), dataFormat(format) {
        for (int axis = 0; axis < 8; ++axis) {
            shape[axis] = axis < dim ? sizes[axis] : 0;
            originalShape[axis] = axis < originalDim ? originalSizes[axis] : 0;
        }
    }
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[8], originalShape[8];
    DataFormat dataFormat;
};

inline uint64_t GetShapeSize(const ShapeInfo& info) {
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) {
        size *= info.shape[axis];
    }
    return size;
}

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() {}
    explicit LocalTensor(perfmodel::View view) : view_(view) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t count, PERFMODEL_SITE)
        : view_{
              perfmodel::Keep(site, "tensor_at", perfmodel::Type<T>(), position, address, count)} {}

    LocalTensor operator[](uint32_t index) const {
        // Addresses in UB have 32 bits, so a negative index steps back.
        int64_t step = static_cast<int32_t>(perfmodel::BytesOf<T>(index));
        bool isSized = view_.bytes != view_.kToTheEnd;
        return LocalTensor(
            perfmodel::View{view_.tensor, view_.offset + step, view_.bytes - (isSized ? step : 0)});
    }
    template <typename U>
    LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(view_);
    }

    T GetValue(uint32_t index, PERFMODEL_SITE) const {
        return perfmodel::Ask<T>(site, "get_value", *this, static_cast<int32_t>(index));
    }
    template <typename S>
    void SetValue(uint32_t index, S value, PERFMODEL_SITE) const {
        perfmodel::Call(site, "set_value", *this, static_cast<int32_t>(index),
                        static_cast<T>(value));
    }
    T& operator()(uint32_t index, PERFMODEL_SITE) const {
        return *reinterpret_cast<T*>(perfmodel::Ask<uint64_t>(site, "element", (*this)[index]));
    }
    uint64_t GetPhyAddr(uint32_t index = 0, PERFMODEL_SITE) const {
        return perfmodel::Ask<uint64_t>(site, "address", (*this)[index]);
    }

    uint32_t GetSize(PERFMODEL_SITE) const { return perfmodel::Ask<uint32_t>(site, "size", *this); }
    uint32_t GetLength(PERFMODEL_SITE) const { return perfmodel::BytesOf<T>(GetSize(site)); }
    void SetSize(uint32_t count) { view_.bytes = perfmodel::BytesOf<T>(count); }
    void SetBufferLen(uint32_t bytes) { view_.bytes = bytes; }
    void SetShapeInfo(const ShapeInfo& info) { shape_ = info; }
    ShapeInfo GetShapeInfo() const { return shape_; }
    template <typename S>
    void SetAddrWithOffset(LocalTensor<S>& source, uint32_t index) {
        view_ = source[index].view_;
    }

#define PERFMODEL_OPERATOR(Result, symbol, what)                              \
    perfmodel::Result<T> operator symbol(perfmodel::Located<T> right) const { \
        return {what, *this, right};                                          \
    }
    PERFMODEL_OPERATOR(Expression, +, "add")
    PERFMODEL_OPERATOR(Expression, -, "sub")
    PERFMODEL_OPERATOR(Expression, *, "mul")
    PERFMODEL_OPERATOR(Expression, /, "div")
    PERFMODEL_OPERATOR(Expression, &, "bitwise_and")
    PERFMODEL_OPERATOR(Expression, |, "bitwise_or")
    PERFMODEL_OPERATOR(Comparison, <, CMPMODE::LT)
    PERFMODEL_OPERATOR(Comparison, >, CMPMODE::GT)
    PERFMODEL_OPERATOR(Comparison, ==, CMPMODE::EQ)
    PERFMODEL_OPERATOR(Comparison, <=, CMPMODE::LE)
    PERFMODEL_OPERATOR(Comparison, >=, CMPMODE::GE)
    PERFMODEL_OPERATOR(Comparison, !=, CMPMODE::NE)
#undef PERFMODEL_OPERATOR

    void operator=(const perfmodel::Expression<T>& value) {
        perfmodel::Site site = value.right.site;
        perfmodel::Call(site, value.call, *this, value.left, value.right.tensor, GetSize(site));
    }
    template <typename U>
    void operator=(const perfmodel::Comparison<U>& value) {
        perfmodel::Site site = value.right.site;
        perfmodel::Call(site, "compare", *this, value.left, value.right.tensor, value.mode,
                        value.left.GetSize(site));
    }

    perfmodel::View view_;

private:
    ShapeInfo shape_;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    GlobalTensor() {}
    void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
        address_ = buffer;
        size_ = count;
    }
    template <CacheRwMode accesses = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        uint32_t bits = static_cast<uint32_t>(accesses);
        bool bypasses = mode == CacheMode::CACHE_MODE_DISABLE;
        hints_ = (hints_ & ~(bits | bits << 2)) | (bypasses ? bits << 2 : bits);
    }

    GlobalTensor operator[](uint64_t index) const {
        GlobalTensor rest = *this;
        rest.SetGlobalBuffer(GetPhyAddr(index), size_ - index);
        return rest;
    }
    template <typename U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(address_), size_ * sizeof(T) / sizeof(U));
        other.hints_ = hints_;
        return other;
    }

    T GetValue(uint64_t index, PERFMODEL_SITE) const {
        return perfmodel::Ask<T>(site, "get_value", *this, static_cast<int64_t>(index));
    }
    void SetValue(uint64_t index, T value, PERFMODEL_SITE) const {
        perfmodel::Call(site, "set_value", *this, static_cast<int64_t>(index), value);
    }
    T& operator()(uint64_t index, PERFMODEL_SITE) const {
        perfmodel::Reach(site);
        return *GetPhyAddr(index);
    }
    T* GetPhyAddr(uint64_t index = 0) const {
        return reinterpret_cast<T*>(reinterpret_cast<uint64_t>(address_) +
                                    perfmodel::BytesOf<T>(index));
    }

    uint64_t GetSize() const { return size_; }
    void SetShapeInfo(const ShapeInfo& info) { shape_ = info; }
    ShapeInfo GetShapeInfo() const { return shape_; }

    T* address_ = nullptr;
    // The CacheRwMode bits of the accesses that are to use L2, and above them of those that are
    // not.
    uint32_t hints_ = 0;

private:
    uint64_t size_ = 0;
    ShapeInfo shape_;
};

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    LocalMemAllocator(PERFMODEL_SITE)
        : handle_(perfmodel::Keep(site, "LocalMemAllocator", memory)) {}
    uint32_t GetCurAddr(PERFMODEL_SITE) const {
        return perfmodel::Ask<uint32_t>(site, {handle_, "get_cur_addr"});
    }
    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count, PERFMODEL_SITE) {
        return LocalTensor<T>(perfmodel::View{perfmodel::Keep(
            site, "allocated", perfmodel::Object{handle_}, position, perfmodel::Type<T>(), count)});
    }
    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc(PERFMODEL_SITE) {
        return Alloc<position, T>(count, site);
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, PERFMODEL_SITE) {
        return Alloc<DefaultPosition(), T>(count, site);
    }
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(PERFMODEL_SITE) {
        return Alloc<T>(count, site);
    }

private:
    static constexpr TPosition DefaultPosition() {
        switch (memory) {
            case Hardware::L1:
                return TPosition::A1;
            case Hardware::L0A:
                return TPosition::A2;
            case Hardware::L0B:
                return TPosition::B2;
            case Hardware::L0C:
                return TPosition::CO1;
            case Hardware::BIAS:
                return TPosition::C2;
            case Hardware::FIXBUF:
                return TPosition::C2PIPE2GM;
            default:
                return TPosition::VECCALC;
        }
    }

    perfmodel::Handle handle_;
};

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor, PERFMODEL_SITE) {
    tensor = LocalTensor<T>(
        perfmodel::View{perfmodel::Keep(site, "pop_stack_buffer", perfmodel::Type<T>(), position)});
    return true;
}

template <template <typename> class Tensor, typename T>
void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, PERFMODEL_SITE) {
    perfmodel::Call(site, "dump_tensor", tensor, label, count);
}

}  // namespace AscendC

namespace perfmodel {

template <typename T>
void Put(Message& message, const AscendC::LocalTensor<T>& tensor) {
    tensor.view_.Put(message, kTypeName<T>);
}

template <typename T>
void Put(Message& message, const AscendC::GlobalTensor<T>& tensor) {
    message.Operand("global", kTypeName<T>, reinterpret_cast<uint64_t>(tensor.address_));
    message.Word(tensor.hints_);
}

}  // namespace perfmodel
