"""One core's product as the kernel has described it so far, and the order of its tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ....arithmetic import ceil_div
from ...core import current
from ...tensors import GlobalTensor, LocalTensor
from .settings import MatmulConfig, MatmulPolicy, MatmulType
from .tiling import Cuts


class Declaration(NamedTuple):
    a: MatmulType
    b: MatmulType
    c: MatmulType
    bias: MatmulType | None
    config: MatmulConfig
    policy: MatmulPolicy = MatmulPolicy.MatmulPolicy


class Shape(NamedTuple):
    m: int
    n: int
    k: int


class WholeShape(NamedTuple):
    """The sizes of the matrices that a core's share is cut from, which give the pitches."""

    m: int
    n: int
    k_a: int
    k_b: int
    columns_of_c: int


Loader = Callable[[LocalTensor, int, int, int, int], None]
"""A kernel's own copy to L1. It gets the block's row and column, and then its height and width."""


class Operand(NamedTuple):
    tensor: GlobalTensor | LocalTensor
    """A local one is in L1."""
    is_transposed: bool
    is_share: bool
    """Whether it holds only this core's share, with its rows padded to 32 bytes."""
    loader: Loader | None = None


class Problem(NamedTuple):
    whole: WholeShape
    share: Shape
    a: Operand | None = None
    b: Operand | None = None
    bias: GlobalTensor | None = None
    scale: int | GlobalTensor | None = None
    """Fixpipe's parameter for all columns, or one for each."""
    hf32_rounding: int | None = None
    sums: LocalTensor | None = None
    """The kernel's own part of L0C, if C is declared at CO1."""
    indexes: GlobalTensor | None = None
    """Those of a sparse B."""


class Span(NamedTuple):
    """A tile's place along M or N. Its *group* is the `step_m` or `step_n` tiles around it."""

    start: int
    size: int
    member: int
    """Its number within the group."""
    group_start: int
    group_size: int
    is_new: bool
    """Whether what L1 holds of this side's operand belongs to another group."""

    @property
    def ends_group(self) -> bool:
        return self.start + self.size == self.group_start + self.group_size


class Tile(NamedTuple):
    rows: Span
    columns: Span
    is_skipped: bool = False
    """Whether it lies on the side of the diagonal that a triangular policy leaves out."""
    step: int | None = None
    """The one step of K that it sums, with partial outputs."""
    leads: bool = False
    follows: bool = False
    """Whether it is the first, or the second, of two that an outer product has in L0C at once."""


Loop = Callable[[int], Iterable[int]]


def predicted(count: int) -> Iterable[int]:
    """Loop as `asc.range` does, but with an index that cannot overflow."""
    core = current()
    predictor = core.session.predictor
    return predictor.iterate(core, (count,), int) if predictor else range(count)


def tiles(cuts: Cuts, share: Shape, is_mdl: bool, loop: Loop = range) -> Iterator[Tile]:
    """Yield the tiles in the library's order.

    Walking M first, it takes a group of columns at a time, and goes across that group in each row
    of tiles. So B's group stays in L1 all the way down. Walking N first is the mirror image.
    """
    walked, kept = (cuts.a, cuts.b) if cuts.walks_m_first else (cuts.b, cuts.a)
    length, breadth = (share.m, share.n) if cuts.walks_m_first else (share.n, share.m)
    # The Norm template forgets the walked operand after every row, whatever its step.
    walked_step = walked.step if is_mdl else 1
    groups = ceil_div(length, walked.base * walked_step)
    is_resident = is_mdl and groups == 1
    for outer in loop(ceil_div(breadth, kept.base * kept.step)):
        across = list(group(outer, kept.base, kept.step, breadth))
        for inner in loop(groups):
            for down in group(inner, walked.base, walked_step, length):
                for over in across:
                    starts_group = down.is_new and over.is_new
                    first = down._replace(is_new=starts_group and (not is_resident or outer == 0))
                    second = over._replace(is_new=starts_group and inner == 0)
                    yield Tile(first, second) if cuts.walks_m_first else Tile(second, first)


def group(number: int, base: int, step: int, total: int) -> Iterator[Span]:
    start = number * base * step
    size = int(min(base * step, total - start))
    for member, offset in enumerate(range(0, size, base)):
        yield Span(start + offset, min(base, size - offset), member, start, size, member == 0)
