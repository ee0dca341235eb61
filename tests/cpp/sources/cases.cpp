// Many small kernels in one build. Each loads 256 floats, does its part, and stores 256.
#include <cmath>
#include <cstring>

#include "kernel_operator.h"
using namespace AscendC;

struct Pair {
    float first, second;
};

int callsOnThisCore = 0;

int Deeper(int depth) { return Deeper(depth + 1) + 1; }

#define CASE(name) if (!strcmp(which, #name))

// Its name is also a function of the C library.
extern "C" __global__ __aicore__ void exp(__gm__ float* x, __gm__ float* y, GM_ADDR name,
                                          int32_t n) {
    char which[32];
    memcpy(which, name, sizeof(which));
    GlobalTensor<float> source, target;
    source.SetGlobalBuffer(x);
    target.SetGlobalBuffer(y);

    CASE(raw_gm) {
        y[0] = x[1] + x[2];
        y[1] = y[0] * 2;
        Pair* pairs = reinterpret_cast<Pair*>(y);
        pairs[1] = *reinterpret_cast<Pair*>(x + 4);
        pairs[1] = pairs[n];
        target(4) = source(7);
        return;
    }
    CASE(library) {
        __builtin_memmove(y, x + 1, 12 * n);  // as std::copy does
        y[3] = memcmp(x + 1, x + 2, 4) != 0;
        return;
    }
    CASE(raw_stray) {
        y[0] = x[256];
        return;
    }
    CASE(globals) {
        target.SetValue(16 * GetBlockIdx(), ++callsOnThisCore);
        return;
    }
    CASE(prints) {
        AscendC::printf("%d %.1f 100%%\n", n, half(1.5));
        printf("printf(%c) memcpy(%.1f)\n", '"', half(2.5));
        return;
    }
    CASE(list) {
        ListTensorDesc list(x);
        y[0] = list.GetSize();
        y[1] = list.GetDataPtr<float>(1)[3];
        return;
    }

    TPipe pipe;
    TBuf<> inputs, outputs, spare;
    pipe.InitBuffer(inputs, 1024);
    pipe.InitBuffer(outputs, 1024);
    pipe.InitBuffer(spare, 4096);
    LocalTensor<float> in = inputs.Get<float>(), out = outputs.Get<float>();
    LocalTensor<float> work = spare.Get<float>();
    DataCopy(in, source, 256);
    Duplicate(out, 0, 256);
    PipeBarrier<PIPE_ALL>();

    CASE(raw_ub) {
        __ubuf__ float* pointer = (__ubuf__ float*)out.GetPhyAddr();
        pointer[3] = in(5);
        out(4) = pointer[3] + in.GetValue(6);
    }
    CASE(repeats) Adds(out, in, 1, 8, 2, {1, 1, 1, 8});
    CASE(bitmap) {
        uint64_t bits[2] = {0b101, 0};
        Mul(out, in, in, bits, 1, {1, 1, 1, 8, 8, 8});
    }
    CASE(wraps) Adds(out, in, 1, 64, 256 + n, UnaryRepeatParams());
    CASE(kept_mask) {
        SetVectorMask<float>(4);
        Muls<float, false>(out, in, 2, MASK_PLACEHOLDER, 1, {});
        ResetMask();
    }
    CASE(bit_pattern) {
        uint32_t bits = 0x7FC12345;
        Duplicate(out, *reinterpret_cast<float*>(&bits), 256);
    }
    CASE(select) {
        LocalTensor<uint8_t> bits = work.ReinterpretCast<uint8_t>();
        CompareScalar(bits, in, 100, CMPMODE::LT, 256);
        Select(out, bits, in, -1, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);
    }
    CASE(bfloat) {
        LocalTensor<bfloat16_t> narrow = work.ReinterpretCast<bfloat16_t>();
        Cast(narrow, in, RoundMode::CAST_RINT, 256);
        narrow.SetValue(0, ToBfloat16(ToFloat(narrow.GetValue(3)) + 0.5f));
        PipeBarrier<PIPE_ALL>();
        Cast(out, narrow, RoundMode::CAST_NONE, 256);
    }
    CASE(reduce) {
        ReduceSum<float>(out, in, work, 200);
        WholeReduceMax(out[8], in, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
        BlockReduceSum(out[16], in, 1, 16, 1, 1, 8);
    }
    CASE(padded) DataCopyPad(out, source, {1, 12, 0, 0, 0}, {true, 0, 5, 9.0f});
    CASE(packed) {
        uint64_t kept = 0;
        GatherMask(out, in, 2, false, 0, {1, 1, 8, 8}, kept);
        PipeBarrier<PIPE_ALL>();
        out.SetValue(255, kept);
    }
    CASE(sized) {
        LocalTensor<float> part = in[8];
        part.SetSize(16);
        Floor(out, part);
        PipeBarrier<PIPE_ALL>();
        out.SetValue(255, part.GetSize() + in.GetSize());
    }
    CASE(rows) {
        uint32_t wide[] = {8, 32}, column[] = {8, 1};
        ReduceMax<float, Pattern::Reduce::AR>(work, in, wide, true);
        BroadCast<float, 2, 1>(out, work, wide, column);
    }
    CASE(sort) {
        LocalTensor<int32_t> indexes = work[512].ReinterpretCast<int32_t>();
        ArithProgression(indexes, 0, 1, 32);
        Sort32(work, in, indexes.ReinterpretCast<uint32_t>(), 1);
        Extract(out, indexes.ReinterpretCast<uint32_t>(), work, 1);
    }
    CASE(by_value) Muls(out, in, in.GetValue(2), 256);
    CASE(by_computed) {
        Abs(work, in, 8);
        Muls(out, in, work.GetValue(2), 256);
    }

    CASE(beyond) out(256) = 1;
    CASE(ragged) DataCopy(out, source, 12);
    CASE(no_buffer) Abs(out, LocalTensor<float>(), 8);
    CASE(no_queue) TQue<TPosition::VECIN, 1>().AllocTensor<float>();
    CASE(nowhere) DataCopy(out, GlobalTensor<float>(), 8);
    CASE(lacking) AtomicAdd(y, 1.0f);
    CASE(asserts) ascendc_assert(n == 5, "n is %d", n);
    CASE(divides) out.SetValue(0, 7 / (n - 1));
    CASE(null) out.SetValue(0, *reinterpret_cast<volatile int*>(int64_t{n}));
    CASE(recurses) Deeper(0);
    CASE(exits) exit(0);
    CASE(spins) for (volatile int turn = 0;; turn = n) {}
    CASE(calls_for_ever) while (true) Abs(out, in, 8);
    CASE(fails_while_others_wait) {
        if (GetBlockIdx() == 2)
            Trap();
        SyncAll();
    }

    PipeBarrier<PIPE_ALL>();
    DataCopy(target[256 * GetBlockIdx()], out, 256);
}
