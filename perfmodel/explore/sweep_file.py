"""A sweep written down as a TOML file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import Error, unknown
from ..files.text import read_toml
from ..hardware.figures import flatten

FORMAT = 1
_KEYS = ("kernel", "shapes", "dtype", "out", "knobs", "set", "grid")
_NO_KNOBS = ("kernel", "out", "knobs", "set", "grid", "workers", "cluster")


def read_sweep(path: Path) -> tuple[str, dict[str, Any]]:
    """Return the kernel and the keyword arguments of `sweep`. Paths are relative to the file."""
    document = read_toml(path, FORMAT)
    for key in document:
        if key not in _KEYS:
            raise Error(f"{path}: {unknown('key', key, _KEYS)} Fixed knobs go under [knobs].")
    tables = {name: document.pop(name, {}) for name in ("knobs", "set", "grid")}
    kernel = document.pop("kernel", None)
    if (
        not isinstance(kernel, str)
        or not all(isinstance(each, dict) for each in tables.values())
        or not tables["grid"]
    ):
        raise Error(f'{path} needs kernel = "name" and a [grid] table with a list for each knob.')
    knobs, figures, grid = (
        {name.replace("-", "_"): value for name, value in flatten(table).items()}
        for table in tables.values()
    )
    for name in knobs:
        if name in _NO_KNOBS:
            raise Error(f"{path}: {name} is no knob. Take it out of [knobs].")

    def beside(name: Any) -> Any:
        is_path = isinstance(name, str) and name.partition(":")[0].endswith((".py", ".toml"))
        return str(path.parent / name) if is_path else name

    if "hw" in knobs:
        knobs["hw"] = beside(knobs["hw"])
    if isinstance(grid.get("hw"), list):
        grid["hw"] = [beside(each) for each in grid["hw"]]
    if "out" in document:
        document["out"] = path.parent / str(document["out"])
    return beside(kernel), document | knobs | {"set": figures, "grid": grid}
