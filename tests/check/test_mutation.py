"""Soundness: break each synchronisation in turn; if values can then differ, it is reported.

What can differ is decided by `interpreter`, which shares nothing with the checker.
"""

import random
from collections import deque

import numpy as np
import pytest
from interpreter import HANG, PIPES, QUEUE_BUFFERS, UB_CELLS, Step, run_in_random_order, steps
from workbench import A2, findings_of, scratch

from perfmodel import asc

LANES = 8
GM = tuple(5**cell for cell in range(12))
ORDERS = 30


def double_buffered():
    program = steps("set V MTE2 0; set V MTE2 1; set MTE3 V 0; set MTE3 V 1")
    for tile in range(3):
        x, z = tile % 2, 2 + tile % 2
        program += steps(
            f"wait V MTE2 {x}; load {x} {tile}; flag MTE2 V {x}; wait MTE3 V {x}; add {z} {x} {x};"
            f"set V MTE2 {x}; flag V MTE3 {x}; store {8 + tile} {z}; set MTE3 V {x}"
        )
    return [program + steps("wait V MTE2 0; wait V MTE2 1; wait MTE3 V 0; wait MTE3 V 1")]


def queued():
    program = []
    for tile in range(4):
        x, z = tile % 2, 2 + tile % 2
        program += steps(
            f"alloc in; load {x} {tile}; enque in; deque in; alloc out; add {z} {x} {x};"
            f"enque out; free in; deque out; store {8 + tile} {z}; free out"
        )
    return [program]


def copy_through():
    tile = "load 0 {0}; flag MTE2 MTE3 0; store {1} 0; flag MTE3 MTE2 0"
    return [steps(";".join(tile.format(*cells) for cells in ((0, 8), (1, 9), (8, 10))))]


def with_barriers():
    return [
        steps(
            "load 0 0; barrier MTE2; load 0 1; barrier ALL; add 1 0 0; barrier V; add 2 1 0;"
            "barrier ALL; store 8 1; barrier MTE3; store 8 2; barrier ALL; load 2 2; barrier ALL;"
            "store 9 2"
        )
    ]


def through_the_scalar_unit():
    return [
        steps(
            "load 0 0; load 1 1; flag MTE2 S 0; get 0; flag S MTE2 0; load 0 2; adds 2 1;"
            "flag V S 0; get 2; flag MTE2 V 0; adds 3 0; flag V MTE3 0; store 8 3"
        )
    ]


def exchange():
    return [
        steps(
            f"load 0 {core}; flag MTE2 MTE3 0; store {4 + core} 0; sync_all;"
            f"load 1 {4 + (core + 1) % 3}; sync_all; store {4 + core} 1"
        )
        for core in range(3)
    ]


def atomic_sum():
    first = steps("load 0 3; flag MTE2 MTE3 0; store 8 0")
    middle = "sync_all; load 1 {}; flag MTE2 MTE3 1; accumulate 8 1; sync_all"
    last = steps("load 2 8; flag MTE2 MTE3 0; store 9 2")
    return [first + steps(middle.format(0)), steps(middle.format(1)) + last]


def mutants(programs):
    """Yield every way to delete or weaken one synchronisation, with a description."""
    for core, program in enumerate(programs):
        for position, step in enumerate(program):
            for change, edits in edits_of(program, position):
                edited = [edits.get(number, each) for number, each in enumerate(program)]
                mutant = [*programs[:core], list(filter(None, edited)), *programs[core + 1 :]]
                yield f"core {core}, step {position}, {step}: {change}", mutant
    for nth in range(programs[0].count(Step("sync_all"))):
        yield f"sync_all {nth} is local", [without_sync_all(each, nth) for each in programs]


def edits_of(program, position):
    step = program[position]
    if step.moves_data:
        return
    if step.call not in ("alloc", "enque", "deque"):  # a kernel cannot be written without those
        yield "deleted", {position: None}
    direction = -1 if step.call in ("set", "enque", "free") else 1
    passed = position + direction
    if step.call != "alloc" and 0 <= passed < len(program) and program[passed].moves_data:
        yield "moved", {position: program[passed], passed: step}
    if step.call == "barrier":
        for pipe in PIPES:
            if pipe != step.args[0]:
                yield f"on {pipe} only", {position: Step("barrier", (pipe,))}
    elif step.call == "enque":
        yield "deleted with its deque", {position: None, after(program, position, "deque"): None}
    elif step.call == "free" and program[position - 1].call == "enque":
        reordered = [step, *program[position - 2 : position]]
        yield "before the last use", dict(enumerate(reordered, position - 2))
    elif step.call == "set":
        (source, target, _), wait = step.args, after(program, position, "wait")
        yield "deleted with its wait", {position: None, wait: None}
        if source in PIPES:
            yield "a barrier instead", {position: Step("barrier", (source,)), wait: None}
        for other in sorted(set(PIPES) - {source, target}):
            for flag in ((other, target, 5), (source, other, 5)):
                yield f"is {flag}", {position: Step("set", flag), wait: Step("wait", flag)}


def after(program, position, call):
    return program.index(Step(call, program[position].args), position)


def without_sync_all(program, nth):
    position = [number for number, step in enumerate(program) if step.call == "sync_all"][nth]
    return [*program[:position], Step("barrier", ("ALL",)), *program[position + 1 :]]


class Player:
    """Makes the calls that a program's steps stand for. Queues only synchronise here."""

    def __init__(self, gm):
        self._gm, self._ub = gm, scratch(asc.int32, UB_CELLS * LANES)
        self._queues = {"in": asc.TQue(), "out": asc.TQue(asc.TPosition.VECOUT)}
        self._held = {name: deque() for name in self._queues}
        self._register = 0
        for queue in self._queues.values():
            asc.get_tpipe_ptr().init_buffer(queue, QUEUE_BUFFERS, 32)

    def play(self, call, args):
        gm, ub = (lambda cell: self._gm[cell * LANES :]), (lambda cell: self._ub[cell * LANES :])
        match call, *args:
            case "load", dst, src:
                asc.data_copy(ub(dst), gm(src), LANES)
            case (("store" | "accumulate"), dst, src):
                (asc.set_atomic_none if call == "store" else asc.set_atomic_add)()
                asc.data_copy(gm(dst), ub(src), LANES)
                asc.set_atomic_none()
            case "add", *cells:
                asc.add(*map(ub, cells), LANES)
            case "adds", dst, src:
                asc.adds(ub(dst), ub(src), self._register, LANES)
            case "get", src:
                self._register = ub(src).get_value(0)
            case (("set" | "wait"), source, target, number):
                getattr(asc, f"{call}_flag")(asc.HardEvent[f"{source}_{target}"], number)
            case "barrier", pipe:
                asc.pipe_barrier(asc.PipeID[f"PIPE_{pipe}"])
            case ("sync_all",):
                asc.sync_all()
            case "alloc", name:
                self._held[name].append(self._queues[name].alloc_tensor(asc.int32))
            case "enque", name:
                self._queues[name].enque(self._held[name][-1])
            case "deque", name:
                self._queues[name].deque(asc.int32)
            case "free", name:
                self._queues[name].free_tensor(self._held[name].popleft())


def on_the_model(programs, auto_sync):
    def body(gm):
        player = Player(gm)
        for call, args in programs[asc.get_block_idx()]:
            player.play(call, args)

    gm = np.repeat(np.array(GM, np.int32), LANES)
    findings = findings_of(body, gm, cores=len(programs), hw=A2, auto_sync=auto_sync)
    return tuple(gm[::LANES].tolist()), {finding.kind for finding in findings}


def can_differ(programs, values, auto_sync):
    generator = random.Random(0)
    outcomes = (run_in_random_order(programs, GM, generator, auto_sync) for _ in range(ORDERS))
    return next((outcome for outcome in outcomes if outcome != values), None)


@pytest.mark.parametrize(
    ("kernel", "auto_sync"),
    [
        (double_buffered, True),
        (queued, True),
        (copy_through, True),
        (with_barriers, False),
        (through_the_scalar_unit, False),
        (exchange, True),
        (atomic_sum, True),
    ],
)
def test_whenever_values_can_differ_the_checker_has_reported_it(kernel, auto_sync):
    programs = kernel()
    values, kinds = on_the_model(programs, auto_sync)
    assert not kinds
    assert values != GM
    assert can_differ(programs, values, auto_sync) is None

    total = differing = hanging = unconfirmed = 0
    for description, mutant in mutants(programs):
        values, kinds = on_the_model(mutant, auto_sync)
        outcome = can_differ(mutant, values, auto_sync)
        total += 1
        if outcome == HANG:
            hanging += 1
            assert kinds & {"deadlock", "sync"}, description
        elif outcome:
            differing += 1
            assert kinds & {"race", "deadlock"}, description
        else:
            unconfirmed += "race" in kinds
    print(f"{total} mutants: {differing} differ, {hanging} hang, {unconfirmed} unconfirmed races")
    assert differing >= total / 4  # or the interpreter proves little
    assert unconfirmed <= total / 5  # or a checker that always complains would pass
