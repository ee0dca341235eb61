"""What the cube core computes, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from cube_bench import Matmul, launch, loaded, local, operands, staged, summed
from workbench import A2, A5, drain

from perfmodel import asc
from perfmodel.asc import QuantModes

TYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.int8]
CASES = [(hw, dtype) for hw in (A2, A5) for dtype in TYPES]
CASES += [(A5, ml_dtypes.float8_e4m3fn), (A5, ml_dtypes.float8_e5m2)]


@pytest.mark.parametrize("turns_b", [False, True])
@pytest.mark.parametrize("turns_a", [False, True])
@pytest.mark.parametrize(("hw", "dtype"), CASES)
def test_matmuls_of_any_shape_are_exact(hw, dtype, turns_a, turns_b):
    random = np.random.default_rng([CASES.index((hw, dtype)), turns_a, turns_b])
    sums = np.int32 if dtype == np.int8 else np.float32
    m, n, k = random.integers(1, (100, 100, 200)).tolist()
    base = tuple(random.choice([32, 64], 3).tolist())
    steps, unit_flag, has_bias = random.integers((1, 0, 0), (3, 2, 2)).tolist()
    matmul = Matmul(m, n, k, hw, base, steps, turns_a, turns_b, bool(unit_flag))
    a, b, product = operands(matmul, dtype)
    bias = random.integers(-9, 9, n).astype(sums) if has_bias else None
    c = np.zeros((m, n), sums)
    assert not matmul.run(a, b, c, bias, cores=2).findings
    assert np.array_equal(c, product + (bias if has_bias else 0)), matmul


M, N, K = 20, 48, 32


def stored(dtype, output, store, *more, hw=A2, **settings):
    """Return the product of two small matrices, once `store` has put it in `output`."""
    a, b, product = operands(Matmul(M, N, K, turns_b=True), dtype)

    def body(a, b, c, *more):
        store(c, summed(a, b, M, N, K, hw), *more)

    launch(body, a, b, output, *more, hw=hw, **settings)
    return product


def in_nz(matrix, width):
    blocks = [matrix[:, first : first + width] for first in range(0, matrix.shape[1], width)]
    return np.concatenate([each.reshape(-1) for each in blocks])


def packed(scale, offset=0, is_signed=True):
    bits = np.asarray(scale, np.float32).view(np.uint32).astype(np.int64)
    return (bits | (np.asarray(offset) & 511) << 37 | is_signed << 46).astype(np.uint64)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize(
    ("mode", "source", "target", "hw"),
    [
        ("F322F16", np.float16, np.float16, A2),
        ("F322BF16", np.float16, ml_dtypes.bfloat16, A2),
        ("DEQF16", np.int8, np.float16, A2),
        ("VDEQF16", np.int8, np.float16, A2),
        ("REQ8", np.int8, np.int8, A2),
        ("VREQ8", np.int8, np.uint8, A5),
        ("QF322B8_PRE", np.float16, np.uint8, A5),
        ("VQF322B8_PRE", np.float16, np.int8, A2),
        ("VQS322BF16_PRE", np.int8, ml_dtypes.bfloat16, A5),
        ("QF322FP8_PRE", np.float16, ml_dtypes.float8_e4m3fn, A5),
        ("VQF322F32_PRE", np.float16, np.float32, A5),
    ],
)
def test_fixpipe_scales_and_rounds(mode, source, target, hw, relu):
    steps = np.arange(N) if mode[0] == "V" else np.array([5])
    scales = (1 + steps / 8) / (512 if source == np.int8 else 2)
    is_whole = np.issubdtype(target, np.integer)
    # The last bits of a scale's mantissa are dropped.
    given = packed(scales * (1 + 2**-12), (steps - 20) * is_whole, target != np.uint8)
    params = asc.FixpipeParamsV220(N, M, 32, N, QuantModes[mode], int(given[0]), relu_en=relu)

    def store(c, sums, table):
        workspace = local("C1", asc.uint64, N, 1 << 18)
        if mode[0] == "V":
            asc.data_copy(workspace, table, N)
            drain()
        asc.fixpipe(c, sums, *[workspace] * (mode[0] == "V"), params)

    c = np.zeros((M, N), target)
    expected = stored(source, c, store, given, hw=hw).clip(0 if relu else None)
    if not mode.startswith("F32"):
        expected = (expected * scales).astype(np.float32)
    if is_whole:
        whole = np.rint(expected).clip(-256, 255) + steps - 20
        expected = whole.clip(np.iinfo(target).min, np.iinfo(target).max)
    assert len(np.unique(c)) > 20
    assert np.array_equal(c, expected.astype(target))


def test_a_scale_may_shift_the_sums_first_on_a_910b():
    scale = int(packed(1.0)) | 1 << 36 | 5 << 32
    params = asc.FixpipeParamsV220(N, M, 32, N, QuantModes.DEQF16, scale)
    c = np.zeros((M, N), np.float16)
    product = stored(np.int8, c, lambda c, sums: asc.fixpipe(c, sums, params))
    assert np.array_equal(c, (product // 64).astype(np.float16))


@pytest.mark.parametrize(
    ("target", "mode", "width"),
    [
        (np.float32, "NoQuant", 16),
        (np.float32, "NoQuant", 8),
        (np.float16, "F322F16", 16),
        (np.int8, "QF322B8_PRE", 32),
    ],
)
def test_fixpipe_keeps_splits_or_merges_fractals(target, mode, width):
    stride = M * width * np.dtype(target).itemsize // 32
    params = asc.FixpipeParamsV220(N, M, 32, stride, QuantModes[mode], int(packed(1.0)))
    params.is_channel_split = width == 8
    c = np.zeros(M * N, target)
    product = stored(np.float16, c, lambda c, sums: asc.fixpipe(c, sums, params, asc.CFG_NZ))
    assert np.array_equal(c, in_nz(product.clip(-128, 127) if width == 32 else product, width))


def test_fixpipe_writes_columns_and_several_matrices():
    c = np.zeros((N, M), np.float32)
    params = asc.FixpipeParamsArch3510(N, M, 32, M, params=asc.Nz2DnParams(1, 0, 0, 1))
    store = lambda c, sums: asc.fixpipe(c, sums, params, asc.CFG_COLUMN_MAJOR)  # noqa: E731
    assert np.array_equal(stored(np.float16, c, store, hw=A5), c.T)
    c = np.zeros((3, M, 16), np.float32)
    thirds = asc.FixpipeParamsV220(16, M, 32, 16, nd_num=3, src_nd_stride=2, dst_nd_stride=M * 16)
    product = stored(np.float16, c, lambda c, sums: asc.fixpipe(c, sums, thirds))
    assert np.array_equal(np.concatenate(c, axis=1), product)


def test_a_950_reads_the_older_record_in_its_own_units():
    c = np.zeros((3, M, 16), np.float32)
    thirds = asc.FixpipeParamsV220(16, M, 32, 16, nd_num=3, src_nd_stride=32, dst_nd_stride=M * 16)
    product = stored(np.float16, c, lambda c, sums: asc.fixpipe(c, sums, thirds), hw=A5)
    assert np.array_equal(np.concatenate(c, axis=1), product)
    c, blocks = np.zeros(M * N, np.float32), asc.FixpipeParamsV220(N, M, 32, M * 16)
    stored(np.float16, c, lambda c, sums: asc.fixpipe(c, sums, blocks, asc.CFG_NZ), hw=A5)
    assert np.array_equal(c, in_nz(product, 16))


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_copy_out_of_l0c_counts_its_stride_in_blocks_on_both_chips(hw):
    c, params = np.zeros(M * N, np.float32), asc.DataCopyCO12DstParams(N, M, 2 * M, 32)
    product = stored(np.float16, c, lambda c, sums: asc.data_copy(c, sums, params), hw=hw)
    assert np.array_equal(c, in_nz(product, 16))


def test_sums_go_through_l1_and_by_data_copy():
    def store(c, sums):
        held = local("A1", asc.float16, M * N, 1 << 18)
        asc.data_copy(held, sums, asc.DataCopyCO12DstParams(N, M, M, 32, QuantModes.F322F16, 1))
        drain()
        asc.data_copy(c, held, M * N)

    c = np.zeros(M * N, np.float16)
    assert np.array_equal(in_nz(stored(np.float16, c, store).clip(0), 16), c)


def test_atomic_fixpipes_of_several_cores_add_up():
    def store(c, sums):
        asc.set_atomic_add(asc.int32)
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(N, M, 32, N))
        asc.set_atomic_none()

    c = np.ones((M, N), np.int32)
    assert np.array_equal(1 + 3 * stored(np.int8, c, store, cores=3), c)


@pytest.mark.parametrize(("hw", "bits"), [(A2, 11), (A5, 10)])
@pytest.mark.parametrize("ties_to_zero", [False, True])
def test_hf32_rounds_the_operands(hw, bits, ties_to_zero):
    def body(a, b, c):
        asc.set_hf32_mode(True)
        asc.set_hf32_trans_mode(ties_to_zero)
        asc.fixpipe(c, summed(a, b, 16, 16, 16, hw), asc.FixpipeParamsV220(16, 16, 16, 16))

    steps = np.resize([0.25, 0.5, 0.75, 1.5], (16, 16))
    c = np.zeros((16, 16), np.float32)
    launch(body, (1 + steps / 2**bits).astype(np.float32), np.eye(16, dtype=np.float32), c, hw=hw)
    assert ((c[0, :4] - 1) * 2**bits).tolist() == [0, 0, 1, 1 if ties_to_zero else 2]


@pytest.mark.parametrize("hw", [A2, A5])
def test_one_row_is_read_as_consecutive_elements_and_a_bias_is_widened(hw):
    def body(a, b, c, bias):
        left, right = loaded(a, b, 16, N, 64, hw)
        row, halves = local("A1", asc.float16, 256, 1 << 18), local("C1", asc.float16, 64, 3 << 17)
        asc.init_const_value(row, asc.InitConstValueParams(1, 16, 0, 2.0))
        drain()
        asc.data_copy(row, a, 48)
        asc.data_copy(halves, bias, 64)
        drain()
        table, sums = local("C2", asc.float32, 64), local("CO1", asc.float32, 16 * N)
        asc.load_data(left, row, asc.LoadData2DParams())
        asc.data_copy(table, halves, 64)
        drain()
        asc.mmad(sums, left, right, table, asc.MmadParams(1, N, 64, cmatrix_init_val=False))
        drain()
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(N, 1, 16, N))

    a, b, _ = operands(Matmul(16, N, 64, turns_b=True), np.float16)
    c, bias = np.zeros(N, np.float32), np.arange(64, dtype=np.float16)
    launch(body, a, b, c, bias, hw=hw)
    assert np.array_equal(c, b @ np.append(a[0, :48], [2.0] * 16) + bias[:N])


def turned_by_fractals(right, b):
    for band in range(2):
        params = asc.LoadData2DParams(band, 3, 2, if_transpose=True)
        asc.load_data(right[band * 3 * 256 :], staged(b, K, N, 1 << 18), params)
        drain()


def turned_by_squares(right, b):
    params = asc.LoadData2dTransposeParamsV2(0, 3, 2)
    source = staged(b, K, N, 1 << 18)
    for params.start_index in range(2):
        asc.load_data_with_transpose(right[params.start_index * 3 * 256 :], source, params)


def turned_with_a_stride(right, b):
    asc.set_load_data_repeat_with_stride(asc.LoadDataRepeatParamWithStride(dst_stride=3))
    source = staged(b, K, N, 1 << 18)
    for first, columns in ((0, 32), (32, 16)):
        params = asc.LoadData3DParamsV2((0, 0, 0, 0), 1, K, N, columns, K, first)
        asc.load_data_with_stride(right[first * 16 :], source, params)


def turned_by_the_copy(right, b):
    source = local("B1", asc.float16, K * N, 1 << 18)
    asc.data_copy(source, b, asc.Dn2NzParams(1, N, K, 0, N, N, 1, 0))
    drain()
    asc.load_data(right, source, asc.LoadData2DParams(0, 6, 1))


@pytest.mark.parametrize(
    ("hw", "load"),
    [
        (A2, turned_by_fractals),
        (A5, turned_by_squares),
        (A5, turned_with_a_stride),
        (A5, turned_by_the_copy),
    ],
)
def test_other_ways_to_load_the_right_operand(hw, load):
    def body(a, b, c):
        left, right = loaded(a, a, M, M, K, hw)
        load(right, b)
        drain()
        sums = local("CO1", asc.float32, 32 * N)
        asc.mmad(sums, left, right, asc.MmadParams(M, N, K))
        drain()
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(N, M, 32, N))

    a, b, product = operands(Matmul(M, N, K), np.float16)
    c = np.zeros((M, N), np.float32)
    launch(body, a, b, c, hw=hw)
    assert np.array_equal(c, product)


def test_a_wrong_stride_gives_a_wrong_answer():
    def body(a, b, c):  # the 950's order of fractals, on a 910B
        left, right = loaded(a, b, 32, 32, 32)
        asc.load_data(left, staged(a, 32, 32), asc.LoadData2DParams(0, 4, 1))
        drain()
        sums = local("CO1", asc.float32, 1024)
        asc.mmad(sums, left, right, asc.MmadParams(32, 32, 32))
        drain()
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(32, 32, 32, 32))

    a, b, _ = operands(Matmul(32, 32, 32, turns_b=True), np.float16)
    c = np.zeros((32, 32), np.float32)
    launch(body, a, b, c)
    swapped = np.block([[a[:16, :16], a[16:, :16]], [a[:16, 16:], a[16:, 16:]]])
    assert np.array_equal(c, swapped @ b.T)
