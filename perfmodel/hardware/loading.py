"""Chip files: finding them, following what they inherit, and validating the result."""

from __future__ import annotations

import contextlib
import functools
import importlib.resources
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from ..errors import Error, unknown
from ..files.text import printable, read_toml
from .figures import TABLES, build, flatten, values_of
from .schema import Chip, Evidence, Provenance

FORMAT = 1
DEFAULT_CHIP = "ascend950pr"
_FOUNDATION = "cores.toml"
"""The kinds of core, which a file has even if it inherits from nothing."""
_CALLS = "calls"
"""A folder of tables about the calls, which give both architectures side by side."""
_ARCHITECTURES = ("arch2201", "arch3510")
_KEYS = ("format", "inherits", "name", "description")
_EVIDENCE = get_args(Evidence)

ChipLike = str | os.PathLike[str] | Chip


def shipped_folder() -> Path:
    return Path(str(importlib.resources.files("perfmodel.hw_configs")))


def chip_names() -> list[str]:
    """Return the shipped chips, without the architectures that they inherit from."""
    return sorted(path.stem for path in shipped_folder().glob("ascend*.toml"))


def architecture_of(name: str) -> str:
    """Return the number of a shipped chip's architecture, which platform files call NpuArch."""
    document = _document(shipped_folder() / f"{name}.toml")
    return str(document["inherits"]).removeprefix("arch")


def load_chip(hw: ChipLike) -> Chip:
    """Return the chip that a name or a TOML path refers to."""
    if isinstance(hw, Chip):
        return hw
    if not isinstance(hw, str | os.PathLike):
        raise Error(f"hw must be a chip's name or the path of a chip file, not {hw!r}.")
    name = os.fspath(hw)
    return _shipped(name.lower()) if name.lower() in chip_names() else _load(_locate(name, Path()))


@functools.cache
def _shipped(name: str) -> Chip:
    return _load(shipped_folder() / f"{name}.toml")


def _document(path: Path) -> dict[str, Any]:
    return read_toml(
        path, FORMAT, is_shipped=path.is_relative_to(shipped_folder()) and path.is_file()
    )


def _locate(name: str, folder: Path) -> Path:
    shipped = shipped_folder() / f"{name.lower()}.toml"
    if name.replace("-", "_").isidentifier() and shipped.is_file():
        return shipped
    path = Path(name)
    with contextlib.suppress(RuntimeError):  # a name may start with ~ and be nobody's home
        path = path.expanduser()
    path = folder / path
    if path.suffix.lower() == ".ini":
        command = f"perfmodel hw import {shlex.quote(name)}"
        raise Error(f"{name} is a platform file. Convert it with: {command}")
    if path.suffix or path.is_file():
        return path
    raise unknown("chip", name, chip_names())


_QUALIFIERS = {
    "mte.miss_cycles_per_kib": {"mte.in_bytes_per_cycle"},
    "l2.peak_needs_mhz": {"l2.peak_gb_s", "l2.write_peak_gb_s"},
}
"""Figures that lower a rate, with those rates. One that a user's file gives is what its chip
reaches, so a shipped qualifier must not lower it again."""


@dataclass
class _Layers:
    """The figures of a file and its ancestors, the later overriding the earlier."""

    values: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Provenance] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    own: set[str] = field(default_factory=set)
    """The figures that come from files which are not shipped."""
    architecture: str = ""
    based_on: str = ""
    name: str = ""
    description: str = ""


def _load(path: Path) -> Chip:
    layers = _read(path, ())
    for qualifier, rates in _QUALIFIERS.items():
        if (given := rates & layers.own) and qualifier not in layers.own:
            source = f"none, since the file gives {min(given)} without it"
            _add(layers, path, qualifier, {"value": 0, "source": source})
    # A file that inherits from nothing takes the calls of the architecture that it resembles.
    resembles = _ARCHITECTURES[bool(layers.values.get("features.register_vectors"))]
    calls = _calls(layers.architecture or resembles)
    chip = build(
        calls.values | layers.values,
        str(path),
        name=layers.name,
        description=layers.description,
        provenance=calls.provenance | layers.provenance,
        based_on=layers.based_on,
    )
    if not layers.based_on or path.parent == shipped_folder():
        return chip
    original = values_of(_shipped(layers.based_on))
    changed = [name for name, value in values_of(chip).items() if original.get(name) != value]
    return chip.model_copy(update={"changed": tuple(changed)})


@functools.cache
def _calls(architecture: str) -> _Layers:
    """Return the shipped tables of calls. An entry's keys under an architecture's name are its."""
    layers = _Layers()
    for path in sorted((shipped_folder() / _CALLS).glob("*.toml")):
        document = _document(path)
        layers.sources = document.pop("sources", {})
        for section, entries in document.items():
            for key, entry in entries.items():
                common = {name: x for name, x in entry.items() if name not in _ARCHITECTURES}
                _add(layers, path, f"{section}.{key}", common | entry.get(architecture, {}))
    return layers


def _read(path: Path, heirs: tuple[Path, ...]) -> _Layers:
    if path.resolve() in heirs:
        raise Error(f"{path} inherits from itself. Let it inherit from a shipped chip instead.")
    document = _document(path)
    parent = document.pop("inherits", None)
    foundation = shipped_folder() / _FOUNDATION
    if path == foundation:
        layers = _Layers()
    else:
        inherited = foundation if parent is None else _parent_of(path, parent)
        layers = _read(inherited, (*heirs, path.resolve()))
    if path.parent == shipped_folder() and path.stem in chip_names():
        layers.based_on = path.stem
    if path.parent == shipped_folder() and path.stem in _ARCHITECTURES:
        layers.architecture = path.stem
    layers.name = printable(str(document.pop("name", path.stem)))
    layers.description = printable(str(document.pop("description", "")))
    sources = document.pop("sources", {})
    if not isinstance(sources, dict):
        raise Error(f"{path}: sources must be a table of short names and citations.")
    layers.sources.update(sources)
    for section, entries in document.items():
        if not isinstance(entries, dict):
            raise Error(
                f"{path}: {unknown('key', section, _KEYS)} Figures go in tables such as [core]."
            )
        for key, entry in entries.items():
            if key in _KEYS:
                raise Error(f"{path}: {key} is under [{section}]. Move it above the first table.")
            _add(layers, path, f"{section}.{key}", entry)
            if path.parent != shipped_folder():
                layers.own.add(f"{section}.{key}")
    return layers


def _parent_of(path: Path, name: object) -> Path:
    if not isinstance(name, str):
        raise Error(f"{path}: inherits must be one chip's name or path, not {name!r}.")
    try:
        parent = _locate(name, path.parent)
    except Error as error:
        raise Error(f"{path} inherits from an unusable chip: {error}") from None
    if not parent.is_file():
        raise Error(f"{path} inherits from {parent}, which is missing. Correct the path.")
    return parent


def _add(layers: _Layers, path: Path, name: str, entry: Any) -> None:
    """Take one figure, written as a bare value or as a table with its evidence and source."""
    details = dict(entry) if isinstance(entry, Mapping) else {"value": entry}
    evidence: Any = str(details.pop("evidence", "assumed")).lower()
    if evidence not in _EVIDENCE:
        raise Error(f"{path}: {name}: {unknown('evidence', evidence, _EVIDENCE)}")
    source = str(details.pop("source", path.name))
    source = "; ".join(str(layers.sources.get(part.lower(), part)) for part in source.split("; "))
    layers.provenance[name] = Provenance(evidence=evidence, source=printable(source))
    if name.split(".")[0] in TABLES:
        layers.values.update(flatten(details, f"{name}."))
    elif set(details) != {"value"}:
        raise Error(f"{path}: {name} takes a value, an evidence and a source, not {list(entry)}.")
    else:
        layers.values[name] = details["value"]
