"""The exceptions that perfmodel raises, and the wording they share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

from .findings import Finding, describe_all

_MOST_CHOICES_LISTED = 12


class Error(Exception):
    """A refusal. The message names the cause and the fix."""

    @property
    def cause(self) -> str:
        """The first sentence, which by convention is the cause without the fix."""
        return str(self).partition("\n")[0].partition(". ")[0].rstrip(".")


class HazardError(Error):
    """The kernel's result on a board would be undefined; ``findings`` says why."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(list(findings))
        self.findings = list(findings)

    def __str__(self) -> str:
        return describe_all(self.findings)


def unknown(kind: str, name: object, valid: Iterable[str]) -> Error:
    """Build the error for a name that is not among `valid`, suggesting the nearest."""
    choices = sorted(valid)
    message = f"unknown {kind} {name!r}."
    folded = {each.lower(): each for each in choices}
    nearest = difflib.get_close_matches(str(name).lower(), folded, n=1, cutoff=0)
    if nearest:
        message += f" The nearest is {folded[nearest[0]]!r}."
    if 1 < len(choices) <= _MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(choices)}."
    return Error(message)


def one_of(kind: str, value: object, valid: Sequence[str]) -> str:
    """Return `value` if it is one of `valid`, and refuse it otherwise."""
    if isinstance(value, str) and value in valid:
        return value
    raise unknown(kind, value, valid)


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int of at least `least`, and refuse anything else."""
    if not isinstance(value, bool) and hasattr(value, "__index__"):
        number: int = value.__index__()
        if number >= least:
            return number
    raise Error(f"{name} must be a whole number of at least {least}, not {value!r}.")


def truth_value(name: str, value: object) -> bool:
    """Return `value` as a bool, and refuse anything that is neither True nor False."""
    if value not in (True, False):
        raise Error(f"{name} must be True or False, not {value!r}.")
    return bool(value)
