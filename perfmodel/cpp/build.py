"""From a source to a program, and to what that program says of its entry."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import Error, unknown
from . import harness, outline
from .child import Host
from .diagnostics import UnsupportedError, explained
from .source import ARCHITECTURES, Macros, Preprocessed, Source, preprocess
from .tiling import Field, Struct, Tiling, struct_for
from .toolchain import Compiler, CompilerError, compiler
from .wire import element_type


class ParameterType(NamedTuple):
    kind: str
    """``pointer``, ``struct``, or the name of a number's type."""
    size: int


@dataclass(frozen=True)
class Build:
    executable: Path
    parameters: list[ParameterType]
    defaults: bytes
    """The tiling's struct before any field is set."""
    fields: list[Field]


def survey(source: Source, name: str | None) -> tuple[outline.Entry, Preprocessed]:
    """Find an entry before the chip and the arguments are known. With no name, the only one."""
    tools = compiler()
    attempts = []
    for macros in ARCHITECTURES:
        attempts.append(preprocess(tools, tools.standards[0], source, macros))
        with contextlib.suppress(Error):
            return entry_in(source, attempts[-1].text, name), attempts[-1]
    if attempts[0].errors:
        raise explained(source.path, attempts[0].errors)
    return entry_in(source, attempts[0].text, name), attempts[0]


def entry_in(source: Source, text: str, name: str | None) -> outline.Entry:
    defined = {each.name: each for each in reversed(outline.entries(text)) if each.end}
    if not defined:
        raise Error(f"{source.path.name} defines no __global__ function, at least for this chip.")
    if name is None and len(defined) > 1:
        raise Error(
            f"{source.path.name} has several entries. Name one: {', '.join(sorted(defined))}."
        )
    short = next(iter(defined)) if name is None else name.rpartition("::")[2]
    if short not in defined:
        raise unknown(f"entry of {source.path.name}", name, defined)
    return defined[short]


def compiled(source: Source, macros: Macros, rewrite: Callable[[Preprocessed], str]) -> Path:
    """Build a source in the first standard of C++ that takes it."""
    tools, errors = compiler(), []
    for standard in tools.standards:
        try:
            preprocessed = preprocess(tools, standard, source, macros)
            if preprocessed.errors:
                raise explained(source.path, preprocessed.errors)
            return tools.executable(rewrite(preprocessed), standard)
        except CompilerError as error:
            errors.append(explained(source.path, str(error)))
            if isinstance(errors[0], UnsupportedError):
                break
    raise errors[0]


def build_kernel(
    source: Source,
    name: str,
    template: Sequence[str],
    macros: Macros,
    tiling: Tiling | None,
    position: int,
) -> Build:
    """Build an entry for a launch that passes `tiling` as its argument at `position`."""
    tools = compiler()
    preprocessed = preprocess(tools, tools.standards[0], source, macros)
    if preprocessed.errors:
        raise explained(source.path, preprocessed.errors)
    parameters = entry_in(source, preprocessed.text, name).parameters
    parameter = parameters[position] if tiling and position < len(parameters) else None
    struct = struct_for(tiling, preprocessed.text, parameter)
    return _built(tools, preprocessed, source, name, tuple(template), macros, struct)


@functools.lru_cache(maxsize=64)
def _built(
    tools: Compiler,
    preprocessed: Preprocessed,
    source: Source,
    name: str,
    template: tuple[str, ...],
    macros: Macros,
    struct: Struct,
) -> Build:
    """The first two arguments are only keys: `preprocessed` is new whenever a file has changed."""

    def rewrite(each: Preprocessed) -> str:
        return harness.kernel_text(each.text, entry_in(source, each.text, name), template, struct)

    executable = compiled(source, macros, rewrite)
    with contextlib.closing(_Description(executable)) as host:
        host.converse()
    return Build(executable, host.parameters, host.defaults, host.fields)


class _Description(Host):
    def __init__(self, executable: Path) -> None:
        super().__init__(executable)
        self.parameters: list[ParameterType] = []
        self.defaults = b""
        self.fields: list[Field] = []

    def on_wants_description(self) -> bool:
        return True

    def on_parameter(self, kind: str, size: int) -> None:
        self.parameters.append(ParameterType(kind, size))

    def on_struct(self, defaults: bytes) -> None:
        self.defaults = defaults

    def on_field(self, name: str, kind: str, offset: int, size: int) -> None:
        dtype = None if kind == "struct" else element_type(kind)
        self.fields.append(Field(name, dtype, offset, size))
