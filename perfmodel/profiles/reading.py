"""Reading what the vendor's profilers write: op_summary, kernel_details and msprof op folders."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error, one_of
from ..files.tables import numbers_in, read_table
from ..files.text import printable
from ..hardware.schema import Chip
from ..launch.held import Held
from .flow import Start, follow
from .folders import WHAT, is_basic_info, lacks_slices, pipe_files, task_files
from .measurements import CACHE_RULES, Measurement
from .vendor import Case, UnmodelledError, VendorOp, case_on, tensors_of

PIPES = ("vec", "scalar", "mte2", "mte3")
HOW_TO_RECORD_SHAPES = (
    "Capture with msprof --task-time=l1, or with torch_npu.profiler at ProfilerLevel.Level1."
)

_TEXT = {
    "name": ("opname", "name"),
    "type": ("optype", "type"),
    "unit": ("tasktype", "acceleratorcore"),
    "input_shapes": ("inputshapes",),
    "input_dtypes": ("inputdatatypes",),
    "output_shapes": ("outputshapes",),
    "output_dtypes": ("outputdatatypes",),
    "formats": ("inputformats",),
    "hf32": ("hf32eligible",),
    "device": ("deviceid",),
    "stream": ("streamid",),
}
_NUMBERS = {
    "time_us": ("taskdurationus", "durationus"),
    "start_us": ("taskstarttimeus", "starttimeus"),
    "blocks": ("blockdim", "blocknum"),
    "aiv_time_us": ("aivtimeus",),
    "aiv_cycles": ("aivtotalcycles",),
    "clock_mhz": ("currentfreq",),
    "unprefixed_cycles": ("totalcycles",),
} | {pipe: (f"aiv{pipe}timeus", f"{pipe}timeus") for pipe in PIPES}
_COLUMNS = {
    spelling: column for column, spellings in (_TEXT | _NUMBERS).items() for spelling in spellings
}
"""Our name for a column, by the letters and digits of each name that the profilers give it."""
_IDENTITY = [
    *("type", "unit", "input_shapes", "input_dtypes", "output_shapes", "output_dtypes"),
    *("fractal_formats", "hf32"),
]
_MISSING = ("", "-", "n/a", "#n/a", "na", "nan", "none", "null")
_COUNTER_SLACK = 1.05
"""A counter that is longer than its task by more than this factor is garbage."""


@dataclass(frozen=True, eq=False)
class Profiled:
    """All the tasks of one operator type on the same shapes and dtypes. Times are medians."""

    name: str
    """That of its first task."""
    unit: str
    """Where it ran, in the profiler's words, such as AI_VECTOR_CORE."""
    op: VendorOp
    case: Case | None
    skipped: str
    """Why there is no case."""
    calls: int
    time_us: float
    total_us: float
    blocks: float
    pipes_us: Mapping[str, float]
    cycles_per_us: float
    """A block's cycles over `aiv_time`, or NaN. msprof multiplies that time by the number of
    waves, blocks over cores rounded up, so this is the clock in MHz over the waves."""

    def waves(self, chip: Chip) -> int:
        """Return how many waves the counters show, if the board's clock is near the chip's."""
        if self.blocks > chip.core.count and self.cycles_per_us > 0:
            return max(1, round(chip.core.clock_mhz / self.cycles_per_us))
        return 1


@dataclass(frozen=True, eq=False)
class Profile:
    path: Path
    operators: list[Profiled]
    tasks: pd.DataFrame
    """By starting time: `operator` (its place in `operators`), `device`, `stream`, `time_us`."""
    stated_clock_mhz: float
    """What msprof op gives as the clock, or NaN."""
    is_first_generation: bool
    omissions: list[str]
    """What was left out of it, in sentences."""

    def clock_mhz(self, chip: Chip) -> float:
        """Return the median clock that the profile states or its counters show, or NaN."""
        counted = [each for each in self.operators if each.cycles_per_us > 0]
        # Waves are deduced with the chip's own clock, so a task of one wave is better evidence.
        counted = [each for each in counted if each.waves(chip) == 1] or counted
        if not counted:
            return self.stated_clock_mhz
        clocks = [each.cycles_per_us * each.waves(chip) for each in counted]
        return float(np.median(np.repeat(clocks, [each.calls for each in counted])))

    def starts(self, chip: Chip) -> list[Start]:
        """Return what each task is inferred to find in L2."""
        tasks = zip(self.tasks["operator"].tolist(), self.tasks["device"].tolist(), strict=True)
        return list(follow([each.op for each in self.operators], tasks, chip))

    def usual(self, starts: Sequence[Start]) -> list[Held]:
        """Return, for each of `operators`, what its tasks most often find."""
        counts: list[Counter[Held]] = [Counter() for _ in self.operators]
        for operator, start in zip(self.tasks["operator"].tolist(), starts, strict=True):
            counts[operator][start.held] += 1
        return [each.most_common(1)[0][0] for each in counts]

    def measurements(self, chip: Chip, l2: str) -> list[Measurement]:
        """Return one measurement for each of `operators`."""
        one_of("l2 setting", l2, CACHE_RULES)
        usual = self.usual(self.starts(chip))
        return [
            Measurement(
                name=each.name,
                chip=chip.based_on or chip.name,
                suite="profile",
                family=each.op.type,
                time_us=each.time_us,
                case=each.case,
                skipped=each.skipped,
                l2=l2,
                pipes_us=each.pipes_us,
                group="x".join(map(str, each.op.inputs[0].shape)) if each.op.inputs else "",
                source=str(self.path),
                held=held if l2 == "auto" else None,
            )
            for each, held in zip(self.operators, usual, strict=True)
        ]


def read_profile(path: Path) -> Profile:
    """Read a profiler's CSV file, or the folder that holds it.

    A capture in which no task has a type is refused.
    """
    files = task_files(path)
    tables = {file: _read_rows(file) for file in files}
    rows = pd.concat(tables.values(), ignore_index=True)
    rows = rows[~rows["is_short"]]
    timed = rows[rows["time_us"] > 0]
    tasks = timed[timed["type"] != ""]
    if timed.empty:
        raise Error(f"{path} has no task with a duration. Profile a run that uses the NPU.")
    if tasks.empty:
        raise Error(
            f"{path} names no operator types or shapes, as a level-0 capture does not. "
            + HOW_TO_RECORD_SHAPES
        )
    omissions = list(_omissions(tables, len(rows) - len(tasks)))
    # The order decides what each task finds in L2, so one without a start must not sink to the end.
    if 0 < (unplaced := tasks["start_us"].isna().sum()) < len(tasks):
        omissions.append(f"tasks left in the file's order for having no start time: {unplaced}.")
        tasks = tasks.assign(start_us=tasks["start_us"].ffill().bfill())
    tasks = tasks.sort_values("start_us", kind="stable", ignore_index=True)
    # ND, NCHW and their like are names for one layout, and so set no case apart.
    layouts = {each: _fractal_formats(each) for each in tasks["formats"].unique()}
    tasks["fractal_formats"] = tasks["formats"].map(layouts)
    tasks = tasks.assign(
        operator=tasks.groupby(_IDENTITY, sort=False).ngroup(),
        stream=tasks.groupby(["device", "stream"], sort=False).ngroup(),
        device=tasks.groupby("device", sort=False).ngroup(),
    )
    longest = tasks["time_us"] * _COUNTER_SLACK
    counters = [*PIPES, "aiv_time_us"]
    tasks[counters] = tasks[counters].where(tasks[counters].le(longest, axis="index"))
    stated_clocks = tasks["clock_mhz"].dropna()
    return Profile(
        path,
        _operators(tasks.assign(cycles_per_us=_cycles_per_us(tasks))),
        tasks[["operator", "device", "stream", "time_us"]],
        float(stated_clocks.median()) if len(stated_clocks) else math.nan,
        is_first_generation=bool(tasks["unprefixed_cycles"].notna().any()),
        omissions=omissions,
    )


def _fractal_formats(formats: str) -> str:
    names = formats.strip('"').upper().split(";") if formats else []
    return ";".join(name if name.startswith("FRACTAL") else "ND" for name in names)


def _omissions(tables: Mapping[Path, pd.DataFrame], rows_ignored: int) -> Iterator[str]:
    if lacks_slices(list(tables)):
        yield "this is only part of a summary that msprof cut into slices. Give a folder with all."
    for file, rows in tables.items():
        if len(lines := rows.index[rows["is_short"]]):
            yield (
                f"rows left out for being short of a cell, which shifts the others: {len(lines)}, "
                f"the first at line {lines[0]} of {file.name}."
            )
    if rows_ignored:
        yield f"rows left out for having no operator type or no duration: {rows_ignored}."


def _read_rows(path: Path) -> pd.DataFrame:
    rows = _read_columns(path, {"time_us", "name"}, WHAT)
    if is_basic_info(path):
        # Its Op Type is the kind of core, and only its name tells one kernel from another.
        rows = rows.assign(type=rows["name"], unit=rows["type"].str.upper())
    for file in pipe_files(path):
        blocks = _read_columns(file, {"aiv_time_us"}, "a table of pipe times")
        rows = rows.assign(**{pipe: blocks[pipe][~blocks["is_short"]].mean() for pipe in PIPES})
    return rows


def _column(name: str) -> str | None:
    return _COLUMNS.get(re.sub("[^a-z0-9]", "", re.sub("[\u00b5\u03bc]", "u", name)))


def _read_columns(path: Path, required: set[str], what: str) -> pd.DataFrame:
    """Return every column that we use, with "" or NaN where the file has no value."""

    def is_header(names: Sequence[str]) -> bool:
        return required <= set(map(_column, names))

    cells = read_table(path, is_header, what, wanted=_column).rename(columns=_column)
    cells = cells.loc[:, ~cells.columns.duplicated()]
    columns: dict[str, Any] = dict.fromkeys(_TEXT, "") | dict.fromkeys(_NUMBERS, math.nan)
    for name in cells.columns:
        columns[name] = _texts(cells[name]) if name in _TEXT else numbers_in(cells[name])
    rows = pd.DataFrame(columns, cells.index)
    rows["is_short"] = rows.index.isin(cells.attrs["source"].short_lines)
    if "time_us" in cells:
        whole = ~rows["is_short"]
        _check_durations(path, cells["time_us"][whole], rows["time_us"][whole])
    return rows


def _check_durations(path: Path, cells: pd.Series, durations: pd.Series) -> None:
    """A duration may be missing. One that is there must be a number, or a task would be lost."""
    unread = cells[~durations.between(0, math.inf, inclusive="left")]
    wrong = unread[_texts(unread) != ""]
    if not wrong.empty:
        raise Error(
            f"{path}, line {wrong.index[0]}: the duration {wrong.iloc[0]!r} is no number of "
            "microseconds. Correct it, or delete the row."
        )


def _texts(cells: pd.Series) -> pd.Series:
    """Strip each distinct cell of its padding, and make it safe to print."""
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    texts = [
        "" if text.lower() in _MISSING else printable(text) for text in map(str.strip, distinct)
    ]
    return pd.Series(np.array(texts, dtype=object)[codes], cells.index, dtype=object)


def _operators(tasks: pd.DataFrame) -> list[Profiled]:
    grouped = tasks.groupby("operator")
    table = pd.concat(
        [
            grouped[["name", *_IDENTITY]].first(),
            grouped[["time_us", "blocks", "cycles_per_us", *PIPES]].median(),
            grouped["time_us"].agg(calls="size", total_us="sum"),
        ],
        axis="columns",
    )
    return [_profiled(row) for row in table.to_dict("records")]


def _profiled(row: Mapping[Any, Any]) -> Profiled:
    op, unit = VendorOp(row["type"], (), ()), row["unit"].upper()
    case, skipped = None, ""
    try:
        inputs = tensors_of(row["input_shapes"], row["input_dtypes"])
        outputs = tensors_of(row["output_shapes"], row["output_dtypes"])
        attributes = {"formats": row["fractal_formats"], "hf32": row["hf32"].upper() == "YES"}
        op = VendorOp(op.type, inputs, outputs, attributes)
        case = case_on(unit, op).as_launched(op.type, unit, row["blocks"])
    except UnmodelledError as reason:
        skipped = str(reason)
    pipes_us = {pipe: row[pipe] for pipe in PIPES if not math.isnan(row[pipe])}
    return Profiled(
        name=row["name"] or op.type,
        unit=unit,
        op=op,
        case=case,
        skipped=skipped,
        calls=row["calls"],
        time_us=row["time_us"],
        total_us=row["total_us"],
        blocks=row["blocks"],
        pipes_us=pipes_us if any(pipes_us.values()) else {},
        cycles_per_us=row["cycles_per_us"],
    )


def _cycles_per_us(tasks: pd.DataFrame) -> pd.Series:
    """Cycles are summed over blocks. A task that also uses the cube counts its blocks otherwise."""
    units = [unit for unit in tasks["unit"].unique() if unit.upper() == "AI_VECTOR_CORE"]
    counters = tasks[["aiv_cycles", "aiv_time_us", "blocks"]]
    is_counted = (counters.gt(0) & counters.lt(math.inf)).all(axis="columns")
    counted = tasks[is_counted & tasks["unit"].isin(units)]
    return counted["aiv_cycles"] / (counted["aiv_time_us"] * counted["blocks"])
