"""What the vendor's Matmul object asks of a kernel, beyond a valid tiling."""

import numpy as np
import pytest
from matmul_bench import integers, matmul_for, product, tiling_of
from workbench import A2, A5, flag, global_tensor, scratch

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv


def findings_of(body, dtype=np.float16, hw=A2, config=None, turned=(False, False), **registering):
    """Run `body` on one vector core, with an object that has its operands, and with C."""

    @asc.jit
    def kernel(a, b, c):
        pipe, matmul = asc.TPipe(), matmul_for(a, b, c, c, config, turned=turned)
        adv.register_matmul(pipe, None, matmul, tiling_of(32, 32, 32, is_bias=1), **registering)
        if not asc.get_sub_block_idx():
            matmul.set_tensor_a(global_tensor(a), turned[0])
            matmul.set_tensor_b(global_tensor(b), turned[1])
            body(matmul, global_tensor(a), global_tensor(c))

    arrays = np.ones((32, 32), dtype), np.ones((32, 32), dtype), np.zeros((32, 32), np.float32)
    with perfmodel.device(hw, check="warn"):
        return kernel[1](*arrays).findings


@pytest.mark.parametrize(
    ("dtype", "is_declared", "transposes", "kinds"),
    [
        (np.float32, False, True, ["illegal"]),
        (np.float16, False, True, ["doubtful"]),
        (np.float16, True, False, []),
        (np.float32, True, False, ["doubtful"]),
        (np.float32, True, True, []),
    ],
)
def test_an_operand_is_transposed_as_it_was_declared(dtype, is_declared, transposes, kinds):
    found = findings_of(
        lambda matmul, a, _: matmul.set_tensor_b(a, transposes), dtype, turned=(False, is_declared)
    )
    assert [each.kind for each in found] == kinds


def by_tiles(matmul, _, c):
    while matmul.iterate():
        matmul.get_tensor_c(c)


@pytest.mark.parametrize(
    ("option", "value", "body"),
    [
        ("enable_set_bias", False, lambda matmul, _, c: matmul.set_bias(c)),
        ("enable_set_tail", False, lambda matmul, *_: matmul.set_single_shape(16, 16, 16)),
        ("enable_set_org_shape", False, lambda matmul, *_: matmul.set_org_shape(32, 32, 32)),
        ("enable_quant_vector", False, lambda matmul, *_: matmul.set_quant_scalar(0)),
        ("enable_get_tensor_c", False, by_tiles),
        ("iterate_mode", asc.IterateMode.ITERATE_MODE_ALL, by_tiles),
        ("iterate_mode", asc.IterateMode.ITERATE_MODE_NORMAL, lambda x, _, c: x.iterate_all(c)),
    ],
)
def test_a_call_whose_code_was_left_out_is_reported(option, value, body):
    assert not findings_of(body)
    [finding] = findings_of(body, config=adv.MatmulConfig(**{option: value}))
    assert finding.kind == "illegal"
    assert option in finding.message


def test_a_pitch_beyond_its_field_gives_the_limit_or_is_loaded_by_rows():
    generator, c = np.random.default_rng(0), np.zeros((3, 32), np.float32)
    a, b = integers(generator, 3, 70000), integers(generator, 40, 32)
    tiling = tiling_of(3, 32, 40, k_a=70000)
    with perfmodel.device(A2):
        with pytest.raises(perfmodel.HazardError, match=r"(?s)at most 65535.*intrinsics_check"):
            product[1](a, b, c, tiling)
        product[1](a, b, c, tiling, None, adv.get_normal_config(intrinsics_limit=True))
    np.testing.assert_array_equal(c, a[:, :40].astype(np.float32) @ b)


@pytest.mark.parametrize("via_ssbuf", [False, True])
@pytest.mark.parametrize("missing", ["", "MTE3_S", "MTE2_MTE3"])
def test_through_the_ssbuffer_a_product_is_not_ordered_with_stores(via_ssbuf, missing):
    def body(matmul, a, c):
        zeros = scratch(a.dtype, 1024)
        asc.duplicate(zeros, 0, 1024)
        for event in ("V_MTE3", "store", "MTE3_S", "multiply", "MTE2_MTE3", "store"):
            if event == "store":
                asc.data_copy(a, zeros, 1024)
            elif event == "multiply":
                matmul.iterate_all(c)
            elif event != missing:
                flag(event)

    kinds = {each.kind for each in findings_of(body, hw=A5, via_ssbuf=via_ssbuf)}
    assert kinds == ({"race"} if via_ssbuf and missing else set())


@pytest.mark.parametrize(("number", "kinds"), [(1, ["doubtful"]), (2, [])])
def test_the_objects_take_the_first_cross_core_flags(number, kinds):
    @asc.jit
    def kernel(a):
        adv.register_matmul(asc.TPipe(), None, matmul_for(a, a, a), tiling_of(32, 32, 32))
        asc.cross_core_set_flag(number, 1, asc.PipeID.PIPE_MTE3)
        asc.cross_core_wait_flag(number, 1)

    with perfmodel.device(A2):
        assert [x.kind for x in kernel[1](np.ones(1024, np.float16)).findings] == kinds
