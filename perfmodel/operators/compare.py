"""Comparing an output with its reference, and tracing a wrong element to its instruction."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from ..findings import describe_site, source_text
from ..hardware.kinds import GM
from ..isa import dtypes
from ..isa.dtypes import Array, as_dtype
from ..isa.instructions import Instruction
from ..isa.operations import Flow
from ..isa.regions import Buffer, Region
from ..isa.stream import Program, Row
from .request import Request

_CHUNK = 1 << 18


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
    magnitudes = request.evaluate(operator.magnitude, inputs) if operator.magnitude else None
    for position, (buffer, actual, wanted) in enumerate(
        zip(buffers, outputs, expected, strict=True)
    ):
        if actual.shape != wanted.shape:
            return (
                f"{buffer.name} has shape {actual.shape}, but the reference gives {wanted.shape}."
            )
        magnitude = magnitudes[position] if magnitudes else None
        with np.errstate(all="ignore"):
            wrong = wrong_elements(actual, wanted, operator.tolerance, magnitude)
        if wrong.size:
            return _describe_mismatch(program, buffer, actual, wanted, wrong)
    return None


def wrong_elements(
    actual: Array, expected: Array, tolerance: float, magnitude: Array | None
) -> Array:
    """Return the flat positions at which `actual` is not what is expected. NaN matches NaN."""
    if magnitude is not None and magnitude.size != actual.size:
        magnitude = np.broadcast_to(magnitude, actual.shape)
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    if as_dtype(actual.dtype).kind not in ("float", "complex"):
        return np.flatnonzero(actual != expected)
    expected = expected.astype(actual.dtype, copy=False)
    bits = f"V{actual.itemsize}" if actual.itemsize > 8 else f"u{actual.itemsize}"
    limits = ml_dtypes.finfo(actual.real.dtype)
    wide = np.complex128 if actual.dtype.kind == "c" else np.float64
    if magnitude is None:
        stride = (expected.size // _CHUNK) | 1  # odd, so that it does not stay in one column
        sample = np.abs(expected[::stride].astype(wide))
        finite = sample[np.isfinite(sample)]
        magnitude = np.asarray(finite.mean() if finite.size else 0.0)
    scales = np.broadcast_to(magnitude.reshape(-1), actual.shape)
    wrong = [np.empty(0, np.int64)]
    for start in range(0, actual.size, _CHUNK):  # in pieces, to need no wide copy of the whole
        piece = slice(start, start + _CHUNK)
        differing = np.flatnonzero(actual[piece].view(bits) != expected[piece].view(bits)) + start
        got, wanted = actual[differing].astype(wide), expected[differing].astype(wide)
        scale = np.abs(wanted) + scales[differing].astype(np.float64) + float(limits.tiny)
        close = np.isfinite(wanted) & (
            np.abs(got - wanted) <= tolerance * float(limits.eps) * scale
        )
        wrong.append(differing[~(close | (got == wanted) | (np.isnan(got) & np.isnan(wanted)))])
    return np.concatenate(wrong)


def _describe_mismatch(
    program: Program, buffer: Buffer, actual: Array, expected: Array, wrong: Array
) -> str:
    """Name the first wrong element, and the core and the instructions that produced it."""
    position = int(wrong[0])
    index = [int(each) for each in np.unravel_index(position, actual.shape)]
    element = Region(
        buffer, dtypes.uint8, buffer.start + position * actual.itemsize, actual.itemsize
    )
    return (
        f"{buffer.name}{index} is {actual.reshape(-1)[position]}, but the reference gives "
        f"{expected.reshape(-1)[position]}; {wrong.size} of {actual.size} elements differ."
        + _history(program, element)
    )


def _history(program: Program, element: Region) -> str:
    for block in reversed(program.blocks):
        stream = list(block)
        position = _last_writer(stream, element)
        if position is None:
            continue
        writer, address = stream[position]
        story = f"\n  written on core {block.index} by {_describe(writer.first)}"
        if writer.first.operation.flow in (Flow.COPY, Flow.ATOMIC):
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
