"""A chip as a flat list of figures, for showing, changing and fitting them by name."""

from __future__ import annotations

import math
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ..errors import Error, unknown
from .schema import Chip, Provenance
from .section import Section

COST_TABLES = ("operations", "casts")
TABLES = (*COST_TABLES, "calls", "cast_modes", "limits", "rules", "kinds")
"""The sections whose keys are open, and so are not among `FIGURES`."""
_COSTS = (*COST_TABLES, "kinds")
_MOST_PROBLEMS_LISTED = 4
_SMALLEST, _LARGEST = 1e-6, 1e15
"""Beyond these, products of figures overflow, or a cycle is lost in the rounding of a time."""


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    meaning: str
    fit: tuple[float, float, float] | None
    """The least, the starting and the greatest value, if calibration may fit it."""


def _declared() -> Iterator[Figure]:
    for section, field in Chip.model_fields.items():
        # An optional section is annotated `Model | None`.
        model, *_ = typing.get_args(field.annotation) or [field.annotation]
        if isinstance(model, type) and issubclass(model, Section):
            for key, info in model.model_fields.items():
                extra: Any = info.json_schema_extra
                yield Figure(
                    f"{section}.{key}", extra["unit"], info.description or "", extra["fit"]
                )


FIGURES = {figure.name: figure for figure in _declared()}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested tables into one, keyed by dotted name."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def values_of(chip: Chip) -> dict[str, Any]:
    """Return every figure that the chip has, by dotted name."""
    tree = chip.model_dump(exclude={"provenance"}, exclude_none=True)
    return flatten({key: value for key, value in tree.items() if isinstance(value, dict)})


def build(values: Mapping[str, Any], origin: str, **details: Any) -> Chip:
    """Validate flat figures into a chip. `origin` is named in errors."""
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *path, leaf = name.split(".")
        if name not in FIGURES and not (len(path) > 1 and path[0] in TABLES):
            raise Error(f"{origin}: {unknown('chip figure', name, FIGURES)}")
        if isinstance(value, bool) and name in FIGURES and path != ["features"]:
            raise Error(f"{origin}: {name} is a truth value. Give a number.")
        is_quantity = isinstance(value, int | float) and (name in FIGURES or path[0] in _COSTS)
        if is_quantity and (0 < value < _SMALLEST or _LARGEST < value < math.inf):
            raise Error(
                f"{origin}: {name} is {value}, and a figure other than 0 must lie between "
                f"{_SMALLEST:g} and {_LARGEST:g}. Check its unit with: perfmodel hw show"
            )
        table = tree
        for key in path:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise Error(f"{origin}: {name} is inside {key}, which is a number and no table.")
        table[leaf] = value
    try:
        chip = Chip.model_validate(tree | details)
    except ValidationError as error:
        raise Error(f"{origin}: {_explain(error)}") from None
    omitted = Provenance(evidence="assumed", source="not in the file, so it has no effect")
    defaults = {name: omitted for name in FIGURES if name not in values}
    return chip.model_copy(update={"provenance": defaults | chip.provenance})


def with_figures(
    chip: Chip, changes: Mapping[str, Any], provenance: Provenance | None = None
) -> Chip:
    """Return a chip like this one but for `changes`, which are keyed by dotted name."""
    if not changes:
        return chip
    before = values_of(chip)
    provenance = provenance or Provenance(evidence="assumed", source="set for this run")
    differing = [name for name, value in changes.items() if before.get(name) != value]
    return build(
        before | dict(changes),
        "set",
        name=chip.name,
        description=chip.description,
        provenance=chip.provenance | dict.fromkeys(differing, provenance),
        based_on=chip.based_on,
        changed=tuple(dict.fromkeys([*chip.changed, *differing])),
    )


def quickly_changed(chip: Chip, changes: Mapping[str, Any]) -> Chip:
    """Change figures that are known to be valid, without validating the whole chip again."""
    sections: dict[str, dict[str, Any]] = {}
    for name, value in changes.items():
        section, key = name.split(".")
        sections.setdefault(section, {})[key] = value
    return chip.model_copy(
        update={
            name: getattr(chip, name).model_copy(update=values) for name, values in sections.items()
        }
    )


def _explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            problems.append(f'{name} is missing; give it, or add inherits = "<a chip>"')
        elif name:
            problems.append(f"{name} is {problem['input']!r}: {problem['msg'].lower()}")
        else:
            problems.append(problem["msg"].removeprefix("Value error, "))
    return "; ".join(problems[:_MOST_PROBLEMS_LISTED]) + "."
