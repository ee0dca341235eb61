"""The commands that list what there is."""

from __future__ import annotations

import inspect

from ..digits import size
from ..hardware.figures import FIGURES, TABLES, values_of
from ..hardware.loading import chip_names, load_chip
from ..operators.lookup import find, library
from .printing import print_table


def list_kernels(kernel: str | None) -> None:
    if kernel is None:
        print("kernels (for the knobs of one: perfmodel list KERNEL)")
        print_table(
            (),
            [
                (name, operator.summary)
                for name, operator in sorted(library().items())
                if not name.startswith("_")
            ],
        )
        print("\nchips")
        list_chips()
        return
    operator = find(kernel)
    print(f"{operator.name}: {inspect.getdoc(operator.host) or ''}\n")
    print_table(
        ["knob", "default", "tuned over"],
        [
            (
                f"--{name.replace('_', '-')}",
                "required"
                if knob.default is knob.empty
                else "its own choice"
                if knob.default is None
                else str(knob.default),
                "what fits the chip"
                if callable(values := operator.ranges.get(name, ()))
                else ", ".join(map(str, values)),
            )
            for name, knob in operator.knobs.items()
        ],
    )


def list_chips() -> None:
    print_table(
        ["name", "cores", "MHz", "UB", "L2", "HBM GB/s", ""],
        [
            (
                chip.name,
                chip.core.count,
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
    print()
    rows = []
    for table in TABLES:
        for key, cost in getattr(chip, table).items():
            rates = [f"{dtype} {cycles:g}" for dtype, cycles in cost.cycles.items()]
            rates += [
                f"{dtype} {cycles:g} (emulated, assumed)" for dtype, cycles in cost.emulated.items()
            ]
            rows.append((f"{table}.{key}", cost.latency, cited(f"{table}.{key}"), ", ".join(rates)))
    print_table(["instruction", "latency", "evidence", "cycles for 256 bytes"], rows, indent="")
    print("", *(f"[{number}] {source}" for number, source in enumerate(sources, 1)), sep="\n")
