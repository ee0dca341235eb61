"""The settings of one run that belong to no particular kernel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..errors import Error, one_of, truth_value, unknown, whole_number
from ..hardware.figures import flatten, with_figures
from ..hardware.loading import DEFAULT_CHIP, ChipLike, load_chip
from ..hardware.schema import Chip
from ..isa.casts import Saturation
from ..isa.dtypes import as_dtype

CHOICES = {
    "l2": ("cold", "warm", "busy"),
    "l2_bypass": ("none", "inputs", "outputs", "all"),
    "engine": ("auto", "exact", "fast"),
    "check": ("auto", "raise", "warn", "off"),
}


@dataclass(frozen=True)
class Options:
    chip: Chip
    timing_only: bool = False
    l2: str = "cold"
    l2_bypass: str = "none"
    engine: str = "auto"
    check: str = "auto"
    first_launch: bool = False
    auto_sync: bool = True
    saturate: bool | None = None
    """Whether results are clamped. Left open, casts to integers are and floats are not."""
    max_instructions: int = 2_000_000
    saturate_integers: bool | None = None
    """The same for casts to integers alone, where that differs from `saturate`."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            one_of(f"{name} setting", getattr(self, name), choices)
        for name in ("timing_only", "first_launch", "auto_sync"):
            truth_value(name, getattr(self, name))
        for name in ("saturate", "saturate_integers"):
            if getattr(self, name) is not None:
                truth_value(name, getattr(self, name))
        whole_number("max_instructions", self.max_instructions)

    @classmethod
    def of(
        cls, hw: ChipLike = DEFAULT_CHIP, set: Mapping[str, Any] | None = None, **settings: Any
    ) -> Options:
        """Build options from what a user passed. `set` overrides figures of the chip."""
        for name in settings:
            if name not in OPTION_NAMES:
                raise unknown("setting", name, OPTION_NAMES)
        if not isinstance(set, Mapping | None):
            raise Error(f"set must be a dict such as {{'core.count': 32}}, not {set!r}.")
        if isinstance(settings.get("check"), bool):
            settings["check"] = "raise" if settings["check"] else "off"
        changes = flatten(set or {})
        chip = with_figures(load_chip(hw), changes)
        _check_cost_types(changes)
        return cls(chip, **settings)

    @property
    def checks_hazards(self) -> bool:
        """Whether to look for races and for reads of unwritten memory."""
        return not self.timing_only if self.check == "auto" else self.check != "off"

    @property
    def saturation(self) -> Saturation:
        given = [each for each in (self.saturate_integers, self.saturate) if each is not None]
        return Saturation(floats=bool(self.saturate), integers=given[0] if given else True)

    def bypasses(self, role: str) -> bool:
        """Whether accesses to a tensor in this role stay out of L2 unless the kernel says so."""
        return self.l2_bypass in ("all", f"{role}s")


def _check_cost_types(figures: Iterable[str]) -> None:
    """Refuse a cost for a misspelt type, which would change nothing."""
    for figure in figures:
        match figure.split("."):
            case [_, _, "cycles" | "emulated", name] if (dtype := as_dtype(name)).name != name:
                raise Error(f"{figure} would change nothing. Write {dtype} for {name}.")


OPTION_NAMES = frozenset({"hw", "set"} | {field.name for field in fields(Options)} - {"chip"})
