"""Speed and memory, as ratios measured in this one run.

Each measurement has a process of its own, and is the least processor time of a few repeats after
its imports. Sweeps and `--help` are timed on the wall clock. The yardstick is a float16 add of
8192x8192 on the 48 cores of a 910B1, with tile 4096 and two buffers: 65 536 instructions.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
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
MODEL_SIZES: dict[str, tuple[list[tuple[int, ...]], dict[str, Any]]] = {
    "rms_norm": ([(32768, 8192), (8192,)], {}),
    "softmax": ([(4096, 128256)], {}),
    "add": ([(1, 32, 4096, 4096), (1, 1, 4096, 4096)], {}),
    "mul": ([(8, 32, 4096, 128), (1, 1, 4096, 128)], {}),
    "reduce_sum": ([(32768, 4096)], {"axes": (0,)}),
    "rope": ([(8192, 32, 128), (8192,), (8192, 128)], {}),
}
PRODUCTS: dict[str, tuple[int, dict[str, Any]]] = {
    "matmul, 8192 cubed": (8192, {"timing_only": True}),
    "matmul, 1024 cubed with values and hazards": (1024, {}),
}
ARCHITECTURES = ("ascend910b3", "ascend950pr")
REPORT = "report rms_norm --shape 4096x7168 --shape 7168 --hw ascend910b3"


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

    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    import field_kernels

    perfmodel.run("add", shapes=[(64, 64)], **YARDSTICK)
    shapes = [(rows, SIDE)]
    if name.startswith("cpp"):
        import cpp_speed

        return cpp_speed.measure(name, (rows, SIDE))
    if name in ("exact", "fast"):
        repeats = 5 if name == "exact" else 100  # some seconds each, to outlast a slow spell
        return _least(
            lambda: perfmodel.run("add", shapes=shapes, timing_only=True, engine=name, **YARDSTICK),
            repeats,
        )
    if name == "plain":
        kernel = field_kernels.plain_add
        return _least(
            lambda: perfmodel.run(kernel, shapes=shapes, timing_only=True, **YARDSTICK), 3
        )
    if name.startswith("matmul"):
        side, settings = PRODUCTS[name]
        return _least(
            lambda: perfmodel.run("matmul", shapes=[(side, side)], hw="ascend910b1", **settings), 3
        )
    if " on " in name:
        name, hw = name.split(" on ")
        # Tokens share positions, as in a batch, so that the table of angles is reused in L2.
        rope = replace(field_kernels.rope, domain=[None, (0, 8191), None])
        (sizes, knobs), kernel = MODEL_SIZES[name], rope if name == "rope" else name
        return _least(
            lambda: perfmodel.run(kernel, shapes=sizes, hw=hw, timing_only=True, **knobs), 3
        )
    if name.startswith("sweep"):
        workers = int(name.removeprefix("sweep"))
        fixed: dict[str, Any] = {"shapes": shapes, "hw": "ascend910b1", "workers": workers}
        perfmodel.sweep("add", grid={"tile": GRID["tile"][: 2 * workers]}, **fixed)
        return _least(lambda: perfmodel.sweep("add", grid=GRID, **fixed), 1, time.perf_counter)
    x, y = (np.empty((rows, SIDE), np.float16) for _ in range(2))
    for array in (x, y):
        array[...] = np.random.default_rng(0).random(SIDE)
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


def _command_seconds(*arguments: str) -> float:
    """Return the processor time of a command, in all its processes."""
    command = str(Path(sys.executable).with_name("perfmodel"))
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run([command, *arguments], check=True, capture_output=True, cwd=folder)
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has TileSim installed")
    parser.add_argument("--profile", help="the profile of a whole step, to time compare on")
    parser.add_argument("--profile-hw", default="ascend910b4", help="the chip of that profile")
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

    peer = None
    if arguments.peer:
        python, script = Path(arguments.peer).absolute(), Path(__file__).with_name("peer.py")
        peer, peer_mb = min(_apart(python, script, SIDE**2, 4096) for _ in range(3))
        print(f"T, TileSim's time on the yardstick: {peer:.2f} s, in {peer_mb:.0f} MB")
    else:
        print("To compare with TileSim: make bench PEER=1")

    def against_peer(what: str, seconds: float, goal: str, megabytes: float | None = None) -> None:
        detail = f"{seconds:.3g} s" + (f", {megabytes:.0f} MB" if megabytes else "")
        if peer:
            _show(f"T / {what}", peer / seconds, goal, detail)
        else:
            print(f"{what:<52}{detail}", flush=True)

    (exact, exact_mb), (fast, _) = _ours("exact"), _ours("fast")
    huge, _ = _ours("fast", 100 * SIDE)
    against_peer("exact", exact, ">= 10", exact_mb)
    against_peer("fast", fast, ">= 200")
    _show("fast at 100 times the elements / fast", huge / fast, "<= 2", f"{huge:.3f} s")
    against_peer("written with plain range", _ours("plain")[0], ">= 5")
    against_peer("in C++, once built", _ours("cpp run")[0], ">= 5")
    against_peer("its first build", _ours("cpp build")[0], ">= 1")

    (unchecked, _), (checked, values_mb) = _ours("unchecked"), _ours("checked")
    tenth, _ = _ours("checked", SIDE // 10)
    against_peer("with values and hazards", checked, ">= 3", values_mb)
    _show("memory with values / (tensors + 200 MB)", values_mb / (TENSORS_MB + 200), "<= 1", "")
    _show("checked / unchecked", checked / unchecked, "<= 2", f"{unchecked:.2f} s")
    _show("checked / checked at a tenth of the size", checked / tenth, "<= 12", f"{tenth:.2f} s")

    peaks = []
    for name in (f"{kernel} on {hw}" for kernel in MODEL_SIZES for hw in ARCHITECTURES):
        seconds, megabytes = _ours(name)
        against_peer(name, seconds, ">= 5", megabytes)
        peaks.append(megabytes)
    _show("most memory among those / 500 MB", max(peaks) / 500, "<= 1", "")
    against_peer(
        "a report with advice", min(_command_seconds(*REPORT.split()) for _ in range(2)), ">= 0.5"
    )
    if arguments.profile:
        profile = str(Path(arguments.profile).absolute())
        seconds = _command_seconds("compare", profile, "--hw", arguments.profile_hw)
        against_peer("compare on a whole step", seconds, ">= 0.1")
    else:
        print("To time compare on a whole step: --profile kernel_details.csv")

    for name, goal in zip(PRODUCTS, (">= 3", ">= 1"), strict=True):
        seconds, megabytes = _ours(name)
        against_peer(name, seconds, goal, megabytes)

    (one, _), (two, _) = _ours("sweep1"), _ours("sweep2")
    against_peer("1 000 points on two cores", two, ">= 0.1")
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
