// Calls of the library on four rows of 64 floats. `which` chooses one.
#include "kernel_operator.h"
using namespace AscendC;

// The kernel's own, which the library's call of that name must not displace.
__aicore__ void Normalize(const LocalTensor<float>& dst, const LocalTensor<float>& src) {
    Muls(dst, src, 0.5f, 64);
}

enum Case {
    GIVEN_SHAPE,
    OWN_SHAPE,
    RMS,
    QUANT,
    QUANT_COUNTED,
    LIMITS,
    NO_SHAPE,
    TOP_K,
    NORMALIZE,
    OTHER_BIT,
    CLAMPS,
    WRAPS
};

static_assert(NumericLimits<int8_t>::Max() == 127 && NumericLimits<int8_t>::Min() == -128);
static_assert(NumericLimits<uint16_t>::Max() == 65535 && NumericLimits<uint16_t>::Lowest() == 0);

#if __NPU_ARCH__ == 3510
// A template, whose trait is its own local.
template <typename T>
__aicore__ void Narrow(__ubuf__ int16_t* y, __ubuf__ T* x) {
    using namespace Reg;
    __VEC_SCOPE__ {
        static constexpr CastTrait trait = {RegLayout::ZERO, SatMode::NO_SAT,
                                            MaskMergeMode::ZEROING, RoundMode::CAST_RINT};
        MaskReg all = CreateMask<T>();
        RegTensor<T> wide;
        RegTensor<int16_t> narrow;
        LoadAlign(wide, x);
        Cast<int16_t, T, trait>(narrow, wide, all);
        StoreAlign(y, narrow, CreateMask<int16_t>());
    }
}
#endif

extern "C" __global__ __aicore__ void library(GM_ADDR x, GM_ADDR y, int32_t which) {
    GlobalTensor<float> source, target;
    source.SetGlobalBuffer((__gm__ float*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe;
    TBuf<TPosition::VECCALC> inputs, outputs, spare;
    pipe.InitBuffer(inputs, 2048);
    pipe.InitBuffer(outputs, 2048);
    pipe.InitBuffer(spare, 8192);
    auto in = inputs.Get<float>(), out = outputs.Get<float>();
    auto scratch = spare.Get<uint8_t>();
    DataCopy(in, source, 384);
    Duplicate(out, 0.0f, 512);
    PipeBarrier<PIPE_ALL>();
    auto rows = inputs.Get<float>(256), scales = in[256], offsets = in[320];
    scales.SetSize(64);
    uint32_t shape[] = {2, 2, 64};
    if (which == GIVEN_SHAPE) {
        SoftMax(out, out[256], out[288], rows, scratch, SoftMaxTiling{}, {4, 64, 4, 64});
    } else if (which == OWN_SHAPE) {
        rows.SetShapeInfo(ShapeInfo(3, shape));
        SoftMax<float>(out, rows, SoftMaxTiling{});
    } else if (which == RMS) {
        RmsNorm(out, rows, scales, scratch, 0.5f,
                {1, 4, 64, 64, 1.0f / 64, 192, 3, 8, 1, 192, 64, 1});
    } else if (which == QUANT) {
        AscendQuant(out.ReinterpretCast<int8_t>(), rows, scales, 3.0f);
    } else if (which == QUANT_COUNTED) {
        AscendQuant(out.ReinterpretCast<int8_t>(), in, scratch, in[256], offsets, 64, 64, 128);
    } else if (which == LIMITS) {
        NumericLimits<float>::Lowest(out[8], 2);
        out.SetValue(0, NumericLimits<half>::Max());
        out.SetValue(1, NumericLimits<half>::Min());
        out.SetValue(2, NumericLimits<bfloat16_t>::Max());
        out.SetValue(3, NumericLimits<float>::NegativeInfinity());
        out.SetValue(4, NumericLimits<half>::QuietNaN());
        out.SetValue(5, NumericLimits<float>::DeNormMin());
    } else if (which == NO_SHAPE) {
        SoftMax(out, rows, SoftMaxTiling{});
    } else if (which == TOP_K) {
        TopK<float, true>(out, in, TopkTiling{}, TopKInfo{1, 64, 64});
    } else if (which == NORMALIZE) {
        Normalize(out, in);
        Normalize<float, float>(out, out, in, in, in, in, in, 1e-5f, NormalizePara{1, 64, 64});
    } else if (which == OTHER_BIT) {
        SetCtrlSpr<48, 48>(1);
    } else {
#if __NPU_ARCH__ == 3510
        int64_t before = GetCtrlSpr<60, 60>();
        SetCtrlSpr<60, 60>(0);
        if (which == CLAMPS)
            SetCtrlSpr<60, 60>(before);
        Narrow((__ubuf__ int16_t*)out.GetPhyAddr(), (__ubuf__ int32_t*)in.GetPhyAddr());
#endif
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(target, out, 320);
}
