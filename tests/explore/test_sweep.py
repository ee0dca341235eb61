import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import users_kernel

import perfmodel
from perfmodel.explore.results import read_results
from perfmodel.explore.workers import run_all

SMALL = {"shapes": [(8192,)]}
TILES = {"tile": [256, 512, 1024, 2048]}


@pytest.fixture
def kernel(tmp_path):
    return f"{shutil.copy(users_kernel.__file__, tmp_path / 'mine.py')}:double"


def test_rows_equal_single_runs_over_knobs_shapes_types_chips_and_figures():
    grid = {
        "shape": [(64, 64), (100_000,)],
        "dtype": ["float16", "int32"],
        "hw": ["ascend910b1", "ascend950pr"],
        "hbm.peak_gb_s": [100, 1000],
    }
    table = perfmodel.sweep("add", grid=grid, tile=1024)
    assert list(table.columns[:7]) == [*grid, "time_us", "status", "reason"]
    assert table["time_us"].nunique() == 16
    alone = perfmodel.run(
        "add", shapes=[(100_000,)], dtype="int32", tile=1024, set={"hbm.peak_gb_s": 1000}
    )
    assert table["time_us"].iloc[-1] == alone.time_us


def test_every_kind_of_failure_stays_as_a_row(kernel):
    fates = ["fine", "dies", "wrong", "racy", "raises", "fine"]
    table = perfmodel.sweep(kernel, grid={"fate": fates}, timing_only=False, workers=1, **SMALL)
    assert list(table["status"]) == ["ok", "crashed", "wrong", "hazard", "crashed", "ok"]
    for reason, expected in zip(
        table["reason"][1:5], ["died", "reference gives", "race", "no such fate"], strict=True
    ):
        assert expected in reason
    assert re.search(r"mine.py:\d+: asc.muls\(local", table["reason"][3])


def test_a_dying_worker_takes_no_task_of_another_with_it():
    tasks = {"first": "1", "dies": "__import__('os')._exit(1)", "third": "3", "fourth": "4"}
    batches = run_all(eval, tasks, lambda _: "died", workers=2)
    outcomes = {key: outcome for batch in batches for key, outcome in batch.items()}
    assert outcomes == {"first": 1, "dies": "died", "third": 3, "fourth": 4}


def test_an_infeasible_point_says_why():
    table = perfmodel.sweep("add", shapes=[(1 << 23,)], grid={"tile": [4096, 65536]})
    assert list(table["status"]) == ["ok", "infeasible"]
    assert "limit of UB" in table["reason"][1]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_interrupted_sweep_resumes(kernel, tmp_path, suffix):
    out, log = tmp_path / f"out.{suffix}", tmp_path / "log"
    arguments = {"grid": TILES, "fate": "interrupted", "log": str(log), **SMALL}
    with pytest.raises(KeyboardInterrupt):
        perfmodel.sweep(kernel, out=out, **arguments)
    assert list(read_results(out)["tile"]) == [256, 512]
    resumed = perfmodel.sweep(kernel, out=out, **arguments)
    assert log.read_text().split() == ["256", "512", "1024", "1024", "2048"]
    pd.testing.assert_frame_equal(resumed, perfmodel.sweep(kernel, **arguments), check_dtype=False)


def test_a_killed_sweep_keeps_its_rows_and_resumes(tmp_path):
    out = tmp_path / "out.csv"
    arguments = {
        "grid": {"cores": list(range(1, 2000))},
        "out": str(out),
        "workers": 1,
        "shapes": [(1 << 20,)],
    }
    script = f"import perfmodel; perfmodel.sweep('add', **{arguments!r})"
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as process:
        while not out.exists() and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    saved = read_results(out)
    assert 0 < len(saved) < 1999
    saved.assign(time_us=-1.0).to_csv(out, index=False)  # so that a reused row shows
    arguments["grid"] = {"cores": [*saved["cores"], 1999]}
    assert list(perfmodel.sweep("add", **arguments)["time_us"] < 0) == [True] * len(saved) + [False]


@pytest.mark.parametrize("change", ["kernel", "chip", "model"])
def test_rows_from_something_else_are_never_reused_nor_lost(kernel, tmp_path, monkeypatch, change):
    out, log, chip = tmp_path / "out.csv", tmp_path / "log", tmp_path / "chip.toml"
    chip.write_text('inherits = "ascend910b1"\n')
    arguments = {"grid": {"tile": [256]}, "log": str(log), "out": out, "hw": chip, **SMALL}
    for _ in range(2):
        perfmodel.sweep(kernel, **arguments)
    assert len(log.read_text().split()) == 1
    before = out.read_text()
    if change == "kernel":
        source = tmp_path / "mine.py"
        source.write_text(source.read_text().replace("FACTOR = 2", "FACTOR = 4"))
    elif change == "chip":
        chip.write_text('inherits = "ascend910b1"\n[hbm]\nlatency_ns = 900\n')
    else:
        monkeypatch.setattr("perfmodel.explore.identity._model_identity", lambda: "another version")
    perfmodel.sweep(kernel, **arguments)
    assert len(log.read_text().split()) == 2
    assert (tmp_path / "out.old1.csv").read_text() == before


def test_a_package_installed_outside_this_environment_is_not_sent_along(tmp_path, monkeypatch):
    folder = tmp_path / "base" / "site-packages"
    folder.mkdir(parents=True)
    (folder / "locked.py").write_text("import threading\n\nLOCK = threading.Lock()\n")
    monkeypatch.syspath_prepend(folder)
    mine = tmp_path / "mine.py"
    source = Path(users_kernel.__file__).read_text()
    mine.write_text(f"import locked\n{source}".replace("lambda x: 2 * x", "lambda x: locked and x"))
    table = perfmodel.sweep(f"{mine}:double", grid={"tile": [256]}, **SMALL)
    assert list(table["status"]) == ["ok"]


def test_a_file_that_is_not_a_sweep_is_left_alone(tmp_path):
    out = tmp_path / "notes.csv"
    out.write_text("a,b\n1,2\n")
    with pytest.raises(perfmodel.Error, match="left as it is"):
        perfmodel.sweep("add", grid=TILES, out=out, **SMALL)
    assert out.read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"tiel": [1]}, "nearest is 'tile'"),
        ({"tile": 4096}, "needs a list"),
        ({"dtype": ["flaot16"]}, "nearest is 'float16'"),
        ({"hbm.peak": [1]}, "nearest is 'hbm.peak_gb_s'"),
        ({"tile": range(1000), "cores": range(1000)}, "1,000,000 points"),
    ],
)
def test_a_bad_grid_is_refused_before_it_starts(grid, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.sweep("add", grid=grid, **SMALL)


def test_a_dask_cluster_gives_the_same_rows(kernel):
    from distributed import LocalCluster

    local = perfmodel.sweep(kernel, grid=TILES, **SMALL)
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = perfmodel.sweep(kernel, grid=TILES, cluster=cluster.scheduler_address, **SMALL)
    pd.testing.assert_frame_equal(remote, local)
