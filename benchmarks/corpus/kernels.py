"""A package's kernels, each with its chip, its types and its style. None of this needs a build."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from perfmodel.cpp.definition import Folder, code_of
from perfmodel.cpp.source import ARCHITECTURES, TYPES, Macros
from perfmodel.cpp.toolchain import INCLUDE, compiler

from .packages import HOME, Package

VECTOR = "vector"
_STYLES = {
    "cube": r"\b(REGIST_MATMUL_OBJ|Mmad|MatmulImpl|Matmul\s*<|Catlass|Cgmct|Blaze|mad\s*\()",
    "SIMT": r"\b(__simt_vf__|Simt\s*::|threadIdx)",
    "register": r"\bRegTensor\b",
}
"""A kernel has the first style whose names it uses. With none, it is in the 910B's vector style."""
_NO_KERNELS = {"third_party", "scripts"}
"""Another project's examples, and the template of a generator."""
_SHARED_HEADERS = "common/include", "common/include/kernel", "utils/inc", "utils/inc/kernel"


@dataclass(frozen=True)
class Kernel:
    """A file that defines entries, as the package builds it for one architecture."""

    package: Package
    path: Path
    is_3510: bool

    @property
    def name(self) -> str:
        return self.path.stem + " (950)" * self.is_3510

    @property
    def operator(self) -> Folder | None:
        folder = self.path.parents[1]
        is_one = self.path.parent.name == "op_kernel" and (folder / "op_host").is_dir()
        return Folder(folder) if is_one else None

    @property
    def include(self) -> list[Path]:
        folders = (self.package.folder / each for each in _SHARED_HEADERS)
        return [each for each in folders if each.is_dir()]

    @property
    def chip_macros(self) -> Macros:
        return ARCHITECTURES[self.is_3510]

    @functools.cached_property
    def type_macros(self) -> Macros:
        """DTYPE_X and ORIG_DTYPE_X for the first types that the package lists for the operator."""
        if self.operator and (definition := self.operator.definition()):
            operands = definition.inputs + definition.outputs
            types = {x.name: str(x.types[0]) for x in operands if x.types}
        else:
            types = _listed(self.package, self.is_3510).get(self.path.stem, {})
        known = {name.upper(): TYPES[each] for name, each in types.items() if each in TYPES}
        return (
            *((f"DTYPE_{name}", each.name) for name, each in known.items()),
            *((f"ORIG_DTYPE_{name}", str(each.number)) for name, each in known.items()),
        )

    @functools.cached_property
    def code(self) -> str:
        """What its own files have for its chip, with all of the toolkit's headers left empty."""
        numbers = re.findall(
            r"#define (DT_\w+) (\d+)", (INCLUDE / "perfmodel/dialect.h").read_text()
        )
        macros = (f"-D{x}={y}" for x, y in (*self.chip_macros, *self.type_macros, *numbers))
        folders = (f"-I{each}" for each in (self.path.parent, *self.include))
        empty = "-nostdinc", "-idirafter", _empty_headers(self.package)
        return compiler().run("-E", "-P", "-w", *macros, *folders, *empty, self.path).stdout

    @property
    def style(self) -> str:
        return next((x for x, y in _STYLES.items() if re.search(y, self.code)), VECTOR)


def kernels_of(package: Package, stems: Container[str]) -> Iterator[Kernel]:
    """Yield each kernel once, for the 910B if the package builds it for that."""
    seen = set()
    for path in sorted(package.folder.rglob("*.cpp")):
        parts = path.relative_to(package.folder).parts
        if path.stem in stems and _NO_KERNELS.isdisjoint(parts) and "__global__" in code_of(path):
            kernel = Kernel(package, path, _is_for_3510(path, parts))
            # One package has a copy of its folders for each chip.
            if (identity := (path.name, kernel.code)) not in seen:
                seen.add(identity)
                yield kernel


def _is_for_3510(path: Path, parts: tuple[str, ...]) -> bool:
    definitions = "".join(map(code_of, path.parents[1].glob("op_host/*_def.cpp")))
    chips = set(re.findall(r'AddConfig\(\s*"ascend(\w+)', definitions))
    is_newer = path.stem.endswith("_apt") or "910b" not in chips
    return parts[0] == "A5" or ("950" in chips and is_newer)


@functools.cache
def _listed(package: Package, is_3510: bool) -> dict[str, dict[str, str]]:
    """Return, by kernel, the type of each operand in a wheel's tables of operators."""
    chip = "950" if is_3510 else "910b"
    return {
        operator["opFile"]["value"]: {
            operand["name"]: operand["dtype"].split(",")[0]
            for key, operand in operator.items()
            if re.fullmatch(r"(in|out)put\d+", key)
        }
        for table in sorted(package.folder.rglob(f"aic-ascend{chip}-ops-info.json"))
        for operator in json.loads(table.read_text()).values()
    }


@functools.cache
def _empty_headers(package: Package) -> Path:
    """Return a folder with an empty file for every name that the package includes."""
    root = HOME / "empty" / str(package)
    folder = root / "room" / "to" / "go" / "up" / "from"
    if not folder.exists():
        folder.mkdir(parents=True)
        texts = (each.read_text(errors="replace") for each in package.folder.rglob("*.[ch]*"))
        for name in {x for each in texts for x in re.findall(r'#\s*include\s*["<]([^">]+)', each)}:
            if (file := (folder / name).resolve()).is_relative_to(root):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
    return folder
