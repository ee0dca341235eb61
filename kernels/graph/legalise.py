"""Rewriting a graph into instructions that a chip has."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfmodel import Error, asc
from perfmodel.asc import DataType, Operation, RoundMode
from perfmodel.host import REPEAT_BYTES, Chip, as_dtype

from .graph import Graph, rebuilt, rewrite
from .nodes import (
    MASK,
    Kind,
    Node,
    Operand,
    apply,
    binary,
    cast_instruction,
    filled,
    reinterpret,
    scalar,
)
from .promotion import holds, is_narrow_float, storage

_EXACT_IN_FLOAT16 = frozenset(
    ["add", "adds", "sub", "max", "maxs", "min", "abs", "relu", "compare", "select"]
)
"""On 8-bit integers, these give whole numbers that float16 holds."""
_LOW_BYTE = 0xFF
_BY_EQUALITY = {
    "ne": ("", True),
    "le": ("min", False),
    "gt": ("min", True),
    "ge": ("max", False),
    "lt": ("max", True),
}
"""``a <= b`` is ``min(a, b) == a``: each relation's extreme, and whether the answer is negated."""


@dataclass(frozen=True)
class InstructionSet:
    """What a chip can compute, natively or by emulation."""

    chip_name: str
    operations: frozenset[tuple[str, str]]
    casts: frozenset[tuple[str, str]]
    cast_modes: frozenset[tuple[str, str, str]]
    compares_whole_repeats: bool
    orders_int32: bool

    @classmethod
    def of(cls, chip: Chip) -> InstructionSet:
        modes = frozenset(
            (source, target, mode)
            for source, targets in chip.cast_modes.items()
            for target, modes in targets.items()
            for mode in modes
        )
        return cls(
            chip.name,
            _pairs(chip.operations),
            _pairs(chip.casts),
            modes,
            chip.holds("compare_drops_tail"),
            not chip.holds("int32_compares_equal_only"),
        )

    def runs(self, operation: Operation, dtype: DataType) -> bool:
        return (operation.cost_name, storage(dtype).name) in self.operations

    def converts(self, source: DataType, target: DataType) -> bool:
        return (source.name, target.name) in self.casts

    def rounds(self, source: DataType, target: DataType, mode: RoundMode) -> bool:
        name = mode.name.removeprefix("CAST_").lower()
        return (source.name, target.name, name) in self.cast_modes


def _pairs(costs: dict[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset(
        (name, dtype) for name, cost in costs.items() for dtype in (*cost.cycles, *cost.emulated)
    )


def legalised(graph: Graph, chip: Chip, *, saturates: bool = True) -> Graph:
    """Return a graph with the same values that `chip` can run. Its bools have become uint8.

    A float beyond an integer type `saturates`, or else keeps its low bits. An integer always does
    the second, as in NumPy.
    """
    return _legalised(graph, InstructionSet.of(chip), saturates)


@functools.lru_cache(maxsize=256)
def _legalised(graph: Graph, available: InstructionSet, saturates: bool) -> Graph:
    rule = _Legaliser(available, saturates).replace
    return Graph(rewrite(graph.inputs, rule), rewrite(graph.outputs, rule), graph.in_out)


@dataclass(frozen=True)
class _Legaliser:
    available: InstructionSet
    saturates: bool

    @property
    def _wrapping(self) -> _Legaliser:
        return _Legaliser(self.available, saturates=False)

    def replace(self, node: Node, operands: list[Operand]) -> Node:
        dtype = node.dtype if node.dtype is MASK else storage(node.dtype)
        stored = dataclasses.replace(node, operands=tuple(operands), dtype=dtype)
        if node.kind is not Kind.LANES:
            return stored
        if node.mode is None:
            return self._instruction(stored)
        if node.dtype is node.sources[0].dtype:
            return self._to_whole(stored.sources[0], node.mode)
        return self.convert(stored.sources[0], dtype, node.mode)

    def _instruction(self, node: Node) -> Node:
        operation = node.operation
        assert operation is not None
        data = [each.dtype for each in node.sources if each.dtype is not MASK]
        source = data[0] if data else node.dtype
        if operation.cost_name == "cast" and self.available.converts(source, node.dtype):
            return node
        if self.available.runs(operation, source):
            return self._comparison(node, source) if operation.compares else node
        if node.name == "neg":
            return self._instruction(apply("muls", *node.operands, -1))
        if node.dtype in (source, MASK):
            for wider in _wider_types(source, operation):
                if self.available.runs(operation, wider):
                    return self._through(node, wider)
        raise Error(
            f"{self.available.chip_name} cannot run {node.name} on {source}, nor on a wider type "
            "that would give the same result. Convert the inputs to float32 or int32."
        )

    def _comparison(self, node: Node, source: DataType) -> Node:
        relation = node.name.removeprefix("compare_")
        if source is asc.int32 and relation != "eq" and not self.available.orders_int32:
            (left, right), (extreme, is_negated) = node.operands, _BY_EQUALITY[relation]
            other = binary(extreme, left, right) if extreme else right
            equal = self._comparison(apply("compare_eq", other, left, dtype=MASK), source)
            return ~equal if is_negated else equal
        if self.available.compares_whole_repeats:
            return dataclasses.replace(node, granule=REPEAT_BYTES // source.itemsize)
        return node

    def _through(self, node: Node, wider: DataType) -> Node:
        operands = [
            self.convert(each, wider) if isinstance(each, Node) and each.dtype is not MASK else each
            for each in node.operands
        ]
        if node.dtype is MASK:
            return self._comparison(rebuilt(node, operands), wider)
        wide = dataclasses.replace(node, operands=tuple(operands), dtype=wider)
        return self._wrapping.convert(wide, node.dtype)

    def _to_whole(self, value: Node, mode: RoundMode) -> Node:
        if self.available.converts(value.dtype, value.dtype):
            return cast_instruction(value, value.dtype, mode)
        if not is_narrow_float(value.dtype):
            raise self._no_cast(value.dtype, value.dtype)
        wide = self.convert(value, asc.float32)
        return self.convert(self._cast(wide, asc.float32, mode), value.dtype)

    def convert(self, value: Node, target: DataType, mode: RoundMode = RoundMode.CAST_RINT) -> Node:
        """Cast in as many steps as it takes."""
        source = value.dtype
        if source is target:
            return value
        if holds(target, source):
            if value.kind is Kind.SCALAR:
                return scalar(value.name, target)
            if value.name == "duplicate" and not value.is_input and source.is_int():
                return filled(value.operands[0], target)
        if self.saturates and source.is_int():
            return self._wrapping.convert(value, target, mode)
        if self.available.converts(source, target):
            return self._cast(value, target, mode)
        if self.saturates and target is asc.uint64:  # no signed type holds its upper half
            positive = binary("max", self.convert(value, asc.float32), 0)
            return self._wrapping.convert(positive, target, mode)
        if source.is_int() and target.is_int():
            return self._between_integers(value, target)
        middle = _stepping_stone(source, target)
        if middle is None or middle in (source, target):
            raise self._no_cast(source, target)
        # Rounding half away twice could round up a value that was just below a tie.
        twice = mode is RoundMode.CAST_ROUND and target.is_float()
        halfway = self.convert(value, middle, RoundMode.CAST_TRUNC if twice else mode)
        if self.saturates and middle.is_int() and target.is_int():
            return self._clamped(halfway, target)
        return self.convert(halfway, target, mode)

    def _clamped(self, value: Node, target: DataType) -> Node:
        """Narrow an integer that came from a float, and so must saturate."""
        if self.available.converts(value.dtype, target):
            return self._cast(value, target)
        if target.itemsize == 1:
            return self._cast(self._cast(value, asc.float16), target)
        limits = np.iinfo(target.numpy)
        above = self._instruction(apply("maxs", value, int(limits.min)))
        return self.convert(self._instruction(apply("mins", above, int(limits.max))), target)

    def _between_integers(self, value: Node, target: DataType) -> Node:
        source = value.dtype
        if source.itemsize == target.itemsize:
            return reinterpret(value, target)
        if target.is_unsigned() and target.itemsize > 1:
            return self.convert(self.convert(value, _signed(target.itemsize)), target)
        if source.is_unsigned() and source.itemsize > 1:
            signed = self.convert(self.convert(value, _signed(source.itemsize)), target)
            if target.itemsize < source.itemsize:
                return signed
            return self._instruction(apply("bitwise_and", signed, 2 ** (8 * source.itemsize) - 1))
        if asc.int64 in (source, target) and asc.int32 not in (source, target):
            return self.convert(self.convert(value, asc.int32), target)
        if target.itemsize == 1:
            short = self.convert(value, asc.int16)
            value = self._instruction(apply("bitwise_and", short, _LOW_BYTE))
        elif source.itemsize > 2:
            raise self._no_cast(source, target)
        middle = asc.float16 if 1 in (source.itemsize, target.itemsize) else asc.float32
        return self._cast(self._cast(value, middle), target)

    def _cast(self, value: Node, target: DataType, mode: RoundMode = RoundMode.CAST_RINT) -> Node:
        if not self.available.converts(value.dtype, target):
            raise self._no_cast(value.dtype, target)
        source, none = value.dtype, RoundMode.CAST_NONE
        is_exact = source is not target and holds(target, source)
        if is_exact or (source.is_int() and target.is_int()):
            # The mode makes no difference to the result, but a board has only some for each cast.
            has_none = self.available.rounds(source, target, none)
            mode = none if has_none else RoundMode.CAST_RINT
        elif mode is none:
            mode = RoundMode.CAST_RINT
        return cast_instruction(value, target, mode, wraps=target.is_int() and not self.saturates)

    def _no_cast(self, source: DataType, target: DataType) -> Error:
        return Error(
            f"{self.available.chip_name} has no casts that lead from {source} to {target}. "
            "Convert the tensor on the host."
        )


def _wider_types(dtype: DataType, operation: Operation) -> list[DataType]:
    if is_narrow_float(dtype):
        return [asc.float32]
    if not dtype.is_int():
        return []
    floats = [asc.float16] if operation.cost_name in _EXACT_IN_FLOAT16 else []
    wider = (*floats, asc.int16, asc.int32, asc.int64)
    return [each for each in wider if holds(each, dtype)]


def _stepping_stone(source: DataType, target: DataType) -> DataType | None:
    """Return the type to go through when a float is on either side of a missing cast."""
    if not all(each.is_int() or each.is_float() for each in (source, target)):
        return None
    if source is asc.float32 and target.is_int():
        return _signed(min(2 * target.itemsize, 8))
    if source.is_int() and source.itemsize == 1:
        return asc.float16
    if source.is_unsigned():
        return _signed(2 * source.itemsize) if source.itemsize < 8 else None
    return asc.float32


def _signed(itemsize: int) -> DataType:
    return as_dtype(f"int{8 * itemsize}")
