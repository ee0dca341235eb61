"""Writes the manual's table of calls, types and limits from the chip data."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from perfmodel import asc
from perfmodel.hardware.loading import load_chip
from perfmodel.hardware.schema import Chip

PAGE = Path(__file__).parents[1] / "docs" / "calls" / "tables.md"
_CHIPS = {"910B": "ascend910b1", "950": "ascend950pr"}
_NOTHING = "-"
_SHORT = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_FIVE_MODES = {"rint", "floor", "ceil", "round", "trunc"}
_NOT_CALLS = {
    "compare_into_register": "`compare` without a `dst`",
    "compare_dst": "the `dst` of `compare`",
    "compare_scalar_dst": "the `dst` of `compare_scalar`",
    "select_sel_mask": "the `sel_mask` of `select`",
    "accumulation": "a total that repeats carry in `src1`",
}
_INTRODUCTION = """\
# Calls, types and limits

`make tables` writes this page from `hw_configs/calls/`, which the checks read too. Those files give
the source of each entry. A kernel that goes outside these tables gets a [finding](../hazards.md).

Types are short here: f16 is float16, bf16 bfloat16, i32 int32, u8 uint8 and c64 complex64.
"""


def page() -> str:
    chips = [load_chip(name) for name in _CHIPS.values()]
    sections = [
        ("Types of each call", "Calls", _grouped(_rows(chips, lambda x: x.calls, _types))),
        ("Casts and their rounding modes", "From, to", _grouped(_casts(chips))),
        ("Limits", "What", _meanings(chips, lambda x: x.limits, _range)),
        ("Rules that differ by chip", "Rule", _meanings(chips, lambda x: x.rules, _holds)),
    ]
    parts = [_INTRODUCTION]
    for title, heading, rows in sections:
        lines = [(heading, *_CHIPS), ("---",) * (1 + len(_CHIPS)), *rows]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        note = "\n*Five* stands for rint, floor, ceil, round and trunc.\n" * ("modes" in title)
        parts.append(f"## {title}\n\n{table}{note}")
    names = ", ".join(f"`{name}`" for name in sorted(asc.__all__, key=lambda x: (x.lower(), x)))
    parts.append(f"## Every name of `asc`\n\n{textwrap.fill(names, 110)}\n")
    return "\n".join(parts)


_Table = Callable[[Chip], Iterable[str]]
_Cell = Callable[[Chip, str], str]


def _rows(chips: Sequence[Chip], table: _Table, cell: _Cell) -> Iterator[tuple[str, ...]]:
    for name in table(chips[0]):
        yield _title(name), *(cell(chip, name) for chip in chips)


def _title(call: str) -> str:
    return _NOT_CALLS.get(call) or "`" + re.sub("^(adv|reg)_", r"\1.", call) + "`"


def _meanings(chips: Sequence[Chip], table: _Table, cell: _Cell) -> Iterator[tuple[str, ...]]:
    entries = chips[0].limits | chips[0].rules
    for name in table(chips[0]):
        meaning = entries[name].meaning
        yield meaning[0].upper() + meaning[1:], *(cell(chip, name) for chip in chips)


def _grouped(rows: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """Join the rows that differ only in their first cell."""
    names = defaultdict(list)
    for name, *cells in rows:
        names[tuple(cells)].append(name)
    return ((", ".join(alike), *cells) for cells, alike in names.items())


def _types(chip: Chip, call: str) -> str:
    entry = chip.calls[call]
    by_count = f"by count only: {_listed(entry.by_count)}" if entry.by_count else ""
    return "; ".join(filter(None, [_listed(entry.types), by_count])) or _NOTHING


def _casts(chips: Sequence[Chip]) -> Iterator[tuple[str, ...]]:
    pairs = {(x, y): None for chip in chips for x, to in chip.cast_modes.items() for y in to}
    for source, target in pairs:
        cells = [_modes(chip.cast_modes.get(source, {}).get(target, ())) for chip in chips]
        yield f"{_listed([source])} to {_listed([target])}", *cells


def _modes(modes: Sequence[str]) -> str:
    names = [mode.lower().removeprefix("cast_") for mode in modes]
    if set(names) >= _FIVE_MODES:
        names = ["five", *(name for name in names if name not in _FIVE_MODES)]
    return ", ".join(names) or _NOTHING


def _range(chip: Chip, name: str) -> str:
    limit = chip.limits[name]
    return str(limit.most) if limit.least == limit.most else f"{limit.least} to {limit.most}"


def _holds(chip: Chip, name: str) -> str:
    return "yes" if chip.holds(name) else "no"


def _listed(types: Iterable[str]) -> str:
    words = "|".join(_SHORT)
    return ", ".join(re.sub(rf"\b({words})(?=\d)", lambda x: _SHORT[x[1]], each) for each in types)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
