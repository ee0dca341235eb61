"""The command that lists the kernels and their knobs."""

from __future__ import annotations

import inspect

from ..operators.declare import flag_for
from ..operators.lookup import find, library
from .chips import list_chips
from .printing import print_table


def list_kernels() -> None:
    print("kernels (for the knobs of one: perfmodel list KERNEL)")
    operators = sorted(library().items())
    print_table((), [(name, each.summary) for name, each in operators if not name.startswith("_")])
    print("\nchips")
    list_chips()


def list_knobs(kernel: str) -> None:
    operator = find(kernel)
    print(f"{operator.name}: {inspect.getdoc(operator.host) or ''}\n")
    rows = []
    for name in operator.knobs:
        default, values = operator.defaults.get(name, "required"), operator.ranges.get(name, ())
        rows.append(
            (
                flag_for(name),
                "its own choice" if default is None else str(default),
                "what fits the chip" if callable(values) else ", ".join(map(str, values)),
            )
        )
    print_table(["knob", "default", "tuned over"], rows)
