"""Running a vector function, and tracing one whose only loop is implied."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.fused import FusedFunction, RegisterStep
from ...isa.operations import Flow, Operation
from ...isa.regions import Region
from ..core import Core, current
from ..lanewise.lanes import lane_count
from ..lanewise.support import require_supported
from ..tensors import LocalTensor, scalar_operand
from .issuing import compile_nest, issue
from .nests import Nest, RegTensor, require_tensor


class Body:
    """One iteration of a loop over `count` elements, being traced.

    A register's number is its operand's position or, for a step's result, the complement of
    that step's.
    """

    def __init__(self, core: Core, count: int) -> None:
        self.core = core
        self.count = count
        self._operands: list[Any] = []
        self._streamed: list[bool] = []
        self._steps: list[RegisterStep] = []
        self._writes: list[Region] = []
        self._results: list[int] = []

    def load(self, tensor: LocalTensor, *, streamed: bool) -> RegTensor:
        region = self._region(tensor, streamed)
        if any(region.overlap(stored) for stored in self._writes):
            raise Error(
                "a fused function loads what it has stored. Keep the register, or split it."
            )
        return RegTensor(self._operand(region, streamed), region.dtype)

    def store(self, tensor: LocalTensor, value: RegTensor) -> None:
        region = self._region(tensor, streamed=not value.reduced)
        if value.dtype is not region.dtype:
            raise Error(
                f"a {value.dtype} register cannot be stored as {region.dtype}. Cast it first."
            )
        self._writes.append(region)
        self._results.append(value.number)

    def step(
        self, operation: Operation, operands: tuple[Any, ...], dtype: DataType | None
    ) -> RegTensor:
        """Add an instruction. `dtype` is its result's, if that is not its operands'."""
        data = operands[1:] if operation.flow is Flow.SELECT else operands
        registers = [each for each in data if type(each) is RegTensor]
        source = registers[0].dtype if registers else dtype
        if source is None or any(each.dtype is not source or each.reduced for each in registers):
            raise Error(
                f"{operation.name} needs registers of one type; a reduced one can only be stored."
            )
        target = dtypes.bit if operation.compares else dtype or source
        require_supported(
            self.core, operation, dtypes.uint8 if source is dtypes.bit else source, target
        )
        sources = [
            each.number
            if type(each) is RegTensor
            else self._operand(scalar_operand(self.core, each, source), False)
            for each in operands
        ]
        self._steps.append(RegisterStep(operation, tuple(sources), source, target))
        return RegTensor(-len(self._steps), target, operation.flow is Flow.REDUCE)

    def _region(self, tensor: LocalTensor, streamed: bool) -> Region:
        """Return an element for each lane of the loop, or else the first alone."""
        require_tensor(tensor)
        return tensor.first(self.count) if streamed else tensor.first(1, tensor.dtype.itemsize)

    def _operand(self, operand: Any, streamed: bool) -> int:
        self._operands.append(operand)
        self._streamed.append(streamed)
        return len(self._operands) - 1

    def issue(self) -> None:
        if not self._writes:
            raise Error("a fused function stores nothing. End it with asc.reg.store_align.")
        reads = tuple([each for each in self._operands if type(each) is Region])
        widest = max(region.dtype.itemsize for region in (*reads, *self._writes))
        function = _function(
            tuple(self._steps), tuple(self._results), tuple(self._streamed), widest
        )
        operands = tuple(self._operands)
        pipe = self.core.pipe_of["vector"]
        self.core.issue(pipe, function, tuple(self._writes), reads, operands, self.count)


@functools.lru_cache(maxsize=4096)
def _function(
    steps: tuple[RegisterStep, ...],
    results: tuple[int, ...],
    streamed: tuple[bool, ...],
    widest: int,
) -> FusedFunction:
    """Return one shared object for each distinct body, so that its cost is worked out once."""

    def renumber(numbers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(each if each >= 0 else len(streamed) + ~each for each in numbers)

    return FusedFunction(
        "fused",
        flops=sum(step.operation.flops for step in steps),
        steps=tuple(step._replace(sources=renumber(step.sources)) for step in steps),
        results=renumber(results),
        streamed=streamed,
        widest=max([widest, *(step.dtype.itemsize for step in steps)]),
    )


_BODY: ContextVar[Body | Nest] = ContextVar("body")


def body() -> Body | Nest:
    try:
        return _BODY.get()
    except LookupError:
        raise Error("asc.reg calls work only inside a function run by asc.vf_call.") from None


def nest(call: str) -> Nest:
    """Return the function being traced, for a call that only a whole one can make."""
    traced = body()
    if not isinstance(traced, Nest):
        raise Error(
            f"{call} needs a function with loops of its own. Leave count out of asc.vf_call, and "
            "write the loop with asc.reg.loop."
        )
    return traced


def require_registers(core: Core) -> None:
    if not core.chip.features.register_vectors:
        raise Error(f"{core.chip.name} has no fused vector functions. Use one call for each step.")


def trace(traced: Body | Nest, function: Callable[..., object], *args: Any) -> None:
    if _BODY.get(None) is not None:
        raise Error("a vector function cannot start another. Call the inner one directly.")
    token = _BODY.set(traced)
    try:
        function(*args)
    finally:
        _BODY.reset(token)


def vf_call(function: Callable[..., object], *args: Any, count: int | None = None) -> None:
    """Run `function(*args)`, which is written with `asc.reg`, as one vector function.

    With `count`, it describes a single iteration over that many elements: the loop over registers
    and the mask of the last one are implied. Without, it has its own loops and masks.
    """
    core = current()
    require_registers(core)
    if count is None:
        whole = Nest(core)
        trace(whole, function, *args)
        issue(core, compile_nest(whole), whole.places, np.array(whole.scalars, np.uint64))
    elif lanes := lane_count(count):
        iteration = Body(core, lanes)
        trace(iteration, function, *args)
        iteration.issue()
