// How an operator registers its host functions and its tiling's struct, and running them.
#pragma once

#include "graph.h"

namespace perfmodel {

struct HostFunctions {
    ge::graphStatus (*tiling)(gert::TilingContext*);
    ge::graphStatus (*parse)(gert::TilingParseContext*);
    void* (*newCompileInfo)();
    ge::graphStatus (*inferShape)(gert::InferShapeContext*);
    ge::graphStatus (*inferType)(gert::InferDataTypeContext*);
};
inline HostFunctions hostFunctions;

// The links of the vendor's chained calls.
#define PERFMODEL_IGNORED(Name)            \
    template <typename... Values>          \
    auto& Name(const Values&...) {         \
        return *this;                      \
    }                                      \
    template <typename T>                  \
    auto& Name(std::initializer_list<T>) { \
        return *this;                      \
    }
#define PERFMODEL_SETS(Name, member)                                   \
    auto& Name(decltype(HostFunctions::member) function, size_t = 0) { \
        return hostFunctions.member = function, *this;                 \
    }

// What IMPL_OP_OPTILING and its kin begin.
struct Registrar {
    PERFMODEL_SETS(Tiling, tiling)
    PERFMODEL_SETS(InferShape, inferShape)
    PERFMODEL_SETS(InferDataType, inferType)
    PERFMODEL_IGNORED(InputsDataDependency)
    PERFMODEL_IGNORED(TilingInputsDataDependency)

    template <typename Info>
    Registrar& TilingParse(decltype(HostFunctions::parse) function) {
        hostFunctions.parse = function;
        hostFunctions.newCompileInfo = []() -> void* { return new Info(); };
        return *this;
    }
};

// An operator's definition, and each of its parts. definition.py reads the rest from the text.
struct Definition {
    PERFMODEL_SETS(SetTiling, tiling)
    PERFMODEL_SETS(SetInferShape, inferShape)
    PERFMODEL_SETS(SetInferDataType, inferType)
    PERFMODEL_IGNORED(AICore)
    PERFMODEL_IGNORED(AddConfig)
    PERFMODEL_IGNORED(Attr)
    PERFMODEL_IGNORED(AttrType)
    PERFMODEL_IGNORED(AutoContiguous)
    PERFMODEL_IGNORED(Bool)
    PERFMODEL_IGNORED(DataType)
    PERFMODEL_IGNORED(DataTypeList)
    PERFMODEL_IGNORED(DynamicCompileStaticFlag)
    PERFMODEL_IGNORED(DynamicFormatFlag)
    PERFMODEL_IGNORED(DynamicRankSupportFlag)
    PERFMODEL_IGNORED(DynamicShapeSupportFlag)
    PERFMODEL_IGNORED(ExtendCfgInfo)
    PERFMODEL_IGNORED(Float)
    PERFMODEL_IGNORED(Follow)
    PERFMODEL_IGNORED(Format)
    PERFMODEL_IGNORED(FormatList)
    PERFMODEL_IGNORED(InitValue)
    PERFMODEL_IGNORED(Input)
    PERFMODEL_IGNORED(Int)
    PERFMODEL_IGNORED(ListFloat)
    PERFMODEL_IGNORED(ListInt)
    PERFMODEL_IGNORED(NeedCheckSupportFlag)
    PERFMODEL_IGNORED(Output)
    PERFMODEL_IGNORED(ParamType)
    PERFMODEL_IGNORED(PrecisionReduceFlag)
    PERFMODEL_IGNORED(String)
    PERFMODEL_IGNORED(UnknownShapeFormat)
};

#undef PERFMODEL_IGNORED
#undef PERFMODEL_SETS

// Calls one of the host functions, if there is one. Python ends the run at a failure.
template <typename Context>
void Run(const char* name, ge::graphStatus (*function)(Context*), Context& context) {
    if (function && function(&context) != ge::GRAPH_SUCCESS) {
        Call(Site(), "failed", name);
    }
}

inline int ServeHostSide() {
    Site site;
    const HostFunctions& functions = hostFunctions;
    if (Ask<bool>(site, "wants_outputs", functions.tiling != nullptr,
                  functions.inferShape != nullptr)) {
        gert::InferDataTypeContext types;
        Run("InferDataType", functions.inferType, types);
        gert::InferShapeContext shapes;
        Run("InferShape", functions.inferShape, shapes);
        for (size_t i = 0; i < shapes.GetComputeNodeOutputNum(); ++i) {
            gert::Shape& shape = shapes.Output(i)->shape;
            Call(site, "output", i, static_cast<int>(types.Output(i)->type),
                 List{&shape[0], shape.GetDimNum()});
        }
    }
    gert::TilingParseContext parsing;
    parsing.info = functions.newCompileInfo ? functions.newCompileInfo() : nullptr;
    Run("TilingParse", functions.parse, parsing);
    auto context = std::make_unique<gert::TilingContext>();
    context->info = parsing.info;
    Run("tiling", functions.tiling, *context);
    gert::TilingData& data = *context->GetRawTilingData();
    Bytes bytes{data.GetData(), std::min(data.GetDataSize(), data.GetCapacity())};
    Call(site, "tiled", bytes, context->GetTilingKey(), context->GetBlockDim(),
         *context->GetWorkspaceSizes(1));
    return 0;
}

// Tells Python of a field, so that it can declare the same struct for the kernel.
template <typename T>
bool DeclareField(const char* owner, const char* name, const char* spelt, size_t count) {
    Call(Site(), "declared_field", owner, name, std::is_class_v<T> ? spelt : kTypeName<T>, count);
    return true;
}

}  // namespace perfmodel

namespace ops {
enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };
using OpAICoreConfig = perfmodel::Definition;
struct OpDef : perfmodel::Definition {
    explicit OpDef(const char*) {}
};
}  // namespace ops

#define PERFMODEL_JOIN_NOW(a, b) a##b
#define PERFMODEL_JOIN(a, b) PERFMODEL_JOIN_NOW(a, b)
#define PERFMODEL_AT_START \
    [[maybe_unused]] static const auto PERFMODEL_JOIN(perfmodel_, __COUNTER__)

#define IMPL_OP(name) PERFMODEL_AT_START = ::perfmodel::Registrar()
#define IMPL_OP_OPTILING(name) IMPL_OP(name)
#define IMPL_OP_INFERSHAPE(name) IMPL_OP(name)
#define OP_ADD(Definition, ...) PERFMODEL_AT_START = Definition(#Definition)

#define BEGIN_TILING_DATA_DEF(Struct)                             \
    struct Struct {                                               \
        static constexpr const char* kStruct = #Struct;           \
        size_t GetDataSize() const { return sizeof(Struct); }     \
        void SaveToBuffer(void* to, size_t capacity) const {      \
            memcpy(to, this, std::min(capacity, sizeof(Struct))); \
        }
#define PERFMODEL_FIELD(Type, name, count)     \
    static inline const bool name##_declared = \
        ::perfmodel::DeclareField<Type>(kStruct, #name, #Type, count);
#define TILING_DATA_FIELD_DEF(Type, name)            \
    PERFMODEL_FIELD(Type, name, 0)                   \
    void set_##name(Type value) { name##_ = value; } \
    Type get_##name() const { return name##_; }      \
    Type name##_ = {};
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                   \
    PERFMODEL_FIELD(Type, name, count)                                                 \
    void set_##name(const Type* values) { memmove(name##_, values, sizeof(name##_)); } \
    Type* get_##name() { return name##_; }                                             \
    Type name##_[count] = {};
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    PERFMODEL_FIELD(Type, name, 0)               \
    Type name;
#define END_TILING_DATA_DEF }
#define REGISTER_TILING_DATA_CLASS(name, Struct) \
    PERFMODEL_AT_START =                         \
        (::perfmodel::Call(::perfmodel::Site(), "registered_struct", #name, #Struct), true);
