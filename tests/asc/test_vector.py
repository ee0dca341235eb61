"""Every lane-wise call, in each of its forms, against NumPy."""

import operator

import numpy as np
import pytest
from workbench import A2, compute, kinds_of, load, ramp, scratch, zeros

from perfmodel import asc

SIZE = 1024


def wide(function):
    return lambda *operands: function(*(np.float64(each) for each in operands))


UNARY = {
    "abs": lambda x, old: np.abs(x),
    "exp": lambda x, old: np.exp(x),
    "ln": lambda x, old: np.log(x),
    "sqrt": lambda x, old: np.sqrt(x),
    "rsqrt": wide(lambda x, old: x**-0.5),
    "reciprocal": lambda x, old: 1 / x,
    "relu": lambda x, old: np.maximum(x, 0),
    "bitwise_not": lambda x, old: ~x,
}
BINARY = {
    "add": lambda x, y, old: x + y,
    "sub": lambda x, y, old: x - y,
    "mul": lambda x, y, old: x * y,
    "div": lambda x, y, old: x / y,
    "max": lambda x, y, old: np.maximum(x, y),
    "min": lambda x, y, old: np.minimum(x, y),
    "add_relu": lambda x, y, old: np.maximum(x + y, 0),
    "sub_relu": lambda x, y, old: np.maximum(x - y, 0),
    "bitwise_and": lambda x, y, old: x & y,
    "bitwise_or": lambda x, y, old: x | y,
    "mul_add_dst": wide(lambda x, y, old: x * y + old),
    "fused_mul_add": wide(lambda x, y, old: x * old + y),
    "fused_mul_add_relu": wide(lambda x, y, old: np.maximum(x * old + y, 0)),
}
WITH_THREE = {
    "adds": lambda x, old: x + 3,
    "muls": lambda x, old: x * 3,
    "maxs": lambda x, old: np.maximum(x, 3),
    "mins": lambda x, old: np.minimum(x, 3),
    "leaky_relu": lambda x, old: np.where(x > 0, x, x * 3),
    "axpy": wide(lambda x, old: x * 3 + old),
    "shift_left": lambda x, old: x << 3,
    "shift_right": lambda x, old: x >> 3,
}
REFERENCES = UNARY | BINARY | WITH_THREE
CASES = [
    (name, dtype)
    for name in REFERENCES
    for dtype in (["int16"] if name.startswith(("bitwise", "shift")) else ["float16", "float32"])
]


def random(dtype, seed):
    scale = 4 if np.dtype(dtype).kind == "f" else 5000
    return (np.random.default_rng(seed).standard_normal(SIZE) * scale).astype(dtype)


def positions(dtype, lanes, repeats, block_stride, repeat_stride):
    """Return the elements that a repeat form touches, by the vendor's definition."""
    per_block = 32 // np.dtype(dtype).itemsize
    return [
        (repeat * repeat_stride + lane // per_block * block_stride) * per_block + lane % per_block
        for repeat in range(repeats)
        for lane in lanes
    ]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_count_and_repeat_forms(name, dtype):
    old, *sources = (random(dtype, seed) for seed in range(3 if name in BINARY else 2))
    strides = [(2, 17), (1, 9), (3, 1)][: 1 + len(sources)]
    record = asc.BinaryRepeatParams if name in BINARY else asc.UnaryRepeatParams
    params = record(*(block for block, _ in strides), *(repeat for _, repeat in strides))
    scalar = (3,) if name in WITH_THREE else ()
    forms = [({"count": 301}, [np.arange(301)] * len(strides))]
    for mask, lanes in ((48, range(48)), (37, range(37)), ([0b1011 << 30, 0], [30, 31, 33])):
        form = {"mask": mask, "repeat_times": 3, "repeat_params": params}
        forms.append((form, [positions(dtype, lanes, 3, *each) for each in strides]))
    for form, (written, *read) in forms:
        expected = old.copy()
        with np.errstate(all="ignore"):
            operands = [source[each] for source, each in zip(sources, read, strict=True)]
            expected[written] = REFERENCES[name](*operands, old[written])
        call = getattr(asc, name)
        actual = compute(lambda *tiles: call(*tiles, *scalar, **form), old, *sources, hw=A2)  # noqa: B023
        np.testing.assert_array_equal(actual, expected, err_msg=str(form))


def test_the_high_word_of_a_bitmap_holds_the_later_lanes():
    result = compute(lambda dst: asc.duplicate(dst, 1, [2, 4], 1, 1, 8), zeros(128, np.float16))
    assert np.flatnonzero(result).tolist() == [1, 66]


@pytest.mark.parametrize(
    ("prepare", "lanes"),
    [
        (lambda: None, range(128)),
        (lambda: asc.set_vector_mask(2, asc.float32, asc.MaskMode.NORMAL), [0, 1, 64, 65]),
        (lambda: asc.set_vector_mask(0, 0b100, asc.float32), [2, 66]),
        (lambda: (asc.set_vector_mask(2), asc.reset_mask()), range(128)),
        (lambda: (asc.set_mask_count(), asc.set_vector_mask(150)), range(150)),
        (lambda: (asc.set_mask_count(), asc.set_mask_norm(), asc.set_vector_mask(1)), [0, 64]),
    ],
)
def test_the_mask_state(prepare, lanes):
    def call(dst):
        prepare()
        asc.adds(dst, dst, 1, 0, 2, asc.UnaryRepeatParams(), is_set_mask=False)

    assert np.flatnonzero(compute(call, zeros(256))).tolist() == list(lanes)


def test_a_repeat_stride_of_zero_accumulates():
    params = asc.BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
    total = compute(lambda dst, src: asc.add(dst, src, dst, 64, 4, params), zeros(64), ramp(256))
    assert np.array_equal(total, ramp(256).reshape(4, 64).sum(axis=0))


@pytest.mark.parametrize("mode", asc.CMPMODE)
@pytest.mark.parametrize("form", [(128,), (64, 2, asc.BinaryRepeatParams())])
def test_compare_and_select(mode, form):
    x, y = np.rint(random("float32", 0)[:128]), np.rint(random("float32", 1)[:128])
    relation = getattr(operator, mode.name.lower())
    bits = compute(lambda *tiles: asc.compare(*tiles, mode, *form), zeros(16, np.uint8), x, y)
    assert np.array_equal(bits, np.packbits(relation(x, y), bitorder="little"))
    against_one = compute(lambda *tiles: asc.compare_scalar(*tiles, 1, mode, *form), bits, x)
    assert np.array_equal(against_one, np.packbits(relation(x, 1), bitorder="little"))
    tensors, scalar = asc.SelMode.VSEL_TENSOR_TENSOR_MODE, asc.SelMode.VSEL_TENSOR_SCALAR_MODE
    chosen = compute(lambda *tiles: asc.select(*tiles, tensors, *form), zeros(128), bits, x, y)
    assert np.array_equal(chosen, np.where(relation(x, y), x, y))
    chosen = compute(lambda *tiles: asc.select(*tiles, 9, scalar, *form), zeros(128), bits, x)
    assert np.array_equal(chosen, np.where(relation(x, y), x, 9))


@pytest.mark.parametrize("form", [(128,), (64, 2, asc.UnaryRepeatParams(1, 1, 4, 8))])
def test_a_cast_takes_its_lanes_from_the_wider_type(form):
    x = random("float32", 0)[:128]
    mode = asc.RoundMode.CAST_FLOOR
    result = compute(lambda *tiles: asc.cast(*tiles, mode, *form), zeros(128, np.int16), x)
    assert np.array_equal(result, np.floor(x))


def test_copy_with_strides():
    params = asc.CopyRepeatParams(1, 2, 8, 1)
    result = compute(lambda *tiles: asc.copy(*tiles, 64, 2, params), zeros(128), ramp(128))
    assert np.array_equal(result, ramp(128)[positions("float32", range(64), 2, 2, 1)])


@pytest.mark.parametrize("form", [(128,), (64, 2, 8)])
def test_gather(form):
    order = np.random.default_rng(0).integers(0, 100, 128)
    offsets = (order * 4).astype(np.uint32)
    result = compute(lambda *tiles: asc.gather(*tiles, 12, *form), zeros(128), ramp(104), offsets)
    assert np.array_equal(result, ramp(104)[order + 3])


def test_a_gather_past_its_source_is_out_of_bounds():
    def body(x, offsets):
        asc.gather(scratch(asc.float32, 8), load(x), load(offsets), 0, 1)

    assert kinds_of(body, ramp(8), np.uint32([28])) == []
    assert kinds_of(body, ramp(8), np.uint32([32])) == ["out_of_bounds"]


def test_brcb_fills_a_block_with_each_element():
    result = compute(
        lambda *tiles: asc.brcb(*tiles, 2, asc.BrcbRepeatParams()), zeros(128), ramp(16)
    )
    assert np.array_equal(result, np.repeat(ramp(16), 8))


def test_create_vec_index():
    result = compute(lambda dst: asc.create_vec_index(dst, -2, 5), zeros(6, np.int32))
    assert result.tolist() == [-2, -1, 0, 1, 2, 0]


def test_apply_takes_a_scalar_on_either_side_and_an_operation_of_ones_own():
    assert compute(lambda x: asc.apply("subs", x, 10, x, count=2), ramp(2)).tolist() == [9, 8]
    hypot = asc.Operation("hypot", np.hypot, costs_as="sqrt")
    assert compute(lambda x: asc.apply(hypot, x, x, 4, count=1), np.float32([3])) == 5


def test_a_fused_function_has_the_values_of_its_steps():
    reg = asc.reg

    def iteration(dst, x, scale):
        value = reg.mul(reg.cast(reg.load_align(x), asc.float32), reg.load_broadcast(scale))
        value = reg.select(
            reg.compare(value, 0, asc.CMPMODE.GT), value, reg.duplicate(-1, asc.float32)
        )
        reg.store_align(dst, value)
        reg.store_first(dst[104:], reg.reduce_max(value))

    x = random("float16", 0)[:100]
    result = compute(
        lambda *tiles: asc.vf_call(iteration, *tiles, count=100), zeros(105), x, np.float32([2])
    )
    expected = np.where(x > 0, x.astype(np.float32) * 2, -1)
    assert result.tolist() == [*expected, 0, 0, 0, 0, expected.max()]
