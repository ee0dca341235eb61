"""One core waiting for one other."""

import numpy as np
import pytest
from workbench import A2, A5, kinds_of, launch, load, ramp, scratch, store, zeros

import perfmodel
from perfmodel import asc


def relay(sets=1, waits=1):
    """Core 2 stores; core 0, which runs first in the model, loads that. Core 1 has no part."""

    def body(source, between, target, flags):
        core, own = asc.get_block_idx(), scratch(asc.int32, 8)
        if core == 2:
            store(between, load(source))
            for _ in range(sets):
                asc.ib_set(flags, own, 2, 1)
        if core == 0:
            for _ in range(waits):
                asc.ib_wait(flags, own, 2, 1)
            store(target, load(between))

    return body


def arrays(flags=None):
    return ramp(64), zeros(64), zeros(64), zeros(48, "i4") if flags is None else flags


@pytest.mark.parametrize("hw", [A2, A5])
def test_a_flag_orders_two_cores(hw):
    source, between, target, flags = arrays()
    result = launch(relay(), source, between, target, flags, cores=3, hw=hw)
    assert result.findings == []
    assert np.array_equal(target, source)
    [stored] = result.trace.query("core == 2 and op == 'copy_out'")["end"]
    [loaded] = result.trace.query("core == 0 and op == 'copy_in'")["start"]
    assert loaded > stored


@pytest.mark.parametrize(
    ("body", "flags", "kind"),
    [
        (relay(waits=0), None, "race"),
        (relay(sets=0), None, "deadlock"),
        (relay(), zeros(40, "i4"), "out_of_bounds"),
        (relay(), np.ones(48, "i4"), "illegal"),
    ],
)
def test_a_misused_flag(body, flags, kind):
    assert kind in kinds_of(body, *arrays(flags), cores=3)


def test_a_flag_is_not_used_twice():
    with pytest.raises(perfmodel.Error, match="Give each its own event_id"):
        launch(relay(sets=2), *arrays(), cores=3)


def digits(waits=True):
    """Each core appends its number to one in GM, twice."""

    def body(number, counters):
        own = scratch(asc.int32, 32)
        asc.init_determine_compute_workspace(counters, own)
        for _ in range(2):
            if waits:
                asc.wait_pre_block(counters, own)
            tile = load(number)
            asc.muls(tile, tile, 10, 8)
            asc.adds(tile, tile, asc.get_block_idx() + 1, 8)
            store(number, tile)
            asc.notify_next_block(counters, own)

    return body


@pytest.mark.parametrize("hw", [A2, A5])
def test_cores_take_turns_round_after_round(hw):
    number = zeros(8)
    assert launch(digits(), number, zeros(24, "i4"), cores=3, hw=hw).findings == []
    assert (number == 123123).all()
    assert kinds_of(digits(waits=False), number, zeros(24, "i4"), cores=3, hw=hw) == ["race"]
