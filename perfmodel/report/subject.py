"""What a table of runs is of, in words: its kernels, their types and shapes, and its chips."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import pandas as pd

from ..digits import counted
from ..operators.lookup import library
from .style import shortened

_TENSOR = re.compile(r"(\w+)\[([\d, ]*)\]")
_MOST_NAMED = 3
_LONGEST_NAMES = 48
_FAMILIES = {
    "aicpu": "AI CPU",
    "attention": "matrix products",
    "expr": "activations",
    "llm": "language models",
    "foreach": "arithmetic",
    "matmul": "matrix products",
    "quant_matmul": "matrix products",
    "reduce": "reductions",
    "strided": "strided copies",
}


def subject_of(runs: pd.DataFrame) -> str:
    """Return text such as ``matmul, float16 512x64 and 64x512, on ascend910b1``."""
    kernels = _some(runs["kernel"].astype(str), "kernel")
    inputs = runs["inputs"].dropna().astype(str) if "inputs" in runs else pd.Series()
    chips = _some(runs["chip"].astype(str), "chip")
    if inputs.nunique() > 1:
        return f"{kernels}, {_range_of(inputs)}, on {chips}"
    tensors = "".join(map(tensors_text, inputs[:1]))
    return f"{kernels}, {tensors}, on {chips}" if tensors else f"{kernels} on {chips}"


def tensors_text(inputs: object) -> str:
    """Shorten a cell of the column `inputs`, naming each type and each of its shapes once."""
    shapes: dict[str, list[str]] = {}
    for dtype, shape in dict.fromkeys(_tensors(inputs)):
        shapes.setdefault(dtype, []).append(_shape_text(shape))
    return ", ".join(f"{dtype} {' and '.join(own)}" for dtype, own in shapes.items())


def family_of(kernel: str) -> str:
    """Return the part of the library that declares a kernel. Any other is a family of its own."""
    operator = library().get(kernel)
    if operator is None:
        return kernel
    package, *modules = operator.declared_in.split(".")[2:]
    name = modules[0] if package == "elementwise" else package
    return _FAMILIES.get(name, name.replace("_", " "))


def _tensors(inputs: object) -> list[tuple[str, tuple[int, ...]]]:
    found = _TENSOR.findall(str(inputs))
    return [(dtype, tuple(map(int, re.findall(r"\d+", sizes)))) for dtype, sizes in found]


def _shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) if len(shape) > 1 else str(list(shape))


def _range_of(inputs: pd.Series) -> str:
    """Describe runs on different tensors by the largest of each: commonest types first."""
    largest = [max(own, key=lambda x: math.prod(x[1])) for own in map(_tensors, inputs) if own]
    if not largest:
        return "no tensors"
    types = _some(pd.Series([dtype for dtype, _ in largest]).value_counts().index, "type", 5)
    shapes = pd.Series([_shape_text(shape) for _, shape in largest]).value_counts()
    if len(shapes) == 1:
        return f"{types} {shapes.index[0]}"
    if shapes.iloc[0] > shapes.sum() * 2 / 3:
        return f"{types}, mostly {shapes.index[0]}"
    least, *_, most = sorted((shape for _, shape in largest), key=math.prod)
    return f"{types}, from {_shape_text(least)} to {_shape_text(most)}"


def _some(names: Iterable[str], noun: str, most: int = _MOST_NAMED) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        return counted(len(distinct), noun)
    return shortened(", ".join(distinct), _LONGEST_NAMES)
