"""Launching a kernel of the corpus, and comparing what it computes with a reference."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

import perfmodel
from perfmodel import cpp
from perfmodel.cpp.kernel import CppKernel

from .building import source_of, structs_of
from .kernels import Kernel
from .packages import Package

Array = npt.NDArray[Any]


class Comparison(NamedTuple):
    computed: Array
    expected: Array
    tolerance: float = 0
    """As a share of the largest expected value."""

    @property
    def holds(self) -> bool:
        computed, expected = wide(self.computed), wide(self.expected)
        allowed = self.tolerance * np.abs(expected).max()
        is_close = np.all(np.abs(computed - expected) <= allowed)
        return computed.shape == expected.shape and bool(is_close)


class Bench:
    """Makes a case's inputs, launches its kernel, and keeps the findings."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.random = np.random.default_rng(0)
        self.workspace = np.zeros(32, np.uint8)
        self.findings: list[perfmodel.Finding] = []

    def normal(self, dtype: npt.DTypeLike, *shape: int) -> Array:
        return self.random.normal(size=shape).astype(dtype)

    def tiling(self, key: int = 0, struct: str | None = None, **fields: float) -> cpp.Tiling:
        return cpp.Tiling(fields, key, struct or structs_of(self.kernel).default)

    def launch(self, blocks: int, *arguments: Any, entry: str | None = None, **types: str) -> None:
        """`types` are further DTYPE macros. Without them, the package's own first types hold."""
        macros = dict(self.kernel.type_macros) | types
        source = replace(source_of(self.kernel), implied=tuple(macros.items()))
        chip = "ascend950pr" if self.kernel.is_3510 else "ascend910b1"
        with perfmodel.device(chip, check="warn"):
            self.findings += CppKernel(source, entry, ())[blocks](*arguments).findings


Body = Callable[[Bench], Iterator[Comparison]]


class Case(NamedTuple):
    package: Package
    stem: str
    is_3510: bool
    body: Body

    def kernel(self) -> Kernel:
        path = min(self.package.folder.rglob(f"{self.stem}.cpp"))
        return Kernel(self.package, path, self.is_3510)


def cases(package: Package, body: Body, *stems: str, is_3510: bool = False) -> list[Case]:
    """Return a case for each of some files, or for the one that has the body's name."""
    return [Case(package, each, is_3510, body) for each in stems or [body.__name__]]


def wide(values: Array) -> Array:
    return np.asarray(values).astype(np.float64)
