#include "kernel_operator.h"
#include "scale_key.h"
using namespace AscendC;

#define BUFFER_NUM 2

template <typename T, int offset>
__global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GlobalTensor<DTYPE_INPUT> source, target;
    source.SetGlobalBuffer((__gm__ T*)x + GetBlockIdx() * data.share);
    target.SetGlobalBuffer((__gm__ T*)y + GetBlockIdx() * data.share);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, BUFFER_NUM, data.tile * sizeof(T));
    pipe.InitBuffer(outputs, BUFFER_NUM, data.tile * sizeof(T));
    for (uint32_t start = 0; start < data.share; start += data.tile) {
        LocalTensor<T> input = inputs.AllocTensor<T>(), output = outputs.AllocTensor<T>();
        DataCopy(input, source[start], data.tile);
        inputs.EnQue(input);
        input = inputs.DeQue<T>();
        Muls(output, input, data.factors[0], data.tile);
        Adds(output, output, offset, data.tile);
        inputs.FreeTensor(input);
        outputs.EnQue(output);
        output = outputs.DeQue<T>();
        DataCopy(target[start], output, data.tile);
        outputs.FreeTensor(output);
    }
}
