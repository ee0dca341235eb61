"""Sending an operator, with the user's code that it needs, to another process or machine."""

from __future__ import annotations

import functools
import inspect
import io
import linecache
import marshal
import sys
import sysconfig
from pathlib import Path
from pickle import Pickler
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from ..errors import Error
from ..operators.declare import Operator
from ..operators.lookup import find

Portable = str | bytes
"""A built-in operator's name, or a pickled operator."""

_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})


class _PicklerWithFileNames(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle may blank the file name of code, which findings and errors need."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def portable(operator: Operator) -> Portable:
    """Return an operator in a form that another process or machine can run."""
    return operator.name if operator.is_built_in else pickled(operator, _PicklerWithFileNames)


def pickled(operator: Operator, pickler: type[Pickler] = cloudpickle.Pickler) -> bytes:
    """Return an operator with the code of the user's modules in it, not only their names."""
    modules = [each for each in users_modules(operator) if each.__name__ != "__main__"]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        stream = io.BytesIO()
        pickler(stream).dump(operator)
        return stream.getvalue()
    except Exception as error:
        raise Error(
            f"{operator.name} cannot be sent to workers: {error}. Keep files and locks out of it."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@functools.lru_cache(maxsize=8)
def restored(kernel: Portable) -> Operator:
    """Return the operator that `portable` was given."""
    linecache.checkcache()  # a worker may have quoted an earlier version of the same file
    operator: Operator = find(kernel) if isinstance(kernel, str) else cloudpickle.loads(kernel)
    return operator


def users_modules(operator: Operator) -> list[ModuleType]:
    """Return the modules outside any installed package that an operator's code can reach."""
    found, seen = [], set()
    pending = [
        *vars(operator).values(),
        *captured_values(operator),
        sys.modules.get(operator.declared_in),
    ]
    while pending:
        value = pending.pop()
        name = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        )
        module = sys.modules.get(name) if isinstance(name, str) else None
        if module and name not in seen:
            seen.add(name)
            if _is_users(module):
                found.append(module)
                pending += vars(module).values()
    return found


def _is_users(module: ModuleType) -> bool:
    """Whether a module is neither ours, nor Python's, nor installed in any environment."""
    file = getattr(module, "__file__", None)
    if not file or module.__name__.partition(".")[0] == "perfmodel":
        return False
    path = Path(file)
    homes = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return _PACKAGE_FOLDERS.isdisjoint(path.parts) and not any(map(path.is_relative_to, homes))


def captured_values(operator: Operator) -> list[Any]:
    """Return what the host side takes from the functions that enclose it."""
    return list(inspect.getclosurevars(operator.host).nonlocals.values())
