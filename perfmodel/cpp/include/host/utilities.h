// The logging, checking and rounding that host functions lean on.
#pragma once

#include <cstdio>

#include "graph.h"

#define OP_LOGE(context, ...) ::perfmodel::Print(::perfmodel::Site(), __VA_ARGS__)
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define OPS_LOG_E OP_LOGE
#define OPS_LOG_W OP_LOGW
#define OPS_LOG_I OP_LOGI
#define OPS_LOG_D OP_LOGD
#define OPS_REPORT_VECTOR_INNER_ERR OP_LOGE
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE
#define OP_CHECK_IF(condition, log, action) \
    do {                                    \
        if (condition) {                    \
            log;                            \
            action;                         \
        }                                   \
    } while (false)
#define OP_TILING_CHECK OP_CHECK_IF
#define OPS_ERR_IF OP_CHECK_IF
#define OPS_CHECK OP_CHECK_IF
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                            \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), \
                return ge::GRAPH_FAILED)
#define OPS_CHECK_NULL_WITH_CONTEXT OP_CHECK_NULL_WITH_CONTEXT
#define OPS_LOG_E_IF_NULL(context, pointer, action) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), action)

using errno_t = int;
inline constexpr errno_t EOK = 0;

inline errno_t memset_s(void* to, size_t capacity, int value, size_t bytes) {
    memset(to, value, std::min(bytes, capacity));
    return bytes > capacity;
}

inline errno_t memcpy_s(void* to, size_t capacity, const void* from, size_t bytes) {
    memcpy(to, from, std::min(bytes, capacity));
    return bytes > capacity;
}

namespace Ops::Base {

template <typename T>
T FloorDiv(T a, T b) {
    return b ? a / b : a;
}
template <typename T>
T CeilDiv(T a, T b) {
    return b ? a / b + (a % b != 0 && (a > 0) == (b > 0)) : a;
}
template <typename T>
T FloorAlign(T a, T b) {
    return b ? a / b * b : 0;
}
template <typename T>
T CeilAlign(T a, T b) {
    return CeilDiv(a, b) * b;
}

inline uint32_t GetUbBlockSize(const void*) { return 32; }
inline uint32_t GetVRegSize(const void*) { return 256; }

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one = {1};
    return shape.IsScalar() ? one : shape;
}

inline bool IsRegbaseSocVersion(const void*) {
    return platform_ascendc::PlatformAscendC().GetCurNpuArch() == NpuArch::DAV_3510;
}

// Every shape is known by the time that the host code runs here.
inline bool IsUnknownRank(const gert::Shape&) { return false; }
inline bool IsUnknownShape(const gert::Shape&) { return false; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {-2}; }

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    for (size_t i = 0; i < context->GetComputeNodeOutputNum(); ++i) {
        *context->GetOutputShape(i) = *context->GetInputShape(0);
    }
    return ge::GRAPH_SUCCESS;
}

inline std::string ToString(ge::DataType type) {
    return ge::TypeUtils::DataTypeToSerialString(type);
}
inline std::string ToString(const gert::Shape& shape) {
    std::string text;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        text += (axis ? ", " : "") + std::to_string(shape[axis]);
    }
    return "[" + text + "]";
}

}  // namespace Ops::Base
