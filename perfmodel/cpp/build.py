"""From a source to a program, and to what that program says of its entry."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..asc.kernel_types import KernelType
from ..errors import Error, unknown
from ..hardware.schema import Chip
from ..isa.roster import CUBE
from . import harness, outline
from .child import Host
from .diagnostics import UnsupportedError, explained
from .kernel_types import declared_type
from .source import ARCHITECTURES, Macros, Preprocessed, Source, macros_of, preprocess, read
from .tiling import Field, Struct, Tiling, struct_for
from .toolchain import CompilerError, compiler
from .wire import element_type

_OF_ONE_KIND = re.compile(r"__DAV_\w*(?:CUBE|VEC)__|constexpr\s*\(\s*g_coreType")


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
    fields: dict[str, Field]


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


def _compiled(
    sources: Sequence[Source], macros: Macros, rewrite: Callable[..., Sequence[str]]
) -> Path:
    """Build some files in the first standard of C++ that takes them."""
    tools, errors = compiler(), []
    for standard in tools.standards:
        try:
            texts = rewrite(*(_preprocessed(each, macros, standard).text for each in sources))
            return tools.executable(texts, standard, has_kernels=not sources[0].is_host_side)
        except CompilerError as error:
            errors.append(explained(sources[0].path, str(error)))
            if isinstance(errors[0], UnsupportedError):
                break
    raise errors[0]


def _preprocessed(source: Source, macros: Macros, standard: str = "") -> Preprocessed:
    tools = compiler()
    preprocessed = preprocess(tools, standard or tools.standards[0], source, macros)
    if preprocessed.errors:
        raise explained(source.path, preprocessed.errors)
    return preprocessed


def type_of(source: Source, name: str, macros: Macros, key: int) -> KernelType | None:
    """Return the kernel type that an entry declares for a tiling key."""
    text = _preprocessed(source, macros).text
    return declared_type(text, entry_in(source, text, name), key)


def build_program(source: Source, chip: Chip) -> tuple[Path, str]:
    """Build a file with a main of its own. Return the program, and its preprocessed text."""
    macros = macros_of(chip)
    preprocessed = _preprocessed(source, macros)
    text, own = preprocessed.text, "\n".join(map(read, preprocessed.files))
    if not re.search(r"\bmain\s*\(", own):
        raise Error(f"{source.path.name} has no main. Launch its kernel with cpp.load instead.")
    types = {declared_type(text, each) for each in outline.entries(text) if each.end}
    if None in types and "REGIST_MATMUL_OBJ" in own:
        types.add(KernelType.MIX_AIC_1_2)
    if types and all(each and each.kind == CUBE and not each.vector_cores for each in types):
        macros = macros_of(chip, CUBE)
    elif any(each and each.kind == CUBE for each in types):
        if match := _OF_ONE_KIND.search(own):
            raise Error(
                f"{source.path.name} uses {match[0]}, but a whole program is built once for both "
                "kinds of core. Branch on ASCEND_IS_AIC, or launch the kernel with cpp.load."
            )
        macros += (("PERFMODEL_EITHER_CORE", "1"),)
    executable = _compiled([source], macros, lambda text: [harness.program_text(text)])
    return executable, _preprocessed(source, macros).text


def build_host_side(sources: Sequence[Source]) -> Path:
    return _built_host_side(tuple(sources), tuple(_preprocessed(each, ()) for each in sources))


@functools.lru_cache(maxsize=16)
def _built_host_side(sources: tuple[Source, ...], versions: tuple[Preprocessed, ...]) -> Path:
    """`versions` are only a key: each is new whenever one of its files has changed."""
    return _compiled(sources, (), harness.host_side_texts)


def build_kernel(
    source: Source,
    name: str,
    template: Sequence[str],
    macros: Macros,
    tiling: Tiling | None,
    position: int,
) -> Build:
    """Build an entry for a launch that passes `tiling` as its argument at `position`."""
    preprocessed = _preprocessed(source, macros)
    parameters = entry_in(source, preprocessed.text, name).parameters
    parameter = parameters[position] if tiling and position < len(parameters) else None
    struct = struct_for(tiling, preprocessed.text, parameter)
    return _built_kernel(preprocessed, source, name, tuple(template), macros, struct)


@functools.lru_cache(maxsize=64)
def _built_kernel(
    version: Preprocessed,
    source: Source,
    name: str,
    template: tuple[str, ...],
    macros: Macros,
    struct: Struct,
) -> Build:
    """`version` is only a key: it is new whenever one of the files has changed."""

    def rewrite(text: str) -> list[str]:
        return [harness.kernel_text(text, entry_in(source, text, name), template, struct)]

    executable = _compiled([source], macros, rewrite)
    with contextlib.closing(_Description(executable)) as host:
        host.converse()
    return Build(executable, host.parameters, host.defaults, host.fields)


class _Description(Host):
    def __init__(self, executable: Path) -> None:
        super().__init__(executable)
        self.parameters: list[ParameterType] = []
        self.defaults = b""
        self.fields: dict[str, Field] = {}

    def on_wants_description(self) -> bool:
        return True

    def on_parameter(self, kind: str, size: int) -> None:
        self.parameters.append(ParameterType(kind, size))

    def on_struct(self, defaults: bytes) -> None:
        self.defaults = defaults

    def on_field(self, name: str, kind: str, offset: int, size: int) -> None:
        dtype = None if kind == "struct" else element_type(kind)
        self.fields[name] = Field(name, dtype, offset, size)
