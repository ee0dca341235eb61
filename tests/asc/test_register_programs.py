"""Random vector functions: their three analyses must agree with simply running them."""

import dataclasses
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from perfmodel import asc
from perfmodel.asc import reg
from perfmodel.asc.core import current
from perfmodel.asc.registers import fusion
from perfmodel.asc.registers import issuing as reg_issue
from perfmodel.asc.registers.nests import Nest
from perfmodel.isa.casts import Saturation
from perfmodel.isa.registers import machine
from perfmodel.isa.registers.program import Wave
from perfmodel.isa.registers.survey import survey
from tests.support.workbench import launch, scratch

U32, SIZE = asc.uint32, 2048
LOADS = [each for each in reg.LoadDist if "DINTLV" not in each.name]
STORES = [each for each in reg.StoreDist if "INTLV" not in each.name]


def random_function(tile, choices):
    values, masks = [reg.load_align(tile)], [reg.create_mask(U32)]

    def value():
        return choices.choice(values[-4:])

    def mask():
        return choices.choice(masks)

    def place():
        return choices.randrange(0, 256, 8)

    def index():
        return reg.bitwise_and(value(), 127)

    def narrowed():
        layout = reg.RegLayout(choices.randrange(4))
        return reg.cast(value(), asc.uint8, mask=mask(), layout=layout)

    makers = [
        lambda: reg.load_align(tile, place(), dist=choices.choice(LOADS)),
        lambda: reg.load_blocks(tile, place(), block_stride=choices.randrange(4), mask=mask()),
        lambda: reg.add(value(), value(), mask=mask(), merge=choices.choice([None, value()])),
        lambda: reg.gather(tile, index(), place(), mask=mask()),
        lambda: reg.gather(value(), value()),
        lambda: reg.squeeze(value(), mask()),
        lambda: reg.duplicate(reg.reduce_max(value(), mask=mask()), mask=mask()),
        lambda: reg.reduce_data_block("sum", value(), mask=mask()),
        lambda: choices.choice(reg.interleave(value(), value())),
        lambda: reg.pack(value()),
        narrowed,
    ]
    others = [
        lambda: masks.append(reg.update_mask(choices.randrange(64), U32)),
        lambda: masks.append(reg.compare(value(), value(), asc.CMPMODE.LT, mask=mask())),
        lambda: masks.append(reg.load_mask(tile, place())),
        lambda: reg.store_align(tile, value(), place(), mask=mask(), dist=choices.choice(STORES)),
        lambda: reg.store(tile, value(), choices.randrange(64), choices.randrange(256)),
        lambda: reg.scatter(tile, value(), index(), place(), mask=mask()),
        lambda: reg.store_mask(tile, mask(), place()),
    ]
    for _ in range(8):
        values.append(reg.reinterpret(choices.choice(makers)(), U32))
        choices.choice(others)()


def program_of(seed):
    programs = []

    def body():
        nest, tile = Nest(current()), scratch(U32, SIZE // 4)
        fusion.trace(nest, random_function, tile, random.Random(seed))
        programs.append(reg_issue.compile_nest(nest).function.program)

    launch(body)
    return programs[0]


def after(program, memory):
    memory = memory.copy()
    values = machine.run(program, memory, np.zeros(1, int), np.full(8, 127), Saturation())
    return memory, machine.Registers(values)


def one_by_one(program):
    serial = dataclasses.replace(program)
    vars(serial)["waves"] = [
        Wave(program.statements[statement].form, np.array([k]), program.sources[[k]].T, True)
        for k, statement in enumerate(program.statement)
    ]
    return serial


@pytest.mark.parametrize("seed", [*range(24), 70, 167])
def test_waves_footprints_and_tainted_bytes(seed):
    program, generator = program_of(seed), np.random.default_rng(seed)
    memory, noise = generator.integers(0, 256, (2, SIZE), np.uint8)
    result, registers = after(program, memory)
    assert_array_equal(result, after(one_by_one(program), memory)[0])

    for known in (registers, machine.without_data(program)):
        read, written = touched = np.zeros((2, SIZE), bool)
        for _, stores, starts, lengths in survey(program, known).footprints:
            for start, length in zip(starts, lengths, strict=True):
                touched[int(stores), start : start + length] = True
        assert_array_equal(result[~written], memory[~written])
        if known is registers:
            other = after(program, np.where(read, memory, noise))[0]
            assert_array_equal(other[written], result[written])
            exact = touched
    assert (written >= exact[1]).all()
    assert ((read | written) >= exact[0]).all()

    tainted = generator.random(SIZE) < 0.002
    other = after(program, np.where(tainted, noise, memory))[0]
    tainted_values = machine.taint(program, registers, tainted, np.zeros(1, int))
    scatters = [k for k, x in enumerate(program.statement) if _scatters(program.statements[x].form)]
    # Where a tainted index would have led instead cannot be known.
    if not tainted_values[program.sources[scatters, 1]].any():
        assert_array_equal(other[~tainted], result[~tainted])


def _scatters(form):
    return form.cost is not None and form.cost.operation.name == "scatter"
