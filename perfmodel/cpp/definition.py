"""What an operator's folder holds, and what its definition says of its arguments."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from ..isa.dtypes import DataType, as_dtype
from .source import TYPES, read

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_DECLARATION = re.compile(r'(?<![.\w])(Input|Output|Attr)\s*\(\s*"(\w+)"\s*\)([^;]*);')
_TYPE_LIST = re.compile(r"\.DataType\s*\(\s*\{([^}]*)\}")
_DEFAULT = re.compile(r"\.(Float|Int|Bool|String|ListInt|ListFloat)\s*\((.*)\)", re.DOTALL)
_HOST_FIELD = re.compile(r"TILING_DATA_FIELD_DEF\s*\([^,()]+,\s*(\w+)\s*\)")
_SETTING = re.compile(
    r"(?:#\s*define\s+|\bconst(?:expr)?\s[\w: ]*\b)([A-Z][A-Z\d_]+)\s*=?\s*\d+[uUlL]*\s*(?:;|$)",
    re.M,
)
_VENDOR_TYPES = {"FLOAT": "float32", "BF16": "bfloat16", "DOUBLE": "float64"}
_ARCHITECTURE_FOLDERS = {False: ("arch22", "arch32", "ascend910b"), True: ("arch35",)}


class Operand(NamedTuple):
    name: str
    types: tuple[DataType | None, ...] = ()
    """Its type in each combination that the operator accepts."""
    starts_as_zeros: bool = False


@dataclass(frozen=True)
class Definition:
    inputs: list[Operand]
    outputs: list[Operand]
    attributes: dict[str, Any]
    """In order, each with its default, or None if it has none that is a plain value."""

    def output_type(self, position: int, inputs: list[DataType]) -> DataType:
        """Return the type that goes with the inputs' types, and else that of the first input."""
        for row, dtype in enumerate(self.outputs[position].types):
            listed = [each.types[row : row + 1] for each in self.inputs]
            if dtype and all(x in ((), (y,)) for x, y in zip(listed, inputs, strict=True)):
                return dtype
        return inputs[0] if inputs else as_dtype("float32")


def code_of(path: Path) -> str:
    """Return a file's text without its comments."""
    return _COMMENT.sub(lambda match: match[1] or " ", read(path))


@dataclass(frozen=True)
class Folder:
    """An operator's ``op_kernel`` and ``op_host``."""

    path: Path

    def __post_init__(self) -> None:
        for part in ("op_kernel", "op_host"):
            if not (self.path / part).is_dir():
                raise Error(
                    f"{self.path} is no operator's folder: it has no {part}. For a kernel's file "
                    "alone, use cpp.load."
                )

    def files(self, part: str = "") -> list[Path]:
        parts = [part] if part else ["op_kernel", "op_host"]
        found = (path for each in parts for path in (self.path / each).rglob("*"))
        return sorted(path for path in found if path.suffix in (".cpp", ".cc", ".h", ".hpp"))

    def _sources(self, part: str, is_3510: bool) -> list[Path]:
        """Return the files to compile, those in the architecture's own folder first."""
        folders = [*_ARCHITECTURE_FOLDERS[is_3510], "."]
        return [x for each in folders for x in sorted((self.path / part / each).glob("*.cpp"))]

    def kernel_file(self, is_3510: bool) -> Path:
        sources = self._sources("op_kernel", is_3510) or self._sources("op_kernel", not is_3510)
        files = [each for each in sources if "__global__" in code_of(each)]
        if not files:
            raise Error(f"no .cpp file in {self.path / 'op_kernel'} has a __global__ function.")
        # Where the 950 has a kernel of its own, the vendor ends that file's name with _apt.
        return min(files, key=lambda each: each.stem.endswith("_apt") != is_3510)

    def host_files(self, is_3510: bool, with_shapes: bool) -> list[Path]:
        """Return the files with the tiling function, and if asked with that for outputs' shapes."""
        wanted = "Tiling|InferShape|InferDataType" if with_shapes else "Tiling"
        pattern = re.compile(rf"\b({wanted})Context\b|\bSet({wanted})\b")
        files = [
            each for each in self._sources("op_host", is_3510) if pattern.search(code_of(each))
        ]
        registering = [each for each in files if re.search(r"\.(Set)?Tiling\s*\(", code_of(each))]
        if not registering:
            raise Error(
                f"no .cpp file in {self.path / 'op_host'} registers a tiling function for this "
                "chip. Add IMPL_OP_OPTILING(Name).Tiling(function), or use cpp.load."
            )
        return [each for each in files if each not in registering[1:]]

    def definition(self) -> Definition | None:
        for file in self.files("op_host"):
            if re.search(r"\bpublic\s+(ops::)?OpDef\b", code := code_of(file)):
                return _definition(code)
        return None

    def host_fields(self) -> list[str]:
        """Return the plain fields of the structs that the host's headers define."""
        return [x for file in self.files("op_host") for x in _HOST_FIELD.findall(code_of(file))]

    def settings(self) -> list[str]:
        """Return the kernel's macros and constants that are whole numbers, such as BUFFER_NUM."""
        return [x for file in self.files("op_kernel") for x in _SETTING.findall(code_of(file))]


def _definition(code: str) -> Definition:
    found = Definition([], [], {})
    for kind, name, details in _DECLARATION.findall(code):
        if kind == "Attr":
            found.attributes[name] = _default(details)
            continue
        listed = _TYPE_LIST.search(details)
        types = tuple(map(_type_named, re.findall(r"DT_(\w+)", listed[1]))) if listed else ()
        operand = Operand(name, types, bool(re.search(r"\.InitValue\s*\(\s*0\s*\)", details)))
        (found.inputs if kind == "Input" else found.outputs).append(operand)
    return found


def _type_named(vendor_name: str) -> DataType | None:
    name = _VENDOR_TYPES.get(vendor_name, vendor_name.lower())
    return as_dtype(name) if name in TYPES else None


def _default(details: str) -> Any:
    match = _DEFAULT.search(details)
    if not match:
        return None
    kind, text = match.groups()
    if kind != "String":
        text = (
            re.sub(r"(?<=[\d.])[fFlLuU]+\b", "", text).replace("{", "[").replace("}", "]").title()
        )
    try:
        value = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return None
    return float(value) if kind == "Float" else tuple(value) if type(value) is list else value
