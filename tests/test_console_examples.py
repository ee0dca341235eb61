"""The manual's commands run, and print what it shows of them.

A shown line must be printed word for word, up to any "...", and its fractions to within a tenth,
so that a new calibration does not outdate every page.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from made_profiles import HEADER, task

import perfmodel
from perfmodel.cli import main
from perfmodel.cpp.toolchain import compiler

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STEP = re.compile(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", re.MULTILINE)
FIGURE = re.compile(r"(\d+\.\d+|\d+(?= ?%)|\d+(?= [um]s))")
NOT_RUN = ("make ", "pip ", "perfmodel validate --out")
"""These install, or take minutes."""
PLATFORM = "[version]\nSoC_version=Ascend950PR_9579\nNpuArch=3510\n[SoCInfo]\nvector_core_cnt=56\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.DOTALL)


def steps(page):
    found = (step for block in blocks(page, "console") for step in STEP.findall(block))
    return [(command, shown) for command, shown in found if not command.startswith(NOT_RUN)]


def is_printed(line, printed):
    pieces = FIGURE.split(" ".join(line.strip().removesuffix("...").split()))
    pattern = r"(\d+\.?\d*)".join(map(re.escape, pieces[::2]))
    figures = pytest.approx(list(map(float, pieces[1::2])), rel=0.1)
    matches = re.finditer(pattern, " ".join(printed.split()))
    return any(list(map(float, match.groups())) == figures for match in matches)


@pytest.fixture
def a_readers_folder(tmp_path, monkeypatch):
    """The files that the manual takes its reader to have."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("relu2.py").write_text("\n".join(blocks(ROOT / "docs" / "tutorial.md", "python")[:3]))
    Path("Ascend950PR_9579.ini").write_text(PLATFORM)
    shapes = [f"{rows},512" for rows in (8, 16, 32, 64, 128, 256)]
    rows = [[HEADER], *(task("Abs", shape, shape, us=4.0) for shape in shapes)]
    for name in ("op_summary.csv", "kernel_details.csv"):
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize("page", list(filter(steps, PAGES)), ids=lambda page: page.name)
def test_the_commands_print_what_is_shown(page, a_readers_folder, capsys):
    for command, shown in steps(page):
        program, *words = shlex.split(command, comments=True)
        if program != "perfmodel":
            subprocess.run(["sh", "-c", command], check=True)
            continue
        if ".asc" in command:
            try:
                compiler()
            except perfmodel.Error as error:
                pytest.skip(str(error))
        assert main(words) == ("race:" in shown), command
        printed = capsys.readouterr().out
        assert [x for x in shown.splitlines() if not is_printed(x, printed)] == [], printed


def test_a_wrong_figure_or_word_is_noticed():
    printed = "11.6 us, 64 % of the HBM roof on 8 cores: memory bound"
    assert is_printed("12.0 us,  66 % of the HBM roof on 8 cores: ...", printed)
    assert not is_printed("13.5 us, 64 % of the HBM roof", printed)
    assert not is_printed("11.6 us, 64 % of the L2 roof", printed)
    assert not is_printed("on 9 cores", printed)
