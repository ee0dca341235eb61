// Calls that the model lacks. They compile, since a kernel's branches for other tiling keys must,
// and are refused by name if they are reached. diagnostics.py names what is not even declared.
#pragma once

#include "wire.h"

#define PERFMODEL_UNSUPPORTED(Name, Result, ...)                                               \
    template <__VA_ARGS__ typename... Operands>                                                \
    Result Name(Operands&&...) {                                                               \
        perfmodel::Refuse(perfmodel::LastSite(), #Name ", which comes after the line below,"); \
    }

namespace AscendC {

PERFMODEL_UNSUPPORTED(AtomicAdd, int64_t, typename = void, )
PERFMODEL_UNSUPPORTED(AtomicCas, int64_t, typename = void, )
PERFMODEL_UNSUPPORTED(AtomicExch, int64_t, typename = void, )

}  // namespace AscendC
