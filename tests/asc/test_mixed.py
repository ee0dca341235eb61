"""Launches of cube cores with their vector cores, and the flags between them."""

from dataclasses import replace

import numpy as np
import pytest
from mixing import (
    SIDE,
    TILE,
    Pipe,
    Squares,
    findings_of_mixed,
    launch_mixed,
    multiplied,
    run_squares,
    squares_of,
)
from workbench import A2, A5, flag, global_tensor, zeros

import perfmodel
from perfmodel import asc
from perfmodel.asc.core import current
from perfmodel.asc.kernel_types import require_cube
from perfmodel.asc.runtime.config import KernelType
from perfmodel.launch.device import Device
from perfmodel.launch.recording import Recordings
from perfmodel.operators.request import Request
from perfmodel.operators.run import job_of

ON_CUBE = ["MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M"]
ON_VECTOR = ["MTE2_V", "V_MTE2", "V_MTE3", "MTE3_V"]


def seats(kernel_type, blocks=2):
    seen = []
    calls = asc.ascend_is_aic, asc.get_block_idx, asc.get_sub_block_idx, asc.get_task_ratio

    def body():
        assert asc.get_block_num() == blocks
        assert asc.ascend_is_aiv() != asc.ascend_is_aic()
        seen.append(tuple(int(call()) for call in calls))

    launch_mixed(body, blocks=blocks, kernel_type=kernel_type)
    return sorted(seen)


def own_pipe():
    return Pipe.PIPE_FIX if asc.ascend_is_aic() else Pipe.PIPE_MTE3


def messages(body, *arrays, **settings):
    return "\n".join(map(str, findings_of_mixed(body, *arrays, **settings)))


def test_each_kernel_type_starts_its_cores():
    vectors, cubes = [(0, 0, 0, 1), (0, 1, 0, 1)], [(1, 0, 0, 1), (1, 1, 0, 1)]
    assert seats("AIV_ONLY") == seats("MIX_AIV_1_0") == seats("MIX_AIV_HARD_SYNC") == vectors
    assert seats("AIC_ONLY") == seats("MIX_AIC_1_0") == seats("MIX_AIC_HARD_SYNC") == cubes
    assert seats("MIX_AIC_1_1") == vectors + cubes
    assert seats("MIX_AIC_1_2") == [(0, n, n % 2, 2) for n in range(4)] + cubes


def test_a_launch_may_name_the_type():
    seen = []
    kernel = asc.jit(lambda: seen.append(asc.ascend_is_aic()))
    kernel[1](kernel_type=KernelType.MIX_AIC_1_1)
    kernel[1](matmul_cube_only=True)
    kernel[1]()
    assert seen == [True, False, True, False]
    with pytest.raises(perfmodel.Error, match="unknown kernel type 'MIX_AIC_2_1'"):
        kernel[1](kernel_type="MIX_AIC_2_1")


def test_a_call_can_make_a_kernel_of_no_type_mixed():
    kernel = asc.jit(lambda: require_cube(current(), "this call"))
    assert list(kernel[1]().cores["kind"]) == ["cube", "vector", "vector"]
    with pytest.raises(perfmodel.Error, match="this call needs a cube core"):
        kernel[1](kernel_type=KernelType.AIV_ONLY)


@pytest.mark.parametrize("kernel_type", ["MIX_AIC_1_1", "MIX_AIC_1_2"])
@pytest.mark.parametrize("hw", [A2, A5])
def test_tiles_are_handed_over_through_gm(hw, kernel_type):
    kernel = Squares()
    a, b, y, slots = kernel.arrays(2)
    result = launch_mixed(kernel, a, b, y, slots, blocks=2, hw=hw, kernel_type=kernel_type)
    assert not result.findings
    assert np.array_equal(y, squares_of(a, b))


def test_a_tile_is_loaded_only_after_its_flag_has_arrived():
    result = run_squares(blocks=1, set={"launch.pair_flag_ns": 5000})
    stored = result.trace.query("op == 'fixpipe'")["end"].to_numpy()
    loaded = result.trace.query("kind == 'vector' and core == 1 and op == 'copy_in'")
    latency = 5000 * 1.85
    assert loaded["start"].to_numpy() - stored == pytest.approx([latency] * 3, abs=50)
    assert result.simulation.verdict.limit == "signals between cores"


@pytest.mark.parametrize("name", ["ready", "free"])
def test_a_missing_flag_between_the_kinds_is_a_race(name):
    kernel = Squares(without=[name])
    text = messages(kernel, *kernel.arrays(1))
    assert "fixpipe on FIX writes, on cube core 0 and vector core" in text
    assert "cross_core_set_flag" in text


@pytest.mark.parametrize("name", ON_CUBE + ON_VECTOR)
def test_a_missing_flag_within_either_core_is_a_race(name):
    kernel = Squares(without=[name])
    [race, *_] = [x for x in findings_of_mixed(kernel, *kernel.arrays(2)) if x.kind == "race"]
    assert f"HardEvent.{name}" in race.remedy
    assert (race.core_kind, race.core) == ("vector" if name in ON_VECTOR else "cube", 0)


def test_buffers_that_only_the_cubes_slowness_protects_are_reported():
    """As in the vendor's product with GELU, where nothing flows back."""
    kernel = Squares(without=["V_MTE2", "MTE3_V"])
    found = {each.buffer for each in findings_of_mixed(kernel, *kernel.arrays(1))}
    assert found == {"UB buffer share", "UB buffer squares"}


def test_a_quick_consumer_gets_the_values_that_were_meant():
    kernel = Squares(without=["free"])
    a, b, y, slots = kernel.arrays(2)
    assert findings_of_mixed(kernel, a, b, y, slots, blocks=2)
    assert np.array_equal(y, squares_of(a, b))


def test_the_cube_core_waits_for_both_vector_cores():
    def body():
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(3)
        elif asc.get_block_idx() != 3:
            asc.cross_core_set_flag(3, 2, Pipe.PIPE_MTE3)

    text = messages(body, blocks=2)
    assert "deadlock: vector cores 3 never set cross-core flag 3" in text
    assert "where: cube core 1" in text


@pytest.mark.parametrize(("waiters", "kind"), [((0,), "doubtful"), ((), "sync")])
def test_a_flag_that_is_left_set_is_reported(waiters, kind):
    def body():
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(3, 2, Pipe.PIPE_FIX)
        elif asc.get_sub_block_idx() in waiters:
            asc.cross_core_wait_flag(3)

    [finding] = findings_of_mixed(body)
    assert (finding.kind, "1 never wait for it" in finding.message) == (kind, True)


@pytest.mark.parametrize(
    ("sets", "back_every", "overflows"),
    [(15, 0, False), (16, 0, True), (32, 16, True), (45, 15, False)],
)
def test_a_producer_needs_a_flag_back_within_fifteen(sets, back_every, overflows):
    def body():
        for turn in range(1, sets + 1):
            is_due = back_every and turn % back_every == 0
            if asc.ascend_is_aic():
                asc.cross_core_set_flag(0, 2, Pipe.PIPE_FIX)
                if is_due:
                    asc.cross_core_wait_flag(1)
            else:
                asc.cross_core_wait_flag(0)
                if is_due:
                    asc.cross_core_set_flag(1, 2, Pipe.PIPE_MTE3)

    text = messages(body)
    assert "overflows its counter" in text if overflows else not text


@pytest.mark.parametrize("setters", [asc.ascend_is_aic, asc.ascend_is_aiv])
def test_mode_0_spans_one_kind(setters):
    def body(skipped):
        if setters() and asc.get_block_idx() != skipped:
            asc.cross_core_set_flag(1, 0, own_pipe())
            asc.cross_core_wait_flag(1)

    assert not messages(lambda: body(None), blocks=3)
    assert "cores 2 never set" in messages(lambda: body(2), blocks=3)


def test_mode_1_spans_the_vector_cores_of_a_block():
    def body(setters):
        if asc.ascend_is_aiv() and asc.get_block_idx() in setters:
            asc.cross_core_set_flag(1, 1, Pipe.PIPE_MTE3)
            asc.cross_core_wait_flag(1, 1)

    assert not messages(lambda: body((2, 3)), blocks=3)
    assert "never set" in messages(lambda: body((1, 2)), blocks=3)


def test_mode_4_is_with_one_vector_core():
    def body(number):
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(number, 4, Pipe.PIPE_FIX)
            asc.cross_core_wait_flag(number, 4, Pipe.PIPE_FIX)
        elif asc.get_sub_block_idx() == 1:
            asc.cross_core_wait_flag(5, 4, Pipe.PIPE_V)
            asc.cross_core_set_flag(5, 4, Pipe.PIPE_V)

    assert not messages(lambda: body(21), hw=A5)
    assert "deadlock" in messages(lambda: body(5), hw=A5)
    with pytest.raises(perfmodel.Error, match="has no cross-core mode 4"):
        launch_mixed(lambda: body(21), hw=A2)


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("is_aiv_only", [False, True])
def test_sync_all_orders_the_cube_cores_only_if_asked(hw, is_aiv_only):
    def body(a, y):
        if asc.ascend_is_aic() and asc.get_block_idx() == 1:
            asc.fixpipe(y, multiplied(a, a, flag), asc.FixpipeParamsV220(*[SIDE] * 4))
        asc.sync_all(is_aiv_only=is_aiv_only)
        if asc.ascend_is_aiv():
            asc.data_copy(asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, TILE), y, TILE)

    found = findings_of_mixed(body, zeros(TILE, np.float16), zeros(TILE), blocks=2, hw=hw)
    assert [each.kind for each in found] == ["race"] * is_aiv_only


def test_blocks_beyond_the_cube_cores_take_turns_but_cannot_meet():
    few = {"core.count": 4}
    assert run_squares(3, set=few).time_us > 1.3 * run_squares(2, set=few).time_us
    text = messages(lambda: asc.sync_all(is_aiv_only=False), blocks=3, set=few)
    assert "launch at most 2 blocks, one for each cube core" in text


def test_an_address_in_ub_is_not_taken_for_one_in_the_cube_cores_spaces():
    def body(x, y):
        rows = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, 0, 2 * TILE)
        asc.LocalTensor(asc.float16, asc.TPosition.A1, 0, 2 * TILE)
        if asc.ascend_is_aiv():
            asc.data_copy(rows, x, TILE)
            flag("MTE2_V")
            source, target = (
                [rows[start + SIDE * n :].get_phy_addr() for n in range(SIDE)]
                for start in (0, TILE)
            )
            asc.trans_data_to_5hd(target, source, asc.TransDataTo5HDParams(False, False, 1, 0, 0))
            flag("V_MTE3")
            asc.data_copy(y, rows[TILE:], TILE)

    x = np.arange(TILE, dtype=np.float16).reshape(SIDE, SIDE)
    y = np.zeros_like(x)
    launch_mixed(body, x, y, kernel_type="MIX_AIC_1_1")
    assert np.array_equal(y, x.T)


def test_the_fast_engine_cuts_both_kinds_of_core_alike():
    fast, exact = (
        run_squares(1, A5, 500, "ub", engine=x, timing_only=True) for x in ("fast", "exact")
    )
    assert len(fast.trace) < 0.8 * len(exact.trace)
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.01)
    for name in ("aic_mac_time_us", "aiv_vec_time_us", "instructions"):
        assert fast.summary[name] == pytest.approx(exact.summary[name], rel=0.01)


def test_a_regular_kernels_loops_and_blocks_are_predicted():
    kernel = Squares(tiles=40)

    def host(target, a, b):
        body = asc.jit(lambda *x: kernel(*map(global_tensor, x)), kernel_type="MIX_AIC_1_2")
        outputs = [perfmodel.TensorSpec(x.shape, x.dtype) for x in kernel.arrays(6)[2:]]
        return perfmodel.Launch(body, 6, outputs)

    request = Request.of(
        perfmodel.operator()(host), kernel.arrays(6)[:2], None, None, {"timing_only": True}
    )
    job, _ = job_of(request, None, Device(request.options))
    programs = [
        Recordings(replace(job, is_regular=x), request.options).best(may_sample=True).program
        for x in (True, False)
    ]
    assert all(any(part.times > 1 for part in block.parts) for block in programs[0].blocks)
    predicted, full = ([[(x.first.site, at) for x, at in y] for y in z.blocks] for z in programs)
    assert predicted == full


@pytest.mark.parametrize(
    ("first_works", "between", "kinds"),
    [(True, None, ["sync"]), (True, "MTE2_MTE3", []), (False, None, [])],
)
def test_sets_of_one_flag_on_two_pipes_may_change_places(first_works, between, kinds):
    def body(x):
        if asc.ascend_is_aic():
            for _ in range(3):
                asc.cross_core_wait_flag(8, 2)
            return
        if first_works:
            asc.data_copy(asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8), x, 8)
        for _ in range(2):
            asc.cross_core_set_flag(8, 2, asc.PipeID.PIPE_MTE2)
        if between:
            flag(between)
        asc.cross_core_set_flag(8, 2, asc.PipeID.PIPE_MTE3)

    assert [each.kind for each in findings_of_mixed(body, np.ones(8, np.float32))] == kinds


@pytest.mark.parametrize(("number", "kinds"), [(10, set()), (12, {"doubtful"})])
def test_sync_all_across_the_kinds_takes_three_flags(number, kinds):
    def body():
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(number, 2, asc.PipeID.PIPE_FIX)
        asc.sync_all(is_aiv_only=False)
        if asc.ascend_is_aiv():
            asc.cross_core_wait_flag(number, 2)

    assert {each.kind for each in findings_of_mixed(body)} == kinds
