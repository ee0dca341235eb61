"""Trials that are sure to lose are not timed, and that loses no winner."""

import pytest

import perfmodel
from perfmodel.explore.search import Search
from perfmodel.timing.bound import least_time_us, time_alone_us


@pytest.mark.parametrize("hw", ["ascend910b3", "ascend950pr"])
@pytest.mark.parametrize(
    ("kernel", "shapes"),
    [("add", [(64, 4096)]), ("rms_norm", [(64, 7168), (7168,)]), ("matmul", [(768, 768)])],
)
def test_no_launch_beats_its_bounds(kernel, shapes, hw):
    run = perfmodel.run(kernel, shapes=shapes, hw=hw, timing_only=True, l2="warm").simulation
    for bound in (least_time_us, time_alone_us):
        assert 0 < bound(run.program, run.options.chip) <= run.time_us


def test_a_choice_that_lost_to_the_leader_is_timed_once_that_is_gone():
    search = Search(perfmodel.run("exp", shapes=[(512, 4096)], timing_only=True).request)
    few, many = {"cores": 1}, {"cores": 32}
    assert [each.choice for each in search.screen([few, many], within=1.01)] == [many]
    assert [each.choice for each in search.screen([few], within=1.01)] == [few]
