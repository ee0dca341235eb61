"""Files as an earlier release wrote or read them. They must never be regenerated."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import perfmodel
from perfmodel.cli import main

STORED = Path(__file__).with_name("format1")


def test_a_chip_without_the_newer_figures_runs_and_is_shown(capsys):
    assert perfmodel.run("add", shapes=[(5000,)], dtype="float32", hw=STORED / "chip.toml").correct
    assert main(["hw", "show", str(STORED / "chip.toml")]) == 0
    [line] = [x for x in capsys.readouterr().out.splitlines() if x.startswith("hbm.turnaround")]
    assert line.split()[1:3] == ["0", "assumed"]


@pytest.mark.parametrize("command", ["roofline", "report"])
def test_results_can_be_drawn(command, tmp_path):
    out = tmp_path / ("roofline.png" if command == "roofline" else "report.html")
    assert main([command, str(STORED / "results.csv"), "--out", str(out)]) == 0
    assert out.stat().st_size


def test_a_sweep_runs_again_and_keeps_its_earlier_results(tmp_path):
    out = Path(shutil.copy(STORED / "results.csv", tmp_path))
    assert main(["sweep", str(STORED / "sweep.toml"), "--out", str(out)]) == 0
    table = pd.read_csv(out)
    assert list(zip(table["tile"], table["status"], strict=True)) == [(1024, "ok"), (4096, "ok")]
    assert (tmp_path / "results.old1.csv").read_bytes() == (STORED / "results.csv").read_bytes()
