"""How far from a board a result is likely to be, from the last validation of the shipped chips."""

from __future__ import annotations

import functools
import json

from ..hardware.loading import shipped_folder
from ..hardware.schema import Chip

FILE_NAME = "accuracy.json"
BOARD_NOISE_PERCENT = 3.0
"""Repeats on one board differ by about this much, so no smaller difference can be trusted."""

_FAMILIES = (
    {
        "kernels": "kernels with a known tiling",
        "operators": "the vendor's operators run alone",
        "in a model": "the vendor's operators inside a model",
    },
    {
        "cube kernels": "cube kernels with a known tiling",
        "cube operators": "the vendor's matrix products",
        "cube in a model": "the vendor's matrix products inside a model",
    },
    {
        "mixed kernels": "mixed kernels with a known tiling",
        "mixed operators": "the vendor's mixed operators run alone",
        "mixed in a model": "the vendor's mixed operators inside a model",
    },
)
"""A figure may stand in for another of its family, and for no other."""


@functools.cache
def _medians() -> dict[str, dict[str, dict[str, float]]]:
    path = shipped_folder() / FILE_NAME
    return dict(json.loads(path.read_text("utf-8"))["chips"]) if path.exists() else {}


def median_error(chip: Chip, kind: str) -> float | None:
    """Return the median error in percent, if any board of this chip has been compared."""
    return _medians().get(chip.based_on, {}).get(kind, {}).get("median")


def statement(chip: Chip, kind: str | None) -> str:
    """Return a sentence on accuracy. `kind` is None where nothing like the run was measured."""
    if not chip.based_on or chip.changed:
        changed = ", ".join(chip.changed[:3]) + (", ..." if len(chip.changed) > 3 else "")
        difference = f"{chip.based_on} with a different {changed}" if chip.based_on else "your own"
        return f"Extrapolated: this chip is {difference}, and has not been compared with a board."
    family = next((each for each in _FAMILIES if kind in each), {})
    known = {name: x for name, x in _medians().get(chip.based_on, {}).items() if name in family}
    if kind is None or not known:
        return f"Typical error unknown: nothing like this was measured on an {chip.based_on} board."
    kind = kind if kind in known else next(iter(known))
    figures = known[kind]
    return (
        f"Typical error on {chip.based_on}: {figures['median']:.0f} % (9 in 10 within "
        f"{figures['p90']:.0f} %), over {figures['rows']:.0f} board timings of {family[kind]}."
    )
