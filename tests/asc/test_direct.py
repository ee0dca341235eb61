"""The 950's paths between a cube core and the UB of its vector cores."""

import numpy as np
import pytest
from mixing import (
    SIDE,
    TILE,
    Pipe,
    Position,
    Squares,
    findings_of_mixed,
    launch_mixed,
    multiplied,
    squares_of,
    to_ub,
)
from workbench import A2, A5, drain, flag, zeros

import perfmodel
from perfmodel import asc


def test_each_vector_core_gets_half_the_rows():
    kernel = Squares(by="ub")
    a, b, y, slots = kernel.arrays(2)
    result = launch_mixed(kernel, a, b, y, slots, blocks=2, hw=A5)
    assert not result.findings
    assert np.array_equal(y, squares_of(a, b))
    assert not slots.any()


@pytest.mark.parametrize("name", ["ready", "free"])
def test_a_missing_flag_is_a_race_on_the_vector_cores_ub(name):
    kernel = Squares(by="ub", without=[name])
    races = findings_of_mixed(kernel, *kernel.arrays(2), blocks=2, hw=A5)
    assert {(each.kind, each.buffer) for each in races} == {("race", "UB buffer share")}
    assert "cube core 0" in races[0].message
    assert "vector core 0" in races[0].message


def test_the_910b_has_no_such_path():
    kernel = Squares(by="ub")
    with pytest.raises(perfmodel.Error, match="ascend910b1 has no path between a cube core"):
        launch_mixed(kernel, *kernel.arrays(1), hw=A2)


def handed_over(produce, count):
    """Return a kernel whose vector cores store what the cube core has put in their UB."""

    def body(a, y):
        tile = asc.LocalTensor(y.dtype, Position.VECIN, 0, count)
        if asc.ascend_is_aiv():
            asc.duplicate(tile, -1, count)
        asc.sync_all(is_aiv_only=False)
        if asc.ascend_is_aic():
            produce(a, tile)
        asc.sync_all(is_aiv_only=False)
        if asc.ascend_is_aiv():
            asc.data_copy(y[asc.get_sub_block_idx() * count :], tile, count)

    return body


def wide_product(unit_flag=0, m=SIDE, **settings):
    """Multiply a fractal by two, the next ones in `a`, and send the sums to UB."""

    def produce(a, tile):
        staged = asc.LocalTensor(asc.float16, Position.A1, 0, 3 * TILE)
        left = asc.LocalTensor(asc.float16, Position.A2, 0, TILE)
        right = asc.LocalTensor(asc.float16, Position.B2, 0, 2 * TILE)
        sums = asc.LocalTensor(asc.float32, Position.CO1, 0, 2 * TILE)
        asc.data_copy(staged, a, 3 * TILE)
        drain()
        asc.load_data(left, staged, asc.LoadData2DParams(0, 1, 1))
        asc.load_data(right, staged[TILE:], asc.LoadData2DParams(0, 2, 1))
        drain()
        asc.mmad(sums, left, right, asc.MmadParams(SIDE, 2 * SIDE, SIDE, unit_flag=unit_flag))
        if not unit_flag:
            drain()
        pitch = SIDE if settings.get("dual_dst_ctl") == 2 else 2 * SIDE
        params = asc.FixpipeParamsArch3510(
            2 * SIDE, m, SIDE, pitch, unit_flag=unit_flag, **settings
        )
        asc.fixpipe(tile, sums, params, asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True))

    return produce


OPERANDS = np.random.default_rng(1).integers(-3, 4, (3 * SIDE, SIDE)).astype(np.float16)
PRODUCT = (OPERANDS[:SIDE] @ OPERANDS[SIDE:].T).astype(np.float32)


@pytest.mark.parametrize("unit_flag", [0, 3])
@pytest.mark.parametrize(("mode", "axis"), [(1, 0), (2, 1)])
def test_dual_mode_halves_the_rows_or_the_columns(mode, axis, unit_flag):
    y, body = zeros(2 * TILE), handed_over(wide_product(unit_flag, dual_dst_ctl=mode), TILE)
    assert not launch_mixed(body, OPERANDS, y, hw=A5).findings
    assert np.array_equal(y, np.ravel(np.split(PRODUCT, 2, axis)))


@pytest.mark.parametrize("place", [0, 1])
def test_without_it_one_vector_core_gets_all_at_half_the_rate(place):
    y, body = zeros((2, 2 * TILE)), handed_over(wide_product(sub_block_id=place), 2 * TILE)
    launch_mixed(body, OPERANDS, y, hw=A5)
    assert np.array_equal(y[place], PRODUCT.ravel())
    assert (y[1 - place] == -1).all()

    def port_cycles(result):
        return result.trace.query("op == 'fixpipe'")["busy"].sum()

    dual = handed_over(wide_product(dual_dst_ctl=1), TILE)
    free = {"set": {"cube.move_gap_cycles": 0, "cube.move_latency_cycles": 0}, "hw": A5}
    assert port_cycles(launch_mixed(body, OPERANDS, y, **free)) == PRODUCT.nbytes / 128
    assert port_cycles(launch_mixed(dual, OPERANDS, y, **free)) == PRODUCT.nbytes / 256


@pytest.mark.parametrize(
    ("settings", "words"), [({"relu_en": True}, "cannot cast, scale"), ({"m": 15}, "multiple of 2")]
)
def test_dual_mode_has_rules(settings, words):
    body = handed_over(wide_product(dual_dst_ctl=1, **settings), TILE)
    [finding] = findings_of_mixed(body, OPERANDS, zeros(2 * TILE), hw=A5)
    assert (finding.kind, words in finding.message) == ("illegal", True)


@pytest.mark.parametrize("place", [0, 1])
def test_l1_is_copied_to_ub(place):
    def produce(a, tile):
        staged = asc.LocalTensor(asc.float16, Position.A1, 0, TILE)
        asc.data_copy(staged, a, TILE)
        flag("MTE2_MTE1")
        if place:
            asc.data_copy_l1_to_ub(tile, staged, TILE, place)
        else:
            asc.data_copy(tile, staged, TILE)

    y = zeros((2, TILE), np.float16)
    launch_mixed(handed_over(produce, TILE), OPERANDS, y, hw=A5)
    assert np.array_equal(y[place], OPERANDS[:SIDE].ravel())
    assert (y[1 - place] == -1).all()


def from_ub(has_flag=True, stride=TILE // 2):
    """Each vector core gives the cube core half of its left operand."""

    def body(a, y):
        staged = asc.LocalTensor(asc.float16, Position.A1, 4096, TILE)
        half = asc.LocalTensor(asc.float16, Position.VECOUT, 0, TILE // 2)
        if asc.ascend_is_aic():
            if has_flag:
                asc.cross_core_wait_flag(0, 2, Pipe.PIPE_MTE1)
            sums = multiplied(staged, a[TILE:], flag)
            asc.fixpipe(y, sums, asc.FixpipeParamsV220(*[SIDE] * 4))
            return
        asc.data_copy(half, a[asc.get_sub_block_idx() * TILE // 2 :], TILE // 2)
        flag("MTE2_MTE3")
        asc.data_copy(staged[asc.get_sub_block_idx() * stride :], half, TILE // 2)
        if has_flag:
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_MTE3)

    return body


def test_ub_is_copied_to_l1():
    y = zeros((SIDE, SIDE))
    assert not launch_mixed(from_ub(), OPERANDS, y, hw=A5).findings
    assert np.array_equal(y, PRODUCT[:, :SIDE])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (from_ub(has_flag=False), "on cube core 0 and vector core 0"),
        (from_ub(stride=0), "on vector core 0 and vector core 1"),
        (from_ub(stride=0), "load_data reads unwritten bytes"),
    ],
)
def test_the_checker_follows_them_into_l1(body, words):
    assert words in "\n".join(map(str, findings_of_mixed(body, OPERANDS, zeros(TILE), hw=A5)))


def test_a_cube_core_alone_has_no_ub():
    def body(a):
        to_ub(asc.LocalTensor(asc.float32, Position.VECIN, 0, TILE), multiplied(a, a, flag))

    with pytest.raises(perfmodel.Error, match="the cube core has no such memory"):
        launch_mixed(body, OPERANDS, hw=A5, kernel_type="AIC_ONLY")
