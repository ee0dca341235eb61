"""A new kind of core takes a chip file and a unit, and nothing else."""

import json

import numpy as np
import pytest
from workbench import flag, global_tensor, ramp, zeros

import perfmodel
from perfmodel import asc
from perfmodel.asc.kernel import Kernel
from perfmodel.timing import plans
from perfmodel.timing.timeline import Limit
from perfmodel.timing.unit import Fixed, Unit

CHIP = """
inherits = "ascend910b1"

[kinds.staging]
title = "staging core"
count = 2
issue_cycles = "scalar.issue_cycles"

[kinds.staging.pipes]
S = { units = ["scalar"], reaches = ["UB"], in_order = true }
MTE2 = { units = ["copy"], profiler = "mte2" }
V = { units = ["vector"], auto_barriers = true, profiler = "vec" }
MTE3 = { units = ["copy"], profiler = "mte3" }
MTE1 = { units = ["feeder"], profiler = "mte1" }

[kinds.staging.spaces]
UB = { bytes = "core.ub_bytes", positions = ["VECIN"] }
L1 = { bytes = 65536, positions = ["A1"] }

[kinds.staging.routes]
GM = { L1 = "MTE2" }
L1 = { UB = "MTE1" }
UB = { GM = "MTE3", UB = "V" }
"""
TILE, TILES = 1024, 4


class Feeder(Unit):
    """Moves a byte a cycle."""

    limit = Limit("the feeder", "memory")

    def cost(self, row):
        return Fixed(row.first.reads[0].nbytes)


@pytest.fixture
def chip(tmp_path, monkeypatch):
    monkeypatch.setitem(plans.UNITS, "feeder", Feeder)
    (tmp_path / "staged.toml").write_text(CHIP)
    return tmp_path / "staged.toml"


def doubled(x, y, left_out, staged_length=TILE, computes_in_l1=False):
    source, target = global_tensor(x), global_tensor(y)
    staged = asc.LocalTensor(x.dtype, asc.TPosition.A1, 0, staged_length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, TILE)
    for number in range(TILES):
        start = (asc.get_block_idx() * TILES + number) * TILE
        steps = {
            "load": lambda start=start: asc.data_copy(staged, source[start:], TILE),
            "MTE2_MTE1": None,
            "feed": lambda: asc.data_copy(tile, staged, TILE),
            "MTE1_MTE2": None,
            "MTE1_V": None,
            "compute": lambda: asc.muls(tile, staged if computes_in_l1 else tile, 2, TILE),
            "V_MTE3": None,
            "store": lambda start=start: asc.data_copy(target[start:], tile, TILE),
            "MTE3_MTE1": None,
        }
        for name, step in steps.items():
            if name != left_out:
                step() if step else flag(name)


def run(chip, *args, blocks=2, **settings):
    kernel = Kernel(doubled, auto_sync=True, index_bits=32, emulate=False, kind="staging")
    with perfmodel.device(chip, **settings):
        length = blocks * TILES * TILE
        return kernel[blocks](ramp(length), zeros(length), *(args or [""]))


def test_it_runs_and_is_timed(chip):
    result = run(chip, blocks=3)
    assert np.array_equal(result.outputs[0], 2 * ramp(3 * TILES * TILE))
    fed = result.trace.query("pipe == 'MTE1'")
    assert fed["busy"].tolist() == pytest.approx([4 * TILE] * 3 * TILES)
    assert set(result.trace["core"]) == {0, 1}  # so the third block waited for one of two cores
    assert result.summary["aiv_mte1_time_us"] == pytest.approx(TILES * 4 * TILE / 1850)
    assert "mte1_us" in result.cores


def test_its_unit_can_be_the_limit(chip):
    assert "memory bound, by the feeder" in run(chip).verdict


@pytest.mark.parametrize(
    ("left_out", "buffer"),
    [
        ("MTE2_MTE1", "L1 buffer staged"),
        ("MTE1_MTE2", "L1 buffer staged"),
        ("MTE1_V", "UB buffer tile"),
        ("MTE3_MTE1", "UB buffer tile"),
    ],
)
def test_it_is_checked(chip, left_out, buffer):
    findings = run(chip, left_out, check="warn").findings
    assert ("race", buffer) in {(each.kind, each.buffer) for each in findings}
    assert any(f"HardEvent.{left_out}" in each.remedy for each in findings)


def test_its_second_space_has_a_size_contents_and_a_reach(chip):
    with pytest.raises(perfmodel.HazardError, match="the limit of L1 is 65536 B"):
        run(chip, "", 1 << 15)
    with pytest.raises(perfmodel.HazardError, match=r"(?s)unwritten bytes.*L1 buffer staged"):
        run(chip, "load")
    with pytest.raises(perfmodel.Error, match="runs on V, which cannot reach L1 buffer staged"):
        run(chip, "", TILE, True)


def test_it_is_drawn(chip, tmp_path):
    result = run(chip)
    [axes] = perfmodel.plot(result, "timeline").axes
    assert [each.get_text() for each in axes.get_yticklabels()] == ["MTE2", "V", "MTE3", "MTE1"]
    titles = [each.get_title("left") for each in perfmodel.plot(result, "ub").axes]
    assert [title[:2] for title in titles] == ["UB", "L1"]
    perfmodel.write_report(result, tmp_path / "report.html")
    assert "MTE1" in (tmp_path / "report.html").read_text()
    perfmodel.export_trace(result, tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert "MTE1" in {each["args"]["name"] for each in events if each["name"] == "thread_name"}
    assert "flag MTE2_MTE1 0" in {each["name"] for each in events if each["ph"] == "s"}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('L1 = { UB = "MTE1" }', 'L1 = { UB = "MTE9" }', "routes.l1.ub names a space or a pipe"),
        ("core.ub_bytes", "core.ub_size", "'core.ub_size' is no figure"),
        ('"feeder"', '"feedr"', "nearest is 'feeder'"),
        ('"feeder"', '"copy"', "no unit of pipe MTE1 takes copy_local"),
        ('L1 = { UB = "MTE1" }', "", "cannot copy from L1 to UB"),
    ],
)
def test_a_faulty_kind_is_refused(chip, old, new, words):
    chip.write_text(CHIP.replace(old, new))
    with pytest.raises(perfmodel.Error, match=words):
        run(chip)
