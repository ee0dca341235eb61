"""A launch's arguments, as the bytes that a C++ entry receives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..asc import GlobalAddress
from ..asc.lists import ListAddress
from ..errors import Error
from ..hardware.kinds import GM
from ..isa.dtypes import Array
from ..isa.regions import Buffer, Memory
from ..launch.layout import Layout
from . import windows
from .build import Build, ParameterType
from .replay import Memories
from .tiling import Tiling, exactly, packed
from .wire import element_type

_POINTER_BYTES = 8


class Arguments:
    """Checks each value against its parameter, and gives each array a window."""

    def __init__(self, build: Build, values: dict[str, Any], layout: Layout) -> None:
        self._build, self._has_values = build, not layout.options.timing_only
        self.buffers = list(layout.buffers)
        self.inputs: dict[Buffer, Callable[[], Array]] = layout.inputs()
        self._windows: dict[int, Buffer] = {}
        self._constants: dict[int, bytes] = {}
        self.memories = Memories(self._windows, self._constants)
        self.key = 0
        self.workspace = 0
        if len(values) != len(build.parameters) or len(values) >= windows.COUNT:
            raise Error(
                f"the entry has {len(build.parameters)} parameters on this chip, and is given "
                f"{len(values)} arguments."
            )
        self.data = [
            self._bytes_of(position + 1, name, value, parameter)
            for position, ((name, value), parameter) in enumerate(
                zip(values.items(), build.parameters, strict=True)
            )
        ]

    def _bytes_of(self, window: int, name: str, value: Any, parameter: ParameterType) -> bytes:
        if isinstance(value, Tiling):
            self.key = value.key
            value = packed(value, self._build.defaults, self._build.fields)
        if parameter.kind == "pointer":
            pointer = self._pointer(window, name, value)
            if "workspace" in name.lower():
                self.workspace = self.workspace or pointer
            return pointer.to_bytes(_POINTER_BYTES, "little")
        if parameter.kind == "struct":
            if not isinstance(value, bytes) or len(value) != parameter.size:
                given = f"{len(value)} bytes" if isinstance(value, bytes) else _described(value)
                raise Error(
                    f"{name} is a struct of {parameter.size} bytes, and is given {given}. Pass "
                    "a cpp.Tiling of its fields."
                )
            return value
        if not isinstance(value, int | float | np.generic):
            raise Error(f"{name} takes a number, and is given {_described(value)}.")
        return exactly(f"the parameter {name}", value, element_type(parameter.kind)).tobytes()

    def _pointer(self, window: int, name: str, value: Any) -> int:
        if value is None:
            return 0
        if isinstance(value, ListAddress):
            self._windows[window] = self._holding(name, self._table_of(value))
        elif isinstance(value, GlobalAddress):
            self._windows[window] = value.buffer
        elif isinstance(value, bytes):
            self._windows[window], self._constants[window] = self._holding(name, value), value
        elif isinstance(value, np.ndarray):  # among the further arguments of an operator's Launch
            self._windows[window] = self._holding(name, value.tobytes())
        else:
            raise Error(
                f"{name} is a pointer, and is given {_described(value)}. Pass an array, a "
                "cpp.Tiling, or None."
            )
        return windows.origin(window)

    def _table_of(self, listed: ListAddress) -> bytes:
        """Return the words that describe a list of tensors, with pointers that a kernel can use."""
        first = max(len(self._build.parameters), *self._windows, 0) + 1
        numbers = range(first, first + len(listed.members))
        if numbers.stop > windows.COUNT:
            raise Error(f"a C++ launch takes {windows.COUNT - 1} arrays at most. Split the list.")
        self._windows.update(zip(numbers, [each.buffer for each in listed.members], strict=True))
        table = listed.table.copy()
        table[-len(numbers) :] = [windows.origin(each) for each in numbers]
        return table.tobytes()

    def _holding(self, name: str, contents: bytes) -> Buffer:
        data = np.frombuffer(contents, np.uint8)
        memory = Memory(GM, len(contents), data.copy() if self._has_values else None)
        buffer = Buffer(name, memory, 0, len(contents))
        self.buffers.append(buffer)
        self.inputs[buffer] = functools.partial(np.asarray, data)
        return buffer


def _described(value: Any) -> str:
    return "an array" if isinstance(value, GlobalAddress | np.ndarray) else repr(value)
