"""Slot assignment against the instructions that the vendor's own code issues."""

import json
import re
from pathlib import Path

import pytest
from workbench import instructions_of

import perfmodel
from perfmodel import kernels
from perfmodel.kernels.graph.text import Formula

GOLDEN = Path(__file__).parents[2] / "golden" / "elementwise_traces.json"
CASES = json.loads(GOLDEN.read_text())["cases"]
PROFILER_NAMES = {"ReduceSum": "whole_reduce_sum", "Broadcast": "duplicate"}


def run(case):
    """Run a case with its parameters in the vendor's order, which is not that of appearance."""
    given = case["input"]
    declared = {
        f"p{number}": getattr(kernels, each["kind"])(f"p{number}", each["dtype"])
        for number, each in enumerate(given["params"], 1)
        if each["usage"] != "OUT"
    }
    formula = Formula(given["expression"])
    parsed = formula.graph([declared[name] for name in formula.inputs])
    graph = kernels.Graph(list(declared.values()), parsed.outputs, parsed.in_out)
    policy = kernels.BlockPolicy(
        mem_policy=given["memPolicy"].lower(), tile_shape=given["tileShape"]
    )
    builder = kernels.KernelBuilder(kernels.BlockBuilder(graph, policy))

    @perfmodel.operator(inputs=lambda knobs: list(declared))
    def traced(target, *specs):
        return builder.launch(target, *specs)

    inputs = [each for each in given["params"] if each["usage"] != "OUT"]
    return perfmodel.run(
        traced,
        shapes=[(given["totalElements"],) if x["kind"] == "tensor" else (1,) for x in inputs],
        dtype=[each["dtype"] for each in inputs],
        cores=given["coreNum"],
        ub_bytes=given["ubSize"],
        timing_only=True,
        engine="exact",
    )


def issued(result):
    """Return the operation and the slots of each copy and vector instruction of core 0."""
    pitch = result.tiling["UB_TILE_SIZE"]
    instructions = instructions_of(result.simulation.program.blocks[0])
    return [
        (
            each.operation.name,
            [
                x.address // pitch
                for x in each.writes[:1] + each.reads
                if not x.buffer.memory.is_global
            ],
        )
        for each in instructions
        if each.operation.name != "get_value"
    ]


def as_instruction(line):
    name, slots = line.split()[0], [int(each) for each in re.findall(r" s(\d+)", line)]
    operation = PROFILER_NAMES.get(name) or re.sub("(?<=.)([A-Z])", r"_\1", name).lower()
    return operation, slots[:1] if name == "Broadcast" else slots


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"]["expression"])
def test_the_reported_plan_is_the_vendors_and_is_what_runs(case):
    result, expect = run(case), case["expect"]
    assert {key: result.tiling[key] for key in expect} == expect
    assert issued(result) == [as_instruction(line) for line in expect["core0Trace"]]
