"""A call that cannot be honoured is a `perfmodel.Error` with its cause and its line."""

import pytest
from workbench import A2, launch, ramp, scratch

import perfmodel
from perfmodel import asc
from perfmodel.asc import reg

RINT = asc.RoundMode.CAST_RINT
WITH_SCALAR = asc.SelMode.VSEL_TENSOR_SCALAR_MODE


def tile(dtype=asc.float32):
    return scratch(dtype, 128)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: asc.add(*[tile(asc.bfloat16)] * 3, 8), "cannot run add on bfloat16"),
        (lambda x: asc.add(*[tile(asc.int64)] * 3, 8), "cannot run add on int64"),
        (lambda x: asc.add(tile(), tile(), tile(asc.half), 8), "float32 and float16"),
        (lambda x: asc.add(tile(asc.half), tile(), tile(), 8), "float32 and float16"),
        (lambda x: asc.add(tile(), tile(), 1, 8), "two LocalTensors"),
        (lambda x: asc.adds(tile(), tile(), tile(), 8), "and then a number"),
        (lambda x: asc.exp(tile(), x, 8), "Copy GM in"),
        (lambda x: asc.exp(x, tile(), 8), "works on LocalTensors"),
        (lambda x: asc.reduce_sum(tile(), x, tile(), 8), "works on LocalTensors"),
        (lambda x: asc.reduce_sum(tile(), tile(), x, 128), "works on LocalTensors"),
        (lambda x: asc.whole_reduce_sum(tile(), x, 8, 1, 1, 1, 8), "works on LocalTensors"),
        (lambda x: asc.gather(tile(), x, tile(asc.uint32), 0, 8), "works on LocalTensors"),
        (lambda x: asc.brcb(tile(), x, 1, asc.BrcbRepeatParams()), "works on LocalTensors"),
        (lambda x: asc.create_vec_index(x, 0, 8), "works on LocalTensors"),
        (lambda x: asc.select(tile(), x, tile(), 0, WITH_SCALAR, 8), "works on LocalTensors"),
        (lambda x: asc.brcb(tile(), tile(asc.half), 1, asc.BrcbRepeatParams()), "Cast first"),
        (lambda x: asc.duplicate(tile(), tile(), 8), "takes a number"),
        (lambda x: asc.reduce_sum(tile(), tile(), tile(), 64, 2), "needs src_rep_stride"),
        (lambda x: asc.reduce_sum(tile(), tile(), tile(), 64, True), "a sum has no index"),
        (lambda x: asc.exp(tile(), tile()), "needs a count"),
        (lambda x: asc.exp(tile(), tile(), -1), "cannot cover -1"),
        (lambda x: asc.exp(tile(), tile(), 16 / 2), "Divide with //"),
        (lambda x: asc.exp(tile(), tile(), 64, 2), "needs repeat_params"),
        (lambda x: asc.exp(tile(), tile(), 8, 256, asc.UnaryRepeatParams()), "0 to 255 repeats"),
        (lambda x: asc.apply("ad", tile(), tile(), count=8), "nearest is 'add'"),
        (lambda x: asc.cast(tile(asc.int8), tile(), RINT, 8), "cannot cast float32 to int8"),
        (lambda x: asc.cast(tile(asc.int32), tile(), asc.RoundMode.CAST_NONE, 8), "how it rounds"),
        (lambda x: asc.data_copy(x, x, 8), "go through UB"),
        (lambda x: asc.data_copy(tile(), x.get_phy_addr(), 8), "from GlobalAddress"),
        (lambda x: asc.data_copy(tile(asc.half), x, 16), "cannot convert"),
        (lambda x: asc.data_copy(tile(), asc.GlobalTensor(), 8), "set_global_buffer"),
        (lambda x: asc.GlobalTensor().get_value(0), "set_global_buffer"),
        (lambda x: asc.data_copy(tile(), x, asc.DataCopyParams(4096, 1)), "0 to 4095"),
        (lambda x: asc.data_copy_pad(tile(), x, asc.DataCopyExtParams(1, 6)), "in bytes"),
        (lambda x: asc.data_copy(tile(), x, asc.NdDmaParams([1], [1], [8])), "has no NDDMA"),
        (lambda x: asc.vf_call(print, count=8), "has no fused"),
        (lambda x: asc.Mutex.lock(asc.PipeID.PIPE_V, 0), "has no mutexes"),
        (lambda x: asc.set_flag(asc.HardEvent.V_S, 8), "id from 0 to 7"),
        (lambda x: asc.TQue().alloc_tensor(asc.half), "init_buffer"),
        (lambda x: asc.TBuf().get(asc.half), "init_buffer"),
        (lambda x: asc.TQue(asc.TPosition.A1), "A1 is unsupported"),
        (lambda x: asc.AippParams, "asc.AippParams is unsupported: image preprocessing"),
        (lambda x: asc.data_cpy, "Did you mean asc.data_copy"),
        (lambda x: tile()[0:8], r"tensor\[offset:\]"),
        (lambda x: asc.static_assert(False, "too wide"), "too wide"),
        (lambda x: asc.trap(), "trap on core 0"),
        (lambda x: [][0], "the kernel raised IndexError"),
    ],
)
def test_inside_a_kernel(body, words):
    with pytest.raises(perfmodel.Error, match=rf"(?s){words}.*test_refusals.py:\d+"):
        launch(body, ramp(8), hw=A2)


@pytest.mark.parametrize(
    ("iteration", "words"),
    [
        (lambda x, y: reg.store_align(y, reg.load_align(x)), "works on LocalTensors"),
        (lambda x, y: reg.store_align(x, reg.load_align(y)), "works on LocalTensors"),
        (lambda x, y: reg.load_align(y), "stores nothing"),
        (lambda x, y: reg.store_first(y, reg.load_align(y)), "result of a reduction"),
        (lambda x, y: reg.store_align(y, reg.reduce_sum(reg.load_align(y))), "gives one element"),
        (lambda x, y: reg.store_align(y, reg.duplicate(0, asc.half)), "Cast it first"),
        (lambda x, y: [reg.store_align(y, reg.load_align(y)) for _ in "12"], "what it has stored"),
    ],
)
def test_inside_a_fused_function(iteration, words):
    with pytest.raises(perfmodel.Error, match=words):
        launch(lambda x: asc.vf_call(iteration, x, tile(), count=8), ramp(8))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (asc.get_block_idx, "only inside a kernel"),
        (lambda: asc.jit(lambda: None)[0], "number of cores"),
        (lambda: asc.jit(lambda x, y: None)[1](ramp(8)), "missing a required argument"),
        (lambda: asc.jit(autosync=False), "nearest is 'auto_sync'"),
        (lambda: launch(print, [1.0]), "needs an array"),
        (lambda: launch(print, ramp(8).astype(">f4")), "byte order"),
        (lambda: launch(print, hw="ascend910b9"), "nearest is 'ascend910b"),
    ],
)
def test_at_the_launch(call, words):
    with pytest.raises(perfmodel.Error, match=words):
        call()
