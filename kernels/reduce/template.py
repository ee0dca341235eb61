"""The reduce template: makes an operator of a formula with one reduce node."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Operator, truth_value

from ..graph import Graph, Node, legalised, tensor
from .flat import copy_kernel, fill_kernel, idle_kernel
from .kernel import reduce_kernel
from .parts import Split
from .pattern import Axes, Pattern, checked_axes, output_shape
from .phases import Phase, phases_of
from .tiling import Tiling, fill_tiling, reduce_tiling, report_idle

Formula = Callable[..., Node]
ArrayFunction = Callable[..., Any]


def reduction(
    *,
    reference: ArrayFunction | None = None,
    magnitude: ArrayFunction | None = None,
    dtypes: Sequence[asc.DataType] | None = None,
    reads_as: Mapping[asc.DataType, asc.DataType] | None = None,
    **details: Any,
) -> Callable[[Formula], Operator]:
    """Make an operator, with the knobs `axes` and `keepdims`, of a formula with one reduce node.

    The formula takes a node for each input, and all inputs have one shape. It may also ask, by
    keyword-only parameters, for the `chip` and for the `count` of elements behind each output.

    Args:
        reference: Computes the expected output as ``f(*arrays, axis=, keepdims=)``.
        magnitude: Is called in the same way; `perfmodel.operator` says what it means.
        dtypes: The types that inputs may have; by default any that the chip can compute with.
        reads_as: Types whose bits the formula sees as another type. A result of the type that
            it sees for the first input goes out as that input's own.
        details: Further arguments of `perfmodel.operator`.
    """

    def declare(formula: Formula) -> Operator:
        parameters = inspect.signature(formula).parameters
        names = [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]

        def host(
            target: Target,
            *inputs: TensorSpec,
            axes: Sequence[int] | int | None = None,
            keepdims: bool = False,
        ) -> Launch:
            _check(formula.__name__, inputs, dtypes, keepdims)
            first, reduced = inputs[0], checked_axes(inputs[0].shape, axes)
            pattern = Pattern.fuse(first.shape, reduced)
            seen = [(reads_as or {}).get(each.dtype, each.dtype) for each in inputs]
            nodes = list(map(tensor, names, seen))
            offered = {"chip": target.chip, "count": pattern.reduced_size}
            result = formula(*nodes, **{key: offered[key] for key in offered.keys() & parameters})
            graph = Graph(nodes, [result])
            dtype = graph.outputs[0].dtype
            shape = output_shape(first.shape, reduced, keepdims)
            output = TensorSpec(shape, first.dtype if dtype is seen[0] else dtype)
            legal = legalised(graph, target.chip, saturates=target.saturates)
            return _launch(legal.within(target), Split.of(legal, target.chip), pattern, output)

        for attribute in ("__name__", "__doc__", "__module__"):
            setattr(host, attribute, getattr(formula, attribute))
        return operator(
            reference=reference and _with_knobs(reference),
            magnitude=magnitude and _with_knobs(magnitude),
            inputs=lambda knobs: names,
            **details,
        )(host)

    return declare


def _with_knobs(function: ArrayFunction) -> ArrayFunction:
    def call(*arrays: Array, axes: Axes, keepdims: bool) -> Any:
        rank = arrays[0].ndim
        listed = range(rank) if axes is None or not rank else np.atleast_1d(axes).tolist()
        return function(*arrays, axis=tuple(x % rank for x in listed), keepdims=bool(keepdims))

    return call


def _check(
    name: str, inputs: Sequence[TensorSpec], dtypes: Sequence[asc.DataType] | None, keepdims: Any
) -> None:
    truth_value("keepdims", keepdims)
    for each in inputs:
        if dtypes and each.dtype not in dtypes:
            names = ", ".join(map(str, dtypes))
            raise Error(f"{name} takes {names}, not {each.dtype}. Cast first.")
        if each.shape != inputs[0].shape:
            raise Error(
                f"{name} needs inputs of one shape, not {inputs[0]} and {each}. Broadcast first."
            )


def _launch(target: Target, split: Split, pattern: Pattern, output: TensorSpec) -> Launch:
    if not pattern.output_size:
        return Launch(idle_kernel, target.cores, [output], tiling=report_idle(target.cores))
    if not pattern.reduced_size:
        tiling = fill_tiling(pattern, split.demand, target.cores, target.ub_bytes)
        if tiling is None:
            raise _too_small(target)
        args = tiling, split.of_nothing().astype(output.dtype.numpy).item()
        return Launch(fill_kernel, tiling.blocks, [output], args, tiling=tiling.report_fill)
    tiling, phases, withheld = _plan(target, split, pattern)
    if not pattern.reduces and split.before.is_empty and split.after.is_empty:
        return Launch(copy_kernel, tiling.blocks, [output], (tiling,), tiling=tiling.report)
    note = f"The tiles leave {withheld} more bytes of UB than the vendor's for partial results."
    return Launch(
        reduce_kernel,
        tiling.blocks,
        [output],
        (phases,),
        workspace=tiling.group * tiling.partial_bytes if tiling.group > 1 else 0,
        tiling=tiling.report,
        notes=[note] if withheld else [],
    )


def _plan(target: Target, split: Split, pattern: Pattern) -> tuple[Tiling, tuple[Phase, ...], int]:
    """Return the tiling, its phases, and the bytes of UB that had to be kept from it.

    The vendor's rule takes the room for partial results to be fixed. Where padding makes them
    outgrow it, as on a chip that cannot pack short runs, the tiles shrink until all fits.
    """
    has_nddma, withheld = target.chip.features.nddma, 0
    while True:
        room = target.ub_bytes - withheld
        tiling = reduce_tiling(pattern, split.demand, target.cores, room, has_nddma)
        if tiling is None:
            raise _too_small(target)
        phases = phases_of(tiling, split, target.chip)
        excess = max(phase.ub_bytes for phase in phases) - target.ub_bytes
        if excess <= 0:
            return tiling, phases, withheld
        withheld += excess


def _too_small(target: Target) -> Error:
    return Error(
        f"{target.ub_bytes} bytes of UB cannot hold the smallest tiles of this reduction and "
        "their partial results. Raise ub_bytes."
    )
