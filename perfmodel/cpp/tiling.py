"""The tiling that a launch passes to a C++ kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error, unknown, whole_number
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
        fields = {name: record[name] for name in record.dtype.names or ()}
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
    """Names for the compiler to find in it."""


def struct_for(tiling: Tiling | None, text: str, parameter: outline.Parameter | None) -> Struct:
    """Choose the struct that a tiling fills, given the kernel's preprocessed text."""
    names = [tiling.struct] if tiling and tiling.struct else outline.tiling_structs(text, parameter)
    given = tiling.fields if tiling else {}
    members = {name: outline.members(text, name) for name in names}
    outermost = {path.partition(".")[0] for path in given}
    name = next((x for x in names if outermost <= set(members[x])), names[0] if names else "")
    if name and outline.struct_body(text, name) is not None:
        is_plain = outline.struct_end(text, name) is not None
        return Struct(name, "", tuple(dict.fromkeys([*members[name] * is_plain, *sorted(given)])))
    if not given or (tiling and tiling.data and not name and outline.TILING_MARK not in text):
        return Struct(name)
    name = identifier("a struct that no header declares", name or _GENERATED)
    return Struct(name, f"struct {name} {{ {_members(given)} }};", tuple(given))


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


def packed(tiling: Tiling, defaults: bytes, fields: Mapping[str, Field]) -> bytes:
    """Return a tiling's bytes. A field that it does not name keeps its default, or else 0."""
    # A record goes by its names if they are the struct's, since NumPy pads nothing by default.
    if tiling.data is not None and not (tiling.fields and tiling.fields.keys() <= fields.keys()):
        return tiling.data
    return changed(defaults, fields, tiling.fields)


def changed(before: bytes, fields: Mapping[str, Field], values: Mapping[str, Any]) -> bytes:
    """Return a struct's bytes with new values in some of its fields."""
    data = bytearray(before)
    for name, value in values.items():
        if name not in fields:
            raise unknown("field of the tiling", name, fields)
        field = fields[name]
        given = value if isinstance(value, bytes) else _converted(field, value).tobytes()
        if len(given) > field.size:
            raise Error(
                f"the tiling's field {name} has {field.size} bytes, and is given {len(given)}. "
                "Give it fewer elements."
            )
        data[field.offset : field.offset + len(given)] = given
    return bytes(data)


def unpacked(data: bytes, fields: Mapping[str, Field]) -> dict[str, Any]:
    """Return the numbers in a struct's bytes, by field."""
    values = {}
    for name, dtype, offset, size in fields.values():
        if dtype and offset + size <= len(data):
            numbers = np.frombuffer(data[offset : offset + size], dtype.numpy).tolist()
            values[name] = numbers[0] if len(numbers) == 1 else numbers
    return values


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
