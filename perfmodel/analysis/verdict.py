"""What limits a run, in the profiler's words and then in more useful ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

import pandas as pd

from ..digits import duration, percent, size
from ..findings import Site, describe_site, source_text
from ..hardware.kinds import PROGRAM
from ..isa.fused import FusedFunction
from ..isa.instructions import Instruction
from ..isa.operations import COPYING, GET_VALUE
from ..timing.copies import CopyUnit
from ..timing.timeline import Timeline
from . import roofs
from .critical import HBM, ISSUE, L2, PORT, critical_path
from .sharing import cycles_by_row
from .trace import transfers_in

Key = TypeVar("Key")

_MOST_OPERATIONS = 4
_LEAST_SHARE = 0.005
_REPEATED_READS = 8
_WORTH_OVERLAPPING = 0.1


class Verdict:
    """A run's critical path, divided by limit and by source line."""

    def __init__(self, timeline: Timeline) -> None:
        self._time_us, self._cycles = timeline.time_us, timeline.cycles or 1
        self._path = critical_path(timeline)
        self._kinds = timeline.kinds
        self.bounds = dict(each.limit for each in self._path)
        self.roofs = roofs.roof_times_us(timeline)
        shares = _totals((each.limit.name, each.cycles / self._cycles) for each in self._path)
        self.limits = self._with_port_behind_memory(shares)
        """The share of the critical path that each limit takes, greatest first."""

    def _with_port_behind_memory(self, shares: dict[str, float]) -> dict[str, float]:
        """Blame the port for no more time than a busier L2 or HBM stood idle.

        A copy's turn at those overlaps its time at the port, where the path finds it. But a faster
        port would only make it queue for longer. All three are memory, so the bound stays.
        """
        level, roof = max((L2, roofs.L2), (HBM, roofs.HBM), key=lambda x: self.roofs[x[1]])
        excess = shares.get(PORT.name, 0) - (1 - self.roofs[roof] / (self._time_us or 1))
        if excess <= 0 or self.roofs[roof] <= self.roofs[roofs.PORT]:
            return shares
        self.bounds[level.name] = level.bound
        return _totals([*shares.items(), (PORT.name, -excess), (level.name, excess)])

    @property
    def limit(self) -> str:
        """The greatest of the limits that make up `bound`."""
        return next(name for name in self.limits if self.bounds[name] == self.bound)

    @property
    def bound(self) -> str:
        """The kind of limit that takes most of the path.

        If computing and memory take turns, and neither has half, the longer roof decides.
        """
        shares = _totals((self.bounds[name], share) for name, share in self.limits.items())
        greatest = next(iter(shares))
        of_roof = roofs.binding_roof(self.roofs, greatest).bound
        is_open = greatest != "latency" and shares[greatest] < 0.5 and of_roof in shares
        return of_roof if is_open else greatest

    def sentence(self, summary: dict[str, Any], trace: pd.DataFrame) -> str:
        text = (
            f"{duration(self._time_us)}, {percent(summary['percent_of_roof'] / 100)} of the "
            f"{summary['roof']} roof: {self.bound} bound, by {self.limit} "
            f"({percent(self.limits[self.limit])} of the critical path)."
        )
        nearest = roofs.nearest_roofs(self.roofs)
        if ties := [roof.name for roof in nearest if roof.name != summary["roof"]]:
            verb = "roofs are" if len(ties) > 1 else "roof is"
            text += f" The {' and '.join(ties)} {verb} as near."
        if self.bound not in ("latency", *(roof.bound for roof in nearest)):
            text += f" Its stages take turns; overlapped, it would be {nearest[0].bound} bound."
        elif self.bound != "latency" and self.bounds[top := next(iter(self.limits))] != self.bound:
            text += f" Another {percent(self.limits[top])} is {top}."
        text += (
            f" It reaches {percent(summary['percent_of_peak'] / 100)} of the chip's "
            f"{summary['nearest_peak']} peak."
        )
        spent = _totals((each.kind, each.cycles) for each in self._path if each.kind)
        if len(self._kinds) > 1 and (total := sum(spent.values())):
            shares = (f"{percent(spent.get(x.name, 0) / total)} on {x.title}s" for x in self._kinds)
            text += f" The work on that path is {' and '.join(shares)}."
        if self.limit == CopyUnit.limit.name:
            mean = summary["requested_bytes"] / transfers_in(trace)["weight"].sum()
            text += f" The copies average {size(mean)}; fewer and larger ones would be faster."
        if site := self._serialising_read():
            text += (
                f" The program waits for get_value at {describe_site(site)}, so it issues nothing "
                "ahead and the pipes take turns."
            )
        return text

    def _serialising_read(self) -> Site | None:
        """Return where a scalar read, again and again, keeps copies and arithmetic apart."""
        reads = _totals(
            (each.row.first.site, each.weight)
            for each in self._path
            if each.row and each.row.first.operation is GET_VALUE
        )
        by_pipe = _totals((each.pipe, each.cycles / self._cycles) for each in self._path)
        loaders = {name for kind in self._kinds for name in kind.load_pipes}
        loading = sum(by_pipe.get(name, 0) for name in loaders)
        computing = sum(
            each.cycles / self._cycles
            for each in self._path
            if each.row
            and each.row.first.pipe != PROGRAM
            and each.limit != ISSUE
            and each.row.first.operation.flow not in COPYING
        )
        overlappable = min(loading, computing)
        repeated = (site for site, count in reads.items() if count >= _REPEATED_READS)
        return next(repeated, None) if overlappable >= _WORTH_OVERLAPPING else None

    def by_line(self) -> pd.DataFrame:
        """Return each line's time, longest first, with the operations that it goes to."""
        spent: dict[Site, list[tuple[str, float]]] = defaultdict(list)
        for row, cycles in cycles_by_row(self._path).items():
            time_us = cycles / self._cycles * self._time_us
            spent[row.first.site].append((_operation(row.first), time_us))
        times = _totals((site, time_us) for site, parts in spent.items() for _, time_us in parts)
        rows = [
            (describe_site(site), time_us, source_text(site), _shares(_totals(spent[site])))
            for site, time_us in times.items()
        ]
        return pd.DataFrame(rows, columns=["source", "time_us", "code", "operations"])


def _totals(amounts: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """Sum the amounts of each key, and put the greatest first."""
    totals: dict[Key, float] = defaultdict(float)
    for key, amount in amounts:
        totals[key] += amount
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _operation(instruction: Instruction) -> str:
    """Name an operation with the GM tensors that it touches, such as ``copy_in(x)``."""
    operation = instruction.operation
    if isinstance(operation, FusedFunction):
        steps = dict.fromkeys(step.operation.name for step in operation.steps)
        return f"{operation.name} {'+'.join(steps)}".rstrip()
    buffers = (region.buffer for region in instruction.reads + instruction.writes)
    tensors = ", ".join(dict.fromkeys(each.name for each in buffers if each.memory.is_global))
    return f"{operation.name}({tensors})" if tensors else operation.name


def _shares(times: dict[str, float]) -> str:
    """List the operations that take most of one line's time, with their shares of it."""
    total = sum(times.values())
    main = [name for name, time_us in times.items() if time_us >= _LEAST_SHARE * total]
    if len(main) == 1 or not total:
        return ", ".join(main)
    shares = [f"{name} {percent(times[name] / total)}" for name in main[:_MOST_OPERATIONS]]
    return ", ".join([*shares, "..."] if len(shares) < len(main) else shares)
