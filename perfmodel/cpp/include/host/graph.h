// Shapes, types and the context that an operator's host functions work on. host_side.py answers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "platform.h"

namespace ge {

using graphStatus = uint32_t;
inline constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF,
                             GRAPH_PARAM_INVALID = 50331649;

enum DataType {
    DT_FLOAT = 0,
    DT_FLOAT16 = 1,
    DT_INT8 = 2,
    DT_INT32 = 3,
    DT_UINT8 = 4,
    DT_INT16 = 6,
    DT_UINT16 = 7,
    DT_UINT32 = 8,
    DT_INT64 = 9,
    DT_UINT64 = 10,
    DT_DOUBLE = 11,
    DT_BOOL = 12,
    DT_COMPLEX64 = 16,
    DT_COMPLEX128 = 17,
    DT_BF16 = 27,
    DT_UNDEFINED = 28,
    DT_INT4 = 29,
    DT_COMPLEX32 = 33,
    DT_HIFLOAT8 = 34,
    DT_FLOAT8_E5M2 = 35,
    DT_FLOAT8_E4M3FN = 36,
    DT_FLOAT8_E8M0 = 37,
    DT_FLOAT4_E2M1 = 40,
    DT_FLOAT4_E1M2 = 41,
    DT_MAX
};
enum Format {
    FORMAT_NCHW = 0,
    FORMAT_NHWC = 1,
    FORMAT_ND = 2,
    FORMAT_NC1HWC0 = 3,
    FORMAT_NDHWC = 27,
    FORMAT_FRACTAL_NZ = 29,
    FORMAT_NCDHW = 30
};

inline int GetSizeByDataType(DataType type) {
    return perfmodel::Ask<int>(perfmodel::Site(), "type_size", static_cast<int>(type));
}

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
        bytes = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
    static std::string DataTypeToSerialString(DataType type) {
        return "type " + std::to_string(type);
    }
};

}  // namespace ge

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    Shape() = default;
    Shape(std::initializer_list<int64_t> sizes) {
        for (int64_t size : sizes) {
            AppendDim(size);
        }
    }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = std::min(rank, kMaxDimNum); }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? sizes_[axis] : INT64_MIN; }
    void SetDim(size_t axis, int64_t size) {
        if (axis < kMaxDimNum) {
            sizes_[axis] = size;
        }
    }
    Shape& AppendDim(int64_t size) {
        SetDim(rank_, size);
        SetDimNum(rank_ + 1);
        return *this;
    }
    int64_t& operator[](size_t axis) { return sizes_[axis]; }
    const int64_t& operator[](size_t axis) const { return sizes_[axis]; }
    bool IsScalar() const { return rank_ == 0; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis) {
            size *= sizes_[axis];
        }
        return size;
    }
    bool operator==(const Shape& other) const {
        return std::equal(sizes_, sizes_ + rank_, other.sizes_, other.sizes_ + other.rank_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank_ = 0;
    int64_t sizes_[kMaxDimNum] = {};
};

// Every tensor is dense and in its plain format, so it is stored in the shape that it has.
struct StorageShape {
    const Shape& GetOriginShape() const { return shape; }
    const Shape& GetStorageShape() const { return shape; }
    const Shape& GetShape() const { return shape; }
    Shape shape;
};

struct CompileTimeTensorDesc {
    ge::DataType GetDataType() const { return type; }
    ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
    ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }
    ge::DataType type;
};

struct Tensor : StorageShape, CompileTimeTensorDesc {
    const StorageShape& GetShape() const { return *this; }
    int64_t GetShapeSize() const { return shape.GetShapeSize(); }
    template <typename T>
    const T* GetData(PERFMODEL_SITE) const {
        perfmodel::Refuse(site, "a host function that reads the values of an input");
    }
};

struct ContinuousVector {
    size_t GetSize() const { return size; }
    const void* GetData() const { return data; }
    size_t size;
    const void* data;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data); }
};

// The process is over before anything here would need freeing.
class RuntimeAttrs {
public:
    size_t GetAttrNum(PERFMODEL_SITE) const {
        return perfmodel::Ask<size_t>(site, "attribute_count");
    }
    template <typename T>
    const T* GetAttrPointer(size_t index, PERFMODEL_SITE) const {
        return index < GetAttrNum(site) ? Fetch(static_cast<T*>(nullptr), index, site) : nullptr;
    }
    auto GetInt(size_t index, PERFMODEL_SITE) const { return GetAttrPointer<int64_t>(index, site); }
    auto GetFloat(size_t index, PERFMODEL_SITE) const { return GetAttrPointer<float>(index, site); }
    auto GetBool(size_t index, PERFMODEL_SITE) const { return GetAttrPointer<bool>(index, site); }
    auto GetStr(size_t index, PERFMODEL_SITE) const { return GetAttrPointer<char>(index, site); }
    auto GetListInt(size_t index, PERFMODEL_SITE) const {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index, site);
    }
    auto GetListFloat(size_t index, PERFMODEL_SITE) const {
        return GetAttrPointer<TypedContinuousVector<float>>(index, site);
    }

private:
    template <typename T>
    static TypedContinuousVector<T>* Elements(const char* type, size_t index,
                                              perfmodel::Site site) {
        size_t bytes = perfmodel::Ask<size_t>(site, "attribute_size", index, type);
        T* data = new T[bytes / sizeof(T) + 1]();
        perfmodel::AskBytes(data, bytes, site, "attribute", index, type);
        return new TypedContinuousVector<T>{{bytes / sizeof(T), data}};
    }
    template <typename T>
    static const T* Fetch(T*, size_t index, perfmodel::Site site) {
        const char* type = std::is_same_v<const T, const char> ? "text" : perfmodel::kTypeName<T>;
        return Elements<std::remove_const_t<T>>(type, index, site)->GetData();
    }
    template <typename T>
    static const TypedContinuousVector<T>* Fetch(TypedContinuousVector<T>*, size_t index,
                                                 perfmodel::Site site) {
        return Elements<T>(perfmodel::kTypeName<T>, index, site);
    }
    static const ContinuousVector* Fetch(ContinuousVector*, size_t index, perfmodel::Site site) {
        if (perfmodel::Ask<bool>(site, "attribute_is_float", index)) {
            return Elements<float>("float32", index, site);
        }
        return Elements<int64_t>("int64", index, site);
    }
};

class TilingData {
public:
    void* GetData() { return bytes_; }
    size_t GetCapacity() const { return sizeof(bytes_); }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }

private:
    alignas(16) uint8_t bytes_[1 << 16] = {};
    size_t size_ = 0;
};

// What all contexts have.
class Operands {
public:
    Operands() : inputs_(Fetch(false)), outputs_(Fetch(true)) {}
    const char* GetNodeName() const { return "operator"; }
    const char* GetNodeType() const { return "operator"; }
    size_t GetComputeNodeInputNum() const { return inputs_.size(); }
    size_t GetComputeNodeOutputNum() const { return outputs_.size(); }
    const Tensor* GetInputTensor(size_t i) const {
        return i < inputs_.size() ? &inputs_[i] : nullptr;
    }
    const Tensor* GetOptionalInputTensor(size_t i) const { return GetInputTensor(i); }
    const Tensor* GetRequiredInputTensor(size_t i) const { return GetInputTensor(i); }
    const CompileTimeTensorDesc* GetInputDesc(size_t i) const { return GetInputTensor(i); }
    const CompileTimeTensorDesc* GetOptionalInputDesc(size_t i) const { return GetInputTensor(i); }
    const CompileTimeTensorDesc* GetRequiredInputDesc(size_t i) const { return GetInputTensor(i); }
    const CompileTimeTensorDesc* GetOutputDesc(size_t i) const { return Output(i); }
    const RuntimeAttrs* GetAttrs() const { return &attributes_; }
    fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }

    Tensor* Output(size_t i) const { return i < outputs_.size() ? &outputs_[i] : nullptr; }

private:
    static std::vector<Tensor> Fetch(bool areOutputs) {
        perfmodel::Site site;
        std::vector<Tensor> tensors(perfmodel::Ask<size_t>(site, "tensor_count", areOutputs));
        for (size_t i = 0; i < tensors.size(); ++i) {
            Shape& shape = tensors[i].shape;
            tensors[i].type = ge::DataType(perfmodel::Ask<int>(site, "tensor_type", areOutputs, i));
            shape.SetDimNum(perfmodel::Ask<size_t>(site, "tensor_rank", areOutputs, i));
            for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
                shape[axis] = perfmodel::Ask<int64_t>(site, "tensor_size", areOutputs, i, axis);
            }
        }
        return tensors;
    }

    std::vector<Tensor> inputs_;
    mutable std::vector<Tensor> outputs_;
    RuntimeAttrs attributes_;
    mutable fe::PlatFormInfos platform_;
};

class InferShapeContext : public Operands {
public:
    const Shape* GetInputShape(size_t i) const {
        return GetInputTensor(i) ? &GetInputTensor(i)->shape : nullptr;
    }
    const Shape* GetOptionalInputShape(size_t i) const { return GetInputShape(i); }
    const Shape* GetRequiredInputShape(size_t i) const { return GetInputShape(i); }
    Shape* GetOutputShape(size_t i) { return Output(i) ? &Output(i)->shape : nullptr; }
};

class InferDataTypeContext : public Operands {
public:
    ge::DataType GetInputDataType(size_t i) const {
        return GetInputDesc(i) ? GetInputDesc(i)->type : ge::DT_UNDEFINED;
    }
    ge::DataType GetOutputDataType(size_t i) const {
        return Output(i) ? Output(i)->type : ge::DT_UNDEFINED;
    }
    ge::graphStatus SetOutputDataType(size_t i, ge::DataType type) {
        return Output(i) ? Output(i)->type = type, ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }
};

class TilingParseContext : public Operands {
public:
    template <typename T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(info);
    }
    void* info = nullptr;
};

class TilingContext : public Operands {
public:
    const StorageShape* GetInputShape(size_t i) const { return GetInputTensor(i); }
    const StorageShape* GetOptionalInputShape(size_t i) const { return GetInputTensor(i); }
    const StorageShape* GetRequiredInputShape(size_t i) const { return GetInputTensor(i); }
    const StorageShape* GetOutputShape(size_t i) const { return Output(i); }
    template <typename T = void>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(info);
    }
    int32_t GetDeterministic() const { return 0; }

    ge::graphStatus SetBlockDim(uint32_t count) { return blocks_ = count, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimdNumBlocks(uint32_t count) { return SetBlockDim(count); }
    uint32_t GetBlockDim() const { return blocks_; }
    ge::graphStatus SetTilingKey(uint64_t key) { return key_ = key, ge::GRAPH_SUCCESS; }
    uint64_t GetTilingKey() const { return key_; }
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }
    size_t* GetWorkspaceSizes(size_t count) { return count <= 16 ? workspaces_ : nullptr; }
    TilingData* GetRawTilingData() { return &data_; }
    template <typename T>
    T* GetTilingData() {
        data_.SetDataSize(sizeof(T));
        return sizeof(T) <= data_.GetCapacity() ? static_cast<T*>(data_.GetData()) : nullptr;
    }

    const void* info = nullptr;

private:
    uint32_t blocks_ = 0;
    uint64_t key_ = 0;
    size_t workspaces_[16] = {};
    TilingData data_;
};

}  // namespace gert
