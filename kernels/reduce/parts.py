"""A graph divided at its reduce node, into the parts that run before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfmodel import Error, asc
from perfmodel.host import Array, Chip, one_of

from ..common.buffers import scratch
from ..graph import Graph, Node, Stage, stage, tensor
from ..graph.nodes import MASK
from .combiners import COMBINERS
from .tiling import Demand


@dataclass(frozen=True)
class Part:
    """Lane-wise instructions with one output. There may be none."""

    stage: Stage

    @classmethod
    def empty(cls, dtype: asc.DataType) -> Part:
        value = tensor("partial", dtype)
        return cls(stage(Graph([value], [value])))

    @property
    def is_empty(self) -> bool:
        return self.stage.is_empty

    @property
    def inputs(self) -> list[asc.DataType]:
        return [each.dtype for each in self.stage.graph.inputs]

    @property
    def output(self) -> asc.DataType:
        return self.stage.graph.outputs[0].dtype

    @property
    def queue_length(self) -> int:
        """The buffers for each input. Tiles are reduced in pairs, so in place they need four."""
        return 4 if self.is_empty else 2

    @property
    def temporaries(self) -> int:
        return self.stage.counts.temporaries

    @property
    def scratch_bytes(self) -> int:
        """What its temporaries take for each element."""
        return self.temporaries * self.stage.widest


class Runner:
    """A part on one core, with scratch buffers of `size` elements."""

    def __init__(self, pipe: asc.TPipe, part: Part, size: int) -> None:
        self._stage = part.stage
        nbytes = size * part.stage.widest
        self._scratch = [
            scratch(pipe, "temporary", asc.uint8, nbytes) for _ in range(part.temporaries)
        ]

    def __call__(self, dst: asc.LocalTensor, inputs: Sequence[asc.LocalTensor], count: int) -> None:
        self._stage.run(inputs, [dst], self._scratch, count)


@dataclass(frozen=True)
class Split:
    """A reduce graph that is legal on one chip."""

    before: Part
    kind: str
    after: Part

    @classmethod
    def of(cls, graph: Graph, chip: Chip) -> Split:
        before, reduction, after = graph.split()
        kind = one_of("reduction", reduction.name, list(COMBINERS))
        if late := [each.name for each in after.inputs[1:]]:
            raise Error(f"{late[0]} is used after the reduction. Use it inside reduce() only.")
        if unused := [name for name in graph.positions if name not in before.positions]:
            raise Error(f"the formula does not use {unused[0]}. Remove that parameter.")
        fuse = chip.features.register_vectors
        return cls(Part(stage(before, fuse=fuse)), kind, Part(stage(after, fuse=fuse)))

    @property
    def demand(self) -> Demand:
        """The buffers of memory level 2, as the vendor counts them for a reduction."""
        before, after = self.before, self.after
        nodes = [*before.stage.graph.nodes, *after.stage.graph.nodes]
        sizes = [node.dtype.itemsize for node in nodes if node.dtype is not MASK]
        counts = before.stage.counts
        return Demand(
            input_size=max(each.itemsize for each in before.inputs),
            wide_size=max(sizes),
            narrow_size=min(sizes),
            input_buffers=before.queue_length * counts.inputs,
            wide_buffers=counts.temporaries + 2 * counts.outputs,
            result_buffers=after.temporaries + 2,
        )

    def of_nothing(self) -> Array:
        """Return the output when no elements are reduced: a constant, so the host works it out."""
        graph, dtype = self.after.stage.graph, self.before.output
        identity = np.array([COMBINERS[self.kind].identity(dtype)], dtype.numpy)
        values: dict[Any, Any] = {graph.inputs[0]: identity}
        with np.errstate(all="ignore"):
            for node in graph.nodes:
                if not node.is_input:
                    values[node] = _evaluate(node, [values.get(x, x) for x in node.operands])
        return np.asarray(values[graph.outputs[0]])


def _evaluate(node: Node, operands: list[Any]) -> Array:
    meaning = node.routine or node.operation
    assert meaning is not None
    return np.atleast_1d(meaning.compute(*operands)).astype(node.dtype.numpy)
