"""A snapshot of all that a kernel could carry from one iteration to the next."""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections import deque
from typing import Any

import numpy as np

from ..hardware.schema import Section
from ..isa.dtypes import DataType
from ..isa.operations import Operation
from ..isa.regions import Buffer
from ..record.core import Core
from ..record.scalars import Unknown
from .index import SPAN, LoopIndex, MovingAddress

_PLAIN = frozenset({int, float, bool, str, bytes, range, type(None)})
_CONSTANT = (
    type,
    types.ModuleType,
    enum.Enum,
    DataType,
    Operation,
    Section,
    Buffer,
    Core,
    Unknown,
    np.ufunc,
)
_OWN_PACKAGES = ("perfmodel.asc", "perfmodel.record", "perfmodel.fast")
_WITHOUT_STATE = frozenset({"perfmodel", "numpy", *sys.stdlib_module_names})


def core_state(core: Core) -> object:
    """Return the state that the kernel language keeps. Cheap, so it is compared first."""
    return (
        [queue.state() for queue in core.queues],
        {key: len(pending) for key, pending in core.flags.items() if pending},
        {key: len(held) for key, held in core.locks.items() if held},
        list(core.ordering.blocked),
        (core.atomic, core.mask, core.counter_mode, len(core.ub.buffers)),
    )


class Snapshots:
    """Takes snapshots of Python's state, remembering which objects can never change."""

    def __init__(self) -> None:
        self._frozen: dict[int, tuple[object, list[object]]] = {}

    def take(self) -> list[object]:
        """Flatten what the kernel's frames can reach. Equal snapshots behave alike from here."""
        tokens: list[object] = []
        seen: set[int] = set()
        frame: types.FrameType | None = sys._getframe(1)
        while frame:
            if frame.f_globals.get("__package__") not in _OWN_PACKAGES:
                for value in (
                    *frame.f_locals.values(),
                    *_globals_used(frame.f_code, frame.f_globals),
                ):
                    self._walk(value, tokens, seen)
            frame = frame.f_back
        return tokens

    def _walk(self, value: Any, tokens: list[object], seen: set[int]) -> bool:
        """Append a value's tokens, and return whether it is immutable throughout."""
        kind = type(value)
        if kind in _PLAIN:
            tokens.append(value)
            return True
        if id(value) in self._frozen:
            tokens.append(self._frozen[id(value)][1])
            return True
        if kind is LoopIndex:
            tokens.append(
                (int(value.value) * SPAN - value.slope * value.loop.iteration, value.slope)
            )
            return False
        if kind is MovingAddress:
            tokens.append(kind)
            return False
        if id(value) in seen:
            return False
        parts, is_frozen = _parts(value)
        own: list[object] = [kind]
        if parts is None:
            own.append(_opaque(value))
        else:
            seen.add(id(value))
            for part in parts:
                is_frozen &= self._walk(part, own, seen)
        if is_frozen:
            self._frozen[id(value)] = value, own  # holding it keeps its id from being reused
        tokens.append(own)
        return is_frozen


def _parts(value: Any) -> tuple[list[Any] | None, bool]:
    """Return what a value holds, or None if that is hidden, and whether it can be reassigned."""
    if isinstance(value, (*_CONSTANT, int, float, np.generic, types.BuiltinFunctionType)):
        owner = (
            getattr(value, "__self__", None)
            if isinstance(value, types.BuiltinFunctionType)
            else None
        )
        return (None, True) if isinstance(owner, types.ModuleType | None) else ([owner], True)
    if isinstance(value, tuple | frozenset):
        return list(value), True
    if isinstance(value, list | set | deque):
        return list(value), False
    if isinstance(value, dict | types.MappingProxyType):
        return [*value.keys(), *value.values()], False
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        reached = [*cells, *_globals_used(value.__code__, value.__globals__)]
        return [id(value.__code__), *reached, *(value.__defaults__ or ())], not reached
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__], True
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords], True
    if type(value).__module__.startswith("perfmodel.asc"):
        if hasattr(value, "_core"):  # queues and pipes are part of the core's state
            return [id(value)], False
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__], True
    kind: type = type(value)
    slots = [name for name in _slots(kind) if name != "_lease"]
    if not slots and not hasattr(value, "__dict__"):
        return None, False
    fields = [object.__getattribute__(value, name) for name in slots if _has(value, name)]
    is_frozen = getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False)
    return [*fields, *getattr(value, "__dict__", {}).values()], is_frozen


def _has(value: object, slot: str) -> bool:
    try:
        object.__getattribute__(value, slot)
    except AttributeError:
        return False
    return True


def _opaque(value: Any) -> object:
    if isinstance(value, _CONSTANT):
        return id(value)
    if isinstance(value, int | float | np.generic | types.BuiltinFunctionType):
        return value
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    return object()  # an iterator, say, may have moved on: equal to nothing


@functools.cache
def _slots(kind: type) -> tuple[str, ...]:
    return tuple(name for base in kind.__mro__ for name in getattr(base, "__slots__", ()))


def _globals_used(code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
    if str(namespace.get("__name__")).split(".")[0] in _WITHOUT_STATE:
        return []
    return [namespace[name] for name in code.co_names if name in namespace]
