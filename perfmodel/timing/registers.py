"""How long a whole vector function takes: its instructions, issued out of order within a window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..hardware.schema import Chip, OperationCost, Registers
from ..isa.dtypes import Array, DataType
from ..isa.fused import RegisterStep
from ..isa.regions import BLOCK_BYTES
from ..isa.registers.forms import Access, Barrier, Form, PortUse
from ..isa.registers.program import FIRST_RESULT, STREAM, Program
from . import banks

_PIPELINED_CYCLES = 2
"""Slower instructions than this run in a unit of their own and leave the issue port free."""


class Charge(NamedTuple):
    """The cycles that an arithmetic instruction takes of each resource."""

    slots: float
    """Of an issue port."""
    slow: float
    """Of a unit for divisions, roots and powers, of which each port has one."""
    single: float
    """Of the one unit for reductions and shuffles."""
    delay: float
    """Before an instruction that needs its result can start."""


def charge_of(cost: OperationCost, rate: float, dtype: DataType, figures: Registers) -> Charge:
    has_own_unit = rate > _PIPELINED_CYCLES and dtype.is_float()
    return Charge(
        slots=(1 if has_own_unit else rate) + figures.stall_cycles,
        slow=rate if has_own_unit else 0,
        single=rate if cost.single_issue else 0,
        delay=max(cost.latency - figures.forwarding_cycles, 1),
    )


def _port_cycles(form: Form, chip: Chip) -> int:
    """Return the cycles that an access takes of a UB port: more where its blocks clash."""
    if isinstance(form, Access) and form.cycles > 1:
        blocks = np.unique(form.offsets // BLOCK_BYTES).tolist()
        return max(form.cycles, banks.busiest_group(blocks, chip.vector))
    return form.cycles if isinstance(form, PortUse) else 0


def _window(program: Program, is_arithmetic: Array, figures: Registers) -> list[list[Any]]:
    """Say, for each instruction, how much arithmetic must have finished before it issues.

    A loop overlaps `least_overlap` iterations, and as many more as the window holds. That is
    seldom a whole number, so this gives two counts, an iteration apart, and the share of the lower.
    """
    before = np.cumsum(is_arithmetic) - is_arithmetic
    # A loop's body is as long as the shortest way from one run of a statement to its next.
    order = np.argsort(program.statement, kind="stable")
    statements = program.statement[order]
    repeats = np.diff(statements) == 0
    shortest = np.full(len(program.statements), np.inf)
    np.minimum.at(shortest, statements[1:][repeats], np.diff(before[order])[repeats])
    body = np.maximum(np.nan_to_num(shortest, posinf=0), 1).astype(np.int64)[program.statement]
    whole, share = np.divmod(figures.least_overlap - 1 + figures.window / body, 1)
    nearer = before - whole.astype(np.int64) * body
    return [np.maximum(nearer, 0).tolist(), np.maximum(nearer - body, 0).tolist(), share.tolist()]


def _decoded(program: Program, figures: Registers) -> list[float]:
    """Return the cycles that reading each instruction takes, with entering any loop that it starts.

    A loop shows as a step back in the code, so one that never repeats is not seen.
    """
    statement = program.statement
    is_real = [each.form.cost or isinstance(each.form, PortUse) for each in program.statements]
    cycles = np.array(list(map(bool, is_real)))[statement] * float(figures.decode_cycles)
    earlier = np.append(-1, statement[:-1])
    # Of the loops that start at one statement, the innermost ends first.
    end = np.full(len(program.statements), len(program.statements))
    np.minimum.at(end, statement[statement <= earlier], earlier[statement <= earlier])
    is_entry = (end[statement] < len(end)) & (earlier != end[statement])
    return list((cycles + is_entry * figures.loop_cycles).tolist())


def cycles_of(program: Program, charge: Callable[[RegisterStep], Charge], chip: Chip) -> float:
    """Issue the instructions one by one, on the figures that time a loop of one iteration's code.

    Each books its resources in the order of the code, and starts once its sources are ready. The
    latencies of the first load and the last store are part of the launch, so only a barrier, which
    puts a store and a load back in the way, pays for them.
    """
    figures = chip.registers
    assert figures is not None
    if not len(program):
        return figures.launch_cycles
    forms = [each.form for each in program.statements]
    known = {x: (x, charge(x.cost) if x.cost else None, _port_cycles(x, chip)) for x in set(forms)}
    facts = [known[form] for form in forms]
    is_arithmetic = np.array([form.cost is not None for form in forms])[program.statement]
    round_trip = chip.operations["local_mem_bar"].latency
    ports, memory_ports = figures.arithmetic_ports, figures.memory_ports
    ready, retired = [0.0] * FIRST_RESULT, [0.0]
    issue = slots = slow = single = memory = store_port = 0.0
    # Both by whether they store: when the accesses so far are over, and when the next may start.
    over, allowed = [0.0, 0.0], [0.0, 0.0]
    for index, decoding, nearer, farther, share, a, b, c, mask, merge in zip(
        program.statement.tolist(),
        _decoded(program, figures),
        *_window(program, is_arithmetic, figures),
        *program.sources[:, :STREAM].T.tolist(),
        strict=True,
    ):
        form, cost, port_cycles = facts[index]
        issue += decoding
        start = max(ready[a], ready[b], ready[c], ready[mask], ready[merge])
        if cost:
            issue = max(issue, retired[nearer] + share * (retired[farther] - retired[nearer]))
            start = max(start, issue, slots)
            slots = max(slots, issue) + cost.slots / ports
            if cost.slow:
                start, slow = max(start, slow), max(slow, issue) + cost.slow / ports
            if cost.single:
                start, single = max(start, single), max(single, issue) + cost.single
        if isinstance(form, PortUse):
            stores = form.stores
            earliest = max(issue, allowed[stores])
            start = max(start, earliest, memory)
            memory = max(memory, earliest) + port_cycles / memory_ports
            if stores:
                start, store_port = max(start, store_port), max(store_port, earliest) + port_cycles
            over[stores] = max(over[stores], start)
        elif isinstance(form, Barrier):
            for earlier, later in form.orders:
                wait = round_trip if earlier and not later else 0
                allowed[later] = max(allowed[later], over[earlier] + wait)
        if cost:
            start += cost.delay
            retired.append(max(retired[-1], start))
        ready.append(start)
    return figures.launch_cycles + max(retired[-1], *over, slots, slow, single, memory, store_port)
