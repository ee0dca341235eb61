"""Pools, the plain allocator, spare UB, and the tensors of pyasc's compiler."""

import pytest
from workbench import (
    A2,
    A5,
    findings_of,
    flag,
    global_tensor,
    kinds_of,
    launch,
    ramp,
    scratch,
    zeros,
)

from perfmodel import Error, HazardError, asc

F32, AT = asc.float32, asc.TPosition
both_chips = pytest.mark.parametrize("hw", [A2, A5])


def stage(pool, positions, x, y):
    """Double 8 elements through two queues of a pool, which it lays out in the order given."""
    queues = {position: asc.TQue(position) for position in positions}
    for queue in queues.values():
        pool.init_buffer(queue, 1, 32)
    incoming, outgoing = queues[AT.VECIN], queues[AT.VECOUT]
    source, result = incoming.alloc_tensor(F32), outgoing.alloc_tensor(F32)
    asc.data_copy(source, x, 8)
    incoming.enque(source)
    asc.muls(result, incoming.deque(F32), 2, 8)
    outgoing.enque(result)
    incoming.free_tensor(source)
    asc.data_copy(y, outgoing.deque(F32), 8)
    outgoing.free_tensor(result)
    pool.reset()


def two_stages(second_layout):
    def body(x, y):
        pipe, first, second = asc.TPipe(), asc.TBufPool(), asc.TBufPool()
        pipe.init_buf_pool(first, 64)
        pipe.init_buf_pool(second, 64, first)
        stage(first, (AT.VECIN, AT.VECOUT), x, y)
        stage(second, second_layout, x[8:], y[8:])
        assert scratch(F32, 8).get_phy_addr() == 64

    return body


@both_chips
def test_pools_take_turns_with_the_same_bytes(hw):
    y = zeros(16)
    assert launch(two_stages((AT.VECIN, AT.VECOUT)), ramp(16), y, hw=hw).findings == []
    assert y.tolist() == (2 * ramp(16)).tolist()


@pytest.mark.parametrize(("hw", "kinds"), [(A2, ["race"]), (A5, [])])
def test_a_pools_reset_orders_a_load_after_a_store_only_through_a_shared_mutex(hw, kinds):
    assert kinds_of(two_stages((AT.VECOUT, AT.VECIN)), ramp(16), zeros(16), hw=hw) == kinds


def pool_of(nbytes, buf_id_size=4):
    pool = asc.TBufPool(AT.VECCALC, buf_id_size)
    asc.get_tpipe_ptr().init_buf_pool(pool, nbytes)
    return pool


@both_chips
def test_a_pool_holds_only_so_many_bytes_and_buffers(hw):
    def filled(nbytes, room):
        return lambda: pool_of(nbytes, room).init_buffer(asc.TQue(), 2, 32)

    assert kinds_of(filled(64, 2), hw=hw) == []
    assert kinds_of(filled(32, 2), hw=hw) == ["ub_overflow"]
    assert kinds_of(filled(64, 1), hw=hw) == ["illegal"]
    assert kinds_of(filled(64, 17), hw=hw) == ["illegal"]
    shared = kinds_of(lambda: asc.TPipe().init_buf_pool(asc.TBufPool(), 96, pool_of(64)), hw=hw)
    assert shared == ["ub_overflow"]
    with pytest.raises(Error, match="init_buf_pool first"):
        launch(lambda: asc.TBufPool().init_buffer(asc.TBuf(), 32), hw=hw)


@both_chips
def test_a_pool_within_a_pool_follows_its_buffers(hw):
    def body():
        scratch(F32, 8)
        outer, inner, buffer = pool_of(128, 8), asc.TBufPool(), asc.TBuf()
        outer.init_buffer(asc.TBuf(), 33)
        outer.init_buf_pool(inner, 64)
        inner.init_buffer(buffer, 64)
        assert buffer.alloc_tensor(F32).get_phy_addr() == 96

    assert launch(body, hw=hw).findings == []


@pytest.mark.parametrize(("hw", "kind"), [(A2, "illegal"), (A5, "sync")])
def test_a_pool_cannot_be_dealt_out_again_and_again(hw, kind):
    def kernel(turns):
        def body():
            scratch(F32, 8)
            pool = pool_of(64, 1)
            for _ in range(turns):
                pool.init_buffer(asc.TQue(), 1, 32)
                pool.reset()

        return body

    assert kinds_of(kernel(1), hw=hw) == []
    assert kinds_of(kernel(2), hw=hw) == [kind]


def test_a_queue_may_be_given_its_addresses():
    def body():
        queue = asc.TQue()
        asc.TPipe().init_buffer_at(queue, [(1024, 64), (256, 32)])
        tiles = [queue.alloc_tensor(F32) for _ in range(2)]
        assert [(x.get_phy_addr(), x.get_size()) for x in tiles] == [(1024, 16), (256, 8)]

    assert launch(body).findings == []


def test_the_plain_allocator_does_not_pad():
    def kernel(count):
        def body():
            allocator = asc.LocalMemAllocator()
            allocator.alloc(AT.VECIN, F32, count)
            asc.duplicate(allocator.alloc(AT.VECOUT, F32, 8), 0, 8)
            assert allocator.get_cur_addr() == 4 * count + 32

        return body

    assert kinds_of(kernel(8)) == []
    assert kinds_of(kernel(7)) == ["misaligned"]
    assert kinds_of(lambda: (asc.LocalMemAllocator(), asc.LocalMemAllocator())) == ["illegal"]


@pytest.mark.parametrize(("hw", "end"), [(A2, 192 * 1024 - 128), (A5, 248 * 1024)])
def test_the_stack_buffer_is_what_the_pipe_has_left(hw, end):
    def body():
        scratch(F32, 16)
        spare = asc.pop_stack_buffer(F32)
        assert (spare.get_phy_addr(), spare.get_length()) == (64, end - 64)

    assert launch(body, hw=hw).findings == []
    assert kinds_of(lambda: asc.pop_stack_buffer(F32), hw=hw) == ["illegal"]


def loaded(x):
    tile = asc.LocalTensorAuto(F32, (2, 4))
    asc.data_copy(tile, x, 8)
    return tile


@both_chips
def test_automatic_tensors_need_no_flags_and_have_one_buffer_for_each_place(hw):
    addresses = set()

    def body(x, y, z):
        for start in range(0, 32, 8):
            left = loaded(x[start:])
            right = loaded(y[start:])
            total = asc.LocalTensorAuto(F32, 8)
            asc.add(total, left, right, 8)
            asc.adds(total, total, left.get_value(0), 8)
            asc.data_copy(z[start:], total, 8)
            addresses.update(each.get_phy_addr() for each in (left, right, total))

    x, z = ramp(32), zeros(32)
    assert launch(body, x, 10 * x, z, hw=hw).findings == []
    assert z.tolist() == (11 * x + x[::8].repeat(8)).tolist()
    assert addresses == {0, 32, 64}


def test_an_automatic_tensor_is_free_for_the_next_load_only_when_made_anew():
    def body(x):
        tile, total = asc.LocalTensorAuto(F32, 8), asc.LocalTensorAuto(F32, 8)
        for start in (0, 8):
            asc.data_copy(tile, x[start:], 8)
            asc.abs(total, tile, 8)

    assert kinds_of(body, ramp(16), hw=A2) == ["race"]


def test_automatic_tensors_take_the_time_of_queues_of_one_buffer():
    def automatic(x, y):
        for start in range(0, 8192, 1024):
            tile, result = asc.LocalTensorAuto(F32, 1024), asc.LocalTensorAuto(F32, 1024)
            asc.data_copy(tile, x[start:], 1024)
            asc.abs(result, tile, 1024)
            asc.data_copy(y[start:], result, 1024)

    def queued(x, y):
        pipe, incoming, outgoing = asc.TPipe(), asc.TQue(AT.VECIN), asc.TQue(AT.VECOUT)
        for queue in (incoming, outgoing):
            pipe.init_buffer(queue, 1, 4096)
        for start in range(0, 8192, 1024):
            tile, result = incoming.alloc_tensor(F32), outgoing.alloc_tensor(F32)
            asc.data_copy(tile, x[start:], 1024)
            incoming.enque(tile)
            asc.abs(result, incoming.deque(F32), 1024)
            outgoing.enque(result)
            asc.data_copy(y[start:], outgoing.deque(F32), 1024)
            incoming.free_tensor(tile)
            outgoing.free_tensor(result)

    first, second = (launch(x, ramp(8192), zeros(8192), hw=A2) for x in (automatic, queued))
    assert first.cycles == pytest.approx(second.cycles, rel=0.01)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: asc.data_copy(x, loaded(x), 8), "both loaded and stored"),
        (lambda x: (loaded(x), flag("MTE2_V")), "removes a kernel's own flags"),
    ],
)
def test_what_pyascs_pass_would_order_differently_is_doubtful(body, words):
    [finding] = findings_of(body, ramp(8), hw=A2)
    assert (finding.kind, words in finding.message) == ("doubtful", True)


def test_insert_sync_enqueues_for_a_kernels_own_queues():
    def body(x):
        queue = asc.TQue(AT.VECIN)
        asc.TPipe().init_buffer(queue, 1, 32)
        tile = queue.alloc_tensor(F32)
        asc.data_copy(tile, global_tensor(x), 8)
        asc.abs(tile, tile, 8)

    assert asc.jit(insert_sync=True)(body)[1](ramp(8)).findings == []
    with pytest.raises(HazardError, match="no flag orders them"):
        asc.jit(body)[1](ramp(8))
