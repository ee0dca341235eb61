"""What a board accepts of a call, where that is a table: types, ranges, and yes-or-no rules."""

from __future__ import annotations

from .section import Section


class CallTypes(Section):
    """The types of a call. With none at all, the chip lacks the call."""

    types: tuple[str, ...] = ()
    """In every form of the call."""
    by_count: tuple[str, ...] = ()
    """Only where it is given a count."""


class Limit(Section):
    """The range of an argument, or of a field that holds one."""

    meaning: str
    least: int = 0
    most: int


class Rule(Section):
    """Something that one architecture does, or asks for, and another may not."""

    meaning: str
    holds: bool = False
