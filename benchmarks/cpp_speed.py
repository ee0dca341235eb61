"""The yardstick in C++, timing only: its first build, and a run once it is built.

Times are the processor's, and include the compiler and the processes of the blocks.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).parents[1] / "tests" / "cpp" / "sources" / "add.cpp"
_CORES, _TILE = 48, 4096


def _clock() -> float:
    return sum(os.times()[:4])


def measure(name: str, shape: tuple[int, int], mean: Callable[..., float]) -> float:
    """Return the seconds of ``cpp build``, which starts from an empty cache, or of ``cpp run``."""
    import perfmodel
    from perfmodel import cpp

    def run(run_shape: tuple[int, int]) -> None:
        kernel = cpp.load(SOURCE)

        @perfmodel.operator()
        def add(target: Any, x: Any, y: Any) -> perfmodel.Launch:
            share = -(-x.size // _TILE // _CORES) * _TILE
            tiling = cpp.Tiling({"length": x.size, "share": share, "tile": _TILE})
            return perfmodel.Launch(kernel, _CORES, [x], [tiling])

        perfmodel.run(add, shapes=[run_shape], hw="ascend910b1", timing_only=True)

    with tempfile.TemporaryDirectory() as cache:
        os.environ["PERFMODEL_CACHE"] = cache
        start = _clock()
        run((1, _TILE))
        return _clock() - start if name == "cpp build" else mean(lambda: run(shape), _clock)
