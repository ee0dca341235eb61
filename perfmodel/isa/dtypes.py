"""Element types."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..errors import unknown

Array = NDArray[Any]

_BY_NAME: dict[str, DataType] = {}


class DataType:
    """An element type. There is one instance of each, so identity is equality."""

    __slots__ = ("bits", "itemsize", "kind", "name", "numpy")

    def __new__(cls, name: str, kind: str = "", *_: Any, **__: Any) -> DataType:
        """Given a name alone, as pyasc allows, return the type that exists."""
        return super().__new__(cls) if kind else as_dtype(name)

    def __init__(self, name: str, kind: str = "", storage: Any = None, bits: int = 0) -> None:
        if not kind:
            return
        self.name = name
        self.kind = kind
        self.numpy: np.dtype[Any] = np.dtype(storage or name)
        self.itemsize = self.numpy.itemsize
        self.bits = bits or 8 * self.itemsize
        _BY_NAME[name] = self

    def sizeof(self) -> int:
        """Return the bytes in one element."""
        return self.itemsize

    def scalar(self, value: Any) -> Any:
        """Round a number to this type; integers wrap."""
        if self.is_int():
            return np.uint64(int(value) % 2**64).astype(self.numpy)
        return np.asarray(value).astype(self.numpy)[()]

    def is_float(self) -> bool:
        return self.kind == "float"

    def is_int(self) -> bool:
        return self.kind in ("signed", "unsigned")

    def is_signed(self) -> bool:
        return self.kind == "signed"

    def is_unsigned(self) -> bool:
        return self.kind == "unsigned"

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


bool_ = DataType("bool", "bool")
int8, int16, int32, int64 = (DataType(f"int{bits}", "signed") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (DataType(f"uint{bits}", "unsigned") for bits in (8, 16, 32, 64))
float16, float32, float64 = (DataType(f"float{bits}", "float") for bits in (16, 32, 64))
bfloat16 = DataType("bfloat16", "float", ml_dtypes.bfloat16)
float8_e4m3fn = DataType("float8_e4m3fn", "float", ml_dtypes.float8_e4m3fn)
float8_e5m2 = DataType("float8_e5m2", "float", ml_dtypes.float8_e5m2)
complex64, complex128 = (DataType(f"complex{bits}", "complex") for bits in (64, 128))
# NumPy has no arithmetic for these two, so they can be moved but not computed with.
hifloat8 = DataType("hifloat8", "opaque", np.uint8)
complex32 = DataType("complex32", "opaque", np.uint32)
int4b_t = DataType("int4b_t", "opaque", np.uint8, bits=4)
"""Two to a byte. As in Ascend C its `sizeof` is 1, and regions hold its bytes."""

bit = DataType("bit", "bool", np.bool_)
"""A lane of a comparison mask: eight to a byte in UB. No tensor has this type."""
del _BY_NAME["bit"]

_ALIASES = {
    "half": float16,
    "fp16": float16,
    "f16": float16,
    "bf16": bfloat16,
    "float": float32,
    "fp32": float32,
    "f32": float32,
    "double": float64,
}


def _named(name: str) -> DataType:
    return bit if name == bit.name else _BY_NAME[name]


@functools.lru_cache(maxsize=256)
def _numpy_name(dtype: np.dtype[Any]) -> str:
    """NumPy works a name out anew each time, in Python, and every cast asks for one."""
    return dtype.name


def as_dtype(value: Any) -> DataType:
    """Return the type named by a string, or by a NumPy or torch dtype."""
    if isinstance(value, DataType):
        return value
    is_numpy = isinstance(value, (np.dtype, type))
    name = _numpy_name(np.dtype(value)) if is_numpy else str(value).lower().removeprefix("torch.")
    found = _BY_NAME.get(name) or _ALIASES.get(name)
    if found is None:
        raise unknown("dtype", name, _BY_NAME)
    return found
