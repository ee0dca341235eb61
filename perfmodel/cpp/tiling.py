"""The tiling that a launch passes to a C++ kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error, whole_number
from ..isa.dtypes import Array, DataType
from . import outline
from .source import cpp_type, expression, identifier

_GENERATED = "PerfmodelTiling"


class Tiling:
    """A kernel's tiling data: bytes, a NumPy record, or a dict of the struct's fields.

    `key` is what ``TILING_KEY_IS`` compares with. `struct` names the C++ type, where the kernel
    does not. If no header declares that type, the fields' order and NumPy types define it.
    """

    def __init__(self, data: Any = b"", key: int = 0, struct: str | None = None) -> None:
        self.key = whole_number("a tiling's key", key, 0)
        if self.key >> 64:
            raise Error(f"a tiling's key has 64 bits, and {key} does not fit.")
        self.struct = None if struct is None else expression("a tiling's struct", struct)
        self.fields: dict[str, Any] = {}
        """By name; those of a nested struct as ``outer.inner``."""
        self.data: bytes | None = None
        if isinstance(data, Mapping):
            self.fields = dict(_flattened(data))
        elif isinstance(data, bytes | bytearray | memoryview | np.ndarray | np.void):
            self.data = bytes(data) if isinstance(data, bytes | bytearray) else data.tobytes()
            if isinstance(data, np.ndarray | np.void) and data.dtype.names and data.size == 1:
                self.fields = dict(_flattened(data))
        else:
            raise Error(
                f"a tiling is bytes, a NumPy record or a dict of fields, not {type(data).__name__}."
            )

    def __repr__(self) -> str:
        return f"Tiling({self.fields or self.data!r}, key={self.key}, struct={self.struct!r})"


def _flattened(fields: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(fields, Mapping):
        record = np.asarray(fields).reshape(())[()]
        fields = {name: record[name] for name in record.dtype.names}
    for name, value in fields.items():
        parts = name.split(".") if isinstance(name, str) else [name]
        path = prefix + ".".join(identifier("a tiling's field", part) for part in parts)
        if isinstance(value, Mapping) or (isinstance(value, np.void) and value.dtype.names):
            yield from _flattened(value, f"{path}.")
        else:
            yield path, value


class Struct(NamedTuple):
    """What a build must know of a tiling. Its values are no part of that."""

    name: str = ""
    declaration: str = ""
    """Where the kernel's own files have none."""
    fields: tuple[str, ...] = ()
    """Those to be filled in by name."""


def struct_for(tiling: Tiling | None, text: str, parameter: outline.Parameter | None) -> Struct:
    """Choose the struct that a tiling fills, given the kernel's preprocessed text."""
    names = [tiling.struct] if tiling and tiling.struct else outline.tiling_structs(text, parameter)
    if not tiling or (tiling.data is not None and not tiling.fields):
        return Struct(names[0] if names else "")
    bodies = {name: outline.struct_body(text, name) for name in names}
    outermost = {path.partition(".")[0] for path in tiling.fields}
    for name, body in bodies.items():
        if body and outermost <= set(re.findall(r"\w+", body)):
            return Struct(name, "", tuple(tiling.fields))
    name = names[0] if names else _GENERATED
    if bodies.get(name) is not None:  # a record's names need not be the struct's, but a dict's must
        return Struct(name, "", tuple(tiling.fields) if tiling.data is None else ())
    if not names and tiling.data is not None and outline.TILING_MARK not in text:
        return Struct()
    identifier("a struct that no header declares", name)
    return Struct(name, f"struct {name} {{ {_members(tiling.fields)} }};", tuple(tiling.fields))


def _members(fields: Mapping[str, Any]) -> str:
    members = []
    for name in dict.fromkeys(path.partition(".")[0] for path in fields):
        value = fields.get(name)
        if value is None:
            inner = {x.partition(".")[2]: y for x, y in fields.items() if x.startswith(f"{name}.")}
            members.append(f"struct {{ {_members(inner)} }} {name};")
        elif isinstance(value, np.ndarray | np.generic):
            lengths = "".join(f"[{length}]" for length in value.shape)
            members.append(f"{cpp_type(value.dtype).name} {name}{lengths};")
        else:
            raise Error(
                f"no header declares the tiling's struct, so the field {name} needs a type. Write "
                f"np.uint32({value!r}) or the like, or name the kernel's own type with struct=."
            )
    return " ".join(members)


class Field(NamedTuple):
    """Where the compiler has put a field."""

    name: str
    dtype: DataType | None
    """None for a struct, which is given as bytes or field by field."""
    offset: int
    size: int


def packed(tiling: Tiling, defaults: bytes, fields: list[Field]) -> bytes:
    """Return a tiling's bytes. A field that it does not name keeps its default, or else 0."""
    if not fields and tiling.data is not None:
        return tiling.data
    data = bytearray(defaults)
    for field in fields:
        value = tiling.fields[field.name]
        given = value if isinstance(value, bytes) else _converted(field, value).tobytes()
        if len(given) > field.size:
            raise Error(
                f"the tiling's field {field.name} has {field.size} bytes, and is given "
                f"{len(given)}. Give it fewer elements."
            )
        data[field.offset : field.offset + len(given)] = given
    return bytes(data)


def _converted(field: Field, value: Any) -> Array:
    if field.dtype is None:
        raise Error(f"the tiling's field {field.name} is a struct. Give it a dict, or bytes.")
    return exactly(f"the tiling's field {field.name}", value, field.dtype)


def exactly(what: str, value: Any, dtype: DataType) -> Array:
    """Convert numbers to a type. Floats are rounded, but an integer type must hold them."""
    try:
        given = np.asarray(value)
        with np.errstate(all="ignore"):
            converted = given.astype(dtype.numpy)
        if given.dtype.kind not in "OSU" and (
            dtype.is_float() or converted.tolist() == given.tolist()
        ):
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    raise Error(f"{what} is {dtype}, which cannot hold {value!r}. Give it a number that fits.")
