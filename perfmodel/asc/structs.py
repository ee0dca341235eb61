"""Records of a kernel's own, in which a host passes its tiling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import unknown
from ..isa.dtypes import DataType
from ..record.scalars import DeviceFloat, DeviceInt


@dataclass(frozen=True)
class Field:
    """A number in a `Struct`."""

    dtype: DataType
    default: Any = 0
    name: str | None = None
    enum: Any = None

    def convert(self, value: Any) -> Any:
        return DeviceFloat(value) if self.dtype.is_float() else DeviceInt(value).cast(self.dtype)


@dataclass(frozen=True)
class StructField:
    """A `Struct` inside another."""

    struct_cls: type[Struct]
    default: Struct | None = None
    name: str | None = None

    def convert(self, value: Any) -> Any:
        return self.struct_cls() if value is None else value


class Struct:
    """A tiling record: subclass it with `Field` attributes, and pass an instance to the kernel."""

    def __init__(self, **values: Any) -> None:
        members = {name: getattr(type(self), name) for name in dir(type(self))}
        fields = {
            name: each for name, each in members.items() if isinstance(each, Field | StructField)
        }
        if strays := sorted(values.keys() - fields.keys()):
            raise unknown(f"field of {type(self).__name__}", strays[0], fields)
        for name, field in fields.items():
            setattr(self, name, field.convert(values.get(name, field.default)))
