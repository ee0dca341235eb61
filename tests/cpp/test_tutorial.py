"""The commands of the C++ tutorial print what it shows."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from perfmodel.cli import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "cpp-tutorial.md").read_text()
STEP = re.compile(r"^\$ (.*)\n((?:[^$`\n].*\n)*)", re.MULTILINE)


def test_every_step(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    steps = STEP.findall(PAGE)
    assert len(steps) == 5
    for command, shown in steps:
        program, *words = shlex.split(command)
        if program != "perfmodel":
            subprocess.run(["sh", "-c", command], check=True)
            continue
        workers = ["--workers", "1"] * (words[0] != "run")
        assert main([*words, *workers]) == ("racy.asc" in words)
        printed = " ".join(capsys.readouterr().out.split())
        for line in shown.splitlines():
            assert " ".join(line.removesuffix("...").split()) in printed
