"""A batch as the products that it is made of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....errors import Error
from ...tensors import GlobalTensor
from .problem import Declaration, Problem, WholeShape
from .settings import CubeFormat, LayoutMode, MatmulType, unsupported
from .tiling import TCubeTiling


class Axes(NamedTuple):
    """The sizes of an operand: its batches, its heads, the groups in a head, and a matrix."""

    batches: int
    heads: int
    groups: int
    rows: int
    columns: int

    @staticmethod
    def of_each(tiling: TCubeTiling) -> list[Axes]:
        names = {"a": "bngsd", "b": "bngsd", "c": ("b", "n", "g", "s1", "s2")}
        return [
            Axes(*(int(getattr(tiling, f"{operand}_layout_info_{axis}")) for axis in axes))
            for operand, axes in names.items()
        ]


def _spacing(operand: MatmulType, axes: Axes, rows: int, columns: int) -> tuple[int, int]:
    """Return the distance between an operand's matrices, and between the rows of one."""
    if operand.format != CubeFormat.ND:
        raise unsupported(f"batches in the format {CubeFormat(operand.format).name}")
    if operand.layout in (LayoutMode.NORMAL, LayoutMode.BNGS1S2):
        return rows * columns, columns
    if operand.layout == LayoutMode.NONE or min(axes[:3]) < 1:
        raise Error(
            "iterate_batch needs a layout in each MatmulType, and its sizes in the tiling. Give "
            "LayoutMode.NORMAL, or call set_a_layout, set_b_layout and set_c_layout."
        )
    side_by_side = axes.heads * axes.groups
    return columns, columns * side_by_side * (
        axes.batches if operand.layout == LayoutMode.SBNGD else 1
    )


def products(
    declared: Declaration,
    axes: list[Axes],
    problem: Problem,
    c: GlobalTensor,
    counts: tuple[int, int],
) -> Iterator[tuple[Problem, GlobalTensor]]:
    """Yield each product with the start of its result. The shorter operand's matrices repeat."""
    (m, n, k), a, b, total = problem.share, problem.a, problem.b, max(counts)
    assert a is not None and b is not None
    if min(counts) < 1 or total % min(counts):
        raise Error(f"the batches of A and B are {counts}. Make one a multiple of the other.")
    step_a, pitch_a = _spacing(declared.a, axes[0], *((k, m) if a.is_transposed else (m, k)))
    step_b, pitch_b = _spacing(declared.b, axes[1], *((n, k) if b.is_transposed else (k, n)))
    step_c, pitch_c = _spacing(declared.c, axes[2], m, n)
    # Of the two sizes that each operand has here, only the one along its rows is read.
    whole = WholeShape(pitch_a, pitch_b, pitch_a, pitch_b, pitch_c)
    for number in range(total):
        first, second = (number * count // total for count in counts)
        bias = problem.bias and problem.bias[number * n * declared.config.is_bias_batch :]
        left = a._replace(tensor=a.tensor[first * step_a :])
        right = b._replace(tensor=b.tensor[second * step_b :])
        yield problem._replace(whole=whole, a=left, b=right, bias=bias), c[number * step_c :]


def batch_start(
    declared: Declaration,
    axes: list[Axes],
    problem: Problem,
    c: GlobalTensor,
    counts: tuple[int, int],
    number: int,
) -> tuple[Problem, GlobalTensor]:
    """Return the operands and the result of one of the batches of `iterate_n_batch`."""
    a, b, total = problem.a, problem.b, max(counts)
    assert a is not None and b is not None
    if axes[2].groups == 1 and max(axes[0].groups, axes[1].groups) > 1:
        raise unsupported("batches whose groups are summed into one C")
    first_a, first_b, first_c = (
        _first_of(each, sizes, number * count)
        for each, sizes, count in zip(declared[:3], axes, (*counts, total), strict=True)
    )
    # The library moves the bias on by a whole batch, even if that batch has only one.
    bias = problem.bias and problem.bias[number * total * axes[2].columns :]
    left, right = a._replace(tensor=a.tensor[first_a:]), b._replace(tensor=b.tensor[first_b:])
    return problem._replace(a=left, b=right, bias=bias), c[first_c:]


def _first_of(operand: MatmulType, axes: Axes, matrix: int) -> int:
    if operand.layout in (LayoutMode.NONE, LayoutMode.NORMAL) or min(axes) < 1:
        raise Error(
            "iterate_n_batch needs BSNGD, SBNGD or BNGS1S2 in each MatmulType, and their sizes in "
            "the tiling. Call set_a_layout, set_b_layout and set_c_layout."
        )
    if operand.layout == LayoutMode.BNGS1S2:
        return matrix * axes.rows * axes.columns
    if operand.layout == LayoutMode.SBNGD:
        return matrix * axes.columns
    within = matrix % (axes.heads * axes.groups)
    return ((matrix - within) * axes.rows + within) * axes.columns
