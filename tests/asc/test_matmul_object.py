"""The Matmul object: its values, its loading patterns, and serving vector cores."""

import inspect

import numpy as np
import pytest
from matmul_bench import GM, ND, NZ, integers, matmul_for, product, tiling_of
from workbench import A2, A5, global_tensor

import perfmodel
from perfmodel import asc
from perfmodel.asc import adv

TEMPLATES = {"norm": adv.get_normal_config, "mdl": adv.get_mdl_config}


def in_nz(matrix, width):
    rows, columns = matrix.shape
    padded = np.pad(matrix, [(0, -rows % 16), (0, -columns % width)])
    return np.ascontiguousarray(padded.reshape(len(padded), -1, width).swapaxes(0, 1))


def random_cuts(generator, template, steps):
    def pick(*choices):
        return int(generator.choice(choices))

    cuts = {name: pick(1, 2) for name in ("db_l0a", "db_l0b", "db_l0c")}
    cuts["iterate_order"] = pick(0, 1)
    for operand, axis in ("am", "bn"):
        step_k = pick(1, 2, steps)
        step = pick(1, 2) if template == "norm" or step_k >= steps else 1
        depth = pick(1, 2, 3, 5, 8) if template == "norm" else step * step_k * pick(1, 2)
        cuts |= {f"step_k_{operand}": step_k, f"step_{axis}": step, f"depth_{operand}1": depth}
    return cuts


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("seed", range(24))
def test_any_valid_tiling_gives_the_product_and_no_finding(hw, seed):
    generator = np.random.default_rng(seed)
    dtype = asc.DataType(("float16", "int8", "float32", "bfloat16")[seed % 4])
    template = ("norm", "mdl")[seed // 4 % 2]
    m, n, k = (int(each) for each in generator.integers(1, 130, 3))
    turn_a, turn_b, has_bias, unit_flag, nz_a, nz_b = map(bool, generator.integers(0, 2, 6))
    wide = np.int32 if dtype.is_int() else np.float32
    a, b = (integers(generator, *each, dtype=dtype.numpy) for each in ((m, k), (k, n)))
    bias, c = integers(generator, n, dtype=wide) * has_bias, np.zeros((m, n), wide)
    stored = [np.ascontiguousarray(x.T if turn else x) for x, turn in ((a, turn_a), (b, turn_b))]
    width = 32 // dtype.sizeof()
    stored = [in_nz(x, width) if nz else x for x, nz in zip(stored, (nz_a, nz_b), strict=True)]
    tiling = tiling_of(m, n, k, is_bias=has_bias, **random_cuts(generator, template, -(-k // 32)))
    config = TEMPLATES[template](en_unit_flag=unit_flag)
    formats = NZ if nz_a else ND, NZ if nz_b else ND, ND
    with perfmodel.device(hw):
        result = product[1](
            *stored, c, tiling, bias if has_bias else None, config, (turn_a, turn_b), formats
        )
    assert not result.findings
    np.testing.assert_array_equal(c, a.astype(wide) @ b.astype(wide) + bias)


@pytest.mark.parametrize("turns", [False, True])
def test_a_950_takes_matrices_by_columns(turns):
    generator, c = np.random.default_rng(0), np.zeros((70, 40), np.float32)
    a, b = integers(generator, 40, 50), integers(generator, 50, 70)
    stored = [x if turns else x.T.copy() for x in (a, b)]
    arguments = tiling_of(40, 70, 50), None, None, (turns, turns), [asc.CubeFormat.COLUMN_MAJOR] * 3
    with perfmodel.device(A5):
        product[1](*stored, c, *arguments)
    np.testing.assert_array_equal(c.T, a.astype(np.float32) @ b)
    with perfmodel.device(A2), pytest.raises(perfmodel.Error, match="has no COLUMN_MAJOR"):
        product[1](*stored, c, *arguments)


def test_a_vector_is_one_row():
    generator, c = np.random.default_rng(0), np.zeros(70, np.float32)
    a, b = integers(generator, 50), integers(generator, 50, 70)
    rest = None, None, (False, False), (asc.CubeFormat.VECTOR, ND, ND)
    product[1](a, b, c, tiling_of(1, 70, 50), *rest)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b)
    with pytest.raises(perfmodel.HazardError, match="one row"):
        product[1](a, b, c, tiling_of(2, 35, 25), *rest)


def test_every_space_that_is_too_full_is_listed():
    a, c = np.zeros((512, 512), np.float16), np.zeros((512, 512), np.float32)
    with perfmodel.device(A2), pytest.raises(perfmodel.HazardError) as caught:
        product[1](a, a, c, tiling_of(512, 512, 512, base=(512, 256, 64), depth_a1=8))
    for words in ("limit of L1", "matmul A cache: 1 x 524288 B", "limit of L0C", "to 25 %"):
        assert words in str(caught.value)


def loads_of(template, **fields):
    """Return the bytes of each copy from GM, for 2 x 2 tiles of 4 steps. A block has 2 KiB."""
    a, b = np.zeros((64, 128), np.float16), np.zeros((128, 64), np.float16)
    tiling, c = tiling_of(64, 64, 128, **fields), np.zeros((64, 64), np.float32)
    with perfmodel.device(A2):
        trace = product[1](a, b, c, tiling, None, TEMPLATES[template]()).trace
    return [each // 2048 for each in trace[trace["pipe"] == "MTE2"]["bytes"]]


def test_norm_loads_block_by_block_and_keeps_what_its_depth_allows():
    assert loads_of("norm") == [1] * 32
    assert loads_of("norm", depth_b1=4) == [1] * 24  # B stays for a column of tiles
    assert loads_of("norm", depth_b1=3) == [1] * 30  # one block stays, and two are a queue
    assert loads_of("norm", depth_a1=4, depth_b1=8, step_n=2) == [1] * 16


def test_mdl_loads_several_steps_at_once_and_keeps_a_whole_k():
    assert loads_of("mdl", step_k_a=2, depth_a1=4)[:6] == [2, 1, 1, 2, 1, 1]
    whole = {"step_k_a": 4, "step_k_b": 4, "depth_a1": 4, "depth_b1": 4}
    assert loads_of("mdl", **whole) == [4] * 6
    assert loads_of("mdl", **whole | {"step_m": 2, "depth_a1": 8}) == [8, 4, 4]


def test_predicted_loops_give_the_time_of_a_full_run():
    a, b = np.zeros((320, 1024), np.float16), np.zeros((1024, 64), np.float16)
    tiling = tiling_of(320, 64, 1024, step_k_a=2, depth_a1=4, depth_b1=2)
    arguments = a, b, np.zeros((320, 64), np.float32), tiling, None, adv.get_mdl_config()
    times = []
    for engine in ("exact", "fast"):
        with perfmodel.device(A2, timing_only=True, engine=engine):
            times.append(product[1](*arguments).time_us)
    assert times[1] == pytest.approx(times[0], rel=0.02)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"base_m": 24}, "base_m is 24"),
        ({"depth_a1": 0}, "depth_a1 must be at least 1"),
        ({"depth_a1": 3}, "once or twice"),
        ({"step_n": 2, "depth_b1": 2}, "step_n can exceed 1 only"),
        ({"step_k_a": 2, "depth_a1": 2, "step_k_b": 3, "depth_b1": 3}, "3 must be a multiple of 2"),
        ({"step_k_a": 200, "depth_a1": 400}, "matmul A: 2 x 409600 B"),
        ({"base_m": 256, "base_n": 256}, "limit of L0C"),
        ({"base_m": 256, "base_k": 128, "db_l0a": 2, "db_l0b": 2}, "limit of L0A"),
    ],
)
def test_a_bad_tiling_is_named(fields, words):
    a, c = np.zeros((128, 128), np.float16), np.zeros((128, 128), np.float32)
    with perfmodel.device(A2), pytest.raises(perfmodel.HazardError, match=words):
        product[1](a, a, c, tiling_of(128, 128, 128, **fields), None, adv.get_mdl_config())


def test_a_finding_points_at_the_kernels_line():
    a, c = np.zeros((32, 32), np.float16), np.zeros((31, 32), np.float32)
    with perfmodel.device(A2, check="warn"):
        [finding] = product[1](a, a, c, tiling_of(32, 32, 32)).findings
    lines, first = inspect.getsourcelines(product.__wrapped__)
    [(file, line)] = finding.sites
    assert (finding.kind, file) == ("out_of_bounds", inspect.getsourcefile(product.__wrapped__))
    assert "iterate_all" in lines[line - first]


@pytest.mark.parametrize("hw", [A2, A5])
def test_partial_sums_atomics_scales_and_nz_results(hw):
    generator = np.random.default_rng(0)
    a, b = integers(generator, 32, 64, dtype=np.int8), integers(generator, 64, 64, dtype=np.int8)
    scales = 2.0 ** generator.integers(-3, 2, 64).astype(np.float32)

    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, c, packed):
        matmul = matmul_for(a, b, c, None, adv.get_mdl_config(), (ND, ND, NZ))
        adv.register_matmul(asc.TPipe(), None, matmul, tiling_of(32, 64, 64, base=(32, 64, 32)))
        matmul.set_quant_vector(global_tensor(packed))
        matmul.set_tail(tail_k=32)
        for half in range(2):
            matmul.set_tensor_a(global_tensor(a + half * 32))
            matmul.set_tensor_b(global_tensor(b + half * 32 * 64))
            assert matmul.iterate(en_partial_sum=half == 1)
            assert not matmul.iterate()
        matmul.get_tensor_c(global_tensor(c), en_atomic=1)

    c = np.ones((4, 32, 16), np.float16)
    with perfmodel.device(hw, check="warn"):
        result = kernel[1](a, b, c, scales.view(np.uint32).astype(np.uint64))
    np.testing.assert_array_equal(c, in_nz(a.astype(np.int32) @ b * scales + 1, 16))
    assert not result.findings


@asc.jit
def served(a, b, c, workspace, tiling, sync=True, room=None, via_ssbuf=False):
    """Each vector core takes a band of rows, and negates each tile on its way out."""
    start, area = asc.get_block_idx() * tiling.single_core_m, tiling.base_m * tiling.base_n
    pipe, results = asc.TPipe(), asc.TQue(asc.TPosition.VECOUT)
    sums = asc.TQue(asc.TPosition.VECIN)
    pipe.init_buffer(sums, 1, area * 4)
    pipe.init_buffer(results, 1, area * 4)
    matmul = matmul_for(a, b, c)
    adv.register_matmul(pipe, workspace, matmul, tiling, via_ssbuf=via_ssbuf)
    matmul.set_tensor_a(global_tensor(a + start * tiling.k_a))
    matmul.set_tensor_b(global_tensor(b))
    if room:
        matmul.set_workspace(room + start * tiling.n)
    with matmul.iterate(sync=sync) as count:
        product, tile = sums.alloc_tensor(asc.float32), results.alloc_tensor(asc.float32)
        matmul.get_tensor_c(product, en_sequential_write=True, sync=sync)
        asc.muls(tile, product, -1, area)
        sums.free_tensor(product)
        results.enque(tile)
        tile = results.deque(asc.float32)
        column, row = divmod(count, tiling.single_core_m // 16)
        rows = asc.DataCopyParams(16, 2, 0, (tiling.n - 16) // 8)
        asc.data_copy(global_tensor(c + (start + row * 16) * tiling.n + column * 16), tile, rows)
        results.free_tensor(tile)
    matmul.end()


@pytest.mark.parametrize(("hw", "via_ssbuf"), [(A2, False), (A5, True)])
@pytest.mark.parametrize("sync", [True, False])
def test_a_cube_core_serves_both_of_its_vector_cores(hw, via_ssbuf, sync):
    generator = np.random.default_rng(1)
    a, b = integers(generator, 128, 32), integers(generator, 32, 144)
    c, workspace = np.zeros((128, 144), np.float32), np.zeros(1 << 16, np.uint8)
    tiling = tiling_of(128, 144, 32, (16, 16, 16), single_core_m=32, depth_a1=2, depth_b1=2)
    with perfmodel.device(hw):
        result = served[2](a, b, c, workspace, tiling, sync, np.zeros_like(c), via_ssbuf)
    np.testing.assert_array_equal(c, -(a.astype(np.float32) @ b))
    assert not result.findings


def test_too_small_a_workspace_is_reported():
    a, c = np.zeros((32, 32), np.float16), np.zeros((32, 32), np.float32)
    tiling = tiling_of(32, 32, 32, (16, 16, 16), single_core_m=16)
    with perfmodel.device(A2), pytest.raises(perfmodel.HazardError, match="workspace of 16 MiB"):
        served[1](a, a, c, np.zeros(1024, np.uint8), tiling)


@pytest.mark.parametrize("waits", [True, False])
def test_a_result_must_be_waited_for_before_it_is_read(waits):
    @asc.jit(kernel_type="MIX_AIC_1_1")
    def kernel(a, c):
        pipe, tile = asc.TPipe(), asc.TBuf()
        pipe.init_buffer(tile, 4096)
        matmul = matmul_for(a, a, c)
        adv.register_matmul(pipe, None, matmul, tiling_of(32, 32, 32))
        matmul.set_tensor_a(global_tensor(a))
        matmul.set_tensor_b(global_tensor(a))
        matmul.iterate_all(global_tensor(c), sync=False, wait_iterate_all=waits)
        if waits:
            matmul.wait_iterate_all()
        asc.data_copy(tile.get(asc.float32), global_tensor(c), 1024)

    with perfmodel.device(A2, check="warn"):
        result = kernel[1](np.ones((32, 32), np.float16), np.zeros((32, 32), np.float32))
    assert [each.kind for each in result.findings] == ([] if waits else ["race"])


def test_two_served_objects_chain_through_ub():
    @asc.jit
    def kernel(a, c, workspace):
        pipe, buffer, tiling = asc.TPipe(), asc.TBuf(), tiling_of(32, 32, 32)
        pipe.init_buffer(buffer, 2048)
        first, second = matmul_for(a, a, a), matmul_for(a, a, c, config=adv.get_mdl_config())
        adv.register_matmul(pipe, workspace, first, tiling, second, tiling)
        own = global_tensor(a + asc.get_block_idx() * 1024)
        first.set_tensor_a(own)
        first.set_tensor_b(own)
        first.iterate_all(buffer.get(asc.float16))
        second.set_tensor_a(buffer.get(asc.float16))
        second.set_tensor_b(own)
        second.iterate_all(global_tensor(c + asc.get_block_idx() * 1024))

    a, c = integers(np.random.default_rng(2), 2, 32, 32), np.zeros((2, 32, 32), np.float32)
    with perfmodel.device(A2):
        assert not kernel[1](a, c, np.zeros(1 << 16, np.uint8)).findings
    np.testing.assert_array_equal(c, np.linalg.matrix_power(a.astype(np.float32), 3))


@pytest.mark.parametrize("mend", ["", "end", "halves"])
def test_the_objects_of_a_core_share_l1_and_l0c(mend):
    @asc.jit(matmul_cube_only=True)
    def kernel(a, c):
        sharing = {"share_mode": mend == "halves", "share_l1_size": 8192, "share_l0c_size": 8192}
        for half in range(2):
            matmul = matmul_for(a, a, c, config=adv.get_mdl_config())
            matmul.set_sub_block_idx(half)
            matmul.init(tiling_of(32, 32, 32, **sharing))
            matmul.set_tensor_a(global_tensor(a))
            matmul.set_tensor_b(global_tensor(a))
            matmul.iterate_all(global_tensor(c + half * 1024))
            if mend == "end":
                matmul.end()

    with perfmodel.device(A2, check="warn"):
        result = kernel[1](np.ones((32, 32), np.float16), np.zeros((2, 32, 32), np.float32))
    assert {each.kind for each in result.findings} == (set() if mend else {"race"})


def test_reordering_k_starts_each_core_at_its_own_chunk():
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, c):
        matmul = matmul_for(a, b, c, config=adv.get_mdl_config(enable_kdim_reorder_load=True))
        matmul.init(tiling_of(32, 32, 150, step_k_a=2, depth_a1=4, depth_b1=2))
        matmul.set_tensor_a(global_tensor(a))
        matmul.set_tensor_b(global_tensor(b))
        matmul.iterate_all(global_tensor(c + asc.get_block_idx() * 1024))

    generator, c = np.random.default_rng(3), np.zeros((3, 32, 32), np.float32)
    a, b = integers(generator, 32, 150), integers(generator, 150, 32)
    with perfmodel.device(A2):
        blocks = kernel[3](a, b, c).simulation.program.blocks
    assert (c == a.astype(np.float32) @ b).all()
    assert [next(iter(block))[1] for block in blocks] == [0, 128, 256]


@pytest.mark.parametrize("layout", [asc.LayoutMode.NORMAL, asc.LayoutMode.BSNGD])
def test_a_batch_repeats_the_matrices_of_its_shorter_operand(layout):
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, c, tiling):
        matmul = adv.Matmul(*(adv.MatmulType(GM, ND, x.dtype, True, layout) for x in (a, b, c)))
        matmul.init(tiling)
        matmul.set_tensor_a(global_tensor(a))
        matmul.set_tensor_b(global_tensor(b), transpose=True)
        matmul.iterate_batch(global_tensor(c), 4, 2, False)

    generator, tiling = np.random.default_rng(4), tiling_of(40, 24, 20)
    for operand, groups in zip("abc", (2, 1, 2), strict=True):
        for axis, size in zip("bng", (1, 2, groups), strict=True):
            setattr(tiling, f"{operand}_layout_info_{axis}", size)
    a, b = integers(generator, 4, 40, 20), integers(generator, 2, 24, 20)
    expected = a.astype(np.float32) @ b.repeat(2, axis=0).swapaxes(1, 2)
    if layout == asc.LayoutMode.BSNGD:
        a, b, expected = (np.ascontiguousarray(x.swapaxes(0, 1)) for x in (a, b, expected))
    c = np.zeros_like(expected)
    with perfmodel.device(A2):
        kernel[1](a, b, c, tiling)
    np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize(
    ("hw", "via_ssbuf", "pitch"), [(A2, True, 48), (A5, False, 48), (A5, True, 32)]
)
def test_an_operand_in_ub_has_the_whole_pitch_unless_it_goes_directly(hw, via_ssbuf, pitch):
    @asc.jit
    def kernel(a, b, c, workspace):
        pipe, queue, matmul = asc.TPipe(), asc.TQue(), matmul_for(a, b, c)
        pipe.init_buffer(queue, 1, 4096)
        tiling = tiling_of(32, 32, 20, k_a=48)
        adv.register_matmul(pipe, workspace, matmul, tiling, via_ssbuf=via_ssbuf)
        if asc.get_sub_block_idx():
            return
        tile, rows = queue.alloc_tensor(a.dtype), asc.DataCopyExtParams(32, 40, 0, pitch // 16 - 2)
        asc.data_copy_pad(tile, global_tensor(a), rows)
        queue.enque(tile)
        matmul.set_tensor_a(tile := queue.deque(a.dtype))
        matmul.set_tensor_b(global_tensor(b))
        matmul.iterate_all(global_tensor(c))
        queue.free_tensor(tile)

    generator, c = np.random.default_rng(5), np.zeros((32, 32), np.float32)
    a, b = integers(generator, 32, 20), integers(generator, 20, 32)
    with perfmodel.device(hw):
        assert not kernel[1](a, b, c, np.zeros(1 << 16, np.uint8)).findings
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b)


@pytest.mark.parametrize(("kernel_type", "left"), [("AIC_ONLY", 1), ("MIX_AIC_1_1", 0)])
def test_only_a_vector_core_can_clear_c_for_atomic_sums(kernel_type, left):
    @asc.jit(kernel_type=kernel_type)
    def kernel(c):
        asc.TPipe()
        asc.fill(global_tensor(c), 8, 0)

    with perfmodel.device(A2):
        result = kernel[1](c := np.ones(8, np.float32))
    assert (c == left).all()
    assert [each.kind for each in result.findings] == ["doubtful"] * left


def test_what_the_model_lacks_is_refused_by_name():
    with pytest.raises(perfmodel.Error, match="is_co1_shared"):
        adv.MatmulConfig(is_co1_shared=True)
    plain = adv.MatmulType(GM, ND, asc.float16)
    with pytest.raises(perfmodel.Error, match="A at A2"):
        adv.Matmul(adv.MatmulType(asc.TPosition.A2, NZ, asc.float16), plain, plain)
    with pytest.raises(perfmodel.Error, match="set_batch_num"):
        adv.Matmul(plain, plain, plain).set_batch_num(1, 1)
