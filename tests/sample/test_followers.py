"""Rounds are sampled only where moving a mixed kernel's signals changes little."""

import numpy as np
import pytest
from workbench import global_tensor

import perfmodel
from perfmodel import asc

AT, EVENT, PIPE = asc.TPosition, asc.HardEvent, asc.PipeID
TILES, SIDE = 16, 128
AREA = SIDE * SIDE


def hand_over(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


def multiply(a, c, steps):
    staged, left, right = (asc.LocalTensor(asc.float16, x, 0, AREA) for x in (AT.A1, AT.A2, AT.B2))
    sums = asc.LocalTensor(asc.float32, AT.CO1, 0, AREA)
    for _ in range(steps):
        asc.data_copy(staged, a, asc.Nd2NzParams(1, SIDE, SIDE, 0, SIDE, SIDE, 1, 0))
        hand_over(EVENT.MTE2_MTE1)
        for each in (left, right):
            asc.load_data(each, staged, asc.LoadData2DParamsV2(0, 0, 8, 8, 8, 8, False))
        hand_over(EVENT.MTE1_MTE2)
        hand_over(EVENT.MTE1_M)
        asc.mmad(sums, left, right, asc.MmadParams(SIDE, SIDE, SIDE))
        hand_over(EVENT.M_MTE1)
    hand_over(EVENT.M_FIX)
    asc.fixpipe(c, sums, asc.FixpipeParamsV220(SIDE, SIDE, SIDE, SIDE))
    hand_over(EVENT.FIX_M)


def meet(flag, mode, pipe):
    asc.cross_core_set_flag(flag, mode, pipe)
    asc.cross_core_wait_flag(flag, mode, PIPE.PIPE_S)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def uneven(a, c, barrier):
    """Two cube cores have long and short tiles in turn, and may wait for each other after each."""
    a, c, block = global_tensor(a), global_tensor(c), int(asc.get_block_idx())
    for tile in range(TILES):
        if asc.ascend_is_aic():
            multiply(a, c[(block * TILES + tile) * AREA :], 160 if (tile + block) % 2 else 80)
            if barrier == "direct":
                meet(1, 0, PIPE.PIPE_FIX)
            elif barrier == "through vector cores":
                asc.cross_core_set_flag(1, 2, PIPE.PIPE_FIX)
                asc.cross_core_wait_flag(3, 2, PIPE.PIPE_S)
        elif barrier == "through vector cores":
            asc.cross_core_wait_flag(1, 2, PIPE.PIPE_S)
            meet(2, 0, PIPE.PIPE_MTE3)
            asc.cross_core_set_flag(3, 2, PIPE.PIPE_MTE3)


def time_us(engine, barrier):
    arrays = np.ones(AREA, np.float16), np.zeros(2 * TILES * AREA, np.float32)
    quick = {"launch.sync_all_ns": 200}  # or the signals alone would be too slow to move
    with perfmodel.device("ascend950pr", engine=engine, timing_only=True, set=quick):
        return uneven[2](*arrays, barrier).time_us


@pytest.mark.parametrize("barrier", ["direct", "through vector cores"])
def test_cube_cores_that_wait_for_each_other_keep_doing_so(barrier):
    exact = time_us("exact", barrier)
    assert exact > 1.2 * time_us("fast", "none")
    assert time_us("fast", barrier) == pytest.approx(exact, rel=0.02)
