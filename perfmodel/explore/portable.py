"""Sending an operator, with the user's code that it needs, to another process or machine."""

from __future__ import annotations

import functools
import inspect
import sys
import sysconfig
from types import ModuleType
from typing import Any

import cloudpickle

from ..errors import Error
from ..operators.declare import Operator
from ..operators.lookup import find

Portable = str | bytes
"""A built-in operator's name, or a pickled operator."""


def portable(operator: Operator) -> Portable:
    """Return an operator in a form that another process or machine can run."""
    if operator.is_built_in:
        return operator.name
    modules = [each for each in users_modules(operator) if each.__name__ != "__main__"]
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


@functools.lru_cache(maxsize=8)
def restored(kernel: Portable) -> Operator:
    """Return the operator that `portable` was given."""
    operator: Operator = find(kernel) if isinstance(kernel, str) else cloudpickle.loads(kernel)
    return operator


def users_modules(operator: Operator) -> list[ModuleType]:
    """Return the modules outside any installed package that an operator's code can reach."""
    installed = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
    found: dict[str, ModuleType] = {}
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
        file = getattr(module, "__file__", None)
        is_new = name not in found and str(name).split(".")[0] != "perfmodel"
        if module and file and is_new and not file.startswith(installed):
            found[str(name)] = module
            pending += vars(module).values()
    return list(found.values())


def captured_values(operator: Operator) -> list[Any]:
    """Return what the host side takes from the functions that enclose it."""
    return list(inspect.getclosurevars(operator.host).nonlocals.values())
