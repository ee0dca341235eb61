// The core's control register. Of its bits, the model has the one that 950 kernels clear so that
// each register cast says for itself whether it saturates.
#pragma once

#include "wire.h"

namespace perfmodel {

// Each block is a process, and so starts with the bit set, as on a board.
inline bool isSaturationGlobal = true;

template <int8_t first, int8_t last>
void RequireSaturationBit(Site site) {
    if constexpr (__NPU_ARCH__ != 3510 || first != 60 || last != 60) {
        Refuse(site, "GetCtrlSpr or SetCtrlSpr, but for the 950's bit 60,");
    }
}

}  // namespace perfmodel

namespace AscendC {

template <int8_t first, int8_t last>
int64_t GetCtrlSpr(PERFMODEL_SITE) {
    perfmodel::RequireSaturationBit<first, last>(site);
    return perfmodel::isSaturationGlobal;
}
template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value, PERFMODEL_SITE) {
    perfmodel::RequireSaturationBit<first, last>(site);
    perfmodel::isSaturationGlobal = value & 1;
}
template <int8_t first, int8_t last>
void ResetCtrlSpr(PERFMODEL_SITE) {
    SetCtrlSpr<first, last>(1, site);
}

}  // namespace AscendC
