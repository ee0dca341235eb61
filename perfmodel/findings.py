"""What is wrong with a kernel: one record per mistake, however often it was made."""

from __future__ import annotations

import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

Site = tuple[str, int]
"""A place in a kernel's source: file name and line number."""

_WARNINGS = frozenset({"truncated_copy", "doubtful"})
_STRAY_ACCESSES = frozenset({"misaligned", "out_of_bounds", "overflow"})


def describe_site(site: Site) -> str:
    """Return ``file.py:line``."""
    return f"{Path(site[0]).name}:{site[1]}"


def distinct_sites(first: Site, second: Site) -> tuple[Site, ...]:
    """Return the sites of a finding between two instructions, which may share a line."""
    return (first,) if first == second else (first, second)


def source_text(site: Site) -> str:
    """Return the line of code at `site`, or nothing if its file cannot be read."""
    return linecache.getline(*site).strip()


@dataclass(frozen=True)
class Finding:
    """One mistake in a kernel. Where it recurs, the fields describe its first occurrence."""

    kind: str
    message: str
    remedy: str
    sites: tuple[Site, ...] = ()
    core: int | None = None
    pipe: str | None = None
    buffer: str | None = None
    byte_range: tuple[int, int] | None = None
    count: int = 1

    @property
    def is_warning(self) -> bool:
        """Whether the result is still defined, though probably not what was meant."""
        return self.kind in _WARNINGS

    def _core_name(self) -> str:
        return f"core {self.core}"

    def __str__(self) -> str:
        place = [] if self.core is None else [self._core_name()]
        if self.pipe:
            place.append(f"pipe {self.pipe}")
        if self.buffer:
            place.append(self.buffer)
        if self.byte_range:
            place.append(f"bytes {self.byte_range[0]} to {self.byte_range[1] - 1}")
        if self.count > 1:
            place.append(f"seen {self.count} times")
        lines = [f"{self.kind}: {self.message}"]
        if place:
            lines.append("  where: " + ", ".join(place))
        lines += [f"  {describe_site(site)}: {source_text(site)}".rstrip() for site in self.sites]
        lines.append(f"  fix: {self.remedy}")
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True)
class MixedFinding(Finding):
    """One on a core of a mixed launch."""

    core_kind: str
    """``cube`` or ``vector``: the kind among which `core` counts."""

    def _core_name(self) -> str:
        return f"{self.core_kind} core {self.core}"


def describe_all(findings: Sequence[Finding]) -> str:
    """Return findings as text, likely causes first, and those that have one fix together."""
    races = [each for each in findings if each.kind == "race"]
    shown = [each for each in findings if each.kind != "race"]
    are_knock_on = len(races) > 1 and any(each.kind in _STRAY_ACCESSES for each in findings)
    groups: dict[tuple[str, str], list[Finding]] = {}
    for each in shown if are_knock_on else shown + races:
        # Races between different calls have different messages, but often one fix.
        key = "" if each.kind == "race" else each.message
        groups.setdefault((key, each.remedy), []).append(each)
    paragraphs = [
        str(first) + (f"\n  likewise at: {_lines(alike)}" if alike else "")
        for first, *alike in groups.values()
    ]
    if are_knock_on:
        paragraphs.append(
            f"{len(races)} races, at {_lines(races)}, may follow from that. Mend it first."
        )
    return "\n\n".join(paragraphs)


def _lines(findings: Sequence[Finding]) -> str:
    return ", ".join(map(describe_site, sorted({site for each in findings for site in each.sites})))


class FindingLog:
    """Collects findings, folding those of one kind, pipe and source lines into one.

    The pipe keeps apart the two hazards between one pair of lines, which need different flags.
    """

    def __init__(self) -> None:
        self._first: dict[object, Finding] = {}
        self._counts: dict[object, int] = {}
        self.total = 0

    def add(self, finding: Finding) -> None:
        key = (finding.kind, frozenset(finding.sites) or finding.buffer, finding.pipe)
        self.total += 1
        self._first.setdefault(key, finding)
        self._counts[key] = self._counts.get(key, 0) + finding.count

    def __iter__(self) -> Iterator[Finding]:
        return (replace(first, count=self._counts[key]) for key, first in self._first.items())
