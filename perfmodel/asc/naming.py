"""Names for buffers, taken from the kernel's source so that reports speak its language."""

from __future__ import annotations

import functools
import re

from ..findings import Site, source_text

_ASSIGNMENT = re.compile(r"(?:self\.)?(\w+)\s*(?::[^=]+)?=\s*[\w.]+\(")


@functools.lru_cache(maxsize=1024)
def assigned_name(site: Site) -> str:
    """Return ``name`` if the line at `site` reads ``name = Call(...)``, and else nothing."""
    match = _ASSIGNMENT.match(source_text(site))
    return match[1] if match else ""
