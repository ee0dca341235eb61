"""The time of whole vector functions."""

import pytest

from perfmodel import asc
from perfmodel.asc import reg
from tests.support.workbench import launch, scratch

F32 = asc.float32


def cycles(function, **options):
    def body():
        asc.vf_call(function, scratch(F32, 8192), scratch(F32, 8192), **options)

    return launch(body, timing_only=True).trace["busy"].sum()


def chain(length):
    def body(value):
        result = value
        for _ in range(length):
            result = reg.add(reg.mul(result, value), value)
        return result

    return body


@pytest.mark.parametrize("body", [reg.abs, reg.exp, chain(2), chain(8), chain(40)])
def test_a_loop_takes_about_as_long_written_out_as_implied(body):
    def written(y, x):
        for step in reg.loop(128):
            reg.store_align(y, body(reg.load_align(x, step * 64)), step * 64)

    implied = cycles(lambda y, x: reg.store_align(y, body(reg.load_align(x))), count=8192)
    assert cycles(written) == pytest.approx(implied, rel=0.03)


def test_a_second_accumulator_hides_the_wait_for_the_first():
    def summing(ways):
        def function(y, x):
            totals = [reg.duplicate(0, F32) for _ in range(ways)]
            for step in reg.loop(128 // ways):
                for way in range(ways):
                    totals[way] = reg.add(totals[way], reg.load_align(x, (step * ways + way) * 64))
            for way, total in enumerate(totals):
                reg.store_align(y, total, way * 64)

        return function

    assert cycles(summing(2)) < 0.6 * cycles(summing(1))


def test_a_barrier_in_every_row_stops_rows_from_overlapping():
    def copying(barrier):
        def function(y, x):
            for row in reg.loop(64):
                reg.store_align(y, reg.exp(reg.load_align(x, row * 64)), row * 64)
                if barrier:
                    reg.local_mem_bar()

        return function

    assert cycles(copying(barrier=True)) > 8 * cycles(copying(barrier=False))


def test_a_function_that_does_nothing_still_has_to_start():
    assert 0 < cycles(lambda y, x: None) < cycles(lambda y, x: reg.exp(reg.load_align(x)))
