"""`data_copy` for every kind of core."""

from __future__ import annotations

import functools
from typing import Any

from .. import copies
from ..core import current
from .copies import copy_on_cube


@functools.wraps(copies.data_copy)
def data_copy(dst: Any, src: Any, count: Any = None, *args: Any, **named: Any) -> None:
    core, count = current(), named.pop("intri_params", count)
    form = named.get("repeat_params") or count
    if not (core.cube and copy_on_cube(core, core.cube, dst, src, form)):
        copies.data_copy(dst, src, count, *args, **named)
