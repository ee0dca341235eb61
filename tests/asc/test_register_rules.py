"""The mistakes that can be made within a whole vector function, each beside its cure."""

import pytest

import perfmodel
from perfmodel import asc
from perfmodel.asc import reg
from tests.support.workbench import (
    A2,
    copy_exactly,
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

F32, Mem = asc.float32, reg.MemType


def kernel_of(function, loaded=128):
    """`function` is given two tiles of 128 floats: one to fill, and one that is partly loaded."""

    def body(y, x):
        source, result = scratch(F32, 128, "x"), scratch(F32, 128, "y")
        copy_exactly(source, x, loaded)
        flag("MTE2_V")
        asc.vf_call(function, result, source)
        store(y, result, 8)

    return body


def kinds(function, loaded=128, **settings):
    return kinds_of(kernel_of(function, loaded), zeros(8), ramp(128), **settings)


def reloading(*barrier):
    def function(y, x):
        reg.store_align(y, reg.load_align(x), 64)
        if barrier:
            reg.local_mem_bar(*barrier)
        reg.store_align(y, reg.load_align(y, 64))

    return function


def overwriting(barrier):
    def function(y, x):
        zero, value = reg.duplicate(0, F32), reg.load_align(x)
        if barrier:
            reg.local_mem_bar(Mem.VEC_LOAD, Mem.VEC_STORE)
        reg.store_align(x, zero)
        reg.store_align(y, value)

    return function


def storing_twice(count):
    def function(y, x):
        reg.store_align(y, reg.load_align(x), mask=reg.update_mask(count, F32))
        reg.store_align(y, reg.load_align(x, 64), 8)

    return function


def reading(offset, count, call=reg.load_align):
    return lambda y, x: reg.store_align(y, call(x, offset), mask=reg.update_mask(count, F32))


def streaming(flush, gap=0):
    def function(y, x):
        stream = reg.unalign_reg()
        for row in reg.loop(3):
            stream = reg.store_unalign(y, reg.load_align(x), stream, 9, row * (9 + gap))
        if flush:
            reg.store_unalign_post(stream)

    return function


def nested(depth, count=1):
    def function(y, x, level=0):
        if level == depth:
            reg.duplicate(0, F32)
            return
        for _ in reg.loop(count):
            function(y, x, level + 1)
        if not level:
            reading(0, 8)(y, x)

    return function


def unprimed(x, offset):
    return reg.load_unalign(x, reg.unalign_reg(), offset)


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(
    ("kind", "faulty", "mended"),
    [
        ("race", reloading(), reloading(Mem.VEC_STORE, Mem.VEC_LOAD)),
        ("race", reloading(Mem.VEC_LOAD, Mem.VEC_STORE), reloading(Mem.VEC_ALL, Mem.VEC_ALL)),
        ("doubtful", overwriting(barrier=False), overwriting(barrier=True)),
        ("doubtful", storing_twice(9), storing_twice(8)),
        ("misaligned", reading(4, 8), reading(4, 8, reg.load)),
        ("out_of_bounds", reading(120, 9), reading(120, 8)),
        ("illegal", streaming(flush=False), streaming(flush=True)),
        ("illegal", streaming(flush=True, gap=1), streaming(flush=True)),
        ("illegal", reading(4, 8, unprimed), reading(4, 8, reg.load)),
        ("illegal", nested(5), nested(4)),
        ("uninitialized", reading(0, 7), reading(0, 8)),
    ],
)
def test_a_mistake_and_its_cure(kind, faulty, mended, timing_only):
    assert kinds(faulty, timing_only=timing_only) == [kind]
    assert kinds(mended, timing_only=timing_only) == []


def test_a_race_names_the_store_and_the_load():
    (finding,) = findings_of(kernel_of(reloading()), zeros(8), ramp(128))
    assert "reg.store_align(y, reg.load_align(x), 64)" in str(finding)
    assert "reg.load_align(y, 64)" in str(finding)
    assert "MemType.VEC_STORE, MemType.VEC_LOAD" in finding.remedy


@pytest.mark.parametrize("timing_only", [False, True])
def test_unwritten_lanes_matter_only_if_they_get_through(timing_only):
    def total(count):
        def function(y, x):
            summed = reg.reduce_sum(reg.load_align(x), mask=reg.update_mask(count, F32))
            reg.store_align(y, reg.duplicate(summed))

        return function

    def odd_ones(y, x):
        reg.store_align(y, reg.load_pair(x)[1])

    assert kinds(total(17), 16, timing_only=timing_only) == ["uninitialized"]
    assert kinds(total(16), 16, timing_only=timing_only) == []
    assert kinds(odd_ones, 8, timing_only=timing_only) == ["uninitialized"]
    assert kinds(odd_ones, 16, timing_only=timing_only) == []


def test_lanes_that_are_off_race_with_nothing():
    def body_for(count):
        def body(y, x):
            tile, result = load(x), scratch(F32, 64)
            copy_exactly(tile[8:], x, 8)
            asc.vf_call(reading(0, count), result, tile)
            store(y, result, 8)

        return body

    assert kinds_of(body_for(9), zeros(8), ramp(64)) == ["race"]
    assert kinds_of(body_for(8), zeros(8), ramp(64)) == []


def test_indexes_are_checked_where_the_run_has_them():
    def indexes(step):
        return reg.reinterpret(reg.muls(reg.arange(0, asc.int32), step), asc.uint32)

    def gathering(step):
        return lambda y, x: reg.store_align(y, reg.gather(x, indexes(step)))

    def scattering(step):
        def function(y, x):
            reg.store_align(y, reg.load_align(x))
            reg.scatter(y, reg.load_align(x), indexes(step), 64)

        return function

    assert (kinds(gathering(3)), kinds(gathering(2))) == (["out_of_bounds"], [])
    assert (kinds(scattering(0)), kinds(scattering(1))) == (["doubtful"], [])
    assert kinds(gathering(3), timing_only=True) == []


def test_two_tensors_on_the_same_bytes_need_a_barrier_too():
    def body_for(address):
        def function(first, second):
            reg.store_align(first, reg.duplicate(1, F32))
            reg.store_align(first, reg.load_align(second), 64)

        tensors = [(asc.TPosition.VECCALC, 0, 128), (asc.TPosition.VECCALC, address, 64)]
        return lambda: asc.vf_call(function, *(asc.LocalTensor(F32, *each) for each in tensors))

    assert (kinds_of(body_for(0)), kinds_of(body_for(512))) == (["race"], [])


def running_offset(y, x):
    offset = 0
    for _ in reg.loop(3):
        reg.store_align(y, reg.load_align(x), offset)
        offset += 8


def two_iterations_behind(y, x):
    older, old = reg.duplicate(0, F32), reg.duplicate(1, F32)
    for _ in reg.loop(4):
        older, old = old, reg.add(older, old)


def keeping_every_iteration(y, x):
    values = [reg.load_align(x, step * 8) for step in reg.loop(3)]
    reg.store_align(y, values[0])


def leaving_early(y, x):
    for _ in reg.loop(3):
        break


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (running_offset, "something else in its second iteration"),
        (two_iterations_behind, "something else in its second iteration"),
        (keeping_every_iteration, "before the last iteration"),
        (leaving_early, "cannot be left early"),
        (lambda y, x: [x[step:] for step in reg.loop(2)], "not tile.offset"),
        (lambda y, x: [step == 1 for step in reg.loop(2)], "can only be added and scaled"),
        (lambda y, x: reg.load_align(x, list(reg.loop(2)).pop()), "after its loop"),
        (lambda y, x: reg.abs(reg.load_align(x), mask=reg.load_align(x)), "mask must come from"),
        (lambda y, x: reg.add(reg.load_align(x), reg.duplicate(0, asc.half)), "of one type"),
        (lambda y, x: reg.gather(x, reg.load_align(x)), "take uint32 indexes"),
        (lambda y, x: reg.load_align(x, dist="DIST_NORM"), "must be a LoadDist"),
        (lambda y, x: asc.vf_call(print), "cannot start another"),
        (nested(2, 1000), "the model takes"),
        (lambda y, x: [reg.load_align(x, at) for at in (0, 1 << 40)], "far more than UB has"),
        (lambda y, x: reg.duplicate(0), "needs a type"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, words):
    with pytest.raises(perfmodel.Error, match=words):
        launch(kernel_of(function), zeros(8), ramp(128))


def test_loops_need_a_whole_function_and_a_chip_with_registers():
    with pytest.raises(perfmodel.Error, match="Leave count out"):
        launch(lambda: asc.vf_call(lambda: reg.loop(2), count=64))
    with pytest.raises(perfmodel.Error, match="has no fused"):
        launch(lambda: asc.vf_call(print), hw=A2)
