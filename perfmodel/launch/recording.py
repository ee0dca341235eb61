"""Getting a launch's stream: by running all of its kernel, or by predicting what can be."""

from __future__ import annotations

import contextlib
import functools
import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..check.checker import Checker
from ..check.conflicts import Setup
from ..errors import Error, HazardError
from ..findings import Finding, MixedFinding, describe_site
from ..isa.signals import Channel, Signalling
from ..isa.stream import Block, Program
from ..record.blocks import record
from ..record.crossing import Exchange
from ..record.recorder import InstructionLimitError
from ..record.session import Session
from ..record.unknown import ValuesNeededError
from ..record.watchdog import watching
from ..sample.loops import Predictor
from ..values.execute import execute
from ..values.inputs import KnownInputs
from .device import Device, TooSlowError
from .job import Job
from .options import Options

_SMALL_BYTES = 1 << 22
"""Runs on less data than this start without an estimate of their size."""
_MOST_FOR_AN_ESTIMATE = 20_000
_ALWAYS_RUN = 70_000
"""A user's kernel of fewer instructions is run in full, which is the only complete proof."""
_MOST_FOR_A_CHECK = 300_000


@dataclass
class Recording:
    program: Program
    findings: list[Finding]
    assumed: set[str]
    notes: list[str] = field(default_factory=list)
    is_proved: bool = True
    """Whether the stream is certain to be what running every iteration gives."""


class Recordings:
    """The ways to record one job."""

    def __init__(self, job: Job, options: Options, device: Device | None = None) -> None:
        """The `device` may refuse a job as too slow once its first block is known."""
        self._job, self._options, self._device = job, options, device
        self._reads_inputs = False
        self._may_gain = True
        """Whether any of its loops can be predicted, as far as is known."""

    def best(self, may_sample: bool) -> Recording:
        """Record as little as gives the whole stream. If `may_sample`, that may be a long one."""
        try:
            return self._best(may_sample)
        except ValuesNeededError:
            # Only now, because most kernels that read a value use it only as an operand.
            self._reads_inputs = True
            return self._best(may_sample)

    def _best(self, may_sample: bool) -> Recording:
        job, options = self._job, self._options
        needs_all = not options.timing_only or options.checks_hazards
        if job.is_regular and not needs_all:
            predicted = self._predicted(with_blocks=True)
            # Findings are counted, so the exact engine has them from a full run.
            if predicted and (may_sample or not predicted.findings):
                return predicted
        estimate = self.estimate()
        is_long = estimate is None or estimate > _ALWAYS_RUN
        if may_sample and is_long and self._may_gain and not needs_all:
            predicted = self._predicted(with_blocks=False)
            if predicted and self._holds(predicted):
                return predicted
        require_within_limit(estimate, options.max_instructions)
        return self._in_full()

    @contextlib.contextmanager
    def _session(self, options: Options) -> Iterator[Session]:
        session = self._job.session(options)
        if self._reads_inputs and options.timing_only:
            session.inputs = KnownInputs(self._job.inputs)
        # The library's loops all end, and a watchdog's thread would be 3 % of a fast run.
        watchdog = contextlib.nullcontext() if self._job.is_regular else watching(session)
        try:
            with self._job.running(), watchdog:
                yield session
        except HazardError as error:
            if not session.roster.is_mixed:
                raise
            raise HazardError(list(map(self._renumbered, error.findings))) from None

    def _renumbered(self, finding: Finding) -> Finding:
        """Number a finding's core as the kernel does, among those of its kind."""
        roster = self._job.roster
        if finding.core is None or not roster.is_mixed:
            return finding
        seat = roster.seat(finding.core)
        return MixedFinding(**vars(replace(finding, core=seat.number)), core_kind=seat.kind)

    def _alone(self, session: Session, index: int) -> Block:
        """Record one block. Without values it needs nothing from the others."""
        session.exchange = Exchange(session.roster, is_alone=True)
        [block] = record(session, self._job.start, self._job.run, [index])
        return block

    def _recording(self, session: Session, blocks: list[Block]) -> Recording:
        job, rows = self._job, list(session.rows.known.values())
        program = Program(blocks, rows, job.arguments, job.roster)
        findings = [job.reworded(self._renumbered(each)) for each in session.findings]
        return Recording(program, findings, session.assumed)

    def _in_full(self) -> Recording:
        """Run every block, showing each instruction to the checker and the values."""
        job, options, checker = self._job, self._options, None
        with self._session(options) as session:
            if session.has_values:
                session.readers = [functools.partial(execute, options.saturation)]
            if options.checks_hazards:
                checker = _checker(session, options)
                session.readers = [checker.before, *session.readers, checker.after]
                session.on_return = checker.release
            cores = (x for block in range(job.block_count) for x in job.roster.members(block))
            blocks = record(session, job.start, job.run, cores)
        if checker:
            checker.finish(job.arguments)
        return self._recording(session, blocks)

    def _predicted(self, *, with_blocks: bool) -> Recording | None:
        """Record with loops predicted, or return None if the kernel cannot be followed."""
        job, predictor = self._job, Predictor()
        recorded: list[Block] = []
        predicted: list[Block] = []
        try:
            with self._session(self._options) as session:
                session.predictor = predictor
                for cores in map(job.roster.of_kind, job.roster.kinds):
                    count = len(cores)
                    numbers = predictor.blocks(count, recorded, predicted)
                    for number in numbers if with_blocks else range(count):
                        recorded.append(self._alone(session, cores[number]))
                        if self._device and job.is_regular and len(recorded) == 1:
                            self._device.require_in_time(self._recording(session, recorded).program)
            predictor.require_finished()
        except (InstructionLimitError, TooSlowError, ValuesNeededError):
            raise
        except Error:  # a full run reports it in the kernel's own terms, if it was not ours
            return None
        recording = self._recording(session, sorted(recorded + predicted, key=lambda x: x.index))
        if not _cannot_deadlock(recording.program, job.is_regular) or (
            session.inputs and session.inputs.depends_on_order
        ):
            return None
        if predictor.sites and not job.is_regular:
            loops = ", ".join(map(describe_site, predictor.sites))
            recording.is_proved, recording.notes = False, [f"Iterations at {loops} were predicted"]
        return recording

    def _holds(self, predicted: Recording) -> bool:
        """Run the first and the last block of each kind in full, and compare. Note what was not."""
        if predicted.is_proved:
            return True
        kinds = defaultdict(list)
        for block in predicted.program.blocks:
            kinds[block.shape].append(block)
        ends = dict.fromkeys([x[0] for x in kinds.values()] + [x[-1] for x in kinds.values()])
        checked, budget = [], min(_MOST_FOR_A_CHECK, self._options.max_instructions)
        for number, block in enumerate(ends):
            if block.length > budget or (number >= len(kinds) and budget < _MOST_FOR_A_CHECK / 2):
                continue
            budget -= block.length
            if not self._matches(block):
                return False
            checked.append(block.index)
        unchecked = len(predicted.program.blocks) - len(checked)
        if not unchecked:
            predicted.is_proved, predicted.notes = True, []
            return True
        evidence = "no block was short enough to be run in full as a check"
        if checked:
            evidence = (
                f"run in full, blocks {', '.join(map(str, sorted(checked)))} did as predicted"
            )
        predicted.notes[0] += (
            f" without proof in {unchecked} of {self._job.roster.size} blocks; {evidence}. The "
            "time holds if those loops depend only on their indexes. engine=exact runs them all."
        )
        return True

    def _matches(self, predicted: Block) -> bool:
        options = replace(self._options, max_instructions=predicted.length + 1)
        try:
            with self._session(options) as session:
                block = self._alone(session, predicted.index)
        except Error:
            return False
        mine, theirs = (each.between(0, each.length) for each in (block, predicted))
        pairs = set(zip(mine.rows, theirs.rows, strict=False))
        same_rows = all(one.signature == other.signature for one, other in pairs)
        return np.array_equal(mine.addresses, theirs.addresses) and same_rows

    def estimate(self) -> float | None:
        """Return about how many instructions the run has, or None if that is not cheap to tell."""
        job = self._job
        if sum(buffer.end - buffer.start for buffer in job.arguments) < _SMALL_BYTES:
            return 0
        options = replace(self._options, timing_only=True, max_instructions=_MOST_FOR_AN_ESTIMATE)
        predictor, total = Predictor(), 0
        try:
            with self._session(options) as session:
                session.predictor = predictor
                for cores in map(job.roster.of_kind, job.roster.kinds):
                    count, lengths = len(cores), []
                    for index in dict.fromkeys([cores[count // 2], cores[0], cores[-1]]):
                        lengths.append(self._alone(session, index).length)
                        if predictor.has_read_data and lengths[0] * count <= _MOST_FOR_A_CHECK:
                            break  # it will be run in full, and need not be refused
                    total += statistics.median_low(lengths) * count
        except Error:  # the run proper will report it, if it was not ours
            return None
        self._may_gain = bool(predictor.sites)
        return total


def _checker(session: Session, options: Options) -> Checker:
    chip = options.chip
    setup = Setup(
        roster=session.roster,
        kinds=session.kinds,
        line_bytes=chip.scalar.cache_line_bytes,
        cache_bytes=chip.limits["scalar_cache_bytes"].most,
        auto_sync=session.auto_sync,
        has_values=session.has_values,
        saturate=options.saturation,
        has_direct_paths=session.roster.is_mixed and chip.holds("direct_paths"),
    )
    return Checker(setup, session.findings)


def _cannot_deadlock(program: Program, is_regular: bool) -> bool:
    """Whether blocks that were recorded apart are sure to get past each other's signals.

    Where a set and its wait are apart only their numbers are checked, so the order needs a promise.
    """
    operations = {row: row.first.operation for row in program.rows}
    signals = {row: each for row, each in operations.items() if isinstance(each, Signalling)}
    barriers = [row for row, each in signals.items() if each.raises and each.awaits]
    crossing = {row: each for row, each in signals.items() if each.channel.to and is_regular}
    among = {
        row: each
        for row, each in signals.items()
        if is_regular and row not in (*barriers, *crossing) and not each.channel.is_one_group
    }
    if len(barriers) + len(crossing) + len(among) < len(signals):
        return False
    kinds = {block.shape: block for block in program.blocks} if signals else {}
    counts = {shape: block.counts() for shape, block in kinds.items()}
    if len({sum(each[row] for row in barriers) for each in counts.values()}) > 1:
        return False
    roster, passed = program.roster, Counter[tuple[Channel, int]]()
    for block, row in itertools.product(program.blocks, crossing):
        passed[crossing[row].channel, block.index] += counts[block.shape][row]
    for channel in {each.channel for each in among.values()}:
        # Every core of the kind must raise it as often as the others, and wait as often too.
        cores = roster.of_kind(channel.kind) if channel.kind else range(roster.size)
        shapes = {block.shape for block in program.blocks if block.index in cores}
        rows = [row for row, each in among.items() if each.channel == channel]
        tallies = {
            sum(counts[shape][row] for row in rows if among[row].raises == raises)
            for shape, raises in itertools.product(shapes, (True, False))
        }
        if len(tallies) > 1:
            return False
    return all(
        len({passed[x, core] for kind in roster.kinds for core in x.within(block, kind, roster)})
        == 1
        for x in {each.channel for each in crossing.values()}
        for block in range(roster.blocks)
    )


def require_within_limit(instructions: float | None, limit: int) -> None:
    """Refuse a run that is too long to be taken one instruction at a time."""
    if instructions is not None and instructions > limit:
        raise InstructionLimitError(
            f"this run has about {instructions:,.0f} instructions, and the limit is {limit:,}. "
            "Timing-only runs on the fast engine have none, if their loops are asc.range and "
            "depend only on their indexes. Use a larger tile or a smaller shape, or raise "
            "max_instructions (--max-instructions); a million take about 0.5 GB."
        )
