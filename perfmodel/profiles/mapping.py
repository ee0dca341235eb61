"""Replaying an operator type with an operator of the user's choice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..errors import Error
from ..launch.options import OPTION_NAMES
from ..operators.declare import Operator
from ..operators.lookup import OperatorLike, find
from ..operators.request import check_names
from .reading import Profile, Profiled
from .vendor import NO_SHAPES, Case

Choices = Mapping[str, OperatorLike | tuple[OperatorLike, Mapping[str, Any]]]
"""By a profile's name for a type: an operator, or an operator and its knobs."""


@dataclass(frozen=True)
class OwnCase(Case):
    """A run of an operator that the user chose, which its name may not find again."""

    operator: Operator = field(kw_only=True)

    @property
    def is_on_cube(self) -> bool:
        return self.operator.kind == "cube"


class Choice(NamedTuple):
    type: str
    operator: Operator
    knobs: dict[str, Any]


def checked(choices: Choices | None) -> dict[str, Choice]:
    """Find each operator, and return the choices by their types in lower case."""
    if not isinstance(choices, Mapping | None):
        raise Error(
            f"operators must be a dict such as {{'MyNorm': 'norm.py:norm'}}, not {choices!r}."
        )
    found = {}
    for kind, choice in (choices or {}).items():
        pair = choice if isinstance(choice, tuple) else (choice, {})
        if not isinstance(kind, str) or len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise Error(
                f"cannot map {kind!r} to {choice!r}. Map the name of a type to an operator, or to "
                "a pair of an operator and a dict of its knobs."
            )
        operator, knobs = find(pair[0]), dict(pair[1])
        check_names(operator, knobs)
        for name in sorted(knobs.keys() & OPTION_NAMES):
            raise Error(f"{name} is a setting of a run, which compare chooses. Give only knobs.")
        if kind.lower() in found:
            raise Error(f"{kind} is mapped twice, as letter case does not count. Keep one.")
        found[kind.lower()] = Choice(kind, operator, knobs)
    return found


def mapped(profile: Profile, choices: Mapping[str, Choice]) -> Profile:
    """Return a profile whose cases are those chosen, whether or not the library has its own."""
    operators = [
        _with_choice(each, choice) if (choice := choices.get(each.op.type.lower())) else each
        for each in profile.operators
    ]
    return replace(profile, operators=operators)


def _with_choice(profiled: Profiled, choice: Choice) -> Profiled:
    """An operator takes the task's first inputs. Later ones often hold axes, or are optional."""
    op, operator = profiled.op, choice.operator
    if not op.inputs and not op.outputs:
        return replace(profiled, case=None, skipped=NO_SHAPES)
    count = len(operator.input_names(choice.knobs))
    if count > len(op.inputs):
        reason = f"{operator.name} takes {count} inputs, and the task has {len(op.inputs)}"
        return replace(profiled, case=None, skipped=reason)
    case = OwnCase(operator.name, op.inputs[:count], choice.knobs, operator=operator)
    return replace(profiled, case=case, skipped="")


def unused_choices(profile: Profile, choices: Mapping[str, Choice]) -> Iterator[str]:
    present = {each.op.type.lower() for each in profile.operators}
    for kind, choice in choices.items():
        if kind not in present:
            yield f"no task has the type {choice.type}, so {choice.operator.name} was not used."
