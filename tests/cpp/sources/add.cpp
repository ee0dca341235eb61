// An add of whole tiles, in several forms. The tiling key chooses one.
#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;

struct AddTiling {
    uint32_t length;
    uint64_t share;
    uint32_t tile = 256;
};

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address);
    return tensor;
}

using Tensor = GlobalTensor<DTYPE_X>;

__aicore__ inline void WithQueues(Tensor x, Tensor y, Tensor z, const AddTiling& tiling) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> lefts, rights;
    TQue<TPosition::VECOUT, 1> sums;
    uint32_t tile = tiling.tile;
    pipe.InitBuffer(lefts, BUFFER_NUM, tile * sizeof(DTYPE_X));
    pipe.InitBuffer(rights, BUFFER_NUM, tile * sizeof(DTYPE_X));
    pipe.InitBuffer(sums, BUFFER_NUM, tile * sizeof(DTYPE_X));
    uint64_t first = GetBlockIdx() * tiling.share;
    for (uint64_t start = first; start < min(first + tiling.share, tiling.length); start += tile) {
        auto left = lefts.AllocTensor<DTYPE_X>(), right = rights.AllocTensor<DTYPE_X>();
        DataCopy(left, x[start], tile);
        DataCopy(right, y[start], tile);
        lefts.EnQue(left);
        left = lefts.DeQue<DTYPE_X>();
        rights.EnQue(right);
        right = rights.DeQue<DTYPE_X>();
        auto total = sums.AllocTensor<DTYPE_X>();
        Add(total, left, right, tile);
        lefts.FreeTensor(left);
        rights.FreeTensor(right);
        sums.EnQue(total);
        total = sums.DeQue<DTYPE_X>();
        DataCopy(z[start], total, tile);
        sums.FreeTensor(total);
    }
}

__aicore__ inline void WithFlags(Tensor x, Tensor y, Tensor z, uint32_t tile, bool waits) {
    LocalTensor<DTYPE_X> left(TPosition::VECIN, 0, tile);
    LocalTensor<DTYPE_X> right(TPosition::VECIN, 4096, tile);
    DataCopy(left, x[GetBlockIdx() * tile], tile);
    DataCopy(right, y[GetBlockIdx() * tile], tile);
    if (waits) {
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    }
    left = left + right;
    set_flag(PIPE_V, PIPE_MTE3, EVENT_ID1);
    wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID1);
    DataCopy(z[GetBlockIdx() * tile], left, tile);
}

// Each core then reads the sums of the next.
__aicore__ inline void PassedOn(Tensor x, Tensor y, Tensor z, uint32_t tile, bool meets) {
    WithFlags(x, y, z, tile, true);
    meets ? SyncAll() : PipeBarrier<PIPE_ALL>();
    LocalTensor<DTYPE_X> passed(TPosition::VECIN, 8192, tile);
    DataCopy(passed, z[(block_idx + 1) % block_num * tile], tile);
    PipeBarrier<PIPE_ALL>();
    DataCopy(x[block_idx * tile], passed, tile);
}

extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(AddTiling);
    GET_TILING_DATA(data, tiling);
    Tensor a = TensorAt<DTYPE_X>(x), b = TensorAt<DTYPE_X>(y), c = TensorAt<DTYPE_X>(z);
    if (TILING_KEY_IS(0)) {
        WithQueues(a, b, c, data);
    } else if (TILING_KEY_VAR <= 2) {
        WithFlags(a, b, c, data.tile, TILING_KEY_IS(1));
    } else {
        PassedOn(a, b, c, data.tile, TILING_KEY_IS(3));
    }
}

// Host code that nothing here defines, as kernels' files often have.
void Log(const char* text);
void LaunchAdd(uint32_t blocks, void* stream, uint8_t* x, uint8_t* y, uint8_t* z, uint8_t* t) {
    Log("add");
    add<<<blocks, nullptr, stream>>>(x, y, z, t);
}
