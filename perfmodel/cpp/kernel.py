"""A C++ entry as a kernel, which is launched as a Python one is."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ..asc import GlobalAddress
from ..asc.core import Core, Dialect, current
from ..asc.kernel import Kernel
from ..asc.kernel_types import on_cores_of
from ..asc.lists import ListAddress
from ..errors import Error
from ..isa.dtypes import DataType
from ..isa.roster import VECTOR
from ..launch.job import Job
from ..launch.layout import Layout
from .arguments import Arguments
from .build import Build, build_kernel, survey, type_of
from .child import Host, Paused, in_cpp_words
from .outline import Entry
from .source import (
    TYPES,
    Macros,
    PathLike,
    Preprocessed,
    Source,
    expression,
    macros_of,
    read,
    require_mentions,
)
from .spelling import reworded
from .tiling import Tiling
from .toolchain import digest, own_sources
from .windows import window_of

start_core = functools.partial(Core, Dialect(narrow_integers=False, emulate=False))
"""C++ does its own arithmetic."""


def load(
    path: PathLike,
    entry: str | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include: Iterable[PathLike] = (),
    template: Sequence[Any] = (),
) -> CppKernel:
    """Return a `__global__` function of a C++ file, to launch as ``kernel[cores](arguments)``.

    It is compiled at its first launch on each architecture, and again whenever a file changes.

    Args:
        path: The kernel's file, such as ``add_custom.cpp``.
        entry: The function's name. A file with only one need not say.
        defines: Macros, and new values for the file's own ``#define`` and ``constexpr`` lines.
            ``DTYPE_X`` and ``ORIG_DTYPE_X`` follow the array passed as `x`, unless given here.
        include: Folders to search for headers, after the file's own.
        template: The arguments of an entry that is a template: numbers, dtypes or C++ names.
    """
    return CppKernel(Source.of(path, defines, include), entry, template)


class CppKernel(Kernel[..., None]):
    """What `load` returns."""

    def __init__(self, source: Source, name: str | None, template: Sequence[Any]) -> None:
        if isinstance(template, str) or not isinstance(template, Sequence):
            raise Error(f"template must be a tuple such as ('half', 2), not {template!r}.")
        self.source = source
        self.template = tuple(expression("a template argument", each) for each in template)
        self.entry, _ = survey(source, name)
        super().__init__(_stand_in(self.entry), auto_sync=True, index_bits=64, emulate=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            CppKernel,
            (self.source, self.entry.name, self.template),
            {"kernel_type": self.kernel_type},
        )

    def __repr__(self) -> str:
        """It changes with the kernel's files, so that a sweep's saved rows do not outlive them."""
        files = survey(self.source, self.entry.name)[1].files
        version = digest([repr((self.source, self.template)), own_sources(), *map(read, files)])
        return f"<kernel {self.entry.name} of {self.source.path.name}, version {version[:12]}>"

    def with_defines(self, **defines: Any) -> CppKernel:
        """Return the same kernel with further `defines`, such as a host side's knobs."""
        require_mentions(survey(self.source, self.entry.name)[1].files, defines, self.entry.name)
        kernel = CppKernel(self.source.defining(defines), self.entry.name, self.template)
        kernel.kernel_type = self.kernel_type
        return kernel

    def job(
        self,
        blocks: int,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        layout: Layout,
        name: str = "",
    ) -> Job:
        if self._dialect.insert_sync:
            raise Error("insert_sync is an option of pyasc's compiler. Drop it for a C++ kernel.")
        values = dict(self._bind(args, kwargs).arguments)
        chip = layout.options.chip
        key = next((each.key for each in values.values() if isinstance(each, Tiling)), 0)
        kernel_type = self.kernel_type or type_of(
            self.source, self.entry.name, macros_of(chip) + self._type_macros(values), key
        )
        build = functools.cache(lambda kind: self.build(values, macros_of(chip, kind)))
        if kernel_type and kernel_type.vector_cores:
            build(VECTOR)
        arguments = Arguments(build(kernel_type.kind if kernel_type else VECTOR), values, layout)
        launch = _Launch(build, arguments)
        job = Job(
            name or self.entry.name,
            launch.run_block,
            start_core,
            blocks,
            arguments.buffers,
            VECTOR,
            inputs=arguments.inputs,
            running=launch.running,
            reworded=reworded,
        )
        return on_cores_of(kernel_type, job)

    def build(self, values: Mapping[str, Any], macros: Macros) -> Build:
        """Build the entry for a chip's macros, and for the types and the tiling of a launch."""
        entry = self.entry
        if len(self.template) > len(entry.template) or (entry.template and not self.template):
            wanted = ", ".join(each.name for each in entry.template) or "none"
            raise Error(
                f"{entry.name} is given {len(self.template)} template arguments, and takes "
                f"{wanted}. Pass them as template=(...)."
            )
        tilings = [(x, y) for x, y in enumerate(values.values()) if isinstance(y, Tiling)]
        if len(tilings) > 1:
            raise Error(f"{entry.name} is given {len(tilings)} tilings. Pass all but one as bytes.")
        position, tiling = tilings[0] if tilings else (0, None)
        macros += self._type_macros(values)
        return build_kernel(self.source, entry.name, self.template, macros, tiling, position)

    def _type_macros(self, values: Mapping[str, Any]) -> Macros:
        types = {x: y.dtype for x, y in values.items() if isinstance(y, GlobalAddress)}
        types |= {x: y.members[0].dtype for x, y in values.items() if isinstance(y, ListAddress)}
        return () if self.source.implied else type_macros(types, self.source, self.entry.name)


def type_macros(types: Mapping[str, DataType], source: Source, entry: str | None) -> Macros:
    """Return DTYPE_X and ORIG_DTYPE_X for each argument x, unless the source declares them."""
    own = _declared_types(survey(source, entry)[1])
    known = {name.upper(): TYPES[each.name] for name, each in types.items() if each.name in TYPES}
    return (
        *((f"DTYPE_{name}", each.name) for name, each in known.items() if name not in own),
        *((f"ORIG_DTYPE_{name}", str(each.number)) for name, each in known.items()),
    )


@functools.lru_cache(maxsize=8)
def _declared_types(preprocessed: Preprocessed) -> set[str]:
    declaration = r"\b(?:typename|class|using|typedef\s[\w: ]+)\s+DTYPE_(\w+)\s*[,>=;]"
    return set(re.findall(declaration, preprocessed.text))


def _stand_in(entry: Entry) -> Callable[..., None]:
    """Return a function with the entry's name and parameters, which `Kernel` binds arguments by."""

    def function(*args: Any, **kwargs: Any) -> NoReturn:
        raise Error(f"{entry.name} is a C++ entry. Launch it as kernel[cores](arguments).")

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(each.name, kind) for each in entry.parameters]
    function.__name__ = function.__qualname__ = entry.name
    vars(function)["__signature__"] = inspect.Signature(parameters)
    return function


class _Launch:
    """An entry bound to its arguments. Each pass has a host for each kind of core."""

    _started: contextlib.ExitStack

    def __init__(self, build: Callable[[str], Build], arguments: Arguments) -> None:
        self._build, self._arguments = build, arguments
        self._hosts: dict[str, Host] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._hosts = {}
        with contextlib.ExitStack() as self._started, in_cpp_words():
            yield

    def run_block(self) -> None:
        kind = current().seat.kind
        if kind not in self._hosts:
            host = self._hosts[kind] = _EntryHost(self._build(kind), self._arguments)
            self._started.callback(host.close)
            if not host.converse():
                raise Error("the kernel's process ended before the launch. Look at its globals.")
        self._hosts[kind].run_block(self._arguments.memories)


class _EntryHost(Host):
    """The other end of the runtime's ServeEntry."""

    def __init__(self, build: Build, arguments: Arguments) -> None:
        super().__init__(build.executable)
        self._arguments, self._constants = arguments, arguments.memories.constants

    def on_wants_description(self) -> bool:
        return False

    def on_argument_count(self) -> int:
        return len(self._arguments.data)

    def on_argument_size(self, position: int) -> int:
        return len(self._arguments.data[position])

    def on_argument(self, position: int) -> bytes:
        return self._arguments.data[position]

    def on_constant_size(self, position: int) -> int:
        return len(self._constants.get(position + 1, b""))

    def on_constant(self, pointer: int) -> bytes:
        return self._constants[window_of(pointer)]

    def on_tiling_key(self) -> int:
        return self._arguments.key

    def on_workspace(self) -> int:
        return self._arguments.workspace

    def on_ready(self) -> NoReturn:
        raise Paused
