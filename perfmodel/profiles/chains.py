"""Chains of element-wise operators in a profile, and the formulas that would fuse them.

A profile holds no data flow. That one task feeds the next is inferred from their order on a
stream, and from an output and an input that agree in shape and dtype.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..isa.specs import TensorSpec
from .mapping import OwnCase
from .reading import Profile, Profiled
from .vendor import Case, Shape, runs_on_vector_cores

_BRIEF = 0.1
"""Tasks between two links are stepped over while they take under this share of the first."""

_CALLED_BY_NAME = (
    *("abs", "ceil", "cos", "exp", "expm1", "floor", "gelu", "leaky_relu", "log", "log1p", "mish"),
    *("reciprocal", "relu", "round", "rsqrt", "sigmoid", "sign", "sin", "sqrt", "swish", "tanh"),
    "trunc",
)
_FORMULAS = {name: name + "({0})" for name in _CALLED_BY_NAME} | {
    "add": "{0} + {1}",
    "addcdiv": "{0} + {1} / {2} * 2",
    "cast": "{0}",
    "div": "{0} / {1}",
    "elu": "where({0} > 0, {0}, expm1({0}))",
    "equal": "{0} == {1}",
    "fast_gelu": "swish({0}, 1.702)",
    "floor_div": "{0} // {1}",
    "floor_mod": "{0} % {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "hard_sigmoid": "clip(divs({0}, 6) + 0.5, 0, 1)",
    "lerp": "{0} + ({1} - {0}) * {2}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "logical_and": "cast({0}, bool) & cast({1}, bool)",
    "logical_not": "~cast({0}, bool)",
    "logical_or": "cast({0}, bool) | cast({1}, bool)",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
    "mul": "{0} * {1}",
    "muls": "{0} * 2",
    "neg": "-{0}",
    "not_equal": "{0} != {1}",
    "pow": "pow({0}, {1})",
    "select": "where({0}, {1}, {2})",
    "square": "{0} * {0}",
    "sub": "{0} - {1}",
    "tensor_move": "{0}",
}
"""By kernel. Each first names its inputs in their order, since `expr` binds them that way."""

Stage = tuple[Profiled, ...]


@dataclass(frozen=True)
class Chain:
    """Operators that one tensor seems to pass through, one after the other."""

    steps: tuple[Profiled, ...]
    """Element-wise links, and between them the reductions that read the tensor."""
    touched_by: tuple[str, ...]
    """Types of brief tasks in between that take a tensor of this shape too, such as a gather."""
    calls: int
    total_us: float
    """Of its links, over all calls."""

    @property
    def stages(self) -> list[Stage]:
        """The runs of links that one kernel can do: a reduction needs the whole tensor first."""
        return _stages(self.steps)

    def __str__(self) -> str:
        return " > ".join(
            "+".join(step.op.type for step in run)
            if is_link
            else f"({', '.join(step.op.type for step in run)})"
            for is_link, run in itertools.groupby(self.steps, _is_link)
        )


def find_chains(profile: Profile) -> list[Chain]:
    """Return the distinct chains in which two or more operators fuse, the longest in time first."""
    roles = [_Role.of(each) for each in profile.operators]
    calls: Counter[Stage] = Counter()
    totals: defaultdict[Stage, float] = defaultdict(float)
    touched_by: defaultdict[Stage, set[str]] = defaultdict(set)
    for _, tasks in profile.tasks.groupby("stream"):
        sequence = [roles[position] for position in tasks["operator"].tolist()]
        for trail in _trails(zip(sequence, tasks["time_us"].tolist(), strict=True)):
            steps = tuple(trail.steps)
            calls[steps] += 1
            totals[steps] += trail.total_us
            touched_by[steps] |= trail.touched_by
    chains = [
        Chain(steps, tuple(sorted(touched_by[steps])), calls[steps], totals[steps])
        for steps in calls
        if any(len(stage) > 1 for stage in _stages(steps))
    ]
    return sorted(chains, key=lambda chain: -chain.total_us)


def fused(stage: Stage) -> Case:
    """Return the run that does a stage in one kernel, and stores only its last result."""
    if len(stage) == 1 and stage[0].case:
        return stage[0].case
    inputs: list[TensorSpec] = []
    statements: list[str] = []
    carried = None
    for number, link in enumerate(stage):
        assert link.case is not None
        output, operands = link.op.outputs[0], []
        for spec in link.case.inputs:
            if _likeness(spec) == carried:
                operands.append(f"t{number - 1}")
                carried = None
            else:
                operands.append(f"x{len(inputs)}")
                inputs.append(_without_unit_axes(spec, output.shape))
        formula = _FORMULAS[link.case.kernel].format(*operands)
        statements.append(f"t{number} = cast({formula}, {output.dtype})")
        carried = _likeness(output)
    return Case("expr", tuple(inputs), {"expr": "; ".join(statements)})


def _without_unit_axes(spec: TensorSpec, output: Shape) -> TensorSpec:
    """Line an input up with its output, whose axes of size 1 may come and go along a chain."""
    aligned = ((1,) * len(output) + spec.shape)[len(spec.shape) :]
    sizes = [size for size, whole in zip(aligned, output, strict=True) if whole != 1]
    return TensorSpec(sizes, spec.dtype)


def _likeness(spec: TensorSpec) -> str:
    """Return what must agree for an output and an input to be taken for one tensor."""
    return f"{spec.dtype}{[size for size in spec.shape if size != 1]}"


def _is_link(operator: Profiled) -> bool:
    # What the user's own operator computes is not known, whatever its name.
    case = operator.case
    return case is not None and case.kernel in _FORMULAS and not isinstance(case, OwnCase)


def _stages(steps: Sequence[Profiled]) -> list[Stage]:
    return [tuple(run) for is_link, run in itertools.groupby(steps, _is_link) if is_link]


@dataclass(frozen=True)
class _Role:
    """What an operator can be to a chain, worked out once for all of its tasks.

    Tensors are given by their `_likeness`.
    """

    operator: Profiled
    takes: frozenset[str]
    extends: frozenset[str]
    """The inputs whose chain it continues: a link's, unless they are broadcast."""
    reduces: frozenset[str]
    makes: str | None
    """The output of a link."""

    @classmethod
    def of(cls, operator: Profiled) -> _Role:
        op, is_link = operator.op, _is_link(operator)
        made = sum(spec.size for spec in op.outputs)
        whole = [spec for spec in op.inputs if is_link and spec.size == made]
        may_reduce = made and runs_on_vector_cores(operator.unit, op.type) and not is_link
        larger = [spec for spec in op.inputs if may_reduce and spec.size > made]
        takes, extends, reduces = (
            frozenset(map(_likeness, specs)) for specs in (op.inputs, whole, larger)
        )
        return cls(operator, takes, extends, reduces, _likeness(op.outputs[0]) if is_link else None)


@dataclass
class _Trail:
    """One occurrence of a chain, while it may still grow."""

    tensor: str | None = None
    steps: list[Profiled] = field(default_factory=list)
    touched_by: set[str] = field(default_factory=set)
    total_us: float = 0.0
    spare_us: float = 0.0
    """How much more time may be stepped over before the next link."""
    readers: list[Profiled] = field(default_factory=list)
    touchers: set[str] = field(default_factory=set)
    """These two join `steps` and `touched_by` only if another link follows."""

    def extend(self, role: _Role, time_us: float) -> None:
        self.steps += [*self.readers, role.operator]
        self.touched_by |= self.touchers
        self.readers, self.touchers = [], set()
        self.tensor, self.spare_us = role.makes, _BRIEF * time_us
        self.total_us += time_us

    def outlasts(self, role: _Role, time_us: float) -> bool:
        """Take note of a task that is no link, and return whether the chain may go on."""
        if time_us <= self.spare_us:
            self.spare_us -= time_us
            if self.tensor in role.takes:
                self.touchers.add(role.operator.op.type)
            return True
        if self.tensor in role.reduces and role.operator not in self.readers:
            self.readers.append(role.operator)
            return True
        return False


def _trails(tasks: Iterable[tuple[_Role, float]]) -> Iterator[_Trail]:
    """Yield each trail of two or more steps on one stream. A task is a link of only one."""
    growing: list[_Trail] = []
    for role, time_us in tasks:
        taker, survivors = None, []
        for trail in growing:
            # The very same case again is more likely a loop than a longer formula.
            if not taker and trail.tensor in role.extends and role.operator not in trail.steps:
                taker = trail
            elif trail.outlasts(role, time_us):
                survivors.append(trail)
            elif len(trail.steps) > 1:
                yield trail
        if role.makes:
            taker = taker or _Trail()
            taker.extend(role, time_us)
            survivors.insert(0, taker)
        growing = survivors
    yield from (trail for trail in growing if len(trail.steps) > 1)
