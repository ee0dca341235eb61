"""Digests of all that decides a point's outcome, so that a saved row is reused only if valid."""

from __future__ import annotations

import functools
import hashlib
import importlib
import re
from collections.abc import Sequence
from pathlib import Path

from ..asc.kernel import Kernel
from ..isa.dtypes import Array
from ..operators.declare import LIBRARY, Operator
from ..version import __version__
from .points import Point
from .portable import captured_values, pickled, users_modules

_CODE = (".py", ".h", ".cpp")


def identities(operator: Operator, inputs: Sequence[Array], points: Sequence[Point]) -> list[str]:
    """Return a digest for each of the points that run `operator` on `inputs`."""
    shared = _kernel_identity(operator) + _inputs_identity(inputs)
    # Points share their chips, and a chip is slow to serialise.
    chips = {id(point.settings["hw"]): point.settings["hw"] for point in points}
    digests = {
        key: _digest(chip.model_dump_json(exclude={"provenance"})) for key, chip in chips.items()
    }
    # The letter keeps a spreadsheet from taking a digest for a number.
    return [
        "p" + _digest(shared, digests[id(point.settings["hw"])], _arguments(point))
        for point in points
    ]


def _arguments(point: Point) -> str:
    settings = sorted((name, repr(value)) for name, value in point.settings.items() if name != "hw")
    return repr((point.shapes, point.dtype, point.seed, settings))


def _kernel_identity(operator: Operator) -> str:
    """Return a digest that changes with the model's code and with the kernel's."""
    if operator.is_built_in:
        return _digest(_model_identity(), operator.name)
    modules = users_modules(operator)
    files = sorted(Path(str(module.__file__)) for module in modules)
    if not files or not all(file.is_file() for file in files):  # typed into a notebook, say
        return _digest(_model_identity(), pickled(operator))
    # Constants are named as well as the text, since a module may have computed or imported them.
    # A C++ kernel's repr changes with its own files.
    constants = sorted(
        repr((name, value))
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, int | float | str | Kernel) and not name.startswith("__")
    )
    values = re.sub(r" at 0x\w+", "", repr((constants, captured_values(operator))))
    return _digest(_model_identity(), operator.name, values, *(file.read_bytes() for file in files))


@functools.cache
def _model_identity() -> str:
    roots = {Path(importlib.import_module(name).__path__[0]) for name in ("perfmodel", LIBRARY)}
    files = sorted({file for root in roots for file in root.rglob("*") if file.suffix in _CODE})
    return _digest(__version__, *(file.read_bytes() for file in files))


def _inputs_identity(inputs: Sequence[Array]) -> str:
    return _digest(
        *(_digest(repr((each.shape, each.strides, each.dtype)), each.tobytes()) for each in inputs)
    )


def _digest(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:20]
