// Several tensors behind one pointer. It leads to 64-bit words: the byte offset of their addresses;
// for each, its rank below its number, and its sizes; then the addresses.
#pragma once

#include "tensors.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) {
            size *= shape_[axis];
        }
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t* shape_ = nullptr;
    uint32_t rank_ = 0, index_ = 0;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* list, uint32_t = ~0u, uint32_t = ~0u, PERFMODEL_SITE) {
        Init(list, ~0u, ~0u, site);
    }
    void Init(void* list, uint32_t = ~0u, uint32_t = ~0u, PERFMODEL_SITE) {
        perfmodel::Reach(site);
        words_ = static_cast<uint64_t*>(list);
        firstAddress_ = words_[0] / sizeof(uint64_t);
        uint64_t first = words_[1];
        rank_ = static_cast<uint32_t>(first);
        count_ = rank_ ? (firstAddress_ - 1) / (rank_ + 1) : first >> 32;
    }
    uint32_t GetSize() const { return count_; }

    template <typename T>
    T* GetDataPtr(uint32_t index, PERFMODEL_SITE) const {
        perfmodel::Reach(site);
        return reinterpret_cast<T*>(words_[firstAddress_ + index]);
    }
    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, PERFMODEL_SITE) const {
        desc.data_ = GetDataPtr<T>(index, site);
        desc.rank_ = rank_;
        desc.index_ = index;
        for (uint32_t axis = 0; axis < rank_; ++axis) {
            desc.shape_[axis] = words_[2 + index * (rank_ + 1) + axis];
        }
    }

private:
    uint64_t* words_ = nullptr;
    uint64_t firstAddress_ = 0;
    uint32_t rank_ = 0, count_ = 0;
};

}  // namespace AscendC
