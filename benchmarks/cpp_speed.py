"""The yardstick in C++, timing only: its first build, and a run once it is built.

Times are the processor's, and include the compiler and the processes of the blocks.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).parents[1] / "tests" / "cpp" / "sources" / "add.cpp"
_CORES, _TILE = 48, 4096


def _clock() -> float:
    return sum(os.times()[:4])


def measure(name: str, shape: tuple[int, int]) -> float:
    """Return the seconds of ``cpp build``, which starts from an empty cache, or of ``cpp run``."""
    import perfmodel
    from perfmodel import cpp

    def seconds_of(run_shape: tuple[int, int]) -> float:
        start = _clock()
        kernel = cpp.load(SOURCE)

        @perfmodel.operator()
        def add(target: Any, x: Any, y: Any) -> perfmodel.Launch:
            share = -(-x.size // _TILE // _CORES) * _TILE
            tiling = cpp.Tiling({"length": x.size, "share": share, "tile": _TILE})
            return perfmodel.Launch(kernel, _CORES, [x], [tiling])

        perfmodel.run(add, shapes=[run_shape], hw="ascend910b1", timing_only=True)
        return _clock() - start

    with tempfile.TemporaryDirectory() as cache:
        os.environ["PERFMODEL_CACHE"] = cache
        built = seconds_of((1, _TILE))
        return built if name == "cpp build" else min(seconds_of(shape) for _ in range(3))
