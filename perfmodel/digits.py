"""Numbers as people read them: three or four digits, and a fitting unit."""

from __future__ import annotations

import math

MILLISECONDS_FROM_US = 1e4


def rounded(value: float) -> str:
    """Return three or four significant digits, or fewer where they are the exact value."""
    if not math.isfinite(value):
        return str(value)
    if value == int(value) or abs(round(value, 1)) >= 1000:
        return f"{value:,.0f}"
    short = f"{value:.3g}"
    if abs(float(short)) >= 100:
        return f"{value:.1f}"
    return short if math.isclose(float(short), value) else f"{value:#.3g}"


def duration(microseconds: float) -> str:
    if microseconds >= MILLISECONDS_FROM_US:
        return f"{rounded(microseconds / 1000)} ms"
    return f"{rounded(microseconds)} us"


def size(nbytes: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if nbytes >= scale:
            return f"{rounded(nbytes / scale)} {unit}"
    return f"{nbytes:.0f} B"


def percent(share: float) -> str:
    """Return whole percents, or the first digit of a share that would round to none."""
    value = 100 * share
    return f"{value:.1g} %" if 0.01 <= value <= 0.5 else f"{value:.0f} %"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
