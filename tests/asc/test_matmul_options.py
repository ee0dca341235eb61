"""The Matmul object's policies and options: their values, and the instructions that they change."""

import numpy as np
import pytest
from matmul_bench import GM, ND, NZ, integers, tiling_of
from workbench import A2, A5, flag, global_tensor, scratch

import perfmodel
from perfmodel import asc
from perfmodel.asc import MatmulPolicy, TPosition, adv
from perfmodel.asc.lib import host

HALF, FLOAT = (adv.MatmulType(GM, ND, each) for each in (asc.float16, asc.float32))
SHARED = adv.MatmulType(GM, ND, asc.float16, ib_share=True)
MDL = adv.get_mdl_config()


def operands(m, n, k):
    generator = np.random.default_rng(m + n + k)
    a, b = integers(generator, m, k), integers(generator, k, n)
    return a, b, np.zeros((m, n), np.float32), a.astype(np.float32) @ b


def every_tile(matmul, a, b, c):
    matmul.set_tensor_a(a)
    matmul.set_tensor_b(b)
    matmul.iterate_all(c)


def run(arrays, tiling, *options, body=every_tile, types=(HALF, HALF, FLOAT), hw=A2, served=False):
    """Return the names of the cube core's instructions in their order, having found no mistake."""

    @asc.jit(matmul_cube_only=not served)
    def kernel(a, b, c, workspace):
        matmul = adv.Matmul(*types, FLOAT, *options)
        adv.register_matmul(asc.TPipe(), workspace, matmul, tiling)
        body(matmul, *map(global_tensor, (a, b, c)))
        matmul.end()

    with perfmodel.device(hw):
        result = kernel[1](*arrays, np.zeros(1 << 16, np.uint8))
    assert not result.findings
    return [row.first.operation.name for row, _ in result.simulation.program.blocks[0]]


def initials(issued, *names):
    return "".join(each[0] for each in issued if each in names)


@pytest.mark.parametrize("config", [None, MDL])
@pytest.mark.parametrize("is_upper", [False, True])
@pytest.mark.parametrize("by_tiles", [False, True])
def test_a_triangle_leaves_out_the_tiles_beyond_the_diagonal(config, is_upper, by_tiles):
    def body(matmul, a, b, c):
        matmul.set_tensor_a(a)
        matmul.set_tensor_b(b)
        while by_tiles and matmul.iterate():
            matmul.get_tensor_c(c)
        by_tiles or matmul.iterate_all(c)

    *arrays, expected = operands(40, 90, 50)
    policy = MatmulPolicy[f"Trian{'Upper' if is_upper else 'Lower'}MatmulPolicy"]
    tiling = tiling_of(40, 90, 50, (16, 32, 32), step_n=2, step_k_b=2, depth_b1=4)
    issued = run(arrays, tiling, config, policy, body=body)
    below = np.arange(40)[:, None] // 16 - np.arange(90) // 32
    np.testing.assert_array_equal(arrays[2], expected * (below <= 0 if is_upper else below >= 0))
    assert (issued.count("mmad"), issued.count("fixpipe")) == (6 * 2, 6)


def tiled(m, n, k, schedule, traverse=host.MatrixTraverse.NOSET):
    tiler, tiling = host.MatmulApiTiling(host.get_ascendc_platform()), adv.TCubeTiling()
    tiler.set_shape(m, n, k)
    tiler.set_fix_split(32, 32)
    tiler.set_matmul_config_params(1, False, schedule, traverse)
    assert tiler.get_tiling(tiling) == 0
    return tiling


@pytest.mark.parametrize("hw", [A2, A5])
def test_nbuffer33_loads_each_band_of_a_once(hw):
    *arrays, expected = operands(90, 100, 90)
    tiling = tiled(90, 100, 90, host.ScheduleType.N_BUFFER_33)
    issued = run(arrays, tiling, MDL, MatmulPolicy.NBuffer33MatmulPolicy, hw=hw)
    np.testing.assert_array_equal(arrays[2], expected)
    assert issued.count("copy_nd_to_nz") == 3 + 4


@pytest.mark.parametrize("order", [asc.IterateOrder.ORDER_M, asc.IterateOrder.ORDER_N])
@pytest.mark.parametrize("en_unit_flag", [False, True])
def test_an_outer_product_has_two_whole_tiles_in_l0c(order, en_unit_flag):
    m, n = (20, 120)[:: -1 if order else 1]
    *arrays, expected = operands(m, n, 24)
    tiling = tiled(m, n, 24, host.ScheduleType.OUTER_PRODUCT, order + 1)
    config = adv.get_mdl_config(
        schedule_type=asc.ScheduleType.OUTER_PRODUCT, iterate_order=order, en_unit_flag=en_unit_flag
    )
    issued = run(arrays, tiling, config)
    np.testing.assert_array_equal(arrays[2], expected)
    assert initials(issued, "mmad", "fixpipe") == "mmff" + "mf" * 2


@pytest.mark.parametrize("preload", [1, 2])
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("step", [1, 2])
def test_preloading_issues_the_same_loads_earlier(preload, order, step):
    depths = {"depth_a1": 4 * step, "depth_b1": 4 * step, "step_k_a": 2, "step_k_b": 2}
    tiling = tiling_of(70, 80, 40, (16, 16, 32), iterate_order=order, step_m=step, **depths)
    tiling.step_n, orders = step, []
    for value in (0, preload):
        *arrays, expected = operands(70, 80, 40)
        issued = run(arrays, tiling, adv.get_mdl_config(do_mte2_preload=value))
        np.testing.assert_array_equal(arrays[2], expected)
        orders.append(initials(issued, "copy_nd_to_nz", "mmad"))
    assert [each.index("m") for each in orders] == [2, 3]
    assert sorted(orders[0]) == sorted(orders[1])


@pytest.mark.parametrize("served", [False, True])
def test_partial_outputs_are_the_steps_of_k(served):
    def body(matmul, a, b, c):
        matmul.set_tensor_a(a)
        matmul.set_tensor_b(b)
        for number in matmul.iterate() if not asc.get_sub_block_idx() else ():
            matmul.get_tensor_c(c[number * 256 :], 0, True)

    a, b, _, _ = operands(32, 16, 56)
    parts = np.zeros((2, 4, 16, 16), np.float32)
    tiling = tiling_of(32, 16, 56, (16, 16, 16), step_k_a=2, depth_a1=4, step_k_b=4, depth_b1=4)
    config = adv.get_mdl_config(is_partial_output=True)
    issued = run((a, b, parts), tiling, config, body=body, served=served)
    for step, k in enumerate(range(0, 56, 16)):
        expected = a[:, k : k + 16].astype(np.float32) @ b[k : k + 16]
        np.testing.assert_array_equal(parts[:, step].reshape(32, 16), expected)
    assert issued.count("copy_nd_to_nz") == 8 + 1  # A, which lacks some of K, for every step


@pytest.mark.parametrize("has_flag", [True, False])
def test_sums_in_l0c_are_the_kernels_to_order_and_store(has_flag):
    def body(matmul, a, b, c):
        sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 32 * 64)
        matmul.set_tensor_a(a)
        matmul.set_tensor_b(b)
        assert matmul.iterate(False, True, sums) and matmul.iterate(False, True, sums[1024:])
        if has_flag:
            flag("M_FIX")
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(64, 32, 32, 64))

    *arrays, expected = operands(32, 64, 40)
    types = HALF, HALF, adv.MatmulType(TPosition.CO1, NZ, asc.float32)
    if has_flag:
        run(arrays, tiling_of(32, 64, 40), MDL, body=body, types=types)
        np.testing.assert_array_equal(arrays[2], expected)
    else:
        with pytest.raises(perfmodel.HazardError, match="read-after-write"):
            run(arrays, tiling_of(32, 64, 40), MDL, body=body, types=types)


def in_nz(matrix):
    return matrix.reshape(len(matrix), -1, 16).transpose(1, 0, 2).copy()


def through_l1(source, role):
    """Each vector core has its own matrices, and computes twice from the same slot."""

    def body(matmul, a, b, c):
        given, pipe = {"a": a, "b": b}, asc.get_tpipe_ptr()
        queue = asc.TQueBind(source, TPosition.TSCM)
        pipe.init_buffer(queue, 1, 48 * 48 * 2)
        for turn in (2 * asc.get_sub_block_idx() + each for each in range(2)):
            l1, matrix = queue.alloc_tensor(asc.float16), given[role][turn * 48 * 48 :]
            if source != GM:
                asc.data_copy(in_ub := scratch(asc.float16, 48 * 48), matrix, 48 * 48)
                flag("MTE2_MTE3")
                matrix = in_ub
            asc.data_copy(l1, matrix, 48 * 48)
            queue.enque(l1)
            every_tile(matmul, **given | {role: queue.deque(asc.float16)}, c=c[turn * 48 * 48 :])
            queue.free_tensor(l1)

    return body


@pytest.mark.parametrize(
    ("hw", "served", "source", "role"),
    [
        (A2, False, GM, "b"),
        (A2, True, GM, "a"),
        (A5, True, GM, "b"),
        (A2, True, TPosition.VECOUT, "b"),
        (A5, True, TPosition.VECOUT, "a"),
    ],
)
def test_an_operand_in_l1_is_not_loaded_by_the_library(hw, served, source, role):
    generator, turns = np.random.default_rng(0), 4 if served else 2
    own, other = integers(generator, turns, 48, 48), integers(generator, 48, 48)
    c, way = np.zeros(own.shape, np.float32), 1 if role == "a" else -1
    types = *(adv.MatmulType(TPosition.TSCM, NZ, asc.float16), HALF)[::way], FLOAT
    arrays = *(np.stack([*map(in_nz, own)]), other)[::way], c
    body, tiling = through_l1(source, role), tiling_of(48, 48, 48)
    issued = run(arrays, tiling, body=body, types=types, hw=hw, served=served)
    np.testing.assert_array_equal(c, np.matmul(*(own, other.astype(np.float32))[::way]))
    assert issued.count("copy_nd_to_nz") == turns * 4 * 2


def by_halves(calls, has_fakes=False):
    """Each vector core makes so many products of 16 rows, with one B."""

    def body(matmul, a, b, c):
        place = asc.get_sub_block_idx()
        for turn in range(max(calls) if has_fakes else calls[place]):
            if turn < calls[place]:
                row = 16 * (2 * turn + place)
                every_tile(matmul, a[row * 72 :], b, c[row * 64 :])
            else:
                matmul.iterate_all(c, fake_msg=True)

    return body


def test_ibshare_loads_the_whole_blocks_of_b_once_for_both_vector_cores():
    tiling, loads = tiling_of(16, 32, 72, (16, 32, 32), depth_b1=3), []
    tiling.n = 64
    for config in (None, adv.get_ib_share_norm_config()):
        *arrays, expected = operands(48, 64, 72)
        body, types = by_halves((2, 1), has_fakes=True), (HALF, SHARED, FLOAT)
        issued = run(arrays, tiling, config, body=body, types=types, served=True)
        np.testing.assert_array_equal(arrays[2][:, :32], expected[:, :32])
        loads.append(issued.count("copy_nd_to_nz"))
    assert loads == [9 + 9, 9 + 2 + 3]


@pytest.mark.parametrize(("left", "calls"), [(HALF, (2, 0)), (HALF, (0, 1)), (SHARED, (1, 0))])
def test_a_shared_operand_needs_the_calls_of_both_vector_cores(left, calls):
    body, types = by_halves(calls), (left, SHARED, FLOAT)
    with pytest.raises(perfmodel.HazardError, match="other vector core makes no call"):
        run(operands(48, 64, 72)[:3], tiling_of(16, 64, 72), body=body, types=types, served=True)


def test_with_both_operands_shared_two_calls_are_one_product():
    *arrays, expected = operands(32, 32, 32)
    issued = run(arrays, tiling_of(32, 32, 32), types=(SHARED, SHARED, FLOAT), served=True)
    np.testing.assert_array_equal(arrays[2], expected)
    assert issued.count("mmad") == 1


@pytest.mark.parametrize("via_ssbuf", [True, False])
def test_split_m_gives_each_vector_core_half_the_rows_of_a_tile(via_ssbuf):
    @asc.jit
    def kernel(a, b, c):
        in_ub = adv.MatmulType(TPosition.VECIN, ND, asc.float32)
        matmul = adv.Matmul(SHARED, SHARED, in_ub, matmul_policy=MatmulPolicy.SplitMMatmulPolicy)
        adv.register_matmul(asc.TPipe(), None, matmul, tiling_of(48, 32, 40), via_ssbuf=via_ssbuf)
        half = scratch(asc.float32, 16 * 32)
        matmul.set_tensor_a(global_tensor(a))
        matmul.set_tensor_b(global_tensor(b))
        for row, rows in ((0, 16), (32, 8)):
            assert matmul.iterate()
            matmul.get_tensor_c(half, 0, True)
            flag("V_MTE3")
            start = (row + rows * asc.get_sub_block_idx()) * 32
            asc.data_copy(global_tensor(c)[start:], half, rows * 32)
            flag("MTE3_V")

    *arrays, expected = operands(48, 32, 40)
    with perfmodel.device(A5):
        if via_ssbuf:
            assert not kernel[1](*arrays).findings
            np.testing.assert_array_equal(arrays[2], expected)
        else:
            with pytest.raises(perfmodel.HazardError, match="via_ssbuf"):
                kernel[1](*arrays)


@pytest.mark.parametrize(
    ("layout", "axes", "sync"),
    [
        ("BSNGD", (0, 2, 1, 3), True),
        ("SBNGD", (2, 0, 1, 3), False),
        ("BNGS1S2", (0, 1, 2, 3), False),
    ],
)
def test_a_loop_of_batches_fills_the_workspace(layout, axes, sync):
    def body(matmul, a, b, c):
        if not asc.get_sub_block_idx():
            matmul.set_tensor_a(a)
            matmul.set_tensor_b(b, True)
            matmul.set_workspace(c)
            matmul.iterate_n_batch(4, 2, 2, False, sync=sync)
            for _ in range(0 if sync else 4):  # reading a batch too early would be a race
                batch = matmul.get_batch_tensor_c(2, 2, sync=False)
                asc.data_copy(scratch(asc.float32, 8), batch, 8)

    generator = np.random.default_rng(0)
    a, b = integers(generator, 2, 4, 16, 24), integers(generator, 2, 4, 20, 24)
    c = np.zeros((2, 4, 16, 20), np.float32).transpose(axes).copy()
    tiler, tiling = host.BatchMatmulTiling(host.get_ascendc_platform()), adv.TCubeTiling()
    tiler.set_shape(16, 20, 24)
    tiler.set_a_layout(2, 16, 4, 1, 24)
    tiler.set_b_layout(2, 20, 4, 1, 24)
    tiler.set_c_layout(2, 16, 4, 1, 20)
    tiler.get_tiling(tiling)
    described = (asc.float16, False), (asc.float16, True), (asc.float32, False)
    types = [adv.MatmulType(GM, ND, *each, asc.LayoutMode[layout]) for each in described]
    arrays = a.transpose(axes).copy(), b.transpose(axes).copy(), c
    run(arrays, tiling, adv.get_normal_config(batch_loop=True), body=body, types=types, served=True)
    np.testing.assert_array_equal(c, (a.astype(np.float32) @ b.swapaxes(2, 3)).transpose(axes))


@pytest.mark.parametrize("config", [None, MDL])
@pytest.mark.parametrize("transposes", [False, True])
def test_int4_is_multiplied_as_it_is_packed(config, transposes):
    def packed(matrix):
        return (matrix[:, ::2] & 0xF | matrix[:, 1::2] << 4).astype(np.uint8)

    def body(matmul, a, b, c):
        matmul.set_tensor_a(a.reinterpret_cast(asc.int4b_t))
        matmul.set_tensor_b(b.reinterpret_cast(asc.int4b_t), transposes)
        matmul.iterate_all(c)

    generator, c = np.random.default_rng(0), np.zeros((40, 150), np.int32)
    a, b = generator.integers(-8, 8, (40, 330)), generator.integers(-8, 8, (330, 150))
    described = (asc.int4b_t, False), (asc.int4b_t, transposes), (asc.int32, False)
    types = [adv.MatmulType(GM, ND, *each) for each in described]
    steps = {"step_k_a": 2, "step_k_b": 2, "depth_a1": 4, "depth_b1": 4}
    arrays = packed(a), packed(b.T if transposes else b).copy(), c
    tiling = tiling_of(40, 150, 330, (32, 128, 128), **steps)
    run(arrays, tiling, config, body=body, types=types)
    np.testing.assert_array_equal(c, a @ b)
    with pytest.raises(perfmodel.HazardError, match="int4b_t"):
        run(arrays, tiling, config, body=body, types=types, hw=A5)


OUTER = {"schedule_type": asc.ScheduleType.OUTER_PRODUCT, "iterate_order": 0}


@pytest.mark.parametrize(
    ("options", "policy", "served", "words"),
    [
        ({"do_mte2_preload": 1}, 0, False, "step_k_a must cover all 2 steps"),
        ({"do_mte2_preload": 3}, 0, False, "lacks do_mte2_preload=3"),
        (OUTER, 0, False, "base_k must cover .* step_n must be at least 2"),
        (OUTER, 0, True, "only where the cube core makes the calls"),
        (OUTER, 1, False, "lacks TrianUpperMatmulPolicy together with an outer product"),
        ({"is_partial_output": True}, 0, False, "there is no iterate_all"),
        ({"enable_mix_dual_master": True}, 0, True, "lacks enable_mix_dual_master"),
        ({}, 3, False, "step_m must cover this core's M of 64"),
        ({}, 7, False, "Give an asc.MatmulPolicy"),
    ],
)
def test_an_option_that_cannot_work_is_named(options, policy, served, words):
    arrays, config = operands(64, 64, 64)[:3], adv.get_mdl_config(**options)
    with pytest.raises(perfmodel.Error, match=words):
        run(arrays, tiling_of(64, 64, 64), config, policy, served=served)
