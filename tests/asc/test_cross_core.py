"""Flags between cores. Each racy kernel has a clean twin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import A2, A5, drain, findings_of, kinds_of, launch, load, ramp, store, zeros

import perfmodel
from perfmodel import asc
from perfmodel.analysis.critical import critical_path

PIPE = asc.PipeID
BOTH = pytest.mark.parametrize("hw", [A2, A5])


def hand_over(mode=0, setters=(0, 1), waiters=(0, 1), set_on=PIPE.PIPE_MTE3, wait_on=PIPE.PIPE_S):
    """Core 1 works long and stores; core 0, which runs first in the model, loads that."""

    def body(source, between, target):
        core = asc.get_block_idx()
        if core == 1:
            tile = load(source)
            for _ in range(20):
                asc.adds(tile, tile, 1, 2048)  # the producer's work
            store(between, tile)
        if core in setters:
            asc.cross_core_set_flag(3, mode, set_on)
        if core in waiters:
            asc.cross_core_wait_flag(3, mode, wait_on)
        if core == 0:
            store(target, load(between))

    return body


def arrays():
    return ramp(2048), zeros(2048), zeros(2048)


@BOTH
@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("wait_on", [PIPE.PIPE_S, PIPE.PIPE_MTE2])
def test_a_hand_over_with_its_flag_is_clean_and_in_order(hw, mode, wait_on):
    source, between, target = arrays()
    result = launch(hand_over(mode, wait_on=wait_on), source, between, target, cores=2, hw=hw)
    assert result.findings == []
    assert np.array_equal(target, source + 20)
    trace, chip = result.trace, result.simulation.options.chip
    [stored] = trace.query("core == 1 and op == 'copy_out'")["end"]
    [loaded] = trace.query("core == 0 and op == 'copy_in'")["start"]
    latency = (chip.launch.pair_flag_ns if mode else chip.launch.sync_all_ns) * chip.cycles_per_ns
    assert stored + latency <= loaded + 1e-6 < stored + latency + 100
    assert "cross-core flag 3" in set(result.stalls["waited_for"])


@BOTH
def test_without_its_flag_it_is_a_race(hw):
    [finding] = findings_of(hand_over(setters=(), waiters=()), *arrays(), cores=2, hw=hw)
    assert (finding.kind, finding.buffer) == ("race", "GM buffer b")


@BOTH
@pytest.mark.parametrize("wait_on", [PIPE.PIPE_S, PIPE.PIPE_MTE2])
def test_a_flag_that_is_never_set_is_a_deadlock(hw, wait_on):
    body = hand_over(setters=(0,), waiters=(0,), wait_on=wait_on)
    [finding] = findings_of(body, *arrays(), cores=2, hw=hw)
    assert (finding.kind, finding.core) == ("deadlock", 0)
    assert "cores 1 never set cross-core flag 3" in finding.message
    assert "cross_core_wait_flag" in str(finding)


@BOTH
def test_a_flag_tells_only_of_its_own_pipe(hw):
    [finding] = findings_of(hand_over(set_on=PIPE.PIPE_V), *arrays(), cores=2, hw=hw)
    assert finding.kind == "race"
    assert "cross_core_set_flag on its pipe" in finding.remedy


@pytest.mark.parametrize(("hw", "kinds"), [(A2, []), (A5, ["race"])])
def test_a_wait_holds_the_whole_910b_but_one_pipe_of_the_950(hw, kinds):
    assert kinds_of(hand_over(wait_on=PIPE.PIPE_V), *arrays(), cores=2, hw=hw) == kinds


@pytest.mark.parametrize(("hw", "kinds"), [(A2, ["deadlock"]), (A5, [])])
def test_only_the_950_can_wait_before_it_sets(hw, kinds):
    def body(source, target):
        asc.cross_core_wait_flag(0, 0, PIPE.PIPE_MTE2)
        asc.cross_core_set_flag(0, 0, PIPE.PIPE_MTE3)
        store(target[asc.get_block_idx() * 64 :], load(source), 64)

    assert kinds_of(body, ramp(64), zeros(128), cores=2, hw=hw) == kinds


@BOTH
def test_the_critical_path_crosses_to_the_producer(hw):
    result = launch(hand_over(), *arrays(), cores=2, hw=hw)
    path = critical_path(result.simulation.timeline)
    assert list(dict.fromkeys(each.core for each in path if each.core is not None)) == [0, 1]
    assert sum(each.cycles for each in path) == pytest.approx(result.cycles, abs=1)
    assert result.lines["code"].str.contains("the producer's work").any()


def test_the_path_through_sync_all_is_that_of_the_last_to_arrive():
    def body(source):
        if asc.get_block_idx() == 2:
            tile = load(source)
            for _ in range(200):
                asc.exp(tile, tile, 2048)  # the straggler's work
        asc.sync_all()
        if asc.get_block_idx() == 0:
            load(source)

    result = launch(body, ramp(2048), cores=4, timing_only=True)
    assert "the straggler's work" in result.lines["code"][0]
    assert result.summary["limit"] == "uneven cores"


@pytest.mark.parametrize(("mode", "kinds"), [(0, []), (1, ["race"])])
def test_mode_1_orders_only_the_two_blocks_of_a_pair(mode, kinds):
    def body(source, between):
        core = asc.get_block_idx()
        store(between[core * 64 :], load(source), 64)
        asc.cross_core_set_flag(0, mode, PIPE.PIPE_MTE3)
        asc.cross_core_wait_flag(0, mode)
        load(between[(core + 2) % 4 * 64 :], 64)

    assert kinds_of(body, ramp(64), zeros(256), cores=4) == kinds


@pytest.mark.parametrize(("answers", "kinds"), [(True, []), (False, ["race"])])
def test_a_slot_that_is_used_again_needs_a_flag_back(answers, kinds):
    def body(source, slot):
        for _ in range(5):
            if asc.get_block_idx() == 0:
                store(slot, load(source))
            asc.cross_core_set_flag(0, 1, PIPE.PIPE_MTE3)
            asc.cross_core_wait_flag(0, 1)
            if asc.get_block_idx() == 1:
                load(slot)
            if answers:
                asc.cross_core_set_flag(1, 1, PIPE.PIPE_MTE2)
                asc.cross_core_wait_flag(1, 1)

    assert kinds_of(body, ramp(64), zeros(64), cores=2) == kinds


@pytest.mark.parametrize(("cleans", "kinds"), [(True, []), (False, ["race"])])
def test_a_flag_does_not_empty_the_scalar_cache(cleans, kinds):
    def body(counts):
        if asc.get_block_idx() == 0:
            counts.set_value(0, 7)
            if cleans:
                asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE)
        asc.cross_core_set_flag(0, 0, PIPE.PIPE_MTE3)
        asc.cross_core_wait_flag(0)
        if asc.get_block_idx() == 1:
            counts.get_value(0)

    assert kinds_of(body, zeros(16), cores=2) == kinds


@pytest.mark.parametrize(("ahead", "kinds"), [(15, []), (16, ["sync"])])
def test_a_counter_holds_fifteen(ahead, kinds):
    def body():
        for _ in range(ahead):
            asc.cross_core_set_flag(2, 0, PIPE.PIPE_V)
        for _ in range(ahead):
            asc.cross_core_wait_flag(18)  # the same id, in four bits

    assert kinds_of(body, cores=2) == kinds


@pytest.mark.parametrize(
    ("then", "words"),
    [
        (lambda: None, "not waited for"),
        (lambda: asc.cross_core_set_flag(14, 1, PIPE.PIPE_V), "set in mode 1 while"),
        (asc.sync_all, "used by sync_all"),
    ],
)
def test_an_id_must_be_idle_at_the_end_and_before_another_use(then, words):
    def body():
        asc.cross_core_set_flag(14, 0, PIPE.PIPE_V)
        then()

    assert any(words in each.message for each in findings_of(body, cores=2))


@pytest.mark.parametrize(("mode", "kinds"), [(1, []), (0, ["deadlock"])])
def test_only_pairs_can_meet_in_waves(mode, kinds):
    def body():
        asc.cross_core_set_flag(0, mode, PIPE.PIPE_V)
        asc.cross_core_wait_flag(0, mode)

    assert kinds_of(body, cores=8, set={"core.count": 4}) == kinds


@pytest.mark.parametrize(
    ("mode", "pipe", "words"),
    [
        (2, PIPE.PIPE_V, "between a cube core and vector cores"),
        (7, PIPE.PIPE_V, "does not exist"),
        (0, PIPE.PIPE_ALL, "cannot be set on PIPE_ALL"),
        (0, PIPE.PIPE_FIX, "has no pipe FIX"),
    ],
)
def test_refusals(mode, pipe, words):
    with pytest.raises(perfmodel.Error, match=words):
        launch(lambda: asc.cross_core_set_flag(0, mode, pipe), cores=2)


ACCESS = st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 2))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.one_of(ACCESS, st.sampled_from([0, 1])), max_size=10))
def test_races_are_those_that_no_chain_of_meetings_orders(script):
    """A step is an access (core, whether it writes, slot), or a meeting in a mode."""

    def body(source, slots):
        tile = load(source)
        for step in script:
            if isinstance(step, int):
                asc.cross_core_set_flag(0, step, PIPE.PIPE_MTE3)
                asc.cross_core_wait_flag(0, step)
            elif step[0] == asc.get_block_idx():
                slot = slots[step[2] * 8 :]
                store(slot, tile, 8) if step[1] else load(slot, 8)
                drain()

    def races(first, second):
        one, other, between = script[first], script[second], script[first:second]
        met = 0 in between or (1 in between and one[0] // 2 == other[0] // 2)
        return one[0] != other[0] and one[2] == other[2] and (one[1] or other[1]) and not met

    accesses = [number for number, step in enumerate(script) if isinstance(step, tuple)]
    is_racy = any(races(a, b) for a in accesses for b in accesses if a < b)
    assert kinds_of(body, ramp(8), zeros(24), cores=4) == (["race"] if is_racy else [])
