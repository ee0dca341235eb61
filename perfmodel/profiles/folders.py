"""Which files in a profiler's folder make up one profile."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..errors import Error

WHAT = "a profile (op_summary*.csv or kernel_details.csv, with its Name and Duration(us) columns)"
_FILE_NAMES = re.compile(r"(op_summary|kernel_details|opbasicinfo).*\.csv", re.IGNORECASE)
_STAMPED = re.compile(r"(?P<stem>op_summary.*?)(_slice_(?P<slice>\d+))?_\d+\.csv", re.IGNORECASE)
"""msprof cuts a summary at every million rows. One of its two exporters leaves the first slice
unnumbered, and gives each its own time."""


def files_of(path: Path) -> list[Path]:
    """Return every file that is read for a profile."""
    return [each for file in task_files(path) for each in (file, *pipe_files(file))]


def task_files(path: Path) -> list[Path]:
    """Of a folder, return its one summary's slices, or else every OpBasicInfo file in it."""
    if not path.is_dir():
        return [path]
    found = sorted(each for each in path.rglob("*") if _FILE_NAMES.fullmatch(each.name))
    if not found:
        raise Error(f"{path} does not hold {WHAT}. Give the folder that the profiler wrote.")
    profiles = list(_profiles(_summaries(found)))
    if len(profiles) > 1:
        raise Error(
            f"{path} holds {len(profiles)} profiles, such as {profiles[0][0]} and "
            f"{profiles[1][0]}. Give one of them, or a folder with only its slices."
        )
    return profiles[0] if profiles else found


def _summaries(found: list[Path]) -> list[Path]:
    """Leave out the raw summaries from which torch_npu made a kernel_details.csv beside them."""
    runs = {each.parent.parent for each in found if each.name.lower() == "kernel_details.csv"}

    def is_raw(file: Path) -> bool:
        return file.name.lower().startswith("op_summary") and any(
            folder.name.startswith("PROF_") and folder.parent in runs for folder in file.parents
        )

    return [each for each in found if not is_basic_info(each) and not is_raw(each)]


def _profiles(summaries: list[Path]) -> Iterator[list[Path]]:
    """Yield the files of each profile. A slice number that comes twice means a second export."""
    alike = defaultdict(list)
    for file in summaries:
        alike[_series(file)].append(file)
    for files in alike.values():
        if len(set(map(_slice_number, files))) == len(files):
            yield sorted(files, key=_slice_number)
        else:
            yield from ([file] for file in files)


def _series(file: Path) -> Path:
    """Return what the slices of one summary have in common."""
    match = _STAMPED.fullmatch(file.name)
    return file.with_name(match["stem"]) if match else file


def _slice_number(file: Path) -> int:
    match = _STAMPED.fullmatch(file.name)
    return int(match["slice"] or 0) if match else 0


def lacks_slices(files: list[Path]) -> bool:
    """Return whether these files are only part of a summary, as their names or neighbours show."""
    if not _STAMPED.fullmatch(files[0].name):
        return False
    beside = [each for each in files[0].parent.glob("*") if _series(each) == _series(files[0])]
    return max(map(_slice_number, [*files, *beside])) >= len(files)


def pipe_files(path: Path) -> list[Path]:
    """Return the table of pipe times that belongs to an OpBasicInfo file, if there is one."""
    if not is_basic_info(path):
        return []
    name = "pipeutilization" + path.name.lower().removeprefix("opbasicinfo")
    return [each for each in path.parent.glob("*") if each.name.lower() == name]


def is_basic_info(path: Path) -> bool:
    return path.name.lower().startswith("opbasicinfo")
