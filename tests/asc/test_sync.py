"""Flags, queues, mutexes and barriers, and kernels that never end."""

import itertools

import numpy as np
import pytest
from workbench import drain, findings_of, flag, kinds_of, launch, load, ramp, scratch, store, zeros

import perfmodel
from perfmodel import asc
from perfmodel.record import watchdog

F32, EVENT, PIPE = asc.float32, asc.HardEvent, asc.PipeID


def queue_of(buffers, depth=1):
    queue = asc.TQue(asc.TPosition.VECIN, depth, name="tiles")
    asc.get_tpipe_ptr().init_buffer(queue, buffers, 32)
    return queue


def test_a_wait_may_come_before_its_set_in_the_program():
    def body(x, y):
        tile = scratch(F32, 8)
        asc.wait_flag(EVENT.V_MTE3, 0)
        asc.data_copy(y, tile, 8)
        asc.wait_flag(EVENT.MTE2_V, 0)
        asc.muls(tile, tile, 2, 8)
        asc.set_flag(EVENT.V_MTE3, 0)
        asc.data_copy(tile, x, 8)
        asc.set_flag(EVENT.MTE2_V, 0)

    y = zeros(8)
    trace = launch(body, ramp(8), y).trace.set_index("op")
    assert np.array_equal(y, ramp(8) * 2)
    assert (
        trace.end["copy_in"] <= trace.start["muls"] < trace.end["muls"] <= trace.start["copy_out"]
    )


@pytest.mark.parametrize(
    ("between", "kinds"),
    [
        (lambda tile: None, []),
        (lambda tile: drain(), ["deadlock"]),
        (lambda tile: flag("V_S"), ["deadlock"]),
        (lambda tile: flag("V_MTE2"), ["deadlock"]),
        (lambda tile: tile.get_value(0), ["deadlock"]),
        (lambda tile: [asc.abs(tile, tile, 8) for _ in range(100)], ["deadlock"]),
    ],
    ids=["nothing", "barrier", "scalar wait", "cycle", "scalar read", "full queue"],
)
def test_an_early_wait_deadlocks_if_its_set_is_held_up_behind_it(between, kinds):
    def body():
        tile = scratch(F32, 8)
        asc.wait_flag(EVENT.MTE2_V, 1)
        asc.duplicate(tile, 0, 8)
        between(tile)
        asc.set_flag(EVENT.MTE2_V, 1)

    assert kinds_of(body) == kinds


def set_twice():
    asc.set_flag(EVENT.V_MTE3, 1)
    flag("V_MTE3", 1)
    asc.wait_flag(EVENT.V_MTE3, 1)


def use_after_free():
    queue = queue_of(1)
    tile = queue.alloc_tensor(F32)
    queue.free_tensor(tile)
    asc.duplicate(tile[0:], 0, 8)


def free_twice():
    queue = queue_of(1)
    tile = queue.alloc_tensor(F32)
    queue.free_tensor(tile)
    queue.free_tensor(tile)


def beyond_the_depth():
    queue = queue_of(2)
    for _ in range(2):
        queue.enque(queue.alloc_tensor(F32))


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (set_twice, "sync", "V_MTE3 1 is set twice"),
        (lambda: asc.set_flag(EVENT.MTE2_V, 2), "sync", "MTE2_V 2 is left set"),
        (lambda: asc.wait_flag(EVENT.MTE2_S, 0), "deadlock", "S waits for flag MTE2_S 0"),
        (use_after_free, "sync", "used after free_tensor"),
        (free_twice, "sync", "already freed"),
        (lambda: queue_of(1).enque(queue_of(1).alloc_tensor(F32)), "sync", "not its own"),
        (beyond_the_depth, "sync", "depth of 1"),
        (lambda: queue_of(1).deque(F32), "deadlock", "tiles, which is empty"),
        (lambda: queue_of(65), "sync", "the limit is 64"),
        (lambda: asc.Mutex.unlock(PIPE.PIPE_V, 0), "sync", "does not hold"),
        (lambda: asc.Mutex.lock(PIPE.PIPE_V, 3), "sync", "mutex 3 is left locked"),
        (lambda: [asc.Mutex.lock(x, 3) for x in (PIPE.PIPE_V, PIPE.PIPE_S)], "deadlock", "mutex 3"),
    ],
)
def test_misuse(body, kind, words):
    [finding] = findings_of(body, cores=3)
    assert finding.kind == kind
    assert words in finding.message


def test_a_queue_is_first_in_first_out_and_its_buffers_go_round():
    def body():
        queue = queue_of(3, depth=2)
        for expected in ([0, 32], [64, 0]):
            for _ in expected:
                assert queue.vacant_in_que()
                queue.enque(queue.alloc_tensor(F32))
            assert (queue.get_tensor_count_in_que(), queue.vacant_in_que()) == (2, False)
            tiles = [queue.deque(asc.float16) for _ in expected]
            assert [(tile.get_phy_addr(), tile.get_size()) for tile in tiles] == [
                (address, 16) for address in expected
            ]
            assert queue.has_idle_buffer()
            assert not queue.has_tensor_in_que()
            for tile in tiles:
                queue.free_tensor(tile)

    assert launch(body).findings == []


def test_a_bound_queue_hands_a_buffer_straight_to_mte3():
    def body(x, y):
        queue = asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT)
        asc.TPipe().init_buffer(queue, 2, 32)
        for offset in asc.range(0, 40, 8):
            tile = queue.alloc_tensor(F32)
            asc.data_copy(tile, x[offset:], 8)
            queue.enque(tile)
            asc.data_copy(y[offset:], queue.deque(F32), 8)
            queue.free_tensor(tile)

    assert np.array_equal(launch(body, ramp(40), zeros(40)).outputs[0], ramp(40))


@pytest.mark.parametrize(("second", "kinds"), [(0, []), (1, ["race"])])
def test_a_mutex_orders_the_pipes_that_lock_it(second, kinds):
    def body(x, y):
        tile = scratch(F32, 8)
        for pipe, mutex, pair in [
            (PIPE.PIPE_MTE2, 0, (tile, x)),
            (PIPE.PIPE_MTE3, second, (y, tile)),
        ] * 2:
            asc.Mutex.lock(pipe, mutex)
            asc.data_copy(*pair, 8)
            asc.Mutex.unlock(pipe, mutex)

    assert kinds_of(body, ramp(8), zeros(8)) == kinds


def test_event_ids_are_reserved_until_released():
    def body():
        pipe = asc.TPipe()
        assert [pipe.alloc_event_id(EVENT.V_S) for _ in range(2)] == [0, 1]
        assert (pipe.fetch_event_id(EVENT.V_S), pipe.fetch_event_id(EVENT.S_V)) == (2, 0)
        pipe.release_event_id(0, EVENT.V_S)
        assert pipe.fetch_event_id(EVENT.V_S) == 0

    launch(body)


def test_destroy_drains_the_pipes_and_init_hands_out_ub_again():
    def body(x):
        first = scratch(F32, 8)
        asc.data_copy(first, x, 8)
        asc.get_tpipe_ptr().destroy()
        asc.get_tpipe_ptr().init()
        buffer = asc.TBuf()
        asc.get_tpipe_ptr().init_buffer(buffer, 64)
        asc.duplicate(buffer.get(F32), 0, 16)
        part = buffer.get_with_offset(4, 32, F32)
        assert (part.get_phy_addr(), part.get_size()) == (32, 4)

    assert launch(body, ramp(8)).findings == []


def test_after_sync_all_each_core_sees_what_later_cores_wrote():
    def body(x, y, z):
        core = asc.get_block_idx()
        store(y[core:], load(x[core:], 1), 1)
        asc.sync_all()
        store(z[core:], load(y[asc.get_block_num() - 1 - core :], 1), 1)

    assert launch(body, ramp(4), zeros(4), zeros(4), cores=4).outputs[1].tolist() == [4, 3, 2, 1]


def issues_for_ever():
    tile = scratch(F32, 8)
    while True:
        asc.duplicate(tile, 0, 8)


def flags_for_ever():
    while True:
        asc.pipe_barrier(PIPE.PIPE_V)


def counts_for_ever():
    for _ in asc.range(1 << 30):
        pass


@pytest.mark.parametrize("body", [issues_for_ever, flags_for_ever, counts_for_ever])
def test_a_runaway_loop_stops_at_the_instruction_limit(body):
    with pytest.raises(perfmodel.Error, match=r"(?s)limit of 500 .*max_instructions.*test_sync.py"):
        launch(body, max_instructions=500)


def test_a_kernel_may_use_all_of_its_limit():
    def body():
        tile = scratch(F32, 8)
        for index in asc.range(1 << 30):
            if index == 49:
                break
            asc.duplicate(tile, 0, 8)
        asc.abs(tile, tile, 8)

    assert len(launch(body, max_instructions=50).trace) == 50


def test_a_loop_that_issues_nothing_is_stopped_too(monkeypatch):
    def body():
        for _ in itertools.count():
            pass

    monkeypatch.setattr(watchdog, "LEAST_SECONDS", 0.05)
    with pytest.raises(perfmodel.Error, match="without issuing"):
        launch(body, max_instructions=500)
