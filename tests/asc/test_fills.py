import numpy as np
import pytest
from workbench import A2, A5, flag, kinds_of, launch, scratch, zeros

import perfmodel
from perfmodel import asc


@pytest.mark.parametrize("hw", [A2, A5])
@pytest.mark.parametrize("call", [asc.fill, asc.init_global_memory, asc.init_output])
def test_a_fill_covers_exactly_its_elements(hw, call):
    def body(y):
        asc.TPipe()
        call(y[3:], 40001, 2.5)

    y = zeros(40010, np.float16)
    launch(body, y, hw=hw)
    assert y.tolist() == [0] * 3 + [2.5] * 40001 + [0] * 6


@pytest.mark.parametrize(
    ("call", "spare", "copies"),
    [(asc.fill, 100_000, 2), (asc.fill, 2048, 32), (asc.init_output, 100_000, 9)],
)
def test_the_size_of_a_fills_copies_follows_the_call_and_the_spare_ub(call, spare, copies):
    def body(y):
        asc.TPipe()
        scratch(asc.uint8, asc.pop_stack_buffer(asc.uint8).get_size() - spare)
        call(y, 16384, 0)

    trace = launch(body, zeros(16384), hw=A2, timing_only=True).trace
    assert (trace["pipe"] == "MTE3").sum() == copies


@pytest.mark.parametrize(
    ("second", "waits", "kinds"), [(2, False, ["race"]), (2, True, []), (1, False, [])]
)
def test_two_fills_share_their_scratch(second, waits, kinds):
    def body(y):
        asc.TPipe()
        asc.init_output(y, 8, 1)
        if waits:
            flag("MTE3_V")
        asc.fill(y[8:], 4000, second)
        asc.init_output(y[4008:], 8, second)

    y = zeros(4016)
    assert kinds_of(body, y, hw=A2) == kinds
    assert y.tolist() == [1] * 8 + [second] * 4008


@pytest.mark.parametrize(("waits", "kinds"), [(False, ["race"]), (True, [])])
def test_a_later_buffer_lies_over_the_scratch(waits, kinds):
    def body(x, y):
        asc.TPipe()
        asc.fill(y, 8, 0)
        if waits:
            flag("MTE3_MTE2")
        asc.data_copy(scratch(asc.float32, 8), x, 8)

    assert kinds_of(body, zeros(8), zeros(8)) == kinds


def test_ub_is_not_filled_this_way():
    with pytest.raises(perfmodel.Error, match="with duplicate"):
        launch(lambda: asc.fill(scratch(asc.float32, 8), 8, 0))
