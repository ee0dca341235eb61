"""Finding the line of the user's kernel that caused something."""

from __future__ import annotations

import sys
import traceback

from ..findings import Site

LANGUAGE_PACKAGES = frozenset({"perfmodel.asc", "perfmodel.record", "perfmodel.sample"})


def calling_site(skip: int = 1) -> Site:
    """Return the innermost line on the stack that is not part of the kernel language.

    `skip` frames, this one included, are known to be the language's own.
    """
    frame = sys._getframe(skip)
    while frame.f_globals.get("__package__") in LANGUAGE_PACKAGES and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def raising_site(error: BaseException) -> Site | None:
    """Return the innermost line of an exception's traceback that is neither ours nor NumPy's."""
    site = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__package__"))
        ours = package.split(".")[0] in ("perfmodel", "numpy")
        if not ours or package.startswith("perfmodel.kernels"):
            site = frame.f_code.co_filename, line
    return site
