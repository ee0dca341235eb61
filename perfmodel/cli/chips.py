"""The commands under hw: listing, showing and importing chips."""

from __future__ import annotations

import shlex
from pathlib import Path

from ..digits import size
from ..errors import Error
from ..files.text import read_text, replacing
from ..hardware.figures import COST_TABLES, FIGURES, values_of
from ..hardware.loading import chip_names, load_chip
from ..hardware.platform import read_platform
from ..isa.roster import CUBE
from ..launch.unused import unused_entries
from .printing import announce, print_paragraph, print_table, warn


def list_chips() -> None:
    print_table(
        ["name", "cores", "cubes", "MHz", "UB", "L2", "HBM GB/s", ""],
        [
            (
                chip.name,
                chip.core.count,
                chip.kind(CUBE).count,
                chip.core.clock_mhz,
                size(chip.core.ub_bytes),
                size(chip.l2.bytes),
                chip.hbm.peak_gb_s,
                chip.description,
            )
            for chip in map(load_chip, chip_names())
        ],
    )


def show_chip(name: str) -> None:
    chip = load_chip(name)
    sources = list(dict.fromkeys(each.source for each in chip.provenance.values()))

    def cited(figure: str) -> str:
        provenance = chip.provenance[figure]
        return f"{provenance.evidence} [{sources.index(provenance.source) + 1}]"

    print(f"{chip.name}: {chip.description}\n" if chip.description else f"{chip.name}\n")
    values = {key: value for key, value in values_of(chip).items() if key in FIGURES}
    print_table(
        ["figure", "value", "unit", "evidence", "meaning"],
        [
            (
                key,
                f"{value:g}" if isinstance(value, float) else str(value),
                FIGURES[key].unit,
                cited(key),
                FIGURES[key].meaning,
            )
            for key, value in values.items()
        ],
        indent="",
    )
    if chip.l2_read_gb_s < chip.l2.peak_gb_s:
        reached = f"{chip.l2_read_gb_s:.0f} GB/s reading and {chip.l2_write_gb_s:.0f} writing"
        print(f"\nOf L2's peaks, these cores at this clock reach {reached}.")
    print()
    rows = []
    for table in COST_TABLES:
        for key, cost in getattr(chip, table).items():
            rates = [f"{dtype} {cycles:g}" for dtype, cycles in cost.cycles.items()]
            rates += [
                f"{dtype} {cycles:g} (emulated, assumed)" for dtype, cycles in cost.emulated.items()
            ]
            rows.append((f"{table}.{key}", cost.latency, cited(f"{table}.{key}"), ", ".join(rates)))
    print_table(["instruction", "latency", "evidence", "cycles for 256 bytes"], rows, indent="")
    print()
    kinds = [
        (
            kind.title,
            kind.count,
            cited(f"kinds.{kind.name}"),
            ", ".join(kind.pipe_names),
            ", ".join(f"{space.name} {size(space.size)}" for space in kind.spaces),
        )
        for kind in map(chip.kind, chip.kinds)
    ]
    print_table(["kind of core", "count", "evidence", "pipes", "spaces"], kinds, indent="")
    print("", *(f"[{number}] {source}" for number, source in enumerate(sources, 1)), sep="\n")
    warn(unused_entries(chip))


def import_platform(platform: Path, out: Path | None) -> None:
    imported = read_platform(platform)
    out = out or Path(f"{imported.name}.toml")
    text, parent = imported.as_toml(), imported.parent
    if out.suffix.lower() != ".toml":
        raise Error(f"{out} must end in .toml, as a chip file does.")
    if out.exists() and read_text(out) != text:
        raise Error(f"{out} exists and holds something else. Delete it, or choose another --out.")
    with replacing(out) as scratch:
        scratch.write_text(text, "utf-8")
    inherited = values_of(parent)
    print(f"{imported.soc} inherits from {parent.name}, the nearest shipped chip.\n")
    found = [(name, value, imported.sources[name]) for name, value in imported.figures.items()]
    rest = [
        (name, inherited[name], "inherited: the file does not tell") for name in imported.lacking
    ]
    print_table(
        ["figure", "value", "unit", "from"],
        [(name, value, FIGURES[name].unit, source) for name, value, source in found + rest],
    )
    print_paragraph(
        f"Also inherited from {parent.name}: L2 bandwidth, latencies and efficiencies, launch and "
        "copy costs, the cube's rates, features, and the dtypes and cost of every instruction."
    )
    print(f"To see each figure with its source: perfmodel hw show {shlex.quote(str(out))}")
    announce(out)
