"""What a board asks of a copy: each rule once broken and once kept."""

import numpy as np
import pytest
from workbench import A2, A5, drain, kinds_of, scratch

from perfmodel import asc
from perfmodel.isa import dtypes

Ext, Short, Pad = asc.DataCopyExtParams, asc.DataCopyParams, asc.DataCopyPadExtParams
Loops, NdDma, Slice = asc.LoopModeParams, asc.NdDmaParams, asc.SliceInfo
F32, I64 = asc.float32, asc.int64


def as_type(x, dtype):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(x.get_phy_addr().reinterpret_cast(dtype))
    return tensor


def pad_in(x, *params, dtype=F32, **named):
    asc.data_copy_pad(scratch(dtype, 80000 // dtype.sizeof()), as_type(x, dtype), *params, **named)


def copy_in(x, *params, dtype=F32):
    asc.data_copy(scratch(dtype, 4096), as_type(x, dtype), *params)


def store(x, atomics, dtype):
    tile = scratch(dtype, 16)
    asc.duplicate(tile, 1, 16)
    drain()
    asc.set_atomic_add(atomics)
    asc.data_copy(as_type(x, dtype), tile, 16)
    asc.set_atomic_none()


def preset_padding(x, dtype):
    asc.set_pad_value(1, dtype=dtype)
    pad_in(x, Ext(1, 4), Pad(F32, False, 0, 1))


def looped_blocks(x, stride):
    asc.set_loop_mode_para(Loops(2, 1, 64, stride), asc.DataCopyMVType.OUT_TO_UB)
    copy_in(x, Short(1, 2))
    asc.reset_loop_mode_para(asc.DataCopyMVType.OUT_TO_UB)


def loop_mode(x, size):
    asc.set_loop_mode_para(Loops(size), asc.DataCopyMVType.UB_TO_OUT)
    asc.reset_loop_mode_para(asc.DataCopyMVType.UB_TO_OUT)


def short_padding(x, value):
    pad_in(x, Short(1, 4), asc.DataCopyPadParams(True, 0, 1, value))


def nearest(x, dtype):
    copy_in(x, NdDma([1], [1], [2], is_nearest_value_mode=True), dtype=dtype)


def slices(x, dst):
    copy_in(x, [dst], [Slice(0, 23, 8, 1, 24)], 1)


# The chip, the finding, a kernel, and the arguments that break the rule and that keep it.
RULES = [
    (A2, "illegal", lambda x, form: pad_in(x, form(1, 80000)), Short, Ext),
    (A2, "illegal", lambda x, form: pad_in(x, form(2, 32, 70000)), Short, Ext),
    (A5, "illegal", lambda x, form: pad_in(x, form(2, 32, -32)), Short, Ext),
    (A2, "illegal", lambda x, n: pad_in(x, Ext(1, 8), Pad(I64, True, 0, 1, n), dtype=I64), 1, 0),
    (A2, "illegal", lambda x, t: pad_in(x, Ext(1, 8), Pad(t, True, 0, 1, 5)), asc.int32, F32),
    (A2, "illegal", lambda x, t: pad_in(x, Ext(1, 32), dtype=t), dtypes.complex128, I64),
    (A2, "illegal", preset_padding, asc.float16, F32),
    (A2, "illegal", short_padding, 1.0, 0x3F800000),
    (A2, "doubtful", short_padding, 1, 0),
    (A5, "illegal", lambda x, n: copy_in(x, NdDma([1], [1], [2], [0], [2], n), dtype=I64), 1, 0),
    (A5, "illegal", lambda x, n: copy_in(x, NdDma([1], [1], [8], [n], [0])), 256, 255),
    (A5, "illegal", lambda x, n: copy_in(x, NdDma([1], [1], [n])), 0, 1),
    (A5, "illegal", nearest, I64, F32),
    (A5, "illegal", lambda x, n: copy_in(x, NdDma([1], [n], [1])), 2**20, 2**20 - 1),
    (A5, "illegal", lambda x, n: copy_in(x, NdDma([1, 8], [2, n], [3, 2])), 3, 5),
    (A5, "race", lambda x, n: copy_in(x, NdDma([1, 8], [1, n], [8, 2])), 7, 8),
    (A5, "race", lambda x, n: copy_in(x, NdDma([1, 8], [1, n], [8, 2], [1, 0])), 8, 9),
    (A5, "race", lambda x, n: pad_in(x, Ext(1, 36), loop=Loops(2, 1, 64, n)), 32, 64),
    (A5, "race", lambda x, n: pad_in(x, Ext(2, 32, 0, 1), loop=Loops(2, 1, 64, n)), 64, 32),
    (A5, "race", looped_blocks, 32, 64),
    (A5, "illegal", loop_mode, 2**21, 2**21 - 1),
    (A2, "illegal", lambda x, atomics: store(x, atomics, asc.float16), F32, asc.float16),
    (A2, "illegal", lambda x, atomics: store(x, atomics, asc.float16), asc.uint64, None),
    (A2, "illegal", lambda x, atomics: store(x, atomics, asc.uint32), F32, asc.int32),
    (A2, "illegal", slices, Slice(0, 15, 0, 2, 16), Slice(0, 15, 0, 1, 16)),
    (A2, "illegal", slices, Slice(0, 19, 4, 1, 20), Slice(0, 23, 8, 1, 24)),
]


@pytest.mark.parametrize(("hw", "kind", "kernel", "faulty", "mended"), RULES)
def test_a_rule(hw, kind, kernel, faulty, mended):
    array = np.zeros(20000, np.float32)
    assert kinds_of(lambda x: kernel(x, faulty), array, hw=hw) == [kind]
    assert kinds_of(lambda x: kernel(x, mended), array, hw=hw) == []


@pytest.mark.parametrize(("hw", "is_illegal"), [(A2, True), (A5, False)])
def test_a_gap_in_gm_of_over_32_bits(hw, is_illegal):
    kinds = kinds_of(lambda x: pad_in(x, Ext(2, 32, 2**32)), np.zeros(8), hw=hw, timing_only=True)
    assert ("illegal" in kinds) is is_illegal
