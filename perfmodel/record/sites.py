"""Finding the line of a Python kernel that caused something."""

from __future__ import annotations

import sys
import traceback
from types import CodeType

from ..errors import Error
from ..findings import Site, describe_site, source_text

_LANGUAGE = ("perfmodel.asc", "perfmodel.record", "perfmodel.sample")
_MOST_PLACES = 1 << 14
_places: dict[tuple[int, int], tuple[Site, CodeType]] = {}
"""The line of each place in some code. Holding the code keeps its id from being used again."""


class _IsLanguage(dict[str | None, bool]):
    def __missing__(self, package: str | None) -> bool:
        self[package] = answer = ".".join(str(package).split(".")[:2]) in _LANGUAGE
        return answer


_is_language = _IsLanguage()


def calling_site(own_frames: int = 1) -> Site:
    """Return the innermost line on the stack that is not part of the kernel language.

    The search starts above the `own_frames` that are sure to be the language's: each costs time.
    """
    frame = sys._getframe(own_frames + 1)  # noqa: SLF001 - documented, and quicker than inspect
    while _is_language[frame.f_globals.get("__package__")] and (caller := frame.f_back):
        frame = caller
    # Python finds a line number by reading a table from its start, which is slow in a long kernel.
    code = frame.f_code
    known = _places.get(place := (id(code), frame.f_lasti))
    if known is None:
        if len(_places) > _MOST_PLACES:
            _places.clear()
        known = _places[place] = (code.co_filename, frame.f_lineno), code
    return known[0]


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
