"""Declaring the host side of a kernel."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from ..asc.kernel import Kernel
from ..asc.kernel_types import KernelType
from ..errors import Error, one_of
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.specs import TensorSpec
from ..launch.options import OPTION_NAMES
from .tolerance import DEFAULT_TOLERANCE, Capped, Tolerance, checked_tolerance

LIBRARY = "perfmodel.kernels"
TARGET_KNOBS = ("cores", "ub_bytes")
_RESERVED = OPTION_NAMES | {"shapes", "dtype", "seed", "grid", "out", "workers", "cluster"}


@dataclass(frozen=True)
class Target:
    """What a tiling may use: the chip's cores and UB, unless the knobs of those names differ."""

    cores: int
    ub_bytes: int
    chip: Chip
    saturates: bool = True
    """Whether casts to integers clamp."""


@dataclass(frozen=True)
class Stored:
    """How an input lies in GM, where that is not as the caller gives it."""

    spec: TensorSpec
    arrange: Callable[[Array], Array]


@dataclass(frozen=True)
class Launch:
    """A host side's answer.

    The kernel is called with an address for each input and each output, then one for the
    workspace (as uint8) if there is any, then `args`.
    """

    kernel: Kernel[..., Any]
    blocks: int
    outputs: Sequence[TensorSpec]
    args: Sequence[Any] = ()
    _: KW_ONLY
    workspace: int = 0
    """Bytes of scratch GM."""
    tiling: Mapping[str, Any] | Callable[[], Mapping[str, Any]] = field(default_factory=dict)
    """The plan to report, or a function that builds it when somebody asks."""
    in_place: Mapping[int, int] = field(default_factory=dict)
    """For an output that overwrites an input: their positions. The caller's array is kept."""
    zeroed: bool = False
    """Whether outputs and workspace start as zeros, as atomic adds need."""
    notes: Sequence[str] = ()
    """Sentences for the user about the choices made."""
    stored: Mapping[int, Stored] = field(default_factory=dict)
    """By position, the inputs that are laid out beforehand and at no cost, as weights are."""
    kernel_type: KernelType | None = None
    """In place of the kernel's own."""


Host = Callable[..., Launch]
Ranges = Mapping[str, Sequence[Any] | Callable[..., Sequence[Any]]]
Domain = tuple[float, float] | Callable[[np.random.Generator, TensorSpec], Array]
Adapter = Callable[[list[Array], dict[str, Any]], tuple[list[Array], dict[str, Any]]]


@dataclass(frozen=True, eq=False)
class Operator:
    """What `operator` makes; its arguments are documented there."""

    host: Host
    name: str
    reference: Callable[..., Any] | None
    ranges: Ranges
    tolerance: Tolerance
    magnitude: Callable[..., Any] | None
    dtype: Any
    domain: Domain | Sequence[Domain] | None
    inputs: Callable[[Mapping[str, Any]], Sequence[str]] | None
    adapt: Adapter | None
    kind: str = "vector"

    @property
    def declared_in(self) -> str:
        """Its module. A helper that builds a host side gives it that of the user's function."""
        return str(getattr(self.host, "__module__", ""))

    @property
    def is_built_in(self) -> bool:
        return self.declared_in.startswith(f"{LIBRARY}.")

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.host) or "").partition("\n")[0]

    @property
    def knobs(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.host).parameters
        return {name: each for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}

    @property
    def defaults(self) -> dict[str, Any]:
        """The value of each knob that need not be given."""
        knobs = self.knobs.items()
        return {name: knob.default for name, knob in knobs if knob.default is not knob.empty}

    def input_names(self, knobs: Mapping[str, Any]) -> list[str]:
        if self.inputs:
            return list(self.inputs(knobs))
        parameters = list(inspect.signature(self.host).parameters.values())[1:]
        positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        return [each.name for each in parameters if each.kind in positional]


DECLARED: list[Operator] = []


def flag_for(knob: str) -> str:
    """Return a knob's name on the command line."""
    return f"--{knob.replace('_', '-')}"


def operator(
    *,
    name: str | None = None,
    reference: Callable[..., Any] | None = None,
    ranges: Ranges | None = None,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    magnitude: Callable[..., Any] | None = None,
    dtype: Any = "float16",
    domain: Domain | Sequence[Domain] | None = None,
    inputs: Callable[[Mapping[str, Any]], Sequence[str]] | None = None,
    adapt: Adapter | None = None,
    kind: str = "vector",
) -> Callable[[Host], Operator]:
    """Make an operator of a function ``host(target, *input_specs, **knobs) -> Launch``.

    Its keyword-only parameters are the knobs. `reference` and `magnitude` take the input
    arrays, and any knobs that they name.

    Args:
        name: What commands call it; by default the function's name.
        reference: Computes the expected output, or a tuple of them, with NumPy.
        ranges: For each knob worth tuning, its values, or ``f(target, *input_specs)`` for them.
        tolerance: Floats may differ from the reference by this many epsilons of their type,
            times the expected value plus its magnitude. 0 asks for equality, as integers do.
            A list has a number for each output; an integer one may be off by so many steps.
            The default is 16, but 2 for bfloat16 and 1 for narrower floats.
        magnitude: The size of the terms behind each output, where they may cancel; by default
            the mean absolute expected value.
        dtype: The type of generated inputs when none is asked for, or one for each input.
        domain: The range that generated inputs are drawn from, or ``f(generator, spec)`` that
            draws one; or a list with either for each input.
        inputs: For a host side with ``*inputs``, gives their names from the knobs.
        adapt: Rewrites the caller's arrays and knobs before anything else sees them.
        kind: The kind of core that `cores` counts: ``vector``, or ``cube`` for a cube or a mixed
            kernel.
    """

    def declare(host: Host) -> Operator:
        made = Operator(
            host=host,
            name=name or host.__name__,
            reference=reference,
            ranges=ranges or {},
            tolerance=checked_tolerance(tolerance),
            magnitude=magnitude,
            dtype=dtype,
            domain=domain,
            inputs=inputs,
            adapt=adapt,
            kind=one_of("kind of core", kind, ("vector", "cube")),
        )
        if made.is_built_in and isinstance(made.tolerance, float):
            # The library states float32's bounds, and computes narrower results in float32.
            made = replace(made, tolerance=Capped(made.tolerance))
        _check_knobs(made)
        DECLARED.append(made)
        return made

    return declare


def _check_knobs(made: Operator) -> None:
    for knob in made.knobs:
        if knob in _RESERVED:
            raise Error(
                f"{made.name} has a knob {knob!r}, but every run has that setting. Rename it."
            )
    for knob in made.ranges:
        if knob not in made.knobs and knob not in TARGET_KNOBS:
            raise Error(
                f"{made.name} gives a range for {knob!r}, which is no keyword-only parameter."
            )
