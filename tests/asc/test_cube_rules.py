"""What a board asks of a cube kernel: for each rule, one that breaks it and one that keeps it."""

import numpy as np
import pytest
import workbench
from cube_bench import Matmul, findings_of, launch, loaded, local, operands, staged, summed
from workbench import A2, A5, drain, flag

import perfmodel
from perfmodel import asc
from perfmodel.asc import FixpipeParamsV220, HardEvent, MmadParams, QuantModes, TPosition


def found(body, hw=A2, dtype=np.float16, output=np.float32, **settings):
    a = np.ones((160, 1024), dtype)
    return findings_of(body, a, a.copy(), np.zeros((64, 64), output), hw=hw, **settings)


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(
    ("left_out", "space"),
    [
        ("MTE2_MTE1", "L1"),
        ("MTE1_MTE2", "L1"),
        ("MTE1_M", "L0A"),
        ("M_MTE1", "L0A"),
        ("M_FIX", "L0C"),
        ("FIX_M", "L0C"),
    ],
)
def test_each_flag_of_a_double_buffered_matmul_is_needed(hw, timing_only, left_out, space):
    matmul = Matmul(64, 128, 256, hw, left_out=left_out)
    a, b, _ = operands(matmul, np.float16)
    c = np.zeros((64, 128), np.float32)
    result = matmul.run(a, b, c, check="warn", timing_only=timing_only)
    races = [each for each in result.findings if each.kind == "race"]
    assert any(x.buffer.startswith(space) and f"HardEvent.{left_out}," in x.remedy for x in races)


@pytest.mark.parametrize(("n", "is_racy"), [(144, True), (160, False)])
def test_only_a_small_mmad_needs_a_barrier(n, is_racy):
    matmul = Matmul(16, n, 64, base=(16, 160, 32), left_out="barrier")
    a, b, _ = operands(matmul, np.float16)
    findings = matmul.run(a, b, np.zeros((16, n), np.float32), check="warn").findings
    assert ["PIPE_M)" in each.remedy for each in findings] == [True] * is_racy


@pytest.mark.parametrize("has_flag", [False, True])
def test_the_compiler_inserts_no_flag_on_a_cube_core(has_flag):
    def body(a, b, c):
        asc.fixpipe(c, summed(a, b, 32, 32, 32), FixpipeParamsV220(32, 32, 32, 32))
        if has_flag:
            flag("FIX_S")
        c.get_value(0)

    assert ["FIX_S" in each.remedy for each in found(body)] == [True] * (not has_flag)


def with_unit_flags(*steps):
    """Each step is a call's initial and its unit flag, or a flag's name."""

    def body(a, b, c):
        operands, sums = loaded(a, b, 64, 64, 32), local("CO1", asc.float32, 4096)
        for step in steps:
            if "_" in step:
                flag(step)
            elif step == "clear":
                asc.set_fix_pipe_config(sums, True)
            elif step[0] == "m":
                asc.mmad(sums, *operands, MmadParams(64, 64, 32, unit_flag=int(step[1])))
            elif step == "load":
                asc.data_copy(local("A1", asc.float32, 64, 1 << 18), c, 64)
            else:  # F takes all of the columns, L the left half and R the right
                first, n = {"F": (0, 64), "L": (0, 32), "R": (32, 32)}[step[0]]
                params = FixpipeParamsV220(n, 64, 64, 64, unit_flag=int(step[1]))
                asc.fixpipe(c[first:], sums[first * 64 :], params)
                asc.pipe_barrier(asc.PipeID.PIPE_FIX)

    return body


@pytest.mark.parametrize(
    ("steps", "kinds"),
    [
        ("m2 m3 F3 m2 m3 F3", []),
        ("m3 L3 R3 m3 F2 F3", []),
        ("m3 m3 F3 F3", []),
        ("m3 m3 m3 L3 R3 F3 F3", []),
        ("F3 F3 m2 m3 m3", []),
        ("m3 L3 clear m3 F3", []),
        ("m2 F3", ["deadlock"]),
        ("m0 F3", ["deadlock"]),
        ("m3 L3 m3", ["deadlock"]),
        ("m3 F2", ["sync"]),
        ("m3 F0", ["race", "sync"]),
        ("m3 F3 m0", ["race"]),
        ("m1 M_FIX F0", ["illegal"]),
        # That L0C is free again does not say that the sums have arrived in GM.
        ("m3 F3 m2 M_MTE2 load", ["race"]),
        ("m3 F3 FIX_MTE2 load", []),
    ],
)
def test_the_unit_flag_orders_mmad_and_fixpipe(steps, kinds):
    assert sorted({each.kind for each in found(with_unit_flags(*steps.split()))}) == kinds


@pytest.mark.parametrize(
    ("sizes", "stores", "is_faulty"),
    [
        ((32, 32, 20), (20, 20), False),
        ((32, 32, 32), (20, 20), False),  # the copy pads a row with zeros
        ((32, 32, 20), (21, 20), True),
        ((32, 32, 20), (20, 21), True),
        ((32, 32, 33), (20, 20), True),
    ],
)
def test_unwritten_padding_matters_only_if_a_stored_sum_depends_on_it(sizes, stores, is_faulty):
    def body(a, b, c):
        sums = local("CO1", asc.float32, 1024)
        asc.mmad(sums, *loaded(a, b, 20, 20, 20), MmadParams(*sizes))
        drain()
        asc.fixpipe(c, sums, FixpipeParamsV220(stores[1], stores[0], 32, 64))

    assert [each.kind for each in found(body)] == ["uninitialized"] * is_faulty


def test_sums_that_start_from_nothing_are_reported():
    def body(a, b, c):
        sums = local("CO1", asc.float32, 256)
        asc.mmad(sums, *loaded(a, b, 16, 16, 16), MmadParams(16, 16, 16, cmatrix_init_val=False))
        drain()
        asc.fixpipe(c, sums, FixpipeParamsV220(16, 16, 16, 16))

    [finding] = found(body)
    assert (finding.kind, finding.buffer[:3]) == ("uninitialized", "L0C")


def to_nz(*fields):
    return lambda a, b, c: asc.data_copy(local("A1", a.dtype, 4096), a, asc.Nd2NzParams(*fields))


def load(params, position="A2", offset=0, call=asc.load_data):
    return lambda a, b, c: call(local(position, a.dtype, 8192)[offset:], staged(a, 64, 64), params)


def turn(position):
    return load(asc.LoadData2dTransposeParams(), position, call=asc.load_data_with_transpose)


def window(*fields, position="A2", **named):
    return load(asc.LoadData3DParamsV2((0, 0, 0, 0), 1, 64, 64, *fields, **named), position)


def store(params, *config, hw=A2):
    return lambda a, b, c: asc.fixpipe(c, summed(a, b, 32, 32, 32, hw), params, *config)


def to_l1(dtype, mode, config=asc.CFG_NZ):
    def body(a, b, c):
        params = FixpipeParamsV220(32, 32, 32, 64, mode)
        asc.fixpipe(local("A1", dtype, 4096, 1 << 18), summed(a, b, 32, 32, 32), params, config)

    return body


def multiply(params, offset=0, has_bias=False):
    def body(a, b, c):
        sums, bias = local("CO1", asc.float32, 2048)[offset:], [local("C2", asc.float32, 64)]
        asc.mmad(sums, *loaded(a, b, 32, 32, 32), *bias * has_bias, params)

    return body


def bias_of(count):
    return lambda a, b, c: asc.data_copy(local("C2", asc.float32, 64), staged(c, 16, 16), count)


def straight_to(position):
    return lambda a, b, c: asc.load_data(local(position, a.dtype, 256), a, asc.LoadData2DParams())


V2 = asc.LoadData2DParamsV2
INT8, ON_950 = {"dtype": np.int8}, {"hw": A5}
RULES = {
    "src_d_value of Nd2NzParams is 65536, but ascend910b1 takes 0 to 65535": (
        to_nz(1, 2, 16, 0, 65536, 16, 1, 0),
        to_nz(1, 2, 16, 0, 65535, 16, 1, 0),
    ),
    "writes the same bytes twice": (
        to_nz(1, 16, 32, 0, 32, 8, 1, 0),
        to_nz(1, 16, 32, 0, 32, 16, 1, 0),
    ),
    "reaches byte": (to_nz(1, 16, 32, 0, 32, 256, 1, 0), to_nz(1, 16, 32, 0, 32, 240, 1, 0)),
    "not on a multiple of 512": (
        load(asc.LoadData2DParams(), offset=16),
        load(asc.LoadData2DParams(), offset=256),
    ),
    "m_step of LoadData2DParamsV2 is 256": (load(V2(0, 0, 256, 0)), load(V2(0, 0, 255, 0)), ON_950),
    "has no LoadData2DParamsV2": (load(V2(0, 0, 1, 1)), load(asc.LoadData2DParams())),
    "only 16-bit fractals": (load(asc.LoadData2DParams(if_transpose=True)), turn("A2"), INT8),
    "moves whole squares": (
        load(V2(0, 0, 1, 1, 4, 2, True)),
        load(V2(0, 0, 2, 1, 4, 2, True)),
        INT8 | ON_950,
    ),
    "no load_data_with_transpose to L0A": (turn("A2"), turn("B2"), ON_950),
    "no load from GM to L0A": (straight_to("A2"), straight_to("A1"), ON_950),
    "columns in multiples of 16": (window(16, 16, 8), window(16, 16, 16)),
    "m_extension is 20": (window(16, 20), window(16, 20, 0, 44)),
    "no transposing 3D load of int8": (window(32, 32, position="B2"), window(32, 32), INT8),
    "a bias goes in bursts of 64": (bias_of(24), bias_of(32)),
    "takes 64 bytes at a time": (bias_of(24), bias_of(32), ON_950),
    "k of MmadParams is 4096": (
        multiply(MmadParams(0, 16, 4096)),
        multiply(MmadParams(0, 16, 4095)),
    ),
    "not on a multiple of 1024": (
        multiply(MmadParams(16, 16, 16), 128),
        multiply(MmadParams(16, 16, 16), 256),
    ),
    "makes it start from zero": (
        multiply(MmadParams(16, 16, 16), has_bias=True),
        multiply(MmadParams(16, 16, 16, cmatrix_init_val=False), has_bias=True),
    ),
    "quant_pre=NoQuant does not make float16 of float32": (
        store(FixpipeParamsV220(32, 32, 32, 32)),
        store(FixpipeParamsV220(32, 32, 32, 32, QuantModes.F322F16)),
        {"output": np.float16},
    ),
    "quant_pre=QF322F32_PRE does not": (
        store(FixpipeParamsV220(32, 32, 32, 32, QuantModes.QF322F32_PRE)),
        store(FixpipeParamsV220(32, 32, 32, 32)),
    ),
    "blocks of 16 columns": (
        store(FixpipeParamsV220(24, 32, 32, 64), asc.CFG_NZ),
        store(FixpipeParamsV220(24, 32, 32, 64)),
    ),
    "is_channel_split applies only": (
        store(FixpipeParamsV220(32, 32, 32, 32, is_channel_split=True)),
        store(FixpipeParamsV220(32, 32, 32, 32, is_channel_split=True), asc.CFG_NZ),
    ),
    "has no FixpipeParamsArch3510": (
        store(asc.FixpipeParamsArch3510(32, 32, 32, 32)),
        store(FixpipeParamsV220(32, 32, 32, 32)),
    ),
    "no fixpipe_to_l1 on float32": (
        to_l1(asc.float32, QuantModes.NoQuant),
        to_l1(asc.float16, QuantModes.F322F16),
    ),
    "no fixpipe of rows to L1": (
        to_l1(asc.float16, QuantModes.F322F16, asc.CFG_ROW_MAJOR),
        to_l1(asc.float16, QuantModes.F322F16),
    ),
    "no copy from L1 to GM": (
        lambda a, b, c: asc.data_copy(b, staged(a, 16, 16), 256),
        store(FixpipeParamsV220(32, 32, 32, 32), hw=A5),
        ON_950,
    ),
}


@pytest.mark.parametrize("words", RULES)
def test_a_broken_rule_is_a_finding(words):
    faulty, mended, *settings = RULES[words]
    assert any(words in each.message for each in found(faulty, **dict(*settings)))
    assert not found(mended, **dict(*settings))


def test_scales_must_have_arrived_in_l1():
    def body(a, b, c, is_ordered):
        sums, scales = summed(a, b, 32, 32, 32), local("C1", asc.uint64, 32, 1 << 18)
        asc.data_copy(scales, b.reinterpret_cast(asc.uint64), 32)
        if is_ordered:
            flag("MTE2_FIX")
        params = FixpipeParamsV220(32, 16, 32, 32, QuantModes.VQF322B8_PRE)
        for half in range(2):
            asc.fixpipe(c[512 * half :], sums[256 * half :], scales, params)

    assert "MTE2_FIX" in found(lambda *x: body(*x, False), output=np.int8)[0].remedy
    assert not found(lambda *x: body(*x, True), output=np.int8)


@pytest.mark.parametrize("hw", [A2, A5])
def test_queues_order_every_stage(hw):
    def body(a, b, c):
        pipe, feed = asc.TPipe(), Matmul(32, 32, 32, hw).feed
        queues = {name: asc.TQue(TPosition[name], 1) for name in ("A1", "B1", "A2", "B2", "CO1")}
        for queue in queues.values():
            pipe.init_buffer(queue, 2, 4096)

        def passed(name, dtype, fill):
            tensor = queues[name].alloc_tensor(dtype)
            fill(tensor)
            queues[name].enque(tensor)
            return queues[name].deque(dtype)

        def operand(side, source):
            params = asc.Nd2NzParams(1, 32, 32, 0, 32, 32, 1, 0)
            near = passed(f"{side}1", a.dtype, lambda x: asc.data_copy(x, source, params))
            nearer = passed(f"{side}2", a.dtype, lambda x: feed(x, near, 32, 32, 0, 32, True))
            queues[f"{side}1"].free_tensor(near)
            return nearer

        def tile(start):
            left, right = operand("A", a[start:]), operand("B", b)
            sums = passed(
                "CO1", c.dtype, lambda x: asc.mmad(x, left, right, MmadParams(32, 32, 32))
            )
            asc.fixpipe(c[start:], sums, FixpipeParamsV220(32, 32, 32, 32))
            for name, tensor in (("A2", left), ("B2", right), ("CO1", sums)):
                queues[name].free_tensor(tensor)

        for number in range(5):
            tile(1024 * number)

    a, b, product = operands(Matmul(160, 32, 32, turns_b=True), np.float16)
    c = np.zeros((160, 32), np.float32)
    assert not launch(body, a, b, c, hw=hw).findings
    assert np.array_equal(c, product)


@pytest.mark.parametrize(("number", "kinds"), [(2, ["sync"]), (3, [])])
def test_a_tpipe_has_set_three_flags_itself(number, kinds):
    def body(a, b, c):
        asc.TPipe()
        asc.set_flag(HardEvent.M_MTE1, number)
        asc.wait_flag(HardEvent.M_MTE1, number)

    assert [each.kind for each in found(body)] == kinds


def test_slots_that_do_not_fit_are_listed():
    def body(a, b, c):
        pipe = asc.TPipe()
        pipe.init_buffer(asc.TQue(TPosition.A1, name="left"), 2, 1 << 17)
        pipe.init_buffer(asc.TQue(TPosition.B1, name="right"), 3, 1 << 17)

    [finding] = found(body)
    assert "limit of L1 is 524288 B" in finding.message
    assert "left: 2 x 131072 B" in finding.message and "right: 3 x 131072 B" in finding.message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (window(16, 16, filter_w=3), "lacks convolution, which filter_w"),
        (lambda *_: asc.LoadData3DParamsV1, "convolution is not modelled"),
        (lambda *_: asc.mmad_mx, "MX formats"),
        (load(asc.LoadData2DParams(), "CO1"), "must lie in L0A or L0B"),
        (load(MmadParams()), "load_data takes LoadData2DParams or"),
        (lambda a, b, c: asc.fixpipe(c, local("CO1", c.dtype, 256), 16), "call fixpipe"),
        (store(FixpipeParamsV220(16, 16, 16, 16, QuantModes.VDEQF16)), "needs a tensor of uint64"),
        (lambda a, b, c: asc.mmad(*loaded(a, b, 16, 16, 16), a, MmadParams()), "LocalTensor"),
    ],
)
def test_what_cannot_run_is_refused(body, words):
    with pytest.raises(perfmodel.Error, match=words):
        found(body)


def test_a_vector_core_refuses_the_cubes_calls():
    with pytest.raises(perfmodel.Error, match="AIC_ONLY"):
        workbench.launch(lambda: asc.load_data(None, None, asc.LoadData2DParams()))
