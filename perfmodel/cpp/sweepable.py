"""A whole program as something that `sweep`, `tune` and `perfmodel.testing` take."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NoReturn

from ..errors import Error
from ..launch.options import OPTION_NAMES
from ..operators import declare
from ..operators.declare import TARGET_KNOBS, Operator, Ranges, Target
from .definition import code_of
from .program import ProgramRun, run
from .source import ARCHITECTURES, PathLike, Source, preprocess, read
from .toolchain import compiler, digest, own_sources

_CONSTANT = re.compile(
    r"(?:#\s*define\s+|\bconst(?:expr)?\s[\w: ]*\b)([A-Z][A-Z\d_]+)\b"
    r"\s*=?\s*(\d+)[uUlL]*\s*(?:;|$)",
    re.MULTILINE,
)
_USUAL_RANGES = {"BUFFER_NUM": (1, 2)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Program(Operator):
    """An operator with no inputs, whose knobs are macros, and whose main launches and checks."""

    source: Source
    arguments: tuple[str, ...]
    folder: Path

    def __getstate__(self) -> dict[str, Any]:
        """It changes with the program's files, so that a sweep's rows do not outlive them."""
        texts = [read(each) for each in files_of(self.source)]
        return vars(self) | {"version": digest([own_sources(), *texts])}

    def run(self, **settings: Any) -> ProgramRun:
        """Run it with some knobs and settings. Its main reads values, so they are computed."""
        given = {name: value for name, value in settings.items() if value is not None}
        given.pop("timing_only", None)
        for name in given.keys() & set(TARGET_KNOBS):
            raise Error(f"the main of {self.name} chooses its own {name}. Vary a macro instead.")
        macros = {name: given.pop(name) for name in given.keys() - OPTION_NAMES}
        program = run(
            self.source.path,
            *self.arguments,
            defines=dict(self.source.defines) | macros,
            include=self.source.include,
            link=self.source.linked,
            cwd=self.folder,
            **given,
        )
        if not program.results and not program.status:
            raise Error(f"{self.name} launched no kernel. Check its arguments and its macros.")
        return program


def load_program(
    path: PathLike,
    *arguments: str,
    defines: Mapping[str, Any] | None = None,
    include: Iterable[PathLike] = (),
    link: Iterable[PathLike] = (),
    cwd: PathLike | None = None,
    ranges: Ranges | None = None,
) -> Program:
    """Make a program such as ``add.asc`` fit for `sweep`, `tune` and `perfmodel.testing`.

    Its knobs are its constants that are whole numbers in capitals, and the names in `defines`.
    `tune` tries the values in `ranges`, and 1 and 2 for ``BUFFER_NUM``. The rest is as for `run`.
    """
    source = Source.of(path, defines, include).linking(link)
    code = "\n".join(map(code_of, files_of(source)))
    if not re.search(r"\bmain\s*\(", code):
        raise Error(
            f"{source.path.name} has no host side. Give an operator's folder, or a program with a "
            "main; or launch it with cpp.load, in a @perfmodel.operator() to sweep it."
        )
    knobs: dict[str, Any] = {}
    for name, digits in _CONSTANT.findall(code):
        # One that is set twice, as in the branches of an #if, has no default to show.
        knobs[name] = int(digits) if knobs.get(name, int(digits)) == int(digits) else None
    knobs |= defines or {}

    def host(target: Target, **macros: Any) -> NoReturn:
        raise Error(f"{source.path.name} is a whole program, with its own launches. Use cpp.run.")

    make = inspect.Parameter
    vars(host)["__signature__"] = inspect.Signature(
        [
            make("_target", make.POSITIONAL_ONLY),
            *(make(name, make.KEYWORD_ONLY, default=value) for name, value in knobs.items()),
        ]
    )
    usual = {name: values for name, values in _USUAL_RANGES.items() if name in knobs}
    plain = declare.operator(name=source.path.name, ranges={**usual, **(ranges or {})})(host)
    return Program(
        **{each.name: getattr(plain, each.name) for each in fields(plain)},
        source=source,
        arguments=tuple(map(str, arguments)),
        folder=Path(cwd or "").resolve(),
    )


def files_of(source: Source) -> list[Path]:
    """Return the user's files that go into a program, on any chip."""
    tools = compiler()
    versions = (preprocess(tools, tools.standards[0], source, each) for each in ARCHITECTURES)
    return sorted({source.path, *(file for version in versions for file in version.files)})
