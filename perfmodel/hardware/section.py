"""The base of every table in a chip file, and how a figure in one is declared."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def figure(
    unit: str,
    meaning: str,
    *,
    fit: tuple[float, float, float] | None = None,
    default: Any = ...,
    **limits: Any,
) -> Any:
    """Declare a figure. `fit` is the least, the starting and the greatest value for a fit.

    A new figure needs a `default` that turns its effect off, so that stored chips still open.
    """
    extra: dict[str, Any] = {"unit": unit, "fit": fit}
    return Field(default, description=meaning, json_schema_extra=extra, **(limits or {"ge": 0}))
