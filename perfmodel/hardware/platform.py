"""Making a chip file from one of the platform files that the CANN toolkit installs."""

from __future__ import annotations

import configparser
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from ..errors import Error
from ..files.text import printable, read_text
from .figures import build, values_of
from .loading import FORMAT, architecture_of, chip_names, load_chip
from .schema import Chip

_ENTRIES = {
    "core.count": ("SoCInfo.vector_core_cnt",),
    "core.clock_mhz": ("VectorCoreSpec.vec_freq", "AICoreSpec.cube_freq"),
    "core.ub_bytes": ("VectorCoreSpec.ub_size", "AICoreSpec.ub_size"),
    "cube.count": ("SoCInfo.cube_core_cnt",),
    "cube.l1_bytes": ("AICoreSpec.l1_size",),
    "cube.l0a_bytes": ("AICoreSpec.l0_a_size",),
    "cube.l0b_bytes": ("AICoreSpec.l0_b_size",),
    "cube.l0c_bytes": ("AICoreSpec.l0_c_size",),
    "cube.bias_table_bytes": ("AICoreSpec.bt_size",),
    "cube.scale_table_bytes": ("AICoreSpec.fb0_size",),
    "l2.bytes": ("SoCInfo.l2_size",),
    "hbm.bytes": ("SoCInfo.memory_size",),
    "hbm.peak_gb_s": ("AICoreMemoryRates.ddr_rate",),
    "aicpu.count": ("SoCInfo.ai_cpu_cnt",),
}
"""Where each figure is found. The first entry that has a value counts. The files' rates from L1
to L0 are left out: the 910B's are twice what the vendor documents, and what boards show."""
_GB_S_PER_DDR_RATE = {"3510": 32 * 1.65}
"""The rate is in bytes a cycle for each core of a 32-core part at 1.65 GHz, whatever the SKU.
Every file of architecture 2201 has the same rate, even where the bandwidth is half."""
_ARCHITECTURE_OF_CORE = {"aic-c-220": "2201", "aic-c-310": "3510"}
"""For a file without NpuArch."""


@dataclass(frozen=True)
class Imported:
    """A platform file's figures, and the shipped chip that provides all the others."""

    soc: str
    parent: Chip
    figures: dict[str, int]
    sources: dict[str, str]

    @property
    def name(self) -> str:
        """The SoC's name, in a form that is safe as a file's name."""
        return re.sub(r"[^a-z0-9_-]", "_", self.soc.lower())

    @property
    def lacking(self) -> list[str]:
        """The figures that some platform files provide, but not this one."""
        return [name for name in _ENTRIES if name not in (*self.figures, "cube.count")]

    def as_toml(self) -> str:
        document = tomlkit.document()
        document.add(tomlkit.comment("Every figure that is not given here is inherited."))
        document.update(format=FORMAT, inherits=self.parent.name, description=self.soc)
        for name, value in self.figures.items():
            section, key = name.split(".")
            entry = tomlkit.inline_table()
            entry.update(value=value, evidence="documented", source=self.sources[name])
            document.setdefault(section, tomlkit.table())[key] = entry
        return tomlkit.dumps(document)


def read_platform(path: Path) -> Imported:
    """Read a platform file, and refuse it unless it makes a valid chip of a known architecture."""
    entries = _entries(path)
    soc = entries.get("version.soc_version")
    if not soc:
        raise Error(
            f"{path} is not a CANN platform file: it has no SoC_version under [version]. "
            "They are in <cann>/<arch>-linux/data/platform_config/."
        )
    architecture = _architecture(path, soc, entries)
    figures: dict[str, int] = {}
    sources = {}
    for name, place, value in _figures(path, entries):
        source = f"{place} in the CANN platform file of {soc}"
        if name == "cube.count" and 2 * value == figures.get("core.count"):
            continue  # as is inherited, so that it goes on following the vector cores
        if name != "hbm.peak_gb_s":
            figures[name], sources[name] = value, source
        elif scale := _GB_S_PER_DDR_RATE.get(architecture):
            figures[name], sources[name] = round(value * scale), f"{scale:g} GB/s x {source}"
    if "core.count" not in figures:
        raise Error(f"{path} has no vector_core_cnt under [SoCInfo]. Use a complete platform file.")
    parent = _nearest(soc, architecture, figures)
    build(values_of(parent) | figures, str(path), name=soc)
    return Imported(soc, parent, figures, sources)


def _entries(path: Path) -> dict[str, str]:
    """Return the values that are not empty, by lower-case ``section.key``."""
    # Stripped, because to configparser an indented line continues the value above it.
    lines = [line.strip() for line in read_text(path).split("\n")]
    headings = (number for number, line in enumerate(lines) if re.match(r"\[.+\]", line))
    title = next(headings, len(lines))
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    try:
        # Any title is blanked, not dropped, so that errors name the right line.
        parser.read_file([""] * title + lines[title:], str(path))
    except configparser.Error as error:
        problem = printable(" ".join(str(error).split()))
        raise Error(f"{path} is not a valid INI file: {problem}. Correct that line.") from None
    return {
        f"{section.strip().lower()}.{key}": printable(text)
        for section in parser.sections()
        for key, value in parser.items(section)
        if (text := (value or "").strip("\"'"))
    }


def _architecture(path: Path, soc: str, entries: Mapping[str, str]) -> str:
    core = entries.get("version.aic_version", "")
    found = entries.get("version.npuarch") or _ARCHITECTURE_OF_CORE.get(core.lower(), core)
    modelled = sorted(set(map(architecture_of, chip_names())))
    if found not in modelled:
        raise Error(
            f"{path} describes {soc}, whose architecture ({found or 'no NpuArch is given'}) is not "
            f"modelled. Import a file whose NpuArch is {' or '.join(modelled)}."
        )
    return found


def _figures(path: Path, entries: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    """Yield each figure that the file has, with the entry that holds it and its number."""
    for name, places in _ENTRIES.items():
        place = next((each for each in places if each.lower() in entries), None)
        if place is None:
            continue
        text = entries[place.lower()]
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise Error(f"{path}: {place} is {text!r}. Write it as a whole number, in digits only.")
        yield name, place, int(text)


def _nearest(soc: str, architecture: str, figures: Mapping[str, int]) -> Chip:
    """Prefer the longest name that the SoC's starts with, and then the closest figures."""

    def distance(chip: Chip) -> tuple[int, float]:
        own = values_of(chip)
        ratios = [(value + 1) / (own[name] + 1) for name, value in figures.items()]
        shared = len(chip.name) if soc.lower().startswith(chip.name) else 0
        return -shared, sum(abs(math.log(each)) for each in ratios)

    kin = [load_chip(name) for name in chip_names() if architecture_of(name) == architecture]
    return min(kin, key=distance)
