import io
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import users_kernel

import perfmodel
from perfmodel.cli import main
from perfmodel.cli.flags import parse
from perfmodel.cli.printing import as_json
from perfmodel.operators.lookup import find


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(users_kernel.__file__, "mine.py")

    def run(line):
        status = main(shlex.split(line))
        return status, *capsys.readouterr()

    return run


def test_run_mirrors_the_library(command):
    status, out, _ = command(
        "run add --shape 64x512 --dtype bf16 --hw ascend910b1 "
        "--tile 1024 --buffer-num=1 --set core.count=4 --json"
    )
    result = perfmodel.run(
        "add",
        shapes=[(64, 512)],
        dtype="bfloat16",
        hw="ascend910b1",
        tile=1024,
        buffer_num=1,
        set={"core.count": 4},
    )
    document = json.loads(out)
    assert status == 0
    for key in ("time_us", "cycles", "bound", "tiling", "correct"):
        assert document[key] == getattr(result, key)


def test_run_leads_with_the_verdict_and_writes_its_files(command):
    np.save("x.npy", np.arange(1024, dtype=np.float32))
    status, out, _ = command("run mine.py:double --input x.npy --out folder --trace t.json")
    assert status == 0
    assert " bound, by " in out.splitlines()[0]
    assert (np.load("folder/output0.npy") == 2 * np.arange(1024)).all()
    assert Path("folder/timeline.png").read_bytes().startswith(b"\x89PNG")
    assert command("roofline folder/result.csv")[0] == 0


@pytest.mark.parametrize(
    ("fate", "expected"), [("wrong", "written on core 0"), ("racy", "HardEvent.MTE2_V")]
)
def test_wrong_values_and_hazards_exit_with_1(command, fate, expected):
    status, out, _ = command(f"run mine.py:double --shape 1024 --fate {fate}")
    assert status == 1
    assert expected in out


def test_an_overflow_lists_the_buffers(command):
    status, _, err = command("run add --shape 8192x8192 --tile 65536 --timing-only")
    assert status == 1
    assert "x: 2 x 131072 B" in err
    assert "253952" in err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run add --shape 8by8", "no shape"),
        ("run add --shape 8 --tiel 4", "nearest is '--tile'"),
        ("run add --shape 8 --tile", "needs a value"),
        ("run add --shape 8 --tile big", "tile must be"),
        ("run add --shape 8 --set oops", "KEY=VALUE"),
        ("run add --input absent.npy", "cannot read"),
        ("run add --input mine.py", "np.save"),
        ("run mine.py:scale --shape 8", "not an operator"),
        ("run add --shape 8 --out mine.py", "cannot write"),
        ("run reduce_sum --shape 8 --axes one", "whole numbers"),
        ("sweep add --shape 8 --tile 9..3", "no range"),
        ("sweep add --shape 8 --tile 512,1024 --out out.xlsx", ".csv or .parquet"),
        ("run add --shape 8 --trace-cores 0", "Add --trace"),
        ("sweep add --shape 8 --tile 0..4", "no range"),
        ("sweep add --shape 8 --tile 1..4:0", "no range"),
        ("sweep add --shape 8 --tile 1..1000000000:1", "1,000,000,000 values, and the limit"),
        ("run add --shape 8 --tile --cores 2", "--tile needs a value"),
        ("run add --shape 8 --no-saturate=1", "takes no value"),
        ("run add --shape 8 --til=4", "nearest is '--tile'"),
        ("run add --shape 8 16", "not '16'"),
        ("run examples/swish.ac", "no file or folder examples/swish.ac"),
        ("run add.asc --shape 8", "makes its own inputs, so it takes no --shape"),
        ("run matmul --m 8", "perfmodel list KERNEL"),
        ("run matmul --shape 16x32x64", "--shape MxK --shape KxN"),
        ("sweep absent.toml", "cannot read"),
        ("roofline absent.csv", "cannot read"),
        ("hw show ascend951", "nearest"),
        ("validate --family nothing", "unknown family"),
        ("calibrate --out mine.py", "new .toml"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(command, line, expected):
    status, _, err = command(line)
    assert status == 2
    assert expected in err


def test_a_folder_with_no_operator_is_not_taken_for_a_misspelt_name(command):
    Path("examples").mkdir()
    assert "which has op_kernel in it" in command("run examples")[2]


def test_lists_and_ranges_make_the_grid():
    words = "--shape 8x8,16 --tile 1024..5000 --cores 8..24:8 --buffer-num 2 "
    words += "--set hbm.peak_gb_s=1,2.5 --expr max(x,y),x"
    flags = parse(find("expr"), words.split(), sweeping=True)
    assert flags.grid == {
        "shape": [(8, 8), (16,)],
        "tile": [1024, 2048, 4096, 5000],
        "cores": [8, 16, 24],
        "hbm.peak_gb_s": [1, 2.5],
        "expr": ["max(x,y)", "x"],
    }
    assert flags.arguments["buffer_num"] == 2
    assert parse(find("reduce_sum"), ["--axes", "0,-1"], sweeping=True).arguments == {
        "axes": (0, -1)
    }


@pytest.mark.parametrize(
    ("kernel", "line", "expected"),
    [
        ("reduce_sum", "--axes -1,0", {"axes": (-1, 0)}),
        ("expr", "--expr -x_1 --buffer_num=1", {"expr": "-x_1", "buffer_num": 1}),
        ("expr", "--expr='x == y'", {"expr": "x == y"}),
        ("add", "--saturate --timing-only off", {"saturate": True, "timing_only": False}),
        ("add", "--auto-sync --no-auto_sync --l2 warm", {"auto_sync": False, "l2": "warm"}),
    ],
)
def test_flags_may_be_spelt_in_several_ways(kernel, line, expected):
    assert parse(find(kernel), shlex.split(line)).arguments == expected


def test_output_in_a_legacy_code_page_spells_out_what_it_lacks(tmp_path, monkeypatch):
    chip = tmp_path / "chip.toml"
    chip.write_text('inherits = "ascend910b1"\nname = "昇腾"\n', "utf-8")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["hw", "show", str(chip)]) == 0
    assert sys.stdout.buffer.getvalue().startswith(rb"\u6607\u817e")


def test_a_sweep_file_runs_and_is_drawn(command):
    Path("sweep.toml").write_text(
        'format = 1\nkernel = "add"\nshapes = [[256, 1024]]\nout = "out.csv"\n'
        '[knobs]\nhw = "ascend910b1"\n[grid]\ntile = [512, 1024]\ncore.count = [4, 8]\n'
    )
    status, out, _ = command("sweep sweep.toml")
    assert status == 0
    assert "4 points: 4 ok" in out
    for line, picture in (
        ("roofline out.csv", "roofline.png"),
        ("plot out.csv --kind scaling", "scaling.png"),
    ):
        assert command(line)[0] == 0
        assert Path(picture).stat().st_size > 10_000


def test_flags_override_the_shapes_and_figures_in_a_sweep_files_grid(command):
    Path("sweep.toml").write_text(
        'kernel = "add"\n[grid]\nshape = [64, 128]\ncore.count = [4, 8]\ntile = [512, 1024]\n'
    )
    rows = json.loads(command("sweep sweep.toml --shape 4096 --set core.count=1 --json")[1])["rows"]
    assert [(row["tile"], row["flops"], row["blocks"]) for row in rows] == [
        (512, 4096, 1),
        (1024, 4096, 1),
    ]


def test_a_report_exits_with_1_if_its_second_run_is_faulty(command, monkeypatch):
    monkeypatch.setattr("perfmodel.report.page._picture", lambda *_: {})
    np.save("x.npy", np.ones(512, np.float16))
    line = 'report mine.py --input x.npy --no-advise --against "--shape 256 --fate racy"'
    assert command(line)[0] == 1
    assert "double(float16[256])" in Path("report.html").read_text()


def test_tiling_explains_the_strategies_passed_over(command):
    _, out, _ = command(
        "tiling as_strided --shape 1048576 --dtype float32 --size 1024,1024 --stride 1,1024"
    )
    assert "tilingKey" in out
    assert "move_align" in out.replace("-", "_")


def test_the_lists_show_kernels_knobs_and_sources(command):
    assert "reduce_prod" in command("list")[1]
    assert "--buffer-num" in command("list add")[1]
    assert "documented [" in command("hw show ascend910b4")[1]


def test_help_loads_nothing_heavy():
    script = "import sys; from perfmodel.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "pydantic", "matplotlib"} & set(loaded.stdout.split())


@pytest.mark.parametrize("line", ["run", "report --no-advise"])
def test_a_race_is_the_last_thing_printed(command, line):
    name, _, flags = line.partition(" ")
    status, out, _ = command(f"{name} mine.py:double --shape 1024 --fate racy {flags}")
    assert status == 1
    assert "match the reference" not in out
    assert "fix: set_flag" in out.strip().split("\n\n")[-1]


def test_tuning_a_racy_kernel_says_so(command):
    source = Path("mine.py").read_text().replace('fate: str = "fine"', 'fate: str = "racy"')
    Path("racy.py").write_text(source)
    status, out, _ = command(
        "tune racy.py:double --shape 4096 --cores 1 --l2-bypass none --workers 1"
    )
    assert status == 1
    assert "may only hide" in out and "fix: set_flag" in out


@pytest.mark.parametrize(
    ("flags", "is_said"),
    [
        ("", True),
        ("--check raise", False),
        ("--values", False),
        ("--check auto", True),
        ("--values --check off", True),
    ],
)
def test_a_sweep_says_when_it_looked_for_no_races(command, flags, is_said):
    _, out, _ = command(f"sweep mine.py:double --shape 1024 --tile 256,1024 {flags}")
    assert ("Races were not looked for" in out) == is_said


def test_a_figure_that_is_set_twice_is_swept_as_a_knob_is():
    words = "--set core.count=2,4 --set core.count=8 --tile 256 --tile 512"
    flags = parse(find("add"), words.split(), sweeping=True)
    assert flags.grid == {"core.count": [2, 4, 8], "tile": [256, 512]}
    assert flags.arguments == {"set": {}}


def test_json_holds_the_arrays_of_a_tiling():
    tiling = {"starts": np.array([0.0, np.nan]), "one": np.int64([7]), "count": np.int32(2)}
    expected = {"format": 1, "starts": [0, None], "one": [7], "count": 2}
    assert json.loads(as_json(tiling)) == expected


def test_an_input_that_only_begins_like_an_archive_is_refused(command):
    Path("x.npy").write_bytes(b"PK\x03\x04 and no more")
    status, _, err = command("run abs --input x.npy")
    assert (status, "not one NumPy array" in err) == (2, True)


def test_a_crash_has_not_the_status_of_a_wrong_kernel(command, monkeypatch):
    monkeypatch.setattr("perfmodel.cli.catalogue.library", lambda: 1 / 0)
    status, _, err = command("list")
    assert (status, "ZeroDivisionError" in err) == (2, True)
