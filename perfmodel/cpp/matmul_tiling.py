"""The other end of `host/matmul_tiling.h`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..asc.adv.matmul.tiling import FIELDS, TCubeTiling
from ..asc.lib.host import MultiCoreMatmulTiling, PlatformAscendC
from ..operators.declare import Target
from .replay import member


def fields_of(data: bytes) -> dict[str, int]:
    """Return the fields of a C++ TCubeTiling, or none for no bytes."""
    return dict(zip(FIELDS, np.frombuffer(data, np.int32).tolist(), strict=False))


class Tilers:
    """The tiling objects that a program's host code has made, by number."""

    target: Target

    @functools.cached_property
    def _tilers(self) -> list[MultiCoreMatmulTiling]:
        return []

    def on_tiler(self) -> int:
        self._tilers.append(MultiCoreMatmulTiling(PlatformAscendC(self.target.chip)))
        return len(self._tilers) - 1

    def on_tiler_call(self, number: int, method: str, *arguments: int) -> Any:
        return member(self._tilers[number], method)(*arguments) or 0

    def on_tiler_result(self, number: int) -> bytes:
        tiling = TCubeTiling()
        self._tilers[number].get_tiling(tiling)
        return np.array([int(getattr(tiling, each)) for each in FIELDS], np.int32).tobytes()
