"""The kernel layer of ATVOSS: dividing a flat range of elements among cores."""

from __future__ import annotations

import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from perfmodel import Error, Launch, Target, TensorSpec, asc
from perfmodel.host import ceil_div, whole_number

from . import shapes
from .block import BlockBuilder, BlockPolicy, Segment


@dataclass(frozen=True)
class KernelConfig:
    """The record of `UniformSegment`. A record of your own needs only `block_num`."""

    block_num: int = 1
    unit_num_per_core: int = 0
    more_unit_core_num: int = 0
    tail_num: int = 0
    unit_num: int = 1


class SegmentPolicy(Protocol):
    """Decides which elements each core computes."""

    def split(self, length: int, cores: int, policy: BlockPolicy) -> Any:
        """On the host: return a record with a `block_num`."""

    def segments(self, config: Any, core: int) -> Sequence[Segment]:
        """Return the offset and length of each run of elements that a core takes."""


class UniformSegment:
    """Whole units, spread evenly over as many cores as get a tile. The last takes the rest."""

    def split(self, length: int, cores: int, policy: BlockPolicy) -> KernelConfig:
        unit = policy.unit
        least_units = ceil_div(policy.tile, unit)
        if length <= least_units * unit:
            return KernelConfig(tail_num=length, unit_num=unit)
        units, tail = divmod(length, unit)
        blocks = min(cores, ceil_div(units, least_units))
        return KernelConfig(blocks, *divmod(units, blocks), tail, unit)

    def segments(self, config: KernelConfig, core: int) -> Sequence[Segment]:
        share, longer = config.unit_num_per_core, config.more_unit_core_num
        length = (share + (core < longer)) * config.unit_num
        if core == config.block_num - 1:
            length += config.tail_num
        return [((core * share + min(core, longer)) * config.unit_num, length)]


class OpParam(NamedTuple):
    """The records that travel from the host to the cores."""

    kernel_param: Any
    block_param: Any


class KernelSchedule:
    """Asks the segment policy for the split, and runs the block operator on each core's part."""

    def make_schedule_config(self, kernel: KernelBuilder, target: Target, length: int) -> Any:
        """On the host: return the kernel layer's record."""
        if not length:
            raise Error(
                "the uniform scheduler cannot tile an empty tensor. Use scheduler='builtin'."
            )
        return kernel.policy.split(length, target.cores, kernel.block.policy)

    def segments(self, kernel: KernelBuilder, config: Any, core: int) -> Sequence[Segment]:
        return kernel.policy.segments(config, core)

    def run(self, kernel: KernelBuilder, param: OpParam, arguments: Sequence[Any]) -> None:
        """On a core: compute this core's part."""
        segments = self.segments(kernel, param.kernel_param, asc.get_block_idx())
        kernel.block.schedule.run(param.block_param, arguments, segments)


@dataclass(frozen=True)
class KernelBuilder:
    """A block operator spread over cores. Each of its three parts can be replaced."""

    block: BlockBuilder
    policy: SegmentPolicy = field(default_factory=UniformSegment)
    schedule: KernelSchedule = field(default_factory=KernelSchedule)

    def configure(self, target: Target, length: int) -> OpParam:
        """On the host: tile `length` elements, the kernel layer first."""
        config = self.schedule.make_schedule_config(self, target, length)
        whole_number("block_num of the kernel config", getattr(config, "block_num", None))
        return OpParam(config, self.block.schedule.make_schedule_config(self.block, target, config))

    def run(self, param: OpParam, *arguments: Any) -> None:
        """In a kernel: compute this core's part. The inputs come first, then the outputs."""
        self.schedule.run(self, param, arguments)

    def launch(self, target: Target, *specs: TensorSpec) -> Launch:
        """Return the whole launch, for an operator's host side to return in turn."""
        graph = self.block.graph
        shape = shapes.output_shape(graph, specs)
        shapes.require_flat(graph, specs, math.prod(shape), "uniform")
        param = self.configure(target, math.prod(shape))
        body, tiling = functools.partial(self.run, param), functools.partial(self.describe, param)
        return shapes.launch(graph, specs, shape, param.kernel_param.block_num, body, tiling)

    def describe(self, param: OpParam) -> dict[str, Any]:
        """Return the tiling under the vendor's names."""
        config, tile = param.kernel_param, self.block.policy.tile
        fields = dataclasses.fields(config) if dataclasses.is_dataclass(config) else ()
        names = dict.fromkeys(["block_num", *(each.name for each in fields)])
        segments = [
            segment
            for core in range(config.block_num)
            for segment in self.schedule.segments(self, config, core)
        ]
        return {
            **{_camel_case(name): getattr(config, name) for name in names},
            **self.block.schedule.describe(param.block_param, segments[0] if segments else (0, 0)),
            "cores": [[offset, length, *divmod(length, tile)] for offset, length in segments],
        }


def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)
