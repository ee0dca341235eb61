"""Numbers as people read them: three or four digits, and a fitting unit."""

from __future__ import annotations


def rounded(value: float) -> str:
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(microseconds: float) -> str:
    if microseconds >= 1e4:
        return f"{rounded(microseconds / 1000)} ms"
    return f"{rounded(microseconds)} us"


def size(nbytes: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if nbytes >= scale:
            return f"{rounded(nbytes / scale)} {unit}"
    return f"{nbytes:.0f} B"


def percent(share: float) -> str:
    return f"{100 * share:.0f} %"
