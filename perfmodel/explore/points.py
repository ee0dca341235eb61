"""One point of a sweep, and the row that it becomes whatever happens to it."""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from .. import __version__
from ..errors import Error, HazardError
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..operators.declare import LIBRARY, Operator
from ..operators.lookup import find
from ..operators.request import Request, Shapes
from ..operators.run import run_request
from ..result import Result

Row = dict[str, Any]


@dataclass(frozen=True)
class Point:
    """Everything that a worker needs, with no reference to the caller's files."""

    kernel: str | bytes
    """A built-in operator's name, or a pickled operator."""
    inputs: tuple[Array, ...]
    shapes: Shapes | None
    dtype: Any
    settings: dict[str, Any]
    seed: int = 0


def evaluate(point: Point) -> Row:
    """Run a point. Its status is ``ok``, ``wrong``, ``hazard``, ``infeasible`` or ``crashed``."""
    try:
        request = Request.of(
            _operator(point.kernel), point.inputs, point.shapes, point.dtype, point.settings
        )
        result = run_request(request, point.seed)
        row = (
            {
                "status": "ok",
                "reason": "",
            }
            | verified(result)
            | result.summary
        )
        hazards = [each for each in result.findings if not each.is_warning]
        if hazards:
            return row | {"status": "hazard", "reason": _one_line(hazards[0])}
        return (
            row | {"status": "wrong", "reason": _one_line(result.mismatch)}
            if result.mismatch
            else row
        )
    except HazardError as error:
        is_too_large = error.findings[-1].kind == "ub_overflow"
        return failure("infeasible" if is_too_large else "hazard", error)
    except Error as error:
        is_refusal = isinstance(error.__cause__, Error | None)
        return failure("infeasible" if is_refusal else "crashed", error)
    except (Exception, SystemExit) as error:  # one bad point must not end a sweep
        return failure("crashed", f"{type(error).__name__}: {error}")


def verified(result: Result) -> Row:
    """Return the ``correct`` cell, which only a run that compared values has."""
    return {} if result.correct is None else {"correct": result.correct}


def failure(status: str, reason: object) -> Row:
    return {"status": status, "reason": _one_line(reason)}


def _one_line(reason: object) -> str:
    return re.sub(r"\s*\n\s*", " | ", str(reason))


@functools.lru_cache(maxsize=8)
def _operator(kernel: str | bytes) -> Operator:
    operator: Operator = find(kernel) if isinstance(kernel, str) else cloudpickle.loads(kernel)
    return operator


def portable(operator: Operator) -> str | bytes:
    """Return an operator in a form that another process or machine can run."""
    if operator.is_built_in:
        return operator.name
    modules = [each for each in _users_modules(operator) if each.__name__ != "__main__"]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(operator))
    except Exception as error:
        raise Error(
            f"{operator.name} cannot be sent to workers: {error}. Keep files and locks out of it."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules(operator: Operator) -> list[ModuleType]:
    """Return the modules outside any installed package that an operator's code can reach."""
    installed = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
    found: dict[str, ModuleType] = {}
    pending = [*vars(operator).values(), *_closure(operator), sys.modules.get(operator.declared_in)]
    while pending:
        value = pending.pop()
        name = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        )
        module = sys.modules.get(name) if isinstance(name, str) else None
        file = getattr(module, "__file__", None)
        is_new = name not in found and str(name).split(".")[0] != "perfmodel"
        if module and file and is_new and not file.startswith(installed):
            found[str(name)] = module
            pending += vars(module).values()
    return list(found.values())


def _closure(operator: Operator) -> list[Any]:
    return list(inspect.getclosurevars(operator.host).nonlocals.values())


def kernel_identity(operator: Operator) -> str:
    """Return a digest that changes with the model's code and with the kernel's."""
    if operator.is_built_in:
        return _digest(_model_identity(), operator.name)
    files = sorted(Path(str(module.__file__)) for module in _users_modules(operator))
    if not files or not all(file.is_file() for file in files):  # typed into a notebook, say
        return _digest(_model_identity(), portable(operator))
    # Constants are named as well as the text, since a module may have computed or imported them.
    constants = [
        (name, value)
        for module in _users_modules(operator)
        for name, value in vars(module).items()
        if isinstance(value, int | float | str) and not name.startswith("__")
    ]
    captured = re.sub(r" at 0x\w+", "", repr((sorted(map(repr, constants)), _closure(operator))))
    return _digest(
        _model_identity(), operator.name, captured, *(file.read_bytes() for file in files)
    )


@functools.cache
def _model_identity() -> str:
    roots = {Path(importlib.import_module(name).__path__[0]) for name in ("perfmodel", LIBRARY)}
    files = sorted({file for root in roots for file in root.rglob("*.py")})
    return _digest(__version__, *(file.read_bytes() for file in files))


def point_identity(kernel: str, point: Point, chips: dict[int, str]) -> str:
    """Return what a saved row must match to be reused. `chips` remembers digests by identity."""
    chip: Chip = point.settings["hw"]
    if id(chip) not in chips:
        chips[id(chip)] = _digest(chip.model_dump_json(exclude={"provenance"}))
    settings = sorted((name, repr(value)) for name, value in point.settings.items() if name != "hw")
    return "p" + _digest(
        kernel, chips[id(chip)], repr((point.shapes, point.dtype, point.seed, settings))
    )


def inputs_identity(inputs: tuple[Array, ...]) -> str:
    return _digest(
        *(
            part
            for each in inputs
            for part in (repr((each.shape, each.strides, each.dtype)), each.tobytes())
        )
    )


def _digest(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:20]
