"""Rebuilds the pictures and tables in this folder: ``python reports/build.py [NAME ...]``."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from library_cases import library_cases
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import perfmodel
from perfmodel.cli import main as command
from perfmodel.errors import one_of
from perfmodel.explore.sweep_file import read_sweep
from perfmodel.report.style import COLOURS, new_figure, save, styled

HERE = Path(__file__).parent
SHAPE = (4096, 4096)


def swept(name: str) -> pd.DataFrame:
    """Run the sweep that ``NAME.toml`` defines."""
    kernel, arguments = read_sweep(HERE / f"{name}.toml")
    return perfmodel.sweep(kernel, **arguments)


def roofline() -> None:
    save(perfmodel.roofline(swept("matmul")), HERE / "roofline.png")


def library() -> None:
    for hw in ("ascend950pr", "ascend910b1"):
        results = [
            perfmodel.run(name, hw=hw, timing_only=True, **arguments)
            for name, arguments in library_cases(*SHAPE).items()
        ]
        save(perfmodel.roofline(results), HERE / f"roofline-{hw}.png")


def buffering() -> None:
    save(perfmodel.plot(swept("buffering"), "scaling", x="tile"), HERE / "buffering.png")
    result = perfmodel.run(
        "gelu",
        shapes=[SHAPE],
        dtype="float32",
        hw="ascend910b1",
        tile=4096,
        buffer_num=1,
        timing_only=True,
        engine="exact",
    )
    save(perfmodel.plot(result, "timeline"), HERE / "timeline.png")


def sequence() -> None:
    with perfmodel.sequence("ascend910b3", timing_only=True, l2="busy", engine="exact") as step:
        hidden = step.run("swish", step.tensor((2048, 7168))).outputs[0]
        step.run("mul", hidden, step.tensor(hidden.shape))
    save(perfmodel.plot(step, "timeline"), HERE / "sequence.png")


def schedulers() -> None:
    save(perfmodel.plot(swept("schedulers"), "scaling"), HERE / "schedulers.png")


def processors() -> None:
    cores = swept("processors")
    kernel, arguments = read_sweep(HERE / "processors.toml")
    both = pd.concat([cores, perfmodel.sweep(f"aicpu_{kernel}", **arguments)])
    both.insert(0, "processor", both["kernel"].map({"add": "AI Core", "aicpu_add": "AI CPU"}))
    save(perfmodel.plot(both, "scaling"), HERE / "processors.png")


@styled
def _strategy_map() -> Figure:
    """Which strategy the vendor's planner takes for a square float32 view of each side."""
    sides = [2**power for power in range(3, 14)]
    views: dict[str, Callable[[int], tuple[int, int]]] = {
        "one element": lambda side: (0, 0),
        "contiguous": lambda side: (side, 1),
        "left half of each row": lambda side: (2 * side, 1),
        "every second column": lambda side: (2 * side, 2),
        "one row, repeated": lambda side: (0, 1),
        "sliding window": lambda side: (1, 1),
        "transposed": lambda side: (1, side),
    }
    chosen = []
    for strides in views.values():
        for side in sides:
            stride = strides(side)
            shapes = [((side - 1) * sum(stride) + 1,)]
            plan = perfmodel.tiling(
                "as_strided", shapes=shapes, dtype="float32", size=(side, side), stride=stride
            )
            chosen.append(plan["strategy"])
    names = list(dict.fromkeys(chosen))
    figure = new_figure(9, 3.2)
    axes = figure.subplots()
    cells = np.array([names.index(each) for each in chosen]).reshape(len(views), -1)
    axes.pcolormesh(
        cells, cmap=ListedColormap(COLOURS[: len(names)]), edgecolor="white", linewidth=1
    )
    axes.set_xticks(np.arange(len(sides)) + 0.5, map(str, sides))
    axes.set_yticks(np.arange(len(views)) + 0.5, views)
    axes.invert_yaxis()
    axes.set_xlabel("side of the square float32 view")
    axes.set_title("AsStrided's strategy on ascend950pr", loc="left")
    keys = [Patch(color=colour, label=name) for name, colour in zip(names, COLOURS, strict=False)]
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def strategies() -> None:
    save(_strategy_map(), HERE / "strategies.png")


def accuracy() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if status := command(["validate", "--stored", "--out", folder]):
            sys.exit(status)
        (HERE / "accuracy.png").write_bytes((Path(folder) / "accuracy.png").read_bytes())


if __name__ == "__main__":
    reports = roofline, library, buffering, sequence, schedulers, processors, strategies, accuracy
    by_name = {report.__name__: report for report in reports}
    for name in [one_of("report", each, list(by_name)) for each in sys.argv[1:]] or by_name:
        by_name[name]()
