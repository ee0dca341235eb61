"""The ids, mutexes and pipes behind queues, and what a TPipe's reset waits for."""

import numpy as np
import pytest
from workbench import (
    A2,
    A5,
    drain,
    findings_of,
    flag,
    kinds_of,
    launch,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

from perfmodel import Error, asc

F32, EVENT, PIPE, AT = asc.float32, asc.HardEvent, asc.PipeID, asc.TPosition
both_chips = pytest.mark.parametrize("hw", [A2, A5])


def queue_at(position=AT.VECIN, buffers=1, depth=1):
    queue = asc.TQue(position, depth)
    asc.get_tpipe_ptr().init_buffer(queue, buffers, 32)
    return queue


def cycle(queue):
    queue.enque(queue.alloc_tensor(F32))
    queue.free_tensor(queue.deque(F32))


def inputs(count, afterwards=lambda queue: None):
    def body():
        for _ in range(count):
            queue = queue_at(buffers=2)
            for _ in range(4):
                cycle(queue)
            afterwards(queue)

    return body


@pytest.mark.parametrize(("hw", "kind"), [(A2, "sync"), (A5, "doubtful")])
def test_a_position_has_eight_buffers_unless_their_events_are_freed(hw, kind):
    assert kinds_of(inputs(5), hw=hw) == [kind]
    assert kinds_of(inputs(4), hw=hw) == []
    assert kinds_of(inputs(5, asc.TQue.free_all_event), hw=hw) == []


def test_a_950_has_a_mutex_for_each_of_28_buffers():
    assert kinds_of(inputs(14, asc.TQue.free_all_event), hw=A5) == []
    assert kinds_of(inputs(15, asc.TQue.free_all_event), hw=A5) == ["sync"]
    assert kinds_of(inputs(15, asc.TQue.free_all_event), hw=A2) == []


@pytest.mark.parametrize("queue_first", [True, False])
def test_queues_and_hand_written_flags_share_ids_on_a_910b(queue_first):
    def kernel(number):
        def body():
            queue, chosen = queue_at(), number()
            tile = queue.alloc_tensor(F32)
            steps = [lambda: queue.enque(tile), lambda: asc.set_flag(EVENT.MTE2_V, chosen)]
            for step in steps if queue_first else steps[::-1]:
                step()
            asc.wait_flag(EVENT.MTE2_V, chosen)
            queue.deque(F32)

        return body

    [finding] = findings_of(kernel(lambda: 0), hw=A2)
    assert "both by hand and by a queue" in finding.message
    assert kinds_of(kernel(lambda: asc.get_tpipe_ptr().alloc_event_id(EVENT.MTE2_V)), hw=A2) == []
    assert kinds_of(kernel(lambda: 0), hw=A5) == []


def test_ids_are_the_lowest_of_eight_that_are_free():
    def body():
        pipe, queue = asc.TPipe(), queue_at()
        queue.enque(queue.alloc_tensor(F32))
        assert [pipe.alloc_event_id(EVENT.MTE2_V) for _ in range(7)] == [1, 2, 3, 4, 5, 6, 7]
        queue.deque(F32)
        assert pipe.fetch_event_id(EVENT.MTE2_V) == 0

    assert launch(body, hw=A2).findings == []


def test_a_mutex_locked_by_hand_comes_from_alloc_mutex_id():
    def kernel(number):
        def body():
            queue_at(buffers=2)
            chosen = number()
            asc.Mutex.lock(PIPE.PIPE_V, chosen)
            asc.Mutex.unlock(PIPE.PIPE_V, chosen)
            asc.release_mutex_id(chosen)

        return body

    assert kinds_of(kernel(lambda: 1)) == ["doubtful"]
    assert kinds_of(kernel(asc.alloc_mutex_id)) == []


def store_then_load(between):
    def body(x, y):
        out = queue_at(AT.VECOUT)
        tile = out.alloc_tensor(F32)
        asc.duplicate(tile, 1, 8)
        out.enque(tile)
        asc.data_copy(y, out.deque(F32), 8)
        out.free_tensor(tile)
        between(asc.get_tpipe_ptr())
        asc.data_copy(queue_at().alloc_tensor(F32), x, 8)

    return body


def test_reset_is_no_barrier_and_destroy_is():
    def kinds(between, hw=A2):
        return kinds_of(store_then_load(between), ramp(8), zeros(8), hw=hw)

    assert kinds(asc.TPipe.reset) == ["race"]
    assert kinds(lambda pipe: (drain(), pipe.reset())) == []
    assert kinds(lambda pipe: (pipe.destroy(), pipe.init())) == []
    assert kinds(lambda pipe: (pipe.destroy(), asc.TPipe())) == []
    assert kinds(asc.TPipe.destroy) == ["illegal"]
    assert kinds(lambda pipe: (drain(), pipe.init())) == ["sync"]
    # On a 950 the new buffer has the old one's mutex, unless another buffer takes it first.
    assert kinds(asc.TPipe.reset, A5) == []
    assert kinds(lambda pipe: (pipe.reset(), asc.alloc_mutex_id()), A5) == ["race"]


@pytest.mark.parametrize(("hw", "kinds"), [(A2, []), (A5, ["race"])])
def test_free_all_event_waits_only_where_there_are_flags(hw, kinds):
    def body(x):
        queue = queue_at()
        tile = queue.alloc_tensor(F32)
        asc.duplicate(tile, 0, 8)
        queue.free_tensor(tile)
        queue.free_all_event()
        asc.data_copy(asc.LocalTensor(F32, AT.VECIN, 0, 8), x, 8)

    assert kinds_of(body, ramp(8), hw=hw) == kinds


@both_chips
@pytest.mark.parametrize("clear", [asc.TPipe, lambda: asc.TPipe.reset(asc.get_tpipe_ptr())])
def test_a_new_pipe_and_reset_turn_modes_off(hw, clear):
    def body(x, y):
        tile = load(x)
        asc.set_atomic_add(F32)
        asc.set_mask_count()
        clear()
        store(y, tile)

    y = np.full(8, 5, np.float32)
    assert launch(body, ramp(8), y, hw=hw).findings == []
    assert y.tolist() == ramp(8).tolist()


@pytest.mark.parametrize("mode", [asc.set_mask_count, lambda: asc.set_atomic_add(F32)])
def test_a_mode_left_on_leaks_into_the_next_kernel(mode):
    [finding] = findings_of(mode, cores=2)
    assert (finding.kind, finding.count) == ("doubtful", 2)
    assert kinds_of(lambda: (mode(), asc.init_soc_state())) == []


@both_chips
@pytest.mark.parametrize("ends", [(AT.VECOUT, AT.VECIN), (AT.VECIN, AT.VECIN)])
def test_any_queue_within_ub_leads_from_the_load_to_the_store(hw, ends):
    def body(x, y):
        queue = asc.TQueBind(*ends)
        asc.TPipe().init_buffer(queue, 1, 32)
        for start in (0, 8):
            tile = queue.alloc_tensor(F32)
            asc.data_copy(tile, x[start:], 8)
            queue.enque(tile)
            asc.data_copy(y[start:], queue.deque(F32), 8)
            queue.free_tensor(tile)

    assert launch(body, ramp(16), zeros(16), hw=hw).findings == []


@both_chips
def test_positions_choose_the_pipes_of_one_handover(hw):
    def kernel(enqueued, dequeued):
        def body(x):
            queue = asc.TQueBind(AT.VECIN, AT.VECOUT)
            asc.TPipe().init_buffer(queue, 1, 32)
            tile = queue.alloc_tensor(F32)
            asc.data_copy(tile, x, 8)
            queue.enque(tile, *enqueued)
            asc.abs(tile, queue.deque(F32, *dequeued), 8)

        return body

    inwards = AT.GM, AT.VECIN
    assert kinds_of(kernel(inwards, inwards), ramp(8), hw=hw) == []
    assert kinds_of(kernel((), ()), ramp(8), hw=hw) == ["race"]
    assert kinds_of(kernel((), inwards), ramp(8), hw=hw) == (["sync"] if hw == A2 else [])
    with pytest.raises(Error, match="both positions"):
        launch(kernel([AT.GM], ()), ramp(8), hw=hw)


@both_chips
def test_at_depth_zero_the_calls_work_in_place(hw):
    def kernel(waits):
        def body(x, y):
            queue, result = queue_at(buffers=2, depth=0), scratch(F32, 32)
            tiles = [asc.LocalTensor(F32), asc.LocalTensor(F32)]
            for start in (0, 16):
                for number, tile in enumerate(tiles):
                    queue.alloc_tensor(tile)
                    asc.data_copy(tile, x[start + number * 8 :], 8)
                    queue.enque(tile)
                for number in (1, 0):
                    if waits:
                        queue.deque(tensor=tiles[number])
                    asc.muls(result[start + number * 8 :], tiles[number], 2, 8)
                    queue.free_tensor(tiles[number])
            store(y, result)

        return body

    y = zeros(32)
    assert launch(kernel(True), ramp(32), y, hw=hw).findings == []
    assert y.tolist() == (2 * ramp(32)).tolist()
    assert "race" in kinds_of(kernel(False), ramp(32), y, hw=hw)


def enque_twice():
    queue = queue_at(depth=2)
    tile = queue.alloc_tensor(F32)
    for step in (queue.enque, queue.enque, lambda _: queue.deque(F32), lambda _: queue.deque(F32)):
        step(tile)


def left_enqueued():
    queue = queue_at()
    queue.enque(queue.alloc_tensor(F32))


def offset_within_a_block():
    buffer = asc.TBuf()
    asc.TPipe().init_buffer(buffer, 64)
    buffer.get_with_offset(4, 8, F32)


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (lambda: queue_at(depth=0).alloc_tensor(F32), "illegal", "with depth 1"),
        (lambda: queue_at().alloc_tensor(asc.LocalTensor(F32)), "illegal", "with depth 0"),
        (lambda: queue_at(depth=0).has_tensor_in_que(), "illegal", "does not compile"),
        (lambda: queue_at(depth=0, buffers=9), "sync", "all 8 ids"),
        (lambda: (asc.TPipe(), asc.TPipe()), "illegal", "a second TPipe"),
        (lambda: asc.pipe_barrier(PIPE.PIPE_S), "illegal", "no barrier on PIPE_S"),
        (lambda: asc.TQue(AT.VECCALC), "doubtful", "use a TBuf"),
        (lambda: asc.TPipe().release_event_id(8), "illegal", "no id 8"),
        (enque_twice, "sync", "in it already"),
        (left_enqueued, "sync", "flag stays set"),
        (offset_within_a_block, "misaligned", "starts at byte 8"),
    ],
)
def test_misuse(body, kind, words):
    [finding] = findings_of(body, hw=A2)
    assert finding.kind == kind
    assert words in finding.message + finding.remedy


def test_a_mutex_does_not_hold_the_pipe_that_had_it():
    def kernel(between):
        def body(x, y):
            tile = scratch(F32, 8)
            for source in (x, x[8:]):
                asc.Mutex.lock(PIPE.PIPE_MTE2, 0)
                asc.data_copy(tile, source, 8)
                asc.Mutex.unlock(PIPE.PIPE_MTE2, 0)
                between(PIPE.PIPE_MTE2)
            store(y, tile)

        return body

    assert kinds_of(kernel(lambda _: None), ramp(16), zeros(8)) == ["race"]
    assert kinds_of(kernel(asc.pipe_barrier), ramp(16), zeros(8)) == []


def test_a_pipe_may_not_lock_a_mutex_that_it_holds():
    def calls(*steps):
        return lambda: [step(PIPE.PIPE_V, 0) for step in steps]

    lock, unlock = asc.Mutex.lock, asc.Mutex.unlock
    assert kinds_of(calls(lock, lock, unlock, unlock)) == ["sync"]
    assert kinds_of(calls(lock, unlock, lock, unlock)) == []


def test_a_flag_from_v_to_v_is_a_barrier_and_those_of_the_cube_are_nothing():
    def kernel(between):
        def body():
            tile = scratch(F32, 8)
            asc.duplicate(tile, 1, 8)
            between()
            asc.abs(tile, tile, 8)

        return body

    assert kinds_of(kernel(lambda: asc.set_flag(EVENT.V_V, 0)), hw=A2, auto_sync=False) == []
    assert kinds_of(kernel(lambda: flag("M_MTE1")), hw=A2, auto_sync=False) == ["race"]
