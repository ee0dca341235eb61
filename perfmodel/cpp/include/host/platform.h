// What host code can ask about the chip.
#pragma once

#include "perfmodel/wire.h"

namespace fe {
struct PlatFormInfos {};
}  // namespace fe

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3510 = 3510,
    DAV_5102 = 5102
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910_93
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* = nullptr) {}
    uint32_t GetCoreNumAiv(PERFMODEL_SITE) const { return perfmodel::Ask<uint32_t>(site, "cores"); }
    // Two vector cores go with each cube core.
    uint32_t GetCoreNumAic(PERFMODEL_SITE) const { return (GetCoreNumAiv(site) + 1) / 2; }
    uint32_t GetCoreNum(PERFMODEL_SITE) const { return GetCoreNumAiv(site); }
    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes, PERFMODEL_SITE) const {
        if (memory != CoreMemType::UB && memory != CoreMemType::L2) {
            perfmodel::Refuse(site, "GetCoreMemSize for a memory other than UB and L2");
        }
        bytes = perfmodel::Ask<uint64_t>(site, memory == CoreMemType::UB ? "ub_bytes" : "l2_bytes");
    }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 * 1024 * 1024; }
    NpuArch GetCurNpuArch(PERFMODEL_SITE) const {
        return NpuArch(perfmodel::Ask<uint32_t>(site, "architecture"));
    }
    SocVersion GetSocVersion(PERFMODEL_SITE) const {
        return GetCurNpuArch(site) == NpuArch::DAV_3510 ? SocVersion::ASCEND950
                                                        : SocVersion::ASCEND910B;
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
