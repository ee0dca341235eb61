"""A user's C++ file, preprocessed as a chip's compiler would."""

from __future__ import annotations

import difflib
import linecache
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error
from ..hardware.schema import Chip
from ..isa.dtypes import DataType, as_dtype
from ..isa.roster import CUBE, VECTOR
from .toolchain import INCLUDE, Compiler, vendor_headers

PathLike = str | os.PathLike[str]
Macros = tuple[tuple[str, str], ...]


def _macros(is_3510: bool, kind: str) -> Macros:
    core, number = ("310", "3510") if is_3510 else ("220", "2201")
    side = "CUBE" if kind == CUBE else "VEC"
    marks = [f"__DAV_{side}__", f"__DAV_C{core}_{side}__", *["__DAV_C310__"] * is_3510]
    return ("__CCE_AICORE__", core), ("__NPU_ARCH__", number), *((each, "1") for each in marks)


ARCHITECTURES = _macros(False, VECTOR), _macros(True, VECTOR)


class CppType(NamedTuple):
    name: str
    number: int
    """What the vendor's macros, such as DT_FLOAT, call it."""


TYPES = {
    "float32": CppType("float", 0),
    "float16": CppType("half", 1),
    "int8": CppType("int8_t", 2),
    "int32": CppType("int32_t", 3),
    "uint8": CppType("uint8_t", 4),
    "int16": CppType("int16_t", 6),
    "uint16": CppType("uint16_t", 7),
    "uint32": CppType("uint32_t", 8),
    "int64": CppType("int64_t", 9),
    "uint64": CppType("uint64_t", 10),
    "float64": CppType("double", 11),
    "bool": CppType("bool", 12),
    "bfloat16": CppType("bfloat16_t", 27),
    "hifloat8": CppType("hifloat8_t", 34),
    "float8_e5m2": CppType("fp8_e5m2_t", 35),
    "float8_e4m3fn": CppType("fp8_e4m3fn_t", 36),
}

PRELUDE_MARK = "__perfmodel_declarations__"
IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
LINE_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.MULTILINE)
# Names, numbers and arithmetic: nothing that could end a declaration, or begin a comment.
_EXPRESSION = re.compile(r"(?!.*/[/*])[\w:<>,.+\-*/%|&~!() ]*", re.ASCII)
_DEFINITION = r"^([ \t]*#[ \t]*define[ \t]+{}\b)(?!\()(?:.*\\\n)*.*"
# A constant may be one of several in its declaration, as in `constexpr int ROWS = 8, WIDTH = 64;`.
_CONSTANT = r"(\bconst(?:expr)?\s[\w: \t]*(?:=[^;]*,\s*)?\b{}\s*=(?!=))(?:(?!,\s*\w+\s*=[^=])[^;])*"
_TYPE_NAME = r"(\busing\s+{}\s*=)[^;]*"


def macros_of(chip: Chip, kind: str = VECTOR) -> Macros:
    return _macros(chip.holds("compiles_as_3510"), kind)


def cpp_type(dtype: Any) -> CppType:
    name = as_dtype(dtype).name
    if name not in TYPES:
        raise Error(f"C++ kernels have no type for {name}. View the array as another type.")
    return TYPES[name]


def identifier(what: str, name: object) -> str:
    if not isinstance(name, str) or not IDENTIFIER.fullmatch(name):
        raise Error(f"{what} must be a C++ name, not {name!r}.")
    return name


def expression(what: str, value: object) -> str:
    """Return a number, a type or a simple expression as C++."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    if isinstance(value, DataType | np.dtype | type):
        return cpp_type(value).name
    if isinstance(value, int | float | np.number | str) and _EXPRESSION.fullmatch(str(value)):
        return str(value)
    raise Error(
        f"{what} must be a number, a dtype, or text such as 'float' or '8 * 1024', not {value!r}. "
        "Put anything longer in a header."
    )


@dataclass(frozen=True)
class Source:
    """A file, and what a user has said about compiling it."""

    path: Path
    defines: Macros = ()
    include: tuple[Path, ...] = ()
    implied: Macros = ()
    """Macros that give way to the file's own."""
    declarations: str = ""
    """C++ that comes before the file."""
    is_host_side: bool = False
    linked: tuple[Path, ...] = ()
    """A program's other files. They are compiled as one with it, and come first."""

    @classmethod
    def of(
        cls,
        path: PathLike,
        defines: Mapping[str, Any] | None,
        include: Iterable[PathLike] | PathLike,
        home: Path | None = None,
    ) -> Source:
        """Check what a user has passed. `include` is sought from here, and then from `home`."""
        file = Path(path)
        if not file.is_file():
            raise Error(f"there is no file {file}. Check the path.")
        folders = []
        for each in [include] if isinstance(include, str | os.PathLike) else include:
            found = [x for x in (Path(each), (home or file.parent) / each) if x.is_dir()]
            if not found:
                raise Error(f"there is no folder {each} to include from. Check the path.")
            folders.append(found[0].resolve())
        return cls(file.resolve(), (), tuple(folders)).defining(defines or {})

    def linking(self, paths: Iterable[PathLike] | PathLike) -> Source:
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        return replace(self, linked=tuple(Source.of(each, None, ()).path for each in listed))

    def defining(self, defines: Mapping[str, Any]) -> Source:
        if not isinstance(defines, Mapping):
            raise Error(f"defines must be a dict such as {{'BUFFER_NUM': 2}}, not {defines!r}.")
        macros = dict(self.defines) | {
            identifier("a macro's name", name): expression(f"the value of {name}", value)
            for name, value in defines.items()
        }
        return replace(self, defines=tuple(sorted(macros.items())))


@dataclass(frozen=True, eq=False)
class Preprocessed:
    text: str
    errors: str
    """What the preprocessor printed, if it failed. The text then goes as far as it got."""

    @cached_property
    def files(self) -> list[Path]:
        """The user's own files that went into it."""
        markers = LINE_MARKER.findall(self.text)
        system = {name for _, name, flags in markers if "1" in flags and "3" in flags}
        paths = dict.fromkeys(unquoted(name) for _, name, _ in markers if name not in system)
        return [Path(each) for each in paths if is_users(each) and Path(each).is_file()]


def require_mentions(files: Iterable[Path], knobs: Iterable[str], subject: str) -> None:
    """Refuse a knob that would change nothing, since that passes for a run with it changed.

    Plain `defines` are not held to this: a build file may set macros that nothing reads.
    """
    own = set(IDENTIFIER.findall("\n".join(map(read, files))))
    if strays := set(knobs) - own:
        nearest = difflib.get_close_matches(min(strays), own, n=1)
        fix = f"The nearest name is {nearest[0]}." if nearest else "Check its spelling."
        raise Error(f"no file of {subject} mentions {min(strays)}. {fix}")


def unquoted(name: str) -> str:
    """Return the name of a file that a line marker spells as a C string."""
    return os.fsdecode(os.fsencode(name).decode("unicode_escape").encode("latin-1"))


def is_users(file: str) -> bool:
    return file.startswith("/") and not Path(file).is_relative_to(INCLUDE.parent)


def read(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape")


_KNOWN: dict[object, tuple[Preprocessed, object]] = {}
_MOST_KNOWN = 64


def preprocess(compiler: Compiler, standard: str, source: Source, implied: Macros) -> Preprocessed:
    """Preprocess a source, or return what that gave if none of its files has changed since.

    `implied` are macros of the chip and the arguments, which give way to the source's own.
    """
    implied += source.implied
    key = compiler, standard, source, implied
    if key in _KNOWN and _KNOWN[key][1] == _contents(_KNOWN[key][0].files):
        return _KNOWN[key][0]
    result = _run(compiler, standard, source, implied + source.defines, "")
    if edited := dict(_redefined(result.files, source.defines)):
        result = _run_edited(compiler, standard, source, implied, result.files, edited)
    for file in result.files:
        linecache.checkcache(str(file))  # or messages would quote an earlier version
    if not result.errors:
        if len(_KNOWN) >= _MOST_KNOWN:
            del _KNOWN[next(iter(_KNOWN))]
        _KNOWN[key] = result, _contents(result.files)
    return result


def _contents(files: list[Path]) -> object:
    return [hash(file.read_bytes()) if file.is_file() else None for file in files]


def _run(
    compiler: Compiler, standard: str, source: Source, macros: Macros, root: str
) -> Preprocessed:
    """Run the preprocessor, on copies of the user's files under `root` if there is one."""
    folders = [source.path.parent, *source.include]
    searched = [*(f"{root}{each}" for each in folders), *folders, INCLUDE]
    first = "host/host_side.h" if source.is_host_side else "kernel_operator.h"
    done = compiler.run(
        *("-E", "-w", standard),
        *(f"-D{name}={value}" for name, value in dict(macros).items()),
        *(f"-I{each}" for each in searched),
        *("-isystem", vendor_headers(), "-include", INCLUDE / first),
        *(word for each in source.linked for word in ("-include", f"{root}{each}")),
        *("-x", "c++", f"{root}{source.path}"),
    )
    text = done.stdout.replace(PRELUDE_MARK, source.declarations + PRELUDE_MARK)
    errors = done.stderr if done.returncode else ""
    return Preprocessed(text.replace(root, ""), errors.replace(root, ""))


def declares(text: str, name: str) -> bool:
    """Whether some C++ defines `name` in a way that `defines` can replace."""
    patterns = _DEFINITION, _CONSTANT, _TYPE_NAME
    return any(re.search(each.format(name), text, re.MULTILINE) for each in patterns)


def _redefined(files: list[Path], defines: Macros) -> Iterator[tuple[Path, str]]:
    """Yield the files that set one of `defines` themselves, each with the new value in place.

    Kernels write ``constexpr int32_t BUFFER_NUM = 2;``, which a -D would break, or a #define that
    would silently win over it.
    """
    for file in files if defines else ():
        original = text = read(file)
        for name, value in defines:

            def replaced(match: re.Match[str], value: str = value) -> str:
                return f"{match[1]} {value}" + "\n" * match[0][len(match[1]) :].count("\n")

            for pattern in (_DEFINITION, _CONSTANT, _TYPE_NAME):
                text = re.sub(pattern.format(name), replaced, text, flags=re.MULTILINE)
        if any(declares(original, name) for name, _ in defines):
            yield file, text


def _run_edited(
    compiler: Compiler,
    standard: str,
    source: Source,
    implied: Macros,
    files: list[Path],
    edited: Mapping[Path, str],
) -> Preprocessed:
    everything = "\n".join(edited.values())
    macros = tuple(
        (name, value)
        for name, value in implied + source.defines
        if not re.search(f"{_CONSTANT}|{_TYPE_NAME}".format(name, name), everything)
    )
    with tempfile.TemporaryDirectory() as root:
        for file in files:
            copy = Path(f"{root}{file}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(edited.get(file) or read(file), "utf-8", "surrogateescape")
        return _run(compiler, standard, source, macros, root)
