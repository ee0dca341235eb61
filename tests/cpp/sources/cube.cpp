// C = relu(A B + bias) for 32 x 64 by 64 x 48, in two steps of K, through queues.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint16_t M = 32, N = 48, K = 64, STEP = 32;

template <typename Queue, typename T, typename Fill>
LocalTensor<T> Passed(Queue& queue, T, Fill fill) {
    auto tensor = queue.template AllocTensor<T>();
    fill(tensor);
    queue.EnQue(tensor);
    return queue.template DeQue<T>();
}

__global__ __cube__ void product(__gm__ half* a, __gm__ half* b, __gm__ half* bias, __gm__ half* c,
                                 bool hasBarrier) {
    GlobalTensor<half> left, right, offsets, result;
    left.SetGlobalBuffer(a);
    right.SetGlobalBuffer(b);
    offsets.SetGlobalBuffer(bias);
    result.SetGlobalBuffer(c);
    TPipe pipe;
    TQue<TPosition::A1, 3> staged;
    TQue<TPosition::A2, 1> lefts;
    TQue<TPosition::B2, 1> rights;
    TQue<TPosition::C2, 1> tables;
    TQue<TPosition::CO1, 1> products;
    pipe.InitBuffer(staged, 3, 8192);
    pipe.InitBuffer(lefts, 2, 4096);
    pipe.InitBuffer(rights, 2, 4096);
    pipe.InitBuffer(tables, 1, 256);
    pipe.InitBuffer(products, 1, M * N * 4);
    auto a1 =
        Passed(staged, half(), [&](auto to) { DataCopy(to, left, {1, M, K, 0, K, M, 1, 0}); });
    auto b1 = Passed(staged, half(),
                     [&](auto to) { DataCopy(to, right, Nd2NzParams(1, K, N, 0, N, K, 1, 0)); });
    auto c1 = Passed(staged, half(), [&](auto to) { DataCopy(to, offsets, 64); });
    DataCopyParams burst(1, __NPU_ARCH__ == 3510 ? 4 : 2, 0, 0);
    auto table = Passed(tables, float(), [&](auto to) { DataCopy(to, c1, burst); });
    auto sums = products.AllocTensor<float>();
    for (uint16_t done = 0; done < K; done += STEP) {
        LoadData3DParamsV2<half> window;
        window.l1H = 1;
        window.l1W = window.mExtension = M;
        window.channelSize = K;
        window.kExtension = STEP;
        window.kStartPt = done;
        auto a2 = Passed(lefts, half(), [&](auto to) { LoadData(to, a1, window); });
        auto b2 = Passed(rights, half(), [&](auto to) {
            for (uint16_t band = 0; band < STEP / 16; ++band) {
                LoadData2dTransposeParams squares(done / 16 + band, N / 16, K / 16, 0, 0);
                LoadDataWithTranspose(to[band * 16 * N], b1, squares);
            }
        });
        MmadParams sizes(M, N, STEP, 0, false, false);
        done ? Mmad(sums, a2, b2, sizes) : Mmad(sums, a2, b2, table, sizes);
        if (hasBarrier) {
            PipeBarrier<PIPE_M>();
        }
        lefts.FreeTensor(a2);
        rights.FreeTensor(b2);
    }
    products.EnQue(sums);
    sums = products.DeQue<float>();
#if __NPU_ARCH__ == 3510
    FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> store(N, M, M, N);
#else
    FixpipeParamsV220 store(N, M, M, N, false);
#endif
    store.quantPre = QuantMode_t::F322F16;
    store.reluEn = true;
    Fixpipe(result, sums, store);
}
