"""Running an operator, or only planning it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import psutil

from ..asc.kernel import address_of
from ..digits import size
from ..errors import Error, whole_number
from ..isa import dtypes
from ..isa.access import POISON
from ..isa.dtypes import Array
from ..isa.regions import Buffer, Memory
from ..launch.engines import simulate
from ..launch.job import Job
from ..launch.result import Result
from .compare import first_mismatch
from .declare import Launch, TensorSpec
from .inputs import generate
from .lookup import OperatorLike
from .request import Request, Shapes


def run(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    shapes: Shapes | None = None,
    dtype: Any = None,
    seed: int = 0,
    **knobs: Any,
) -> Result:
    """Run an operator on arrays, or on seeded random inputs of the given `shapes` and `dtype`.

    `kernel` is a built-in's name, ``"file.py:name"``, or an operator. `knobs` are the
    operator's own, `cores`, and the settings of a run such as `hw` and `timing_only`.
    """
    return run_request(Request.of(kernel, inputs, shapes, dtype, knobs), seed)


def tiling(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    shapes: Shapes | None = None,
    dtype: Any = None,
    **knobs: Any,
) -> dict[str, Any]:
    """Return an operator's plan without running it, for any `cores` and `ub_bytes`."""
    return Request.of(kernel, inputs, shapes, dtype, knobs).tiling()


def run_request(request: Request, seed: int = 0) -> Result:
    launch, operator = request.launch, request.operator
    arrays = None
    if not request.options.timing_only:
        _require_memory(request)
        arrays = request.arrays or generate(operator, request.specs, whole_number("seed", seed, 0))
    job = job_of(request, arrays)
    simulation = simulate(job, request.options)
    simulation.notes[:0] = launch.notes
    if arrays is None:
        return Result(simulation, [], request)
    buffers = [buffer for buffer in job.arguments if buffer.role == "output"]
    outputs = [_array(buffer, spec) for buffer, spec in zip(buffers, launch.outputs, strict=True)]
    compare = functools.partial(
        first_mismatch, request, simulation.program, arrays, buffers, outputs
    )
    return Result(simulation, outputs, request, compare if operator.reference else None)


def _require_memory(request: Request) -> None:
    """Refuse, before allocating anything, tensors that this machine cannot hold."""
    launch = request.launch
    generated = () if request.arrays else request.specs
    needed = launch.workspace + sum(spec.nbytes for spec in (*generated, *launch.outputs))
    available = psutil.virtual_memory().available
    if needed > available:
        raise Error(
            f"the tensors need {size(needed)}, and this machine has {size(available)} free. "
            "Use timing_only=True (--timing-only), which allocates none, or a smaller shape."
        )


def job_of(request: Request, arrays: list[Array] | None = None) -> Job:
    """Lay out GM for a request. Without `arrays`, nothing is allocated."""
    launch = request.launch
    fill = None if arrays is None else 0 if launch.zeroed else POISON
    inputs = _input_buffers(request, arrays)
    buffers = [*inputs, *_output_buffers(launch, inputs, fill)]
    types = [spec.dtype for spec in (*request.specs, *launch.outputs)]
    if launch.workspace:
        memory = _fresh(launch.workspace, fill)
        buffers.append(
            Buffer("workspace", memory, 0, memory.size, "workspace", blank=not launch.zeroed)
        )
        types.append(dtypes.uint8)
    addresses = map(address_of, buffers, types)
    return launch.kernel._job(
        launch.blocks, [*addresses, *launch.args], {}, buffers, request.operator.name
    )


def _input_buffers(request: Request, arrays: list[Array] | None) -> list[Buffer]:
    """Share the caller's arrays read-only, and copy those that an output overwrites."""
    names = request.operator.input_names(request.knobs)
    buffers = []
    for position, (name, spec) in enumerate(zip(names, request.specs, strict=True)):
        memory = Memory(spec.nbytes, is_global=True)
        if arrays is not None:
            is_overwritten = position in request.launch.in_place.values()
            array = arrays[position].copy() if is_overwritten else arrays[position]
            memory.data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            memory.data.flags.writeable = is_overwritten
        buffers.append(Buffer(name, memory, 0, spec.nbytes, "input"))
    return buffers


def _output_buffers(launch: Launch, inputs: list[Buffer], fill: int | None) -> list[Buffer]:
    buffers = []
    for position, spec in enumerate(launch.outputs):
        name = "output" if len(launch.outputs) == 1 else f"output{position}"
        source = launch.in_place.get(position)
        memory = _fresh(spec.nbytes, fill) if source is None else inputs[source].memory
        if spec.nbytes > memory.size:
            raise Error(f"{name} is {spec}, too large to overwrite its input. Do not run in place.")
        is_preset = launch.zeroed or source is not None
        buffers.append(Buffer(name, memory, 0, spec.nbytes, "output", blank=not is_preset))
    return buffers


def _fresh(nbytes: int, fill: int | None) -> Memory:
    data = None if fill is None else np.full(nbytes, fill, np.uint8)
    return Memory(nbytes, is_global=True, data=data)


def _array(buffer: Buffer, spec: TensorSpec) -> Array:
    assert buffer.memory.data is not None
    return buffer.memory.data[: spec.nbytes].view(spec.dtype.numpy).reshape(spec.shape)
