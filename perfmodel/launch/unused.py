"""Entries of a user's chip that nothing reads, as a misspelt name leaves them.

They are named and not refused, since a user may give costs to operations of their own.
"""

from __future__ import annotations

import difflib
import functools
from collections.abc import Collection, Iterable, Iterator

from ..errors import Error
from ..hardware.loading import chip_names, load_chip
from ..hardware.schema import Chip
from ..isa.dtypes import as_dtype
from ..isa.fused import FusedFunction
from ..isa.operations import VECTOR_OPERATIONS
from ..timing.timeline import Timeline

_TABLES = ("operations", "casts", "calls", "cast_modes", "limits", "rules")
_BY_TYPE = ("casts", "cast_modes")


def unused_in_run(timeline: Timeline) -> list[str]:
    """Like `unused_entries`, but for the operations that a run has used."""
    if not _is_users(timeline.chip):
        return []
    operations = {row.first.operation for row in timeline.program.rows}
    fused = [each for each in operations if isinstance(each, FusedFunction)]
    operations |= {step.operation for function in fused for step in function.steps}
    used = {name for each in operations for name in (each.cost_name, each.accumulates_as)}
    return unused_entries(timeline.chip, used - {""})


def unused_entries(chip: Chip, used: Collection[str] = ()) -> list[str]:
    """Return a sentence for each name that neither the model nor these operations have."""
    return list(_sentences(chip, used)) if _is_users(chip) else []


def _is_users(chip: Chip) -> bool:
    return not chip.based_on or any(name.partition(".")[0] in _TABLES for name in chip.changed)


def _sentences(chip: Chip, used: Collection[str]) -> Iterator[str]:
    for table in _TABLES:
        known = _known(table) | set(used if table == "operations" else ())
        for name in getattr(chip, table):
            if name not in known and (nearest := _nearest(name, known, table in _BY_TYPE)):
                yield _sentence(f"{table}.{name}", nearest)
    for place, name in _costed_types(chip):
        if name not in _known_types() and (nearest := _nearest(name, _known_types(), True)):
            yield _sentence(f"{place}.{name}", nearest)


def _sentence(entry: str, nearest: str) -> str:
    return f"Nothing here uses the chip's {entry!r}. The nearest name is {nearest!r}."


def _nearest(name: str, known: Iterable[str], is_type: bool) -> str | None:
    """Return None for a type's proper name, which may only be new to the table."""
    if is_type:
        try:
            proper = as_dtype(name).name
        except Error:
            pass
        else:
            return None if proper == name else proper
    # Swapped letters are the usual slip, and count for little in difflib's measure.
    swapped = [each for each in sorted(known) if sorted(each) == sorted(name)]
    return difflib.get_close_matches(name, swapped or sorted(known), n=1, cutoff=0)[0]


def _costed_types(chip: Chip) -> Iterator[tuple[str, str]]:
    for table in ("operations", "casts"):
        for name, cost in getattr(chip, table).items():
            for kind in ("cycles", "emulated"):
                yield from ((f"{table}.{name}.{kind}", dtype) for dtype in getattr(cost, kind))


@functools.cache
def _known(table: str) -> frozenset[str]:
    names = {name for chip in map(load_chip, chip_names()) for name in getattr(chip, table)}
    if table == "operations":
        names |= {each.cost_name for each in VECTOR_OPERATIONS.values()}
    return frozenset(names)


@functools.cache
def _known_types() -> frozenset[str]:
    return frozenset(name for x in map(load_chip, chip_names()) for _, name in _costed_types(x))
