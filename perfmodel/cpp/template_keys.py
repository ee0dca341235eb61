"""The tiling key of an entry that is a template, which packs its arguments from bit 0 upwards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import Error
from .source import TYPES

_RANGES, _LIST, _RANGES_THEN_LIST = range(3)


class TemplateArgument(NamedTuple):
    name: str
    bits: int
    is_type: bool
    choices: list[int] | None
    """Where the key holds not the value but its place among these."""

    @classmethod
    def declared(cls, kind: str, name: str, bits: int, values: Sequence[int]) -> TemplateArgument:
        return cls(name, bits, kind == "type", _choices(*values) if kind == "choice" else None)


def _choices(form: int, *values: int) -> list[int]:
    if form == _LIST:
        return list(values)
    count, *rest = values
    ranges = [range(rest[2 * each], rest[2 * each + 1] + 1) for each in range(count)]
    listed = rest[2 * count :] if form == _RANGES_THEN_LIST else []
    return [value for each in ranges for value in each] + listed


def key_of(arguments: Sequence[TemplateArgument], values: Sequence[int]) -> int:
    if len(values) != len(arguments):
        raise Error(
            f"the key is given {len(values)} values, and ASCENDC_TPL_ARGS_DECL has "
            f"{len(arguments)}. Give one for each."
        )
    key = shift = 0
    for argument, value in zip(arguments, values, strict=True):
        choices = range(1 << argument.bits) if argument.choices is None else argument.choices
        if value not in choices or choices.index(value) >> argument.bits:
            raise Error(f"{argument.name} cannot be {value}. Add that to its declaration.")
        key |= choices.index(value) << shift
        shift += argument.bits
    return key


def template_of(arguments: Iterable[TemplateArgument], key: int) -> list[int | str]:
    """Return the template arguments that a key selects."""
    types = {each.number: each.name for each in TYPES.values()}
    template: list[int | str] = []
    rest = key
    for argument in arguments:
        rest, value = divmod(rest, 1 << argument.bits)
        try:
            value = value if argument.choices is None else argument.choices[value]
            template.append(types[value] if argument.is_type else value)
        except LookupError:
            raise Error(
                f"the tiling key {key} selects no value of {argument.name}. Make it with "
                "GET_TPL_TILING_KEY."
            ) from None
    return template
