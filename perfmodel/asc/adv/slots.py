"""Where each value of a formula lies while it runs in UB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .formulas import Step, Value


class Place(NamedTuple):
    """An argument of the call, or else scratch."""

    argument: int | None = None
    offset: int = 0
    """In bytes for each element of a pass, so that one plan serves any size of scratch."""


DESTINATION = -1


def place_values(
    steps: Sequence[Step], arguments: Sequence[Value], scratch: int, reuses_source: bool
) -> dict[Value, Place]:
    """Place values in `scratch` bytes an element. The last step's goes in the destination.

    What does not fit there goes in the destination, or in the source if the caller gives that up.
    """
    result = steps[-1].result
    last_use = {step.result: number for number, step in enumerate(steps)}
    for number, step in enumerate(steps):
        last_use |= {each: number for each in step.operands if isinstance(each, Value)}
    places = {each: Place(each.position) for each in arguments}
    for number, step in enumerate(steps[:-1]):
        width = _width(step.result)
        # An instruction may overwrite an operand that it is the last to read, lane for lane.
        live = [
            (place, _width(value))
            for value, place in places.items()
            if last_use.get(value, -1) > number
            or (last_use.get(value) == number and _width(value) != width)
        ]
        offsets = range(0, scratch - width + 1, width)
        # Narrow values fill scratch from its end, so that they leave room for whole wide ones.
        choices = [Place(None, each) for each in (offsets if width == 4 else reversed(offsets))]
        if width == _width(result):
            choices += [Place(0)] * reuses_source + [Place(DESTINATION)]
        places[step.result] = next(
            choice for choice in choices if not any(_clash(choice, width, *each) for each in live)
        )
    return places | {result: Place(DESTINATION)}


def _width(value: Value) -> int:
    """A comparison's bits get a byte each, which keeps them on whole blocks."""
    return max(value.dtype.itemsize, 1)


def _clash(place: Place, width: int, other: Place, other_width: int) -> bool:
    return place.argument == other.argument and (
        place.offset < other.offset + other_width and other.offset < place.offset + width
    )
