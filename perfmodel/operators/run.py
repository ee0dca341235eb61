"""Running an operator, or only planning it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..asc.kernel import address_of
from ..errors import Error
from ..isa import dtypes
from ..isa.specs import TensorSpec
from ..launch.device import Device
from ..launch.engines import simulate
from ..launch.job import Job
from ..launch.layout import Argument, Layout
from ..launch.result import Result
from ..record.unknown import ValuesNeededError
from .declare import Operator, Stored
from .inputs import generate, generate_one, require_memory
from .lookup import OperatorLike, find
from .request import Request, Shapes
from .result import OperatorResult
from .tolerance import checked_tolerance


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
    `tolerance` replaces the operator's, unless that has a knob of the name.
    """
    operator = taking_tolerance(find(kernel), knobs)
    return run_request(Request.of(operator, inputs, shapes, dtype, knobs, seed))


def taking_tolerance(operator: Operator, knobs: dict[str, Any]) -> Operator:
    """Move a run's `tolerance` out of `knobs` and into the operator, unless it is a knob."""
    if "tolerance" in knobs and "tolerance" not in operator.knobs:
        return replace(operator, tolerance=checked_tolerance(knobs.pop("tolerance")))
    return operator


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


def run_request(request: Request, device: Device | None = None) -> OperatorResult:
    launch, inputs = request.launch, request.arrays
    device = device or Device(request.options)
    if not request.options.timing_only:
        generated = () if inputs else request.specs
        require_memory(launch.workspace + sum(x.nbytes for x in (*generated, *launch.outputs)))
        inputs = inputs or generate(request)
    job, layout = job_of(request, inputs, device)
    simulation = simulate(job, request.options, device)
    simulation.notes[:0] = launch.notes
    simulation.inputs, simulation.is_built_in = request.specs, request.operator.is_built_in
    return OperatorResult(simulation, layout.outputs([]), request, inputs or [])


def run_with_values_if_needed(request: Request, device: Device | None = None) -> OperatorResult:
    """Run a request. If it is timing-only and depends on computed values, compute them."""
    try:
        return run_request(request, device)
    except ValuesNeededError:
        if request.seed is None:
            raise
    options = replace(request.options, timing_only=False)
    result = run_request(replace(request, options=options), device)  # which has timed nothing yet
    result.simulation.notes.append("Values were computed, because the kernel's course needs them.")
    return result


def job_of(request: Request, inputs: Sequence[Any] | None, device: Device) -> tuple[Job, Layout]:
    """Lay out GM for a request, and bind its kernel to that."""
    launch, names = request.launch, request.operator.input_names(request.knobs)
    given = inputs or [None] * len(names)
    arguments = []
    for position, (name, spec, tensor) in enumerate(zip(names, request.specs, given, strict=True)):
        make = None if request.seed is None else partial(generate_one, request, position)
        argument = Argument(name, spec, "input", tensor, generate=make)
        stored = launch.stored.get(position)
        arguments.append(_as_stored(argument, stored) if stored else argument)
    for position, spec in enumerate(launch.outputs):
        name = "output" if len(launch.outputs) == 1 else f"output{position}"
        source = launch.in_place.get(position)
        arguments.append(Argument(name, spec, "output", None, source, launch.zeroed))
    if launch.workspace:
        spec = TensorSpec(launch.workspace, dtypes.uint8)
        arguments.append(Argument("workspace", spec, "workspace", zeroed=launch.zeroed))
    layout = Layout(arguments, device.gm, request.options)
    addresses = map(address_of, layout.buffers, [each.spec.dtype for each in arguments])
    job = launch.kernel.of_type(launch.kernel_type).job(
        launch.blocks, [*addresses, *launch.args], {}, layout, request.operator.name
    )
    return replace(job, is_regular=request.operator.is_built_in), layout


def _as_stored(argument: Argument, stored: Stored) -> Argument:
    given = argument.given
    if isinstance(given, np.ndarray):
        given = stored.arrange(given)
    elif given is not None and stored.spec.nbytes > argument.spec.nbytes:
        raise Error(
            f"{argument.name} is {argument.spec} and already in GM, but its stored form is padded "
            f"to {stored.spec.size} elements. Pad its shape, or pass an array."
        )
    return replace(argument, spec=stored.spec, given=given, generate=None)
