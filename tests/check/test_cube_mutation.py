"""Break each flag of a matmul and of a mixed kernel in turn; if values can differ, it is reported.

What can differ is decided by `cube_interpreter`, which shares nothing with the checker.
"""

import random

import numpy as np
import pytest
from cube_bench import findings_of
from cube_interpreter import FLIP, KEEP, run_block
from interpreter import HANG, Step, steps
from mixing import findings_of_mixed
from workbench import A2, A5, drain

from perfmodel import asc

FRACTAL = 256
GM = (2, 3, 5, 7, 11, 13, 1, 1, 1, 1, 1, 1)
ORDERS = 30
POSITIONS = ["A1"] * 4 + ["A2"] * 2 + ["B2"] * 2 + ["CO1"] * 2
"""Of a cube core's cells."""


def matmul(unit_flag=False):
    """Two tiles of two steps each, with two slots of L1 and of L0, and one of L0C."""
    frees = ["MTE1 MTE2 0", "MTE1 MTE2 1", "M MTE1 0", "M MTE1 1"] + ["FIX M 0"] * (not unit_flag)
    lines = [f"set {each}" for each in frees]
    for tile in range(2):
        lines += ["wait FIX M 0"] * (not unit_flag)
        for x in range(2):
            lines += [
                f"wait MTE1 MTE2 {x}; load {x} {2 * tile + x}; load {2 + x} {4 + x}",
                f"flag MTE2 MTE1 {x}; wait M MTE1 {x}; feed {4 + x} {x}; feed {6 + x} {2 + x}",
                f"set MTE1 MTE2 {x}; flag MTE1 M {x}",
                f"mmad 8 {4 + x} {6 + x} {x} {(KEEP + x) * unit_flag}; barrier M; set M MTE1 {x}",
            ]
        store = f"fixpipe {8 + tile} 8 {FLIP * unit_flag}"
        lines += [store] if unit_flag else ["flag M FIX 0", store, "set FIX M 0"]
    return [steps(";".join(lines + [f"wait {each}" for each in frees]))]


def mixed(is_direct=False):
    """Twice, the cube core gives each vector core a product, which that doubles and stores."""
    cube = steps(
        "load 0 0; load 1 1; load 2 2; flag MTE2 MTE1 0; feed 4 0; feed 5 1; feed 6 2;flag MTE1 M 0"
    )
    vectors = [[], []]
    for turn in range(2):
        stores = "to_ub 0 8 0; to_ub 0 8 1" if is_direct else "fixpipe 6 8 0; fixpipe 7 8 0"
        cube += steps("flag FIX M 0; hear FIX 9") * turn
        cube += steps(f"mmad 8 {4 + turn} 6 0 0; barrier M; flag M FIX 0; {stores}; tell FIX 8")
        for core, program in enumerate(vectors):
            program += steps("flag MTE3 V 0") * turn
            if is_direct:
                program += steps("hear V 8; add 1 0 0; tell V 9")
            else:
                program += steps("flag V MTE2 0") * turn
                program += steps(
                    f"hear MTE2 8; load 0 {6 + core}; tell MTE2 9; flag MTE2 V 0; add 1 0 0"
                )
            program += steps(f"flag V MTE3 0; store {8 + 2 * turn + core} 1")
    return [cube + steps("hear FIX 9"), *vectors]


def mutants(programs):
    """Yield every way to break one flag. The two vector cores are alike, so one is enough."""
    for core, program in enumerate(programs[:2]):
        for position, step in enumerate(program):
            for change, edits in edits_of(programs, core, position):
                edited = [
                    [edits.get((number, at), each) for at, each in enumerate(own)]
                    for number, own in enumerate(programs)
                ]
                description = f"core {core}, step {position}, {step}: {change}"
                yield description, [list(filter(None, each)) for each in edited]


def edits_of(programs, core, position):
    program, here = programs[core], (core, position)
    call, args = step = program[position]
    if call in ("mmad", "fixpipe") and args[-1]:
        for flag in {0, KEEP, FLIP} - {args[-1]}:
            yield f"has the unit flag {flag}", {here: Step(call, (*args[:-1], flag))}
    if step.moves_data:
        return
    if call in ("barrier", "wait", "hear"):
        yield "deleted", {here: None}
    if call in ("set", "tell"):
        yield "deleted with its waits", dict.fromkeys(ends_of(programs, core, position))
    passed = position + (-1 if call in ("set", "tell") else 1)
    if 0 <= passed < len(program) and program[passed].moves_data:
        yield "moved", {here: program[passed], (core, passed): step}
    if call in ("tell", "hear"):
        for pipe in sorted({*(("MTE2", "V", "MTE3") if core else ("MTE2", "M"))} - {args[0]}):
            yield f"on {pipe}", {here: Step(call, (pipe, args[1]))}


def ends_of(programs, core, position):
    """Yield the place of every set and wait that belongs to one raising of a flag."""
    call, args = programs[core][position]

    def places(core, call):
        found = enumerate(programs[core])
        wanted = args if call in ("set", "wait") else args[1:]
        return [(core, at) for at, x in found if (x.call, x.args[-len(wanted) :]) == (call, wanted)]

    nth = places(core, call).index((core, position))
    if call == "set":
        yield from (places(core, each)[nth] for each in ("set", "wait"))
    else:
        for other in range(3):
            yield places(other, "tell" if bool(other) == bool(core) else "hear")[nth]


def play(gm, call, args):
    """Make the call that a step stands for. A cell's value is on the diagonal of its fractal."""

    def cell(number, in_ub=False):
        position = POSITIONS[number] if asc.ascend_is_aic() and not in_ub else "VECCALC"
        dtype = asc.float32 if position == "CO1" else asc.float16
        return asc.LocalTensor(dtype, asc.TPosition[position], number * 1024, FRACTAL)

    sizes, cast = [16] * 4, asc.QuantModes.F322F16
    match call, *args:
        case "load", dst, src:
            asc.data_copy(cell(dst), gm[src * FRACTAL :], FRACTAL)
        case "store", dst, src:
            asc.data_copy(gm[dst * FRACTAL :], cell(src), FRACTAL)
        case "add", *cells:
            asc.add(*map(cell, cells), FRACTAL)
        case "feed", dst, src:
            asc.load_data(cell(dst), cell(src), asc.LoadData2DParams(0, 1, 1))
        case "mmad", *cells, adds, flag:
            params = asc.MmadParams(16, 16, 16, cmatrix_init_val=not adds, unit_flag=flag)
            asc.mmad(*map(cell, cells), params)
        case "fixpipe", dst, src, flag:
            params = asc.FixpipeParamsV220(*sizes, cast, unit_flag=flag)
            asc.fixpipe(gm[dst * FRACTAL :], cell(src), params)
        case "to_ub", dst, src, core:
            params = asc.FixpipeParamsArch3510(*sizes, quant_pre=cast, sub_block_id=core)
            config = asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True)
            asc.fixpipe(cell(dst, in_ub=True), cell(src), params, config)
        case (("set" | "wait"), source, target, number):
            getattr(asc, f"{call}_flag")(asc.HardEvent[f"{source}_{target}"], number)
        case "barrier", pipe:
            asc.pipe_barrier(asc.PipeID[f"PIPE_{pipe}"])
        case "tell", pipe, number:
            asc.cross_core_set_flag(number, 2, asc.PipeID[f"PIPE_{pipe}"])
        case "hear", pipe, number:
            asc.cross_core_wait_flag(number, 2, asc.PipeID[f"PIPE_{pipe}"])


def on_the_model(programs, hw):
    def body(gm):
        for call, args in programs[0 if asc.ascend_is_aic() else 1 + asc.get_sub_block_idx()]:
            play(gm, call, args)
        drain()

    gm = np.multiply.outer(GM, np.eye(16)).astype(np.float16)
    findings = (findings_of if len(programs) == 1 else findings_of_mixed)(body, gm, hw=hw)
    return tuple(gm[:, 0, 0].tolist()), {finding.kind for finding in findings}


def can_differ(programs, values, hw):
    generator = random.Random(0)
    outcomes = (run_block(programs, GM, generator, hw == A2) for _ in range(ORDERS))
    return next((outcome for outcome in outcomes if outcome != values), None)


@pytest.mark.parametrize(
    ("programs", "hw"),
    [(matmul(), A2), (matmul(unit_flag=True), A5), (mixed(), A2), (mixed(is_direct=True), A5)],
    ids=["matmul", "unit flag", "through GM", "direct"],
)
def test_whenever_values_can_differ_the_checker_has_reported_it(programs, hw):
    values, kinds = on_the_model(programs, hw)
    assert not kinds
    assert values != GM
    assert can_differ(programs, values, hw) is None

    total = differing = hanging = unconfirmed = 0
    for description, mutant in mutants(programs):
        kinds = on_the_model(mutant, hw)[1]
        outcome = can_differ(mutant, values, hw)
        total += 1
        if outcome == HANG:
            hanging += 1
            assert kinds & {"deadlock", "sync", "doubtful"}, description
        elif outcome:
            differing += 1
            assert kinds & {"race", "deadlock", "sync"}, description
        else:
            unconfirmed += "race" in kinds
    print(f"{total} mutants: {differing} differ, {hanging} hang, {unconfirmed} unconfirmed races")
    assert differing >= total / 4  # or the interpreter proves little
    assert unconfirmed <= total / 5  # or a checker that always complains would pass
