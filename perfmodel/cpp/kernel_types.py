"""The kernel type that a C++ entry declares, by a qualifier or by the vendor's macros."""

from __future__ import annotations

import re

from ..asc.kernel_types import KernelType
from ..errors import Error
from .outline import CORES_MARK, Entry, entries

_BY_CORES = {
    (0, 1): KernelType.AIV_ONLY,
    (1, 0): KernelType.AIC_ONLY,
    (1, 1): KernelType.MIX_AIC_1_1,
    (1, 2): KernelType.MIX_AIC_1_2,
}


def declared_type(text: str, entry: Entry, key: int = 0) -> KernelType | None:
    """Return an entry's type under a tiling key, or None if it leaves that to the compiler."""
    start = max(text.rfind(each, 0, entry.name_end) for each in ";{}") + 1
    for what, listed in CORES_MARK.findall(text, start, entry.name_end):
        if what == "cores":
            return _of_qualifier(entry, listed)
    # The macros belong in the entry, but where there is only one they may be in what it calls.
    is_only = sum(bool(each.end) for each in entries(text)) == 1
    marks = CORES_MARK.findall(text if is_only else text[entry.name_end : entry.end])
    pairs = (listed.rpartition(",") for what, listed in marks if what == "task")
    named: dict[str, str] = {given.strip(): each.strip() for given, _, each in pairs}
    default = named.pop("default", None)
    name = next((each for given, each in named.items() if _number(given) == key), default)
    if name is None:
        return None
    short = name.rpartition("KERNEL_TYPE_")[2]
    if short not in KernelType.__members__:
        raise Error(
            f"{entry.name} has the kernel type {name}, which these chips lack. Use one of "
            f"KERNEL_TYPE_{', '.join(KernelType.__members__)}."
        )
    return KernelType[short]


def _of_qualifier(entry: Entry, listed: str) -> KernelType:
    counts = tuple(map(_number, listed.split(",")))
    if counts not in _BY_CORES:
        raise Error(f"{entry.name} is __mix__({listed}). Give (1, 2), (1, 1), (1, 0) or (0, 1).")
    return _BY_CORES[counts[0], counts[1]]


def _number(text: str) -> int:
    match = re.fullmatch(r"[\s(]*(?:(0[xX][\da-fA-F]+)|(\d+))[uUlL]*[\s)]*", text)
    if not match:
        raise Error(f"a kernel type depends on {text.strip()!r}. Write that as a plain number.")
    return int(match[1], 16) if match[1] else int(match[2])
