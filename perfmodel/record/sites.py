"""Finding the line of a Python kernel that caused something."""

from __future__ import annotations

import sys
import traceback

from ..errors import Error
from ..findings import Site, describe_site, source_text

LANGUAGE_PACKAGES = frozenset({"perfmodel.asc", "perfmodel.record", "perfmodel.sample"})


def calling_site() -> Site:
    """Return the innermost line on the stack that is not part of the kernel language."""
    frame = sys._getframe(1)  # noqa: SLF001 - documented, and quicker than inspect's wrapper
    while frame.f_globals.get("__package__") in LANGUAGE_PACKAGES and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def located(error: Exception, culprit: str, stated: Site | None = None) -> Error:
    """Restate an exception from a user's code as a refusal that names the line."""
    site = stated or _raising_site(error)
    place = f"\n  {describe_site(site)}: {source_text(site)}" if site else ""
    if isinstance(error, Error):
        return type(error)(f"{error}{place}")
    return Error(f"{culprit} raised {type(error).__name__}: {error}{place}")


def _raising_site(error: BaseException) -> Site | None:
    """Return the innermost line of an exception's traceback that is neither ours nor NumPy's."""
    site = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__package__"))
        ours = package.split(".")[0] in ("perfmodel", "numpy")
        if not ours or package.startswith("perfmodel.kernels"):
            site = frame.f_code.co_filename, line
    return site
