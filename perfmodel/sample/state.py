"""A snapshot of all that a kernel's Python could carry from one iteration to the next."""

from __future__ import annotations

import enum
import functools
import itertools
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..hardware.schema import Section
from ..isa.dtypes import DataType
from ..isa.operations import Operation
from ..isa.regions import Buffer
from ..record.carrier import Carrier
from ..record.recorder import Recorder
from ..record.sites import LANGUAGE_PACKAGES
from ..record.unknown import Unknown
from .index import SPAN, LoopIndex, MovingAddress

_PLAIN = frozenset({int, float, bool, str, bytes, range, type(None)})
_CONSTANT = (
    types.ModuleType,
    enum.Enum,
    DataType,
    Operation,
    Section,
    Buffer,
    Recorder,
    Unknown,
    np.ufunc,
)
_DATA = (int, float, str, list, set, deque, dict, types.FunctionType, Carrier)
"""What counts as state in an attribute of a user's class or module."""
_EMPTY_CELL = types.CellType()
_REBINDABLE: list[object] = []
"""Listed among the parts of an object that are not fixed: a list is never taken for frozen."""
_UNEQUAL = itertools.count()
_WITHOUT_STATE = frozenset({"perfmodel", "numpy", *sys.stdlib_module_names})


Reader = Callable[[Any], Iterable[Any]]


class Snapshots:
    """Takes snapshots of Python's state, remembering which objects can never change."""

    def __init__(self) -> None:
        self._frozen: dict[int, list[object]] = {}
        self._kept: list[object] = []

    def take(self) -> list[object]:
        """Flatten what the kernel's frames can reach. Equal snapshots behave alike from here."""
        tokens: list[object] = []
        seen: dict[int, object] = {}
        frame: types.FrameType | None = sys._getframe(1)  # noqa: SLF001
        while frame:
            if frame.f_globals.get("__package__") not in LANGUAGE_PACKAGES:
                self._walk(frame.f_locals.values(), tokens, seen)
                self._walk(_globals_used(frame.f_code, frame.f_globals), tokens, seen)
            frame = frame.f_back
        return tokens

    def _walk(self, values: Iterable[Any], tokens: list[object], seen: dict[int, object]) -> bool:
        """Append the tokens of some values, and return whether all are immutable throughout."""
        are_frozen, frozen = True, self._frozen
        for value in values:
            kind: type = type(value)
            if kind in _PLAIN:
                tokens.append(value)
            elif (key := id(value)) in frozen:
                tokens.append(frozen[key])
            elif kind is LoopIndex:
                drift = value.slope * value.loop.iteration
                tokens.append((int(value.value) * SPAN - drift, value.slope))
                are_frozen = False
            elif kind is MovingAddress or key in seen:
                are_frozen = False
            else:
                seen[key] = value
                read, is_frozen = _reader(kind)
                own: list[object] = [kind]
                tokens.append(own)
                if self._walk(read(value), own, seen) and is_frozen:
                    frozen[key] = own
                    self._kept.append(value)  # so that its id is not reused
                else:
                    are_frozen = False
        return are_frozen


@functools.cache
def _reader(kind: Any) -> tuple[Reader, bool]:
    """Return how to list what objects of a type hold, and whether that can never be reassigned."""
    for bases, read, is_frozen in _READERS:
        if issubclass(kind, bases):
            return read, is_frozen
    if issubclass(kind, Carrier):
        return kind.carried, kind.is_constant
    slots = [
        member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for member in vars(base).values()
        if isinstance(member, types.MemberDescriptorType)
    ]
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    if slots or kind.__dictoffset__:
        return functools.partial(_fields, slots), is_frozen
    return (lambda _: (next(_UNEQUAL),)), False  # an iterator, say, may have moved on


def _fields(slots: list[Any], value: Any) -> list[Any]:
    kind = type(value)
    fields = list(vars(value).values()) if kind.__dictoffset__ else []
    if _has_state(kind.__module__):
        fields.append(kind)
    for slot in slots:
        try:
            fields.append(slot.__get__(value))
        except AttributeError:  # not set yet
            fields.append(None)
    return fields


def _identity(value: object) -> tuple[int]:
    return (id(value),)


def _class_parts(kind: type) -> list[Any]:
    """Return a class's identity and, if it is a user's, its variables and methods."""
    attributes = [
        value
        for base in kind.__mro__
        if _has_state(base.__module__)
        for name, value in vars(base).items()
        if isinstance(value, _DATA) and not name.startswith("__")
    ]
    return [id(kind), *attributes, *([_REBINDABLE] if attributes else [])]


def _function_parts(function: types.FunctionType) -> list[Any]:
    cells = [each for each in function.__closure__ or () if each != _EMPTY_CELL]
    is_users = _has_state(function.__globals__.get("__name__"))
    return [
        id(function.__code__),
        function.__defaults__,
        *[cell.cell_contents for cell in cells],
        *_globals_used(function.__code__, function.__globals__),
        *([vars(function)] if is_users else []),
        *([_REBINDABLE] if cells or is_users else []),
    ]


_READERS: list[tuple[Any, Reader, bool]] = [
    (_CONSTANT, _identity, True),
    (type, _class_parts, True),
    ((int, float, complex, np.generic), lambda number: (repr(number),), True),
    ((tuple, frozenset), iter, True),
    ((list, set, deque), iter, False),
    ((dict, types.MappingProxyType), lambda table: (*table.keys(), *table.values()), False),
    (np.ndarray, lambda array: (hash(array.tobytes()),), False),
    (types.FunctionType, _function_parts, True),
    (types.MethodType, lambda method: (method.__func__, method.__self__), True),
    (types.BuiltinFunctionType, lambda function: (function.__name__, function.__self__), True),
    (functools.partial, lambda call: (call.func, call.args, call.keywords), True),
]


def _has_state(module: str | None) -> bool:
    return str(module).partition(".")[0] not in _WITHOUT_STATE


def _globals_used(code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
    """Return the globals that code names, and the variables that it names in their modules."""
    if not _has_state(namespace.get("__name__")):
        return []
    names = _names_in(code)
    used = [namespace[name] for name in names if name in namespace]
    modules = [each for each in used if isinstance(each, types.ModuleType)]
    return used + [
        value
        for module in modules
        if _has_state(module.__name__)
        for name in names
        if isinstance(value := vars(module).get(name), _DATA)
    ]


def _names_in(code: types.CodeType) -> tuple[str, ...]:
    """Return the names that code looks up, with those of the functions that it defines."""
    names = code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names_in(constant)
    return names
