"""Whatever happens to a sweep or its file, finished rows and a user's columns survive."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import perfmodel
from perfmodel.cli import main
from perfmodel.explore import points, results
from perfmodel.explore.results import knob_columns, read_results
from perfmodel.explore.saving import locked
from perfmodel.explore.workers import ClusterError, run_all

NOTES = ["007", "-1,234 größer 图"]


def sweep(out, tiles):
    return perfmodel.sweep("add", shapes=[(256,)], grid={"tile": tiles}, out=out)


def cells_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def first_rows(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep") / "out.csv"
    sweep(out, [64, 128])
    return cells_of(out)


@pytest.fixture
def out(tmp_path, first_rows):
    first_rows.to_csv(tmp_path / "out.csv", index=False)
    return tmp_path / "out.csv"


@pytest.fixture
def before_each_point(monkeypatch):
    """Return a function that has `action` called with each tile that is about to run."""
    evaluate = points._evaluate

    def install(action):
        def evaluated(point):
            return action(point.settings["tile"]) or evaluate(point)

        monkeypatch.setattr(points, "_evaluate", evaluated)

    return install


def test_the_columns_that_a_run_fills_are_known_as_ours(first_rows):
    assert [name for name in first_rows if not results.is_outcome(name)] == ["tile"]
    assert set(results.FIGURES) <= set(first_rows)


@pytest.mark.parametrize("first", ["My Note", "status", "hbm_bytes", "time_us", "reversed"])
def test_columns_keep_their_cells_and_their_order(out, first_rows, before_each_point, first):
    edited = first_rows.assign(**{"My Note": NOTES})
    order = [*edited][::-1] if first == "reversed" else [*dict.fromkeys([first, *edited])]
    edited[order].to_csv(out, index=False)
    ran = []
    before_each_point(ran.append)
    table = sweep(out, [64, 128, 256])
    assert (ran, [*table][:3]) == ([256], ["tile", "time_us", "status"])
    assert [*cells_of(out)] == order
    assert cells_of(out)["My Note"].tolist() == [*NOTES, ""]
    assert read_results(out)["hbm_bytes"].tolist() == [1024] * 3
    assert knob_columns(read_results(out)) == ["tile"]
    assert [each.name for each in out.parent.iterdir()] == ["out.csv"]


def test_knobs_are_found_in_an_older_file_and_in_joined_tables(first_rows):
    assert knob_columns(first_rows.drop(columns="swept").iloc[:, ::-1]) == ["tile"]
    joined = pd.concat({"a": first_rows, "b": first_rows}, names=["kind"]).reset_index("kind")
    assert knob_columns(joined) == ["kind", "tile"]


def test_a_note_survives_the_rerun_of_its_point_and_a_deleted_column_returns(out, first_rows):
    first_rows.drop(columns="limit").assign(note=NOTES).to_csv(out, index=False)
    sweep(out, [64, 128])
    assert cells_of(out)["note"].tolist() == NOTES
    assert cells_of(out)["limit"].tolist() == first_rows["limit"].tolist()


def test_a_column_added_while_the_sweep_runs_is_kept(out, first_rows, before_each_point):
    before_each_point(lambda _: first_rows.assign(note=NOTES).to_csv(out, index=False))
    sweep(out, [64, 128, 256])
    assert cells_of(out)["note"].tolist() == [*NOTES, ""]


@pytest.mark.parametrize(("above", "below"), [("My sweep\n", ""), ("", "ask Li about these\n")])
def test_text_that_belongs_to_no_row_is_kept_in_a_copy(out, above, below):
    out.write_text(text := above + out.read_text() + below)
    sweep(out, [64, 128])
    assert out.with_name("out.old1.csv").read_text() == text


@pytest.mark.parametrize(
    ("name", "cell"), [("status", "wrnog"), ("status", ""), ("correct", "Flase")]
)
@pytest.mark.parametrize(("suffix", "place"), [(".csv", "line 3"), (".parquet", "row 2")])
def test_a_mistyped_word_is_refused_and_the_file_is_left(out, name, cell, suffix, place):
    table, out = read_results(out).assign(correct="True"), out.with_suffix(suffix)
    table.loc[1, name] = cell
    (table.to_csv if suffix == ".csv" else table.to_parquet)(out, index=False)
    before = out.read_bytes()
    with pytest.raises(perfmodel.Error, match=f"{place}: {name} is '{cell}', which is none of"):
        sweep(out, [64, 128])
    assert out.read_bytes() == before


def test_a_table_with_a_mistyped_status_is_not_drawn(out):
    with pytest.raises(perfmodel.Error, match=r"unknown status 'wrnog'\. The nearest is 'wrong'"):
        perfmodel.roofline(read_results(out).assign(status="wrnog"))


def test_a_second_sweep_to_one_file_is_refused_until_the_first_ends(out):
    with locked(out), pytest.raises(perfmodel.Error, match="another sweep is writing"):
        sweep(out, [256])
    assert len(sweep(out, [64, 128])) == 2


def test_a_full_disk_costs_neither_the_old_rows_nor_the_new(out, monkeypatch, capsys):
    def fill_the_disk(_, target):
        target.write_text("tile,ti")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", fill_the_disk)
    before = out.read_text()
    assert main(["sweep", "add", "--shape", "512", "--tile", "32,96", "--out", str(out)]) == 2
    printed = capsys.readouterr()
    assert "No space left" in printed.err and "\n32," in printed.out
    assert (out.read_text(), [*out.parent.iterdir()]) == (before, [out])


@pytest.mark.parametrize(("crashing", "status"), [(None, 0), (128, 2)])
def test_a_crashed_point_shows_in_the_exit_status(before_each_point, capsys, crashing, status):
    before_each_point(lambda tile: tile == crashing and points.Outcome("crashed", "oops"))
    assert main(["sweep", "add", "--shape", "256", "--tile", "64,128"]) == status
    assert ("1 of 2 points crashed" in capsys.readouterr().err) == bool(status)


def test_sigterm_saves_the_rows_first(tmp_path, before_each_point, monkeypatch):
    monkeypatch.setattr("perfmodel.explore.sweep._SAVING_SHARE", 1e-9)
    before_each_point(lambda tile: tile == 256 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        sweep(tmp_path / "out.csv", [64, 128, 256])
    assert read_results(tmp_path / "out.csv")["tile"].tolist() == [64, 128]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_busy_worker_ends_when_its_command_is_killed():
    script = (
        "import time; from perfmodel.explore.workers import run_all\n"
        "for batch in run_all(time.sleep, {0: 0, 1: 60}, print, 1):\n"
        "    if batch: print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        children = psutil.Process(command.pid).children(recursive=True)
        command.kill()

    def is_alive(child):
        try:
            return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while (alive := [*filter(is_alive, children)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for child in alive:
        os.kill(child.pid, signal.SIGKILL)
    assert children and not alive


@pytest.mark.parametrize(("lost", "cause"), [("workers", "no workers"), ("all", "no longer")])
def test_a_lost_cluster_ends_the_run_and_blames_no_task(monkeypatch, lost, cause):
    from distributed import LocalCluster

    monkeypatch.setattr("perfmodel.explore.workers._NO_WORKERS_SECONDS", 0.1)
    here = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    outcomes = {}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **here) as cluster:
        tasks = dict.fromkeys(range(200), 0.05)
        with pytest.raises(ClusterError, match=cause):
            for batch in run_all(time.sleep, tasks, repr, 0, cluster.scheduler_address):
                if batch and not outcomes:
                    cluster.scale(0) if lost == "workers" else cluster.close()
                outcomes |= batch
    assert set(outcomes.values()) == {None}
