"""Making operators of formulas."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Operator, truth_value

from ..graph.graph import Graph
from ..graph.nodes import Node, cast, scalar, tensor
from ..graph.precision import in_float32
from ..graph.threads import in_threads
from ..schedulers.shapes import Shape, broadcast_shape
from .builds import Build, Steps
from .knobs import RANGES, Knobs

_Parameter = inspect.Parameter
_KNOBS = [
    each.replace(kind=_Parameter.KEYWORD_ONLY)
    for each in inspect.signature(Knobs).parameters.values()
]
_REFINE = _Parameter("refine", _Parameter.KEYWORD_ONLY, default=None, annotation=bool | None)
_REFINABLE = (asc.float16, asc.bfloat16, asc.float32)


def parameters(names: Sequence[str], specs: Sequence[TensorSpec], shape: Shape = ()) -> list[Node]:
    """Return a graph's inputs. One element that is broadcast becomes a scalar parameter."""
    shapes = {name: spec.shape for name, spec in zip(names, specs, strict=True)}
    length = math.prod(broadcast_shape({**shapes, "the output": shape}))
    return [
        (scalar if spec.size == 1 and length != 1 else tensor)(name, spec.dtype)
        for name, spec in zip(names, specs, strict=True)
    ]


def elementwise(**declaration: Any) -> Callable[[Callable[..., Launch]], Operator]:
    """Like `perfmodel.operator`, for a host side whose keyword `knobs` stands for all `Knobs`."""

    def declare(host: Callable[..., Launch]) -> Operator:
        own = inspect.signature(host, eval_str=True).parameters
        return _declared(host, host, [x for x in own.values() if x.name != "knobs"], declaration)

    return declare


def formula(
    *,
    refined: Callable[..., Node] | None = None,
    staged: Callable[..., bool] | None = None,
    build: Build | None = None,
    **declaration: Any,
) -> Callable[[Callable[..., Node | Sequence[Node]]], Operator]:
    """Make an operator of a function from input nodes to one or several output nodes.

    Its keyword-only parameters become knobs, beside those of every element-wise operator.
    `declaration` takes what `perfmodel.operator` does, such as `reference` and `tolerance`.
    `refined` is a longer way to the same float result, on inputs of the result's type. It adds
    the knob `refine`, which by default is on where vector functions compute in registers.
    `staged` says, from the inputs' specs, whether to use `Knobs.launch_staged`. `build` is how the
    vendor's own operator of that name is put together.
    """
    if build is not None and not (isinstance(build, Build) and isinstance(build.steps, Steps)):
        raise Error(f"build must be like kernels.Build('name', kernels.Steps.EACH), not {build!r}.")

    def declare(function: Callable[..., Node | Sequence[Node]]) -> Operator:
        listed = inspect.signature(function, eval_str=True).parameters.values()
        names = [each.name for each in listed if each.kind < _Parameter.VAR_POSITIONAL]
        own = [each for each in listed if each.kind is _Parameter.KEYWORD_ONLY]
        if not names or len(names) + len(own) != len(listed):
            raise Error(f"{function.__name__} must name each of its inputs: f(x, y, *, knob=1).")

        def host(target: Target, *specs: TensorSpec, knobs: Knobs, **settings: Any) -> Launch:
            _check_numbers(own, settings)
            settings = {x.name: x.default for x in own if x.default is not x.empty} | settings
            inputs = parameters(names, specs)
            refines = not refined or _refines(settings.pop("refine", None), target)
            results = function(*inputs, **settings)
            is_refined = False
            if refined and refines and isinstance(results, Node) and results.dtype in _REFINABLE:
                longer, dtype = functools.partial(refined, **settings), results.dtype
                if build and build.steps is Steps.THREADS and knobs.leaves_threads(target):
                    results = cast(in_threads(longer, cast(inputs[0], asc.float32)), dtype)
                else:
                    results = longer(*[cast(each, dtype) for each in inputs])
                is_refined = True
            graph = Graph(inputs, results if isinstance(results, Sequence) else [results])
            if build and is_refined and knobs.follows_vendor(target):
                return knobs.launch_built(graph, target, specs, build)
            if build and not refined:
                return launch_as(build, graph, target, specs, knobs)
            launch = knobs.launch_staged if staged and staged(*specs) else knobs.launch
            return launch(graph, target, specs)

        leading = [_Parameter(name, _Parameter.POSITIONAL_ONLY) for name in ("_target", *names)]
        return _declared(
            host, function, leading + own + ([_REFINE] if refined else []), declaration
        )

    return declare


def launch_as(
    build: Build, graph: Graph, target: Target, specs: Sequence[TensorSpec], knobs: Knobs
) -> Launch:
    """Launch a formula as written, in the types and the steps of the vendor's operator."""
    dtype = graph.outputs[0].dtype
    if dtype not in _REFINABLE or not knobs.follows_vendor(target):
        return knobs.launch(graph, target, specs)
    graph = in_float32(graph) if dtype in build.widens else graph
    return knobs.launch_built(graph, target, specs, build)


def _refines(refine: bool | None, target: Target) -> bool:
    if refine is None:
        return target.chip.features.register_vectors
    return truth_value("refine", refine)


def _check_numbers(knobs: Sequence[inspect.Parameter], settings: dict[str, Any]) -> None:
    for knob in knobs:
        value = settings.get(knob.name, 0)
        if knob.annotation is float and not isinstance(value, numbers.Real):
            raise Error(f"{knob.name} must be a number, not {value!r}.")


def _declared(
    host: Callable[..., Launch],
    original: Callable[..., Any],
    own: list[inspect.Parameter],
    declaration: dict[str, Any],
) -> Operator:
    """Declare `host` under the name of `original`, with each of the `Knobs` spelled out."""
    for name in {each.name for each in own}.intersection(each.name for each in _KNOBS):
        raise Error(f"{original.__name__} has a parameter {name!r}, which is a knob. Rename it.")

    @functools.wraps(original)
    def with_knobs(target: Target, *specs: TensorSpec, **settings: Any) -> Launch:
        shared = {each.name: settings.pop(each.name) for each in _KNOBS if each.name in settings}
        return host(target, *specs, knobs=Knobs(**shared), **settings)

    listed = own + _KNOBS
    vars(with_knobs)["__signature__"] = inspect.Signature(listed)
    with_knobs.__annotations__ = {
        x.name: x.annotation for x in listed if x.annotation is not x.empty
    }
    ranges = {**RANGES, **declaration.get("ranges", {})}
    return operator(**{**declaration, "ranges": ranges})(with_knobs)
