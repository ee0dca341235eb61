"""Speed and memory, as ratios measured in this one run.

A machine's speed drifts, so the peer and we take turns, in several passes, and each side's least
time counts. Times are the processor's, after imports; sweeps and `--help` are on the wall clock.
The yardstick is a float16 add of 8192x8192 on the 48 cores of a 910B1, with tile 4096 and two
buffers: 65 536 instructions.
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
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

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
AT_MODEL_SIZES = [f"{kernel} on {hw}" for kernel in MODEL_SIZES for hw in ARCHITECTURES]
ROWS = {"huge": 100 * SIDE, "tenth": SIDE // 10}
"""Of the yardstick, where they are not `SIDE`."""
IN_EACH_PASS = [
    *("exact", "fast", "huge", "plain", "cpp run", "unchecked", "checked", "tenth"),
    *AT_MODEL_SIZES,
    *PRODUCTS,
]
PASSES = 5
_SHORTEST_SAMPLE_SECONDS = 1.5


class Sample(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its process so far."""


def _mean(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """Return the mean of some runs in a row.

    Their least would catch a quick moment of the machine, as the peer's long run cannot.
    """
    start, runs = clock(), 0
    while (spent := clock() - start) < _SHORTEST_SAMPLE_SECONDS:
        work()
        runs += 1
    return spent / runs


def _measure(name: str) -> float:
    """Take one sample in this process."""
    import numpy as np

    import perfmodel

    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    import field_kernels

    perfmodel.run("add", shapes=[(64, 64)], **YARDSTICK)
    shapes = [(ROWS.get(name, SIDE), SIDE)]
    if name.startswith("cpp"):
        import cpp_speed

        return cpp_speed.measure(name, shapes[0], _mean)
    if name in ("exact", "fast", "huge"):
        engine = name.replace("huge", "fast")
        return _mean(
            lambda: perfmodel.run(
                "add", shapes=shapes, timing_only=True, engine=engine, **YARDSTICK
            )
        )
    if name == "plain":
        kernel = field_kernels.plain_add
        return _mean(lambda: perfmodel.run(kernel, shapes=shapes, timing_only=True, **YARDSTICK))
    if name.startswith("matmul"):
        side, settings = PRODUCTS[name]
        return _mean(
            lambda: perfmodel.run("matmul", shapes=[(side, side)], hw="ascend910b1", **settings)
        )
    if " on " in name:
        name, hw = name.split(" on ")
        # Tokens share positions, as in a batch, so that the table of angles is reused in L2.
        rope = replace(field_kernels.rope, domain=[None, (0, 8191), None])
        (sizes, knobs), kernel = MODEL_SIZES[name], rope if name == "rope" else name
        return _mean(lambda: perfmodel.run(kernel, shapes=sizes, hw=hw, timing_only=True, **knobs))
    if name.startswith("sweep"):
        workers = int(name.removeprefix("sweep"))
        fixed: dict[str, Any] = {"shapes": shapes, "hw": "ascend910b1", "workers": workers}
        perfmodel.sweep("add", grid={"tile": GRID["tile"][: 2 * workers]}, **fixed)
        return _mean(lambda: perfmodel.sweep("add", grid=GRID, **fixed), time.perf_counter)
    x, y = (np.empty(shapes[0], np.float16) for _ in range(2))
    for array in (x, y):
        array[...] = np.random.default_rng(0).random(SIDE)
    check = {"unchecked": "off", "checked": "raise", "tenth": "raise"}[name]
    return _mean(lambda: perfmodel.run("add", x, y, check=check, **YARDSTICK))


def _apart(*command: object) -> list[Sample]:
    """Run a measuring command, which prints a line of JSON for each sample."""
    with tempfile.TemporaryDirectory() as folder:  # TileSim leaves a large trace where it runs
        output = subprocess.check_output(
            list(map(str, command)), stderr=subprocess.DEVNULL, text=True, cwd=folder
        )
    lines = [json.loads(each) for each in output.splitlines() if each.startswith('{"seconds"')]
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return [Sample(each["seconds"], each["peak_kb"] / unit) for each in lines]


def _ours(*names: str) -> list[Sample]:
    return _apart(sys.executable, Path(__file__).absolute(), "--only", *names)


def _in_passes(peer_python: str | None) -> dict[str, Sample]:
    """Return the least time of each measurement, with its memory. The peer's is called T."""
    samples: dict[str, list[Sample]] = defaultdict(list)

    def time_peer() -> None:
        if peer_python:
            script = Path(__file__).absolute().with_name("peer.py")
            samples["T"] += _apart(Path(peer_python).absolute(), script, SIDE**2, 4096)

    for number in range(PASSES):
        print(f"Pass {number + 1} of {PASSES}", file=sys.stderr, flush=True)
        time_peer()
        # In the first each has a process of its own, for its memory. Later ones share the imports.
        for names in [IN_EACH_PASS] if number else [[each] for each in IN_EACH_PASS]:
            for name, sample in zip(names, _ours(*names), strict=True):
                samples[name].append(sample)
        samples["report"].append(Sample(_command_seconds(*REPORT.split()), 0))
    time_peer()
    return {name: Sample(min(own).seconds, own[0].megabytes) for name, own in samples.items()}


def _show(what: str, ratio: float, goal: str, detail: str) -> None:
    comparison, bound = goal.split()
    is_met = ratio >= float(bound) if comparison == ">=" else ratio <= float(bound)
    print(
        f"{what:<52}{ratio:>8.2f}  {goal:<7} {'met' if is_met else 'MISSED':<7} {detail}",
        flush=True,
    )


def _start_up(*command: str) -> float:
    return _mean(
        lambda: subprocess.run(command, check=True, capture_output=True), time.perf_counter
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
    parser.add_argument("--only", nargs="+", help="take one sample of each, and print it as JSON")
    arguments = parser.parse_args()
    if arguments.only:
        for name in arguments.only:
            seconds, usage = _measure(name), resource.getrusage(resource.RUSAGE_SELF)
            print(json.dumps({"seconds": seconds, "peak_kb": usage.ru_maxrss}))
        return

    least = _in_passes(arguments.peer)
    if peer := least.get("T"):
        print(
            f"T, TileSim's time on the yardstick: {peer.seconds:.2f} s, in {peer.megabytes:.0f} MB"
        )
    else:
        print("To compare with TileSim: make bench PEER=1")

    def against_peer(what: str, seconds: float, goal: str, megabytes: float | None = None) -> None:
        detail = f"{seconds:.3g} s" + (f", {megabytes:.0f} MB" if megabytes else "")
        if peer:
            _show(f"T / {what}", peer.seconds / seconds, goal, detail)
        else:
            print(f"{what:<52}{detail}", flush=True)

    (exact, exact_mb), (fast, _), (huge, _) = least["exact"], least["fast"], least["huge"]
    against_peer("exact", exact, ">= 10", exact_mb)
    against_peer("fast", fast, ">= 200")
    _show("fast at 100 times the elements / fast", huge / fast, "<= 2", f"{huge:.3f} s")
    against_peer("written with plain range", least["plain"].seconds, ">= 5")
    against_peer("in C++, once built", least["cpp run"].seconds, ">= 5")
    against_peer("its first build", _ours("cpp build")[0].seconds, ">= 1")

    (unchecked, _), (checked, values_mb) = least["unchecked"], least["checked"]
    tenth = least["tenth"].seconds
    against_peer("with values and hazards", checked, ">= 3", values_mb)
    _show("memory with values / (tensors + 200 MB)", values_mb / (TENSORS_MB + 200), "<= 1", "")
    _show("checked / unchecked", checked / unchecked, "<= 2", f"{unchecked:.2f} s")
    _show("checked / checked at a tenth of the size", checked / tenth, "<= 12", f"{tenth:.2f} s")

    for name in AT_MODEL_SIZES:
        against_peer(name, least[name].seconds, ">= 5", least[name].megabytes)
    most_mb = max(least[name].megabytes for name in AT_MODEL_SIZES)
    _show("most memory among those / 500 MB", most_mb / 500, "<= 1", "")
    against_peer("a report with advice", least["report"].seconds, ">= 0.5")
    if arguments.profile:
        profile = str(Path(arguments.profile).absolute())
        seconds = _command_seconds("compare", profile, "--hw", arguments.profile_hw)
        against_peer("compare on a whole step", seconds, ">= 0.1")
    else:
        print("To time compare on a whole step: --profile kernel_details.csv")

    for name, goal in zip(PRODUCTS, (">= 3", ">= 1"), strict=True):
        against_peer(name, least[name].seconds, goal, least[name].megabytes)

    [(one, _)], [(two, _)] = _ours("sweep1"), _ours("sweep2")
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
