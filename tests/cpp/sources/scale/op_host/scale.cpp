#include "../op_kernel/scale_key.h"
#include "op_common/log/log.h"
#include "op_host/tiling_util.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(ScaleTiling)
TILING_DATA_FIELD_DEF(uint16_t, tile);
TILING_DATA_FIELD_DEF(uint64_t, share);
TILING_DATA_FIELD_DEF_ARR(float, 2, factors);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Scale, ScaleTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
    int64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    uint32_t cores = platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
    OP_CHECK_IF(length % (256 * cores), OP_LOGE(context, "%ld is not whole tiles", length),
                return ge::GRAPH_FAILED);
    float factors[] = {*context->GetAttrs()->GetFloat(0), 0};
    ScaleTiling tiling;
    tiling.set_tile(256);
    tiling.set_share(length / cores);
    tiling.set_factors(factors);
    gert::TilingData* raw = context->GetRawTilingData();
    tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
    raw->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(cores);
    ASCENDC_TPL_SEL_PARAM(context, context->GetInputDesc(0)->GetDataType(),
                          *context->GetAttrs()->GetInt(1));
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

namespace ops {

class Scale : public OpDef {
public:
    explicit Scale(const char* name) : OpDef(name) {
        this->Input("input").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        this->Output("output").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        this->Attr("factor").AttrType(OPTIONAL).Float(2.0f);
        this->Attr("offset").AttrType(OPTIONAL).Int(10);
        this->SetInferShape(InferShape);
        this->AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Scale);

}  // namespace ops
