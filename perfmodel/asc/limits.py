"""Holding a call's arguments to the chip's tables of ranges and types."""

from __future__ import annotations

from ..isa.dtypes import DataType
from .core import Core


def check_range(core: Core, limit: str, value: int, what: str, remedy: str) -> bool:
    """Report a value outside the chip's limit of that name. Return whether it is inside."""
    bounds = core.chip.limits[limit]
    if bounds.least <= value <= bounds.most:
        return True
    core.report(
        "illegal",
        f"{what} is {value}, but {core.chip.name} takes {bounds.least} to {bounds.most}.",
        remedy,
    )
    return False


def in_field(core: Core, limit: str, value: int, what: str, remedy: str) -> int:
    """Return what an unsigned field keeps of a value, and report it if that is another."""
    most = core.chip.limits[limit].most
    kept = value % (most + 1)
    if kept != value:
        core.report(
            "illegal", f"{what} is {value}, but its field holds 0 to {most}, and so {kept}.", remedy
        )
    return kept


def check_type(core: Core, call: str, dtype: DataType, *, by_count: bool = True) -> bool:
    """Report a type that this form of a call lacks on the chip. Return whether it has it."""
    entry, chip = core.chip.calls[call], core.chip.name
    call = call.replace("adv_", "adv.", 1)  # a key of a chip file cannot hold a dot
    if dtype.name in entry.types or (by_count and dtype.name in entry.by_count):
        return True
    if dtype.name in entry.by_count:
        message = f"{chip} has {call} on {dtype} only in the form that takes a count."
        remedy = "give a count in place of the mask and the repeats."
    elif known := entry.types + entry.by_count:
        message = f"{chip} has no {call} on {dtype}."
        remedy = f"go through one of {', '.join(known)}."
    else:
        message, remedy = f"{chip} has no {call}.", "use another call, or another chip."
    core.report("illegal", message, remedy)
    return False
