"""The forms of sync_all: in software, over some of the cores, and between single pipes."""

import numpy as np
import pytest
from workbench import A2, drain, findings_of, kinds_of, launch, load, ramp, scratch, store, zeros

from perfmodel import Error, asc

F32, I32, PIPE = asc.float32, asc.int32, asc.PipeID


@pytest.mark.parametrize(
    ("workspace", "words", "kinds"),
    [
        (zeros(32, np.int32), 32, []),
        (zeros(24, np.int32), 32, ["out_of_bounds"]),
        (zeros(32, np.int32), 24, ["out_of_bounds"]),
        (ramp(32, np.int32), 32, ["illegal"]),
        (zeros(32, np.float32), 32, ["illegal"]),
    ],
)
def test_the_software_barrier_needs_a_zeroed_block_for_each_core(workspace, words, kinds):
    def body(shared):
        own = scratch(I32, words)
        for _ in range(2):
            asc.sync_all(shared, own)

    assert kinds_of(body, workspace, cores=4) == kinds


def test_the_software_barrier_overwrites_its_workspace_and_takes_longer():
    def kernel(is_software):
        def body(shared, x):
            tile = load(x)
            asc.sync_all(*((shared, tile) if is_software else ()))
            store(x, tile)

        return body

    kept, lost = ramp(8, np.int32), ramp(8, np.int32)
    hardware = launch(kernel(False), zeros(8, np.int32), kept)
    software = launch(kernel(True), zeros(8, np.int32), lost)
    assert (kept[1], lost[1]) == (2, 0)
    assert software.cycles > hardware.cycles


@pytest.mark.parametrize("call", [lambda: asc.sync_all(False), lambda: asc.sync_all(is_aiv_only=0)])
def test_a_barrier_with_the_cube_cores_hangs(call):
    assert kinds_of(call, cores=2) == ["deadlock"]
    assert kinds_of(lambda: asc.sync_all(True), cores=2) == []


def among_two(writer, callers):
    """Core `writer` stores before a barrier of the first two, and every caller loads after it."""

    def body(shared, x, y):
        core = asc.get_block_idx()
        if core == writer:
            store(y, load(x))
        if core in callers:
            asc.sync_all(shared, scratch(I32, 32), 2)
            load(y)

    return findings_of(body, zeros(32, np.int32), ramp(8), zeros(8), cores=4)


def test_a_barrier_of_the_first_cores_orders_only_what_those_did():
    assert among_two(1, callers=(0, 1)) == []
    assert among_two(1, callers=(0, 1, 3)) == []
    assert {each.kind for each in among_two(3, callers=(0, 1, 3))} == {"race"}
    [finding] = among_two(0, callers=(0, 2))
    assert "cores 1 never reach" in finding.message


def test_a_950s_barrier_may_name_its_pipes():
    def kernel(trigger, waiter):
        def body(x, y):
            core, tile = asc.get_block_idx(), load(x)
            drain()
            asc.data_copy(y[core * 8 :], tile, 8)
            asc.sync_all(trigger_pipe=trigger, wait_pipe=waiter)
            asc.data_copy(scratch(F32, 16), y, 16)

        return body

    def kinds(*pipes):
        return kinds_of(kernel(*pipes), ramp(8), zeros(16), cores=2)

    assert kinds(PIPE.PIPE_MTE3, PIPE.PIPE_MTE2) == kinds(PIPE.PIPE_ALL, PIPE.PIPE_MTE2) == []
    assert kinds(PIPE.PIPE_MTE3, PIPE.PIPE_ALL) == []
    assert kinds(PIPE.PIPE_MTE2, PIPE.PIPE_ALL) == kinds(PIPE.PIPE_ALL, PIPE.PIPE_MTE3) == ["race"]
    with pytest.raises(Error, match="cannot name pipes"):
        launch(kernel(PIPE.PIPE_MTE3, PIPE.PIPE_ALL), ramp(8), zeros(16), hw=A2)
