"""Vector functions in C++, beside their Python twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import perfmodel
from perfmodel import asc, cpp
from perfmodel.asc import reg

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::MicroAPI;
constexpr CastTrait widen = {RegLayout::ZERO, SatMode::UNKNOWN, MaskMergeMode::ZEROING,
                             RoundMode::UNKNOWN};

__simd_callee__ inline void Fetch(RegTensor<float>& dst, __ubuf__ half* src, MaskReg& mask) {
    RegTensor<half> narrow;
    DataCopy<half, LoadDist::DIST_UNPACK_B16>(narrow, src);
    Cast<float, half, widen>(dst, narrow, mask);
}

__simd_vf__ inline void Shares(__ubuf__ float* y, __ubuf__ half* x, float scale, bool barrier) {
    MaskReg all = CreateMask<float>();
    RegTensor<float> total, left, right;
    for (uint16_t row = 0; row < 4; ++row) {
        Duplicate(total, 0.0f);
        uint32_t count = 160;
        for (uint16_t step = 0; step < 3; ++step) {
            MaskReg mask = UpdateMask<float>(count);
            Fetch(left, x + row * 160 + step * 64, mask);
            Fetch(right, x + step * 64, mask);
            Axpy(left, right, scale, mask);
            Add<float, MaskMergeMode::MERGING>(total, total, left, mask);
            StoreAlign(y, left, CreateAddrReg<float>(row, 160, step, 64), mask);
        }
        Reduce<ReduceType::SUM>(total, total, all);
        Duplicate(total, total, all);
        if (barrier) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
        count = 160;
        __ubuf__ float *from = y + row * 160, *to = from;
        for (uint16_t step = 0; step < 3; ++step) {
            MaskReg mask = UpdateMask<float>(count);
            LoadAlign<float, PostLiteral::POST_MODE_UPDATE>(right, from, 64);
            Div(right, right, total, mask);
            StoreAlign<float, PostLiteral::POST_MODE_UPDATE>(to, right, 64, mask);
        }
    }
}

__aicore__ inline void Others(__ubuf__ float* y, __ubuf__ half* x, int which) {
    __VEC_SCOPE__ {
        MaskReg all = CreateMask<float>(), large;
        RegTensor<float> value, even, odd, unset;
        RegTensor<int32_t> index;
        UnalignReg stream;
        Fetch(value, x, all);
        if (which == 2) {
            DeInterleave(even, odd, value, value);
            Arange<int32_t, IndexOrder::DECREASE_ORDER>(index, 0);
            Scatter(y, odd, (RegTensor<uint32_t>&)index, all);
            Compares<float, CMPMODE::GT>(large, value, 1.5f, all);
            Squeeze(even, value, large);
            Log2(value, value, all);
            y += 64;
            for (uint16_t step = 0; step < 9; ++step) {
                StoreUnAlign(y, even, stream, 3);
                StoreUnAlign(y, value, stream, 61);
            }
            StoreUnAlignPost(y, stream, 0);
        } else if (which == 3) {
            for (uint16_t step = 0; step < 11; ++step) StoreAlign(y + step * 64, value, all);
        } else if (which == 4) {
            for (uint16_t step = 0; step < 10; ++step) StoreAlign(y + step * 64, unset, all);
        } else {
            Mull(even, odd, value, value, all);
        }
    }
}

extern "C" __global__ __aicore__ void shares(GM_ADDR x, GM_ADDR y, int32_t which) {
    GlobalTensor<half> source;
    GlobalTensor<float> target;
    source.SetGlobalBuffer((__gm__ half*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<half> in(TPosition::VECIN, 0, 640);
    LocalTensor<float> out(TPosition::VECOUT, 1280, 640), beyond(TPosition::VECCALC, 3840, 64);
    for (int tile = 0; tile < 2; ++tile) {
        DataCopy(in, source[tile * 640], 640);
        PipeBarrier<PIPE_ALL>();
        auto *from = (__ubuf__ half*)in.GetPhyAddr();
        auto *to = (__ubuf__ float*)out.GetPhyAddr();
        if (which > 1) Others(to, from, which);
        else if (tile) Shares(to, from, 2.0f, which);
        else asc_vf_call<Shares>(to, from, 1.0f, which);
        PipeBarrier<PIPE_ALL>();
        DataCopy(target[tile * 640], out, 640);
        PipeBarrier<PIPE_ALL>();
    }
}
"""
X = np.random.default_rng(0).uniform(1, 2, (2, 4, 160)).astype(np.float16)


def shares(y, x, scale, barrier):
    def fetch(offset, mask):
        narrow = reg.load_align(x, offset, dist=reg.LoadDist.DIST_UNPACK_B16)
        return reg.cast(narrow, asc.float32, mask=mask)

    for row in reg.loop(4):
        total = reg.duplicate(0, asc.float32)
        for step in reg.loop(3):
            at, mask = row * 160 + step * 64, reg.update_mask(160 - step * 64, asc.float32)
            left, right = fetch(at, mask), fetch(step * 64, mask)
            left = reg.axpy(right, scale, left, mask=mask)
            total = reg.add(total, left, mask=mask, merge=total)
            reg.store_align(y, left, at, mask=mask)
        total = reg.duplicate(reg.reduce_sum(total))
        if barrier:
            reg.local_mem_bar()
        for step in reg.loop(3):
            at, mask = row * 160 + step * 64, reg.update_mask(160 - step * 64, asc.float32)
            reg.store_align(y, reg.div(reg.load_align(y, at), total, mask=mask), at, mask=mask)


@asc.jit
def twin(x: asc.GlobalAddress, y: asc.GlobalAddress, barrier: int):
    source, target = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    target.set_global_buffer(y)
    narrow = asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 640)
    wide = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 1280, 640)
    for tile in range(2):
        asc.data_copy(narrow, source[tile * 640 :], 640)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.vf_call(shares, wide, narrow, tile + 1, barrier)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(target[tile * 640 :], wide, 640)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    path = tmp_path_factory.mktemp("registers") / "shares.cpp"
    path.write_text(SOURCE)
    return cpp.load(path)


def run(kernel, which, **settings):
    y = np.zeros(X.shape, np.float32)
    with perfmodel.device("ascend950pr", check="warn", **settings):
        return y, kernel[1](X, y, which)


@pytest.mark.parametrize(("barrier", "kinds"), [(1, []), (0, ["race"])])
def test_a_twin_has_the_same_values_findings_and_time(kernel, barrier, kinds):
    (y, result), (twin_y, twin_result) = run(kernel, barrier), run(twin, barrier)
    terms = X + np.float32([1, 2])[:, None, None] * X[:, :1]
    assert_allclose(y, terms / terms.sum(axis=2, keepdims=True), rtol=1e-5)
    assert_array_equal(y, twin_y)
    assert (
        result.time_us == twin_result.time_us == run(kernel, barrier, timing_only=True)[1].time_us
    )
    assert [each.kind for each in result.findings] == kinds
    facts = [
        [(x.message, x.byte_range, x.count) for x in each.findings]
        for each in (result, twin_result)
    ]
    assert facts[0] == facts[1]


def test_a_missing_barrier_is_told_in_cpp(kernel):
    (finding,) = run(kernel, 0)[1].findings
    assert "StoreAlign(y, left" in str(finding)
    assert "LoadAlign<float, PostLiteral" in str(finding)
    assert "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()" in finding.remedy


def test_shuffles_scatters_and_streams(kernel):
    y, result = run(kernel, 2)
    assert not result.findings
    value, y = X[1, 0, :64].astype(np.float32), y[1].ravel()
    assert_array_equal(y[:64], np.tile(value[1::2], 2)[::-1])
    assert_allclose(y[64:], np.tile([*value[value > 1.5][:3], *np.log2(value[:61])], 9), atol=1e-6)


@pytest.mark.parametrize(("which", "kind"), [(3, "out_of_bounds"), (4, "doubtful")])
def test_raw_pointers_and_bare_registers_are_checked(kernel, which, kind):
    assert [each.kind for each in run(kernel, which)[1].findings] == [kind]


def test_what_is_missing_is_refused_by_name(kernel):
    with pytest.raises(perfmodel.Error, match=r"Reg::Mull, which comes after .* is unsupported"):
        run(kernel, 5)
