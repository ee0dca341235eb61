// An entry that is a template: its tiling key says which arguments it gets. The host side declares
// them to Python (template_keys.py), and in the kernel's build the declarations are empty.
#pragma once

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))
#define ASCENDC_TPL_SEL(...)

enum {
    C_DT_FLOAT = 0,
    C_DT_FLOAT16 = 1,
    C_DT_INT8 = 2,
    C_DT_INT32 = 3,
    C_DT_UINT8 = 4,
    C_DT_INT16 = 6,
    C_DT_UINT16 = 7,
    C_DT_UINT32 = 8,
    C_DT_INT64 = 9,
    C_DT_UINT64 = 10,
    C_DT_DOUBLE = 11,
    C_DT_BOOL = 12,
    C_DT_BF16 = 27
};
enum { C_FORMAT_NCHW = 0, C_FORMAT_NHWC = 1, C_FORMAT_ND = 2 };

#ifdef __NPU_ARCH__

#define ASCENDC_TPL_ARGS_DECL(...)

#else

#include "host/registry.h"

#define PERFMODEL_ARGUMENT(kind, name, bits, ...) \
    (::perfmodel::Call(::perfmodel::Site(), "template_argument", kind, #name, bits, __VA_ARGS__), 0)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) PERFMODEL_ARGUMENT("type", name, 8, 0)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) PERFMODEL_ARGUMENT("number", name, 8, 0)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) PERFMODEL_ARGUMENT("number", name, 8, 0)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) PERFMODEL_ARGUMENT("number", name, 8, 0)
#define ASCENDC_TPL_BOOL_DECL(name, ...) PERFMODEL_ARGUMENT("number", name, 1, 0)
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) PERFMODEL_ARGUMENT("choice", name, bits, __VA_ARGS__)
// In braces, which allow the comma that some lists end with.
#define ASCENDC_TPL_ARGS_DECL(name, ...) PERFMODEL_AT_START = {__VA_ARGS__}

#define GET_TPL_TILING_KEY(...) ::perfmodel::TemplateKey(::perfmodel::Site(), __VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

namespace perfmodel {
template <typename T>
std::enable_if_t<std::is_enum_v<T> > Put(Message& message, T value) {
    Put(message, static_cast<int64_t>(value));
}

template <typename... Values>
uint64_t TemplateKey(Site site, Values... values) {
    return Ask<uint64_t>(site, "template_key", static_cast<uint64_t>(values)...);
}
}  // namespace perfmodel

#endif
