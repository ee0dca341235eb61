"""Races between the threads of a SIMT function, and their barrier."""

import numpy as np
import pytest
from workbench import findings_of, kinds_of, launch, ramp, scratch, zeros

from perfmodel import Error, asc
from perfmodel.asc import simt


def moving(target, source, threads=32, between=lambda: None, count=32):
    def body(x):
        def move(item):
            value = simt.load(x, source(item))
            between()
            simt.store(x, target(item), value * 2)

        simt.call(move, count=count, threads=threads)

    return body


@pytest.mark.parametrize(
    ("target", "source", "threads", "kinds"),
    [
        (lambda i: i, lambda i: i, 32, []),
        (lambda i: 31 - i, lambda i: 31 - i, 32, []),
        (lambda i: 2 * i, lambda i: 2 * i + 1, 32, []),
        (lambda i: i, lambda i: 31 - i, 32, ["race"]),
        (lambda i: i + 1, lambda i: i, 32, ["race"]),
        (lambda i: i, lambda i: i + 1, 8, ["race"]),
        (lambda i: i, lambda i: i + 8, 8, []),  # each thread has loaded it a pass before
        (lambda i: i + 8, lambda i: i, 8, ["race"]),
        (lambda i: i % 8, lambda i: i + 32, 8, []),  # one thread's stores land in order
        (lambda i: i % 8, lambda i: i + 32, 32, ["race"]),
    ],
)
def test_threads_may_not_store_what_others_touch(target, source, threads, kinds):
    assert kinds_of(moving(target, source, threads), ramp(64)) == kinds


def test_two_stores_race_unless_one_thread_makes_both():
    def kernel(shift):
        def stores(item, x):
            simt.store(x, item, 1)
            simt.store(x, item + shift, 2)

        return lambda x: simt.call(stores, x, count=32)

    [finding] = findings_of(kernel(1), zeros(64))
    assert "stores to the element that item 1 stores to" in finding.message
    assert kinds_of(kernel(0), zeros(64)) == []


@pytest.mark.parametrize(
    ("values", "kinds"), [((1, 1, 1, 1), []), ((1, 1, 1, 2), ["race"]), ((1, 1, 2, 2), ["race"])]
)
def test_the_last_store_to_an_element_is_compared_with_every_other_threads(values, kinds):
    """Items 0, 1, 9 and 17 store to one element, and the last three are on one thread."""

    def body(x, indexes, given):
        def move(item):
            simt.store(x, simt.load(indexes, item), simt.load(given, item))

        simt.call(move, count=32, threads=8)

    indexes, given = np.arange(32, dtype=np.int32), zeros(32)
    indexes[[0, 1, 9, 17]], given[[0, 1, 9, 17]] = 0, values
    assert kinds_of(body, zeros(32), indexes, given) == kinds


def races_with_a_load(loaded, stored, values, threads):
    """Whether item n's store of `values[n]` to `stored[n]` races with the loads from `loaded`."""

    def body(x, sources, targets, given):
        def move(item):
            simt.load(x, simt.load(sources, item))
            simt.store(x, simt.load(targets, item), simt.load(given, item))

        simt.call(move, count=len(loaded), threads=threads)

    arrays = zeros(32, np.int32), *map(np.int32, (loaded, stored, values))
    return kinds_of(body, *arrays) == ["race"]


def test_a_load_is_compared_with_every_store_to_its_element(monkeypatch):
    monkeypatch.setattr(simt, "check_agreement", lambda *_: None)  # its finding would come first
    assert races_with_a_load([1, 0, 1, 1, 1], [0, 2, 0, 2, 0], [0, 0, 7, 0, 0], threads=2)
    generator, answers = np.random.default_rng(0), set()
    for _ in range(150):
        loaded = generator.integers(0, 16, 12)
        stored, values = generator.integers(0, 2, 12), generator.random(12) < 0.2
        expected = any(
            stored[n] == loaded[item] and values[n] and (n < item or (n - item) % 2)
            for item in range(12)
            for n in range(12)
        )
        assert races_with_a_load(loaded, stored, values, threads=2) == expected
        answers.add(expected)
    assert answers == {False, True}


@pytest.mark.parametrize(("second_byte", "kinds"), [(2, []), (1, ["race"])])
def test_a_load_is_compared_with_a_store_to_any_of_its_bytes(second_byte, kinds):
    """Item 0 loads a word whose first and last bytes its own thread stores."""

    def body(x, targets):
        def move(item):
            simt.load(x, item * 8)
            simt.store(x.reinterpret_cast(asc.uint8), simt.load(targets, item), 1)

        simt.call(move, count=5, threads=2)

    targets = np.int32([0, 9, 10, 11, 3])
    targets[second_byte] = 1
    assert kinds_of(body, zeros(40, np.int32), targets) == kinds


def test_a_barrier_orders_the_loads_before_the_stores():
    x = ramp(32)
    assert launch(moving(lambda i: i, lambda i: 31 - i, 32, simt.sync_threads), x).findings == []
    assert x.tolist() == (2 * ramp(32)[::-1]).tolist()
    with pytest.raises(Error, match="one work item a thread"):
        launch(moving(lambda i: i, lambda i: 31 - i, 16, simt.sync_threads), x)


def test_after_a_barrier_threads_see_each_others_stores_with_no_second_launch():
    def kernel(is_one_call):
        def body(x, y):
            shared = scratch(asc.float32, 32)

            def stage(item):
                simt.store(shared, item, simt.load(x, item))

            def reverse(item):
                simt.store(y, item, simt.load(shared, 31 - item))

            def both(item):
                stage(item)
                simt.sync_threads()
                reverse(item)

            for function in (both,) if is_one_call else (stage, reverse):
                simt.call(function, count=32)

        return body

    y = zeros(32)
    one_call = launch(kernel(True), ramp(32), y)
    assert one_call.findings == []
    assert np.array_equal(y, ramp(32)[::-1])
    assert one_call.cycles < launch(kernel(False), ramp(32), y).cycles
