"""How far from a board a result is likely to be, from the held-out rows of the last calibration."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..hardware.loading import architecture_of, shipped_folder
from ..hardware.schema import Chip
from ..isa.roster import CUBE
from ..timing.timeline import Timeline

FILE_NAME = "accuracy.json"
BOARD_NOISE_PERCENT = 3.0
"""Repeats on one board differ by about this much, so no smaller difference can be trusted."""
FEWEST_ROWS = 5
"""Fewer rows than this do not speak for an operator alone, nor for others at all."""

_ROWS_FOR_A_PERCENTILE = 10
_BUSY_SCALAR_UNIT = 1 / 3
_LATE_START = 1 / 4
_CONTEXTS = {
    "operators": "operators run alone",
    "in a model": "operators inside a model",
    "context unknown": "operators in an unknown context",
    "kernels": "kernels with a known tiling",
}
"""In the order in which they stand in for each other. Known tilings would flatter an operator."""
_CORES = ("cube ", "mixed ", "")
"""A kind of run is one of these and a context. No figure stands in for other cores."""


class _Evidence(NamedTuple):
    chip: str
    context: str
    figures: dict[str, Any]


@functools.cache
def _medians() -> dict[str, dict[str, dict[str, Any]]]:
    return dict(json.loads((shipped_folder() / FILE_NAME).read_text("utf-8"))["chips"])


def median_error(chip: Chip, kind: str) -> float | None:
    """Return the median error in percent, if any board of this chip has been compared."""
    return _medians().get(chip.based_on, {}).get(kind, {}).get("median")


def statement(chip: Chip, kind: str | None, operator: str = "") -> str:
    """Say how accurate a run is, and on what that rests. `operator` names a built-in one.

    `kind` is None where nothing like the run was measured.
    """
    name = chip.based_on
    if not name or chip.changed:
        changed = ", ".join(chip.changed[:3]) + (", ..." if len(chip.changed) > 3 else "")
        difference = f"{name} with a different {changed}" if name else "your own"
        return f"Extrapolated: this chip is {difference}, and has not been compared with a board."
    unknown = f"Typical error unknown: nothing like this was measured on an {name} board."
    if kind is None:
        return unknown
    cores = next(each for each in _CORES if kind.startswith(each))
    search = functools.partial(_nearest_first, name, cores, kind.removeprefix(cores))
    own = next(search(operator), None) if operator else None
    others = next((each for each in search("") if each.figures["rows"] >= FEWEST_ROWS), None)
    sentences = []
    if own:
        sentences.append(_typical(f" of {operator}", own, name, f"it among the vendor's {cores}"))
    if others and not (own and own.figures["rows"] >= FEWEST_ROWS):
        sentences.append(_typical("", others, name, f"other {cores}"))
    if not sentences:
        return unknown
    if operator and not (own and own.chip == name):
        sentences.insert(0, f"There is no held-out timing of {operator} on an {name} board.")
    return " ".join(sentences)


def _nearest_first(chip: str, cores: str, context: str, operator: str) -> Iterator[_Evidence]:
    """Yield the figures of an operator, or of all: the chip's own, then those of its sisters."""
    architecture = architecture_of(chip)
    sisters = [x for x in _medians() if x != chip and architecture_of(x) == architecture]
    contexts = sorted(_CONTEXTS, key=lambda each: each != context)
    for chips, each in itertools.product(([chip], sisters), contexts):
        found = []
        for name in chips:
            figures = _medians().get(name, {}).get(cores + each, {})
            if figures := figures.get("by operator", {}).get(operator) if operator else figures:
                found.append(_Evidence(name, each, figures))
        yield from sorted(found, key=lambda each: -each.figures["rows"])


def _typical(subject: str, evidence: _Evidence, chip: str, lead: str) -> str:
    figures, count = evidence.figures, evidence.figures["rows"]
    spread = f" (9 in 10 within {figures['p90']:.0f} %)"
    if count < _ROWS_FOR_A_PERCENTILE:
        spread = f" (at worst {figures['worst']:.0f} %)" if count > 1 else ""
    place = chip if evidence.chip == chip else f"the sister chip {evidence.chip}"
    return (
        f"Typical error{subject} on {place}: {figures['median']:.0f} %{spread}, over {count} "
        f"held-out board timing{'s' * (count > 1)} of {lead}{_CONTEXTS[evidence.context]}."
    )


def unmodelled_scalar_work(busy_share: float) -> str | None:
    """Warn of a run whose scalar unit is so busy that its untimed arithmetic would show."""
    if busy_share < _BUSY_SCALAR_UNIT:
        return None
    return (
        f"The scalar unit is busy for {100 * min(busy_share, 1):.0f} % of this time. The kernel's "
        "own scalar arithmetic is not modelled, and would add to that on a board."
    )


def slow_start_of_a_pipe(timeline: Timeline) -> str | None:
    """Warn of a run whose time rests on the start-up that is charged to a TPipe."""
    piped = [x for x in timeline.blocks if x.block.has_pipe and x.block.kind != CUBE]
    first_starts = {x.core: x.start for x in reversed(piped)}
    latest = max(first_starts.values(), default=0.0)
    latest_us = latest / timeline.chip.core.clock_mhz
    if not timeline.chip.launch.pipe_setup_ns or latest < _LATE_START * timeline.cycles:
        return None
    return (
        f"The last core starts after {latest_us:.1f} us, partly because the kernel makes a TPipe. "
        "That cost was fitted to the vendor's operators, and a simple kernel may pay less. "
        "Fewer cores shorten it."
    )
