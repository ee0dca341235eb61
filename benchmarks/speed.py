"""Speed and memory, as ratios measured in this one run.

Each measurement has a process of its own, and is the least processor time of a few repeats after
its imports. Sweeps and `--help` are timed on the wall clock. The yardstick is a float16 add of
8192x8192 on the 48 cores of a 910B1, with tile 4096 and two buffers: 65 536 instructions.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SIDE = 8192
TENSORS_MB = 3 * 2 * SIDE**2 / 1e6
YARDSTICK: dict[str, Any] = {"hw": "ascend910b1", "tile": 4096, "buffer_num": 2}
GRID: dict[str, list[Any]] = {
    "tile": list(range(2048, 12288, 256))[:25],
    "buffer_num": [1, 2],
    "cores": [16, 24, 32, 40, 48],
    "l2_bypass": ["none", "inputs", "outputs", "all"],
}


def _least(
    work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def _measure(name: str, rows: int) -> float:
    """Take one measurement in this process."""
    import numpy as np

    import perfmodel

    perfmodel.run("add", shapes=[(64, 64)], **YARDSTICK)
    shapes = [(rows, SIDE)]
    if name in ("exact", "fast"):
        repeats = 3 if name == "exact" else 15
        return _least(
            lambda: perfmodel.run("add", shapes=shapes, timing_only=True, engine=name, **YARDSTICK),
            repeats,
        )
    if name.startswith("sweep"):
        workers = int(name.removeprefix("sweep"))
        fixed: dict[str, Any] = {"shapes": shapes, "hw": "ascend910b1", "workers": workers}
        perfmodel.sweep("add", grid={"tile": GRID["tile"][: 2 * workers]}, **fixed)
        return _least(lambda: perfmodel.sweep("add", grid=GRID, **fixed), 1, time.perf_counter)
    x, y = (np.empty((rows, SIDE), np.float16) for _ in range(2))
    for array in (x, y):
        array[...] = np.random.default_rng(0).random(SIDE)
    if name == "numpy":
        return _least(lambda: np.add(x, y), 3)
    check = {"unchecked": "off", "checked": "raise"}[name]
    return _least(lambda: perfmodel.run("add", x, y, check=check, **YARDSTICK), 3)


def _apart(*command: object) -> tuple[float, float]:
    """Run a measuring command, and return its seconds and its peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:  # TileSim leaves a large trace where it runs
        output = subprocess.check_output(
            list(map(str, command)), stderr=subprocess.DEVNULL, text=True, cwd=folder
        )
    figures = json.loads(output.splitlines()[-1])
    return figures["seconds"], figures["peak_kb"] / (1e6 if sys.platform == "darwin" else 1e3)


def _ours(name: str, rows: int = SIDE) -> tuple[float, float]:
    return _apart(sys.executable, __file__, "--only", name, "--rows", rows)


def _show(what: str, ratio: float, goal: str, detail: str) -> None:
    comparison, bound = goal.split()
    is_met = ratio >= float(bound) if comparison == ">=" else ratio <= float(bound)
    print(
        f"{what:<52}{ratio:>8.2f}  {goal:<7} {'met' if is_met else 'MISSED':<7} {detail}",
        flush=True,
    )


def _start_up(*command: str) -> float:
    return _least(
        lambda: subprocess.run(command, check=True, capture_output=True), 9, time.perf_counter
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has TileSim installed")
    parser.add_argument("--only", help="take one measurement, and print it as JSON")
    parser.add_argument("--rows", type=int, default=SIDE)
    arguments = parser.parse_args()
    if arguments.only:
        seconds = _measure(arguments.only, arguments.rows)
        print(
            json.dumps(
                {"seconds": seconds, "peak_kb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
            )
        )
        return

    (exact, exact_mb), (fast, _), (huge, _) = (
        _ours("exact"),
        _ours("fast"),
        _ours("fast", 100 * SIDE),
    )
    peer = None
    if arguments.peer:
        script = Path(__file__).with_name("peer.py")
        peer, peer_mb = min(
            _apart(Path(arguments.peer).absolute(), script, SIDE**2, 4096) for _ in range(3)
        )
        _show("TileSim's time / exact", peer / exact, ">= 4", f"{peer:.2f} s, {exact:.2f} s")
        _show(
            "exact's memory / TileSim's",
            exact_mb / peer_mb,
            "<= 1",
            f"{exact_mb:.0f} MB, {peer_mb:.0f} MB",
        )
        _show("TileSim's time / fast", peer / fast, ">= 100", f"{peer:.2f} s, {fast:.3f} s")
    else:
        print(f"exact {exact:.2f} s, fast {fast:.3f} s. To compare with TileSim: make bench PEER=1")
    _show("fast at 100 times the elements / fast", huge / fast, "<= 2", f"{huge:.3f} s")

    (numpy, _), (unchecked, values_mb), (checked, _) = map(_ours, ("numpy", "unchecked", "checked"))
    tenth, _ = _ours("checked", SIDE // 10)
    _show(
        "with values / (exact + 3 NumPy adds)",
        unchecked / (exact + 3 * numpy),
        "<= 1",
        f"{unchecked:.2f} s; an add {numpy:.2f} s",
    )
    _show(
        "memory with values / (tensors + 200 MB)",
        values_mb / (TENSORS_MB + 200),
        "<= 1",
        f"{values_mb:.0f} MB",
    )
    _show("checked / unchecked", checked / unchecked, "<= 2", f"{checked:.2f} s")
    _show("checked / checked at a tenth of the size", checked / tenth, "<= 12", f"{tenth:.2f} s")

    (one, _), (two, _) = _ours("sweep1"), _ours("sweep2")
    if peer:
        _show(
            "1 000 points / 10 of TileSim", two / (10 * peer), "<= 1", f"{two:.0f} s on two cores"
        )
    _show("sweep on one core / on two", one / two, ">= 1.7", f"{one:.0f} s, {two:.0f} s")

    command = str(Path(sys.executable).with_name("perfmodel"))
    helping, importing = (
        _start_up(command, "--help"),
        _start_up(sys.executable, "-c", "import numpy"),
    )
    _show(
        "perfmodel --help / import numpy",
        helping / importing,
        "<= 2",
        f"{helping:.2f} s, {importing:.2f} s",
    )


if __name__ == "__main__":
    main()
