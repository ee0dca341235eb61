"""The commands that list what there is."""

from __future__ import annotations

import inspect

from ..digits import size
from ..hardware.figures import FIGURES, TABLES, values_of
from ..hardware.loading import chip_names, load_chip
from ..operators.declare import flag_for
from ..operators.lookup import find, library
from .printing import print_table


def list_kernels() -> None:
    print("kernels (for the knobs of one: perfmodel list KERNEL)")
    operators = sorted(library().items())
    print_table((), [(name, each.summary) for name, each in operators if not name.startswith("_")])
    print("\nchips")
    list_chips()


def list_knobs(kernel: str) -> None:
    operator = find(kernel)
    print(f"{operator.name}: {inspect.getdoc(operator.host) or ''}\n")
    rows = []
    for name in operator.knobs:
        default, values = operator.defaults.get(name, "required"), operator.ranges.get(name, ())
        rows.append(
            (
                flag_for(name),
                "its own choice" if default is None else str(default),
                "what fits the chip" if callable(values) else ", ".join(map(str, values)),
            )
        )
    print_table(["knob", "default", "tuned over"], rows)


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
