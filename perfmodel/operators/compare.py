"""Comparing an output with its reference, and tracing a wrong element to its instruction."""

from __future__ import annotations

import numpy as np

from ..findings import describe_site, source_text
from ..hardware.kinds import GM
from ..isa import dtypes
from ..isa.dtypes import Array
from ..isa.instructions import Instruction
from ..isa.operations import COPYING
from ..isa.regions import Buffer, Region
from ..isa.stream import Program, Row
from .request import Request
from .tolerance import Within, errors, tolerance_of_each, wrong_elements


def first_mismatch(
    request: Request,
    program: Program,
    inputs: list[Array],
    outputs: list[Array],
) -> str | None:
    """Describe the first of `outputs` that differs from the reference."""
    operator = request.operator
    assert operator.reference is not None
    expected = request.evaluate(operator.reference, inputs)
    buffers = [buffer for buffer in program.arguments if buffer.role == "output"]
    if len(expected) != len(outputs):
        return f"there are {len(outputs)} outputs, but the reference gives {len(expected)}."
    magnitudes = None
    tolerances = tolerance_of_each(operator.tolerance, outputs)
    for position, (buffer, actual, wanted) in enumerate(
        zip(buffers, outputs, expected, strict=True)
    ):
        allowed = None
        if isinstance(wanted, Within):
            allowed, wanted = np.asarray(wanted.error), np.asarray(wanted.value)
        if actual.shape != wanted.shape:
            return (
                f"{buffer.name} has shape {actual.shape}, but the reference gives {wanted.shape}."
            )
        tolerance, magnitude = tolerances[position], np.zeros(()) if operator.magnitude else None
        with np.errstate(all="ignore"):
            wrong = wrong_elements(actual, wanted, tolerance, magnitude, allowed)
            # A magnitude only excuses errors, and may cost as much as the reference itself.
            if wrong.size and operator.magnitude:
                magnitudes = magnitudes or request.evaluate(operator.magnitude, inputs)
                wrong = wrong_elements(actual, wanted, tolerance, magnitudes[position], allowed)
            if wrong.size:
                lenient = ", ".join(
                    "1" if other == position else f"{each:g}"
                    for other, each in enumerate(tolerances)
                )
                # A built-in's integers are exact, and a reference's own errors take no tolerance.
                is_open = allowed is None and not operator.is_built_in
                return _describe_mismatch(program, buffer, actual, wanted, wrong, lenient * is_open)
    return None


def _describe_mismatch(
    program: Program, buffer: Buffer, actual: Array, expected: Array, wrong: Array, lenient: str
) -> str:
    """Name the first wrong element with the instructions that produced it, and the worst one.

    `lenient` lists the tolerances that would allow this output a step, if that is worth offering.
    """
    got, wanted = actual.reshape(-1), expected.reshape(-1)
    sizes = errors(got[wrong], wanted[wrong])
    position, worst = int(wrong[0]), int(wrong[sizes.argmax()])

    def named(flat: int) -> str:
        return f"{buffer.name}{[int(each) for each in np.unravel_index(flat, actual.shape)]}"

    element = Region(
        buffer, dtypes.uint8, buffer.start + position * actual.itemsize, actual.itemsize
    )
    story = (
        f"{named(position)} is {got[position]}, but the reference gives {wanted[position]}; "
        f"{wrong.size} of {actual.size} elements differ. The largest error is {sizes.max():.3g}"
        + (f", at {named(worst)}: {got[worst]} for {wanted[worst]}." if worst != position else ".")
    )
    if actual.dtype.kind in "iu" and sizes.max() == 1 and lenient:
        story += f" If being off by one is right, say so with tolerance=[{lenient}]."
    return story + _history(program, element)


def _history(program: Program, element: Region) -> str:
    for block in reversed(program.blocks):
        stream = list(block)
        position = _last_writer(stream, element)
        if position is None:
            continue
        writer, address = stream[position]
        story = f"\n  written on core {block.index} by {_describe(writer.first)}"
        if writer.first.operation.flow in COPYING:
            target = writer.moved(writer.first.writes[0], address)
            source = _source_byte(target, writer.first.reads[0], element)
            origin = _last_writer(stream[:position], source)
            if origin is not None:
                story += f"\n  from the result of {_describe(stream[origin][0].first)}"
        return story
    return "\n  no instruction wrote it"


def _last_writer(stream: list[tuple[Row, int]], element: Region) -> int | None:
    space = element.buffer.memory.space
    for position, (row, address) in reversed(list(enumerate(stream))):
        for region in row.first.writes:
            if region.buffer.memory.space != space:
                continue
            # Blocks share their rows, so a row's local buffers may be those of another block.
            buffer = element.buffer if space == GM else region.buffer
            same_bytes = Region(buffer, element.dtype, element.address, element.run)
            if same_bytes.overlap(row.moved(region, address)):
                return position
    return None


def _source_byte(target: Region, source: Region, element: Region) -> Region:
    """Return the byte that a copy took an element's first byte from."""
    into_runs = element.low - target.starts()
    run = int(np.flatnonzero((into_runs >= 0) & (into_runs < target.run))[-1])
    run, offset = divmod(run * target.run + int(into_runs[run]), source.run)
    return Region(source.buffer, dtypes.uint8, int(source.starts()[run]) + offset, 1)


def _describe(instruction: Instruction) -> str:
    site = instruction.site
    return f"{instruction.operation.name} at {describe_site(site)}: {source_text(site)}"
