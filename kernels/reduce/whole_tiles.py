"""Row-wise operators on a chip with registers, where each function loops over a tile's rows.

The passes, and the way that a row is summed, are those of the vendor's SoftmaxV2 and RmsNorm for
rows that fit in UB (hicann/ops-nn@e5c3fa9, op_kernel/arch35).
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.powers import floor_power_of_two
from ..common.wide import LANES, WIDE, WIDE_BLOCK, Mask, Offset, along_row, load_wide, store_narrow
from .matrix import Matrix
from .passes import Extent

reg = asc.reg

MOST_COLUMNS = 4 * LANES * LANES
"""In a longer row, each partial sum takes more than two registers."""

_Term = Callable[[Offset, Mask], asc.RegTensor]
"""Gives what is summed of the register at an offset: zero in the lanes that are off."""
_Terms = Callable[[Offset], _Term]
"""Gives that for a row."""


def partial_sums(columns: int) -> int:
    """Return how many sums a row is folded into first: a power of two, or 0 if it is short."""
    return min(_half(columns), MOST_COLUMNS // 2) // LANES if columns > 2 * LANES else 0


def _half(columns: int) -> int:
    """Return the largest power of two below `columns`, where a row is folded."""
    return floor_power_of_two(columns - 1)


def partial_pitch(columns: int) -> int:
    return round_up(partial_sums(columns), WIDE_BLOCK)


def _fold_rows(partials: asc.LocalTensor, term_of: _Terms, extent: Extent) -> None:
    """Add the end of each row to its start, and store the sum of each span of that."""
    rows, columns, pitch = extent
    count, sums_pitch, half = partial_sums(columns), partial_pitch(columns), _half(columns)
    span, beyond = half // count, columns - half
    paired, registers = ceil_div(beyond, span), range(0, span, LANES)

    def pair(term: _Term, start: Offset, column: Offset) -> asc.RegTensor:
        mask = reg.update_mask(beyond - column, WIDE)
        return reg.add(term(start + column, None), term(start + column + half, mask))

    def store(parts: list[asc.RegTensor], place: Offset) -> None:
        reg.store_first(partials, reg.reduce_sum(functools.reduce(reg.add, parts)), place)

    for row in reg.loop(rows):
        term, start, first = term_of(row), row * pitch, row * sums_pitch
        for step in reg.loop(paired):
            store([pair(term, start, step * span + each) for each in registers], first + step)
        for step in reg.loop(count - paired):
            at = start + (paired + step) * span
            store([term(at + each, None) for each in registers], first + paired + step)


def _short_sum(term: _Term, offset: Offset, count: int) -> asc.RegTensor:
    """Sum up to two registers' worth, into the first lane."""
    if count <= LANES:
        return reg.reduce_sum(term(offset, None), mask=reg.update_mask(count, WIDE))
    rest = term(offset + LANES, reg.update_mask(count - LANES, WIDE))
    return reg.reduce_sum(reg.add(term(offset, None), rest))


def _elements(tensor: asc.LocalTensor, offset: Offset, mask: Mask) -> asc.RegTensor:
    value = reg.load_align(tensor, offset)
    # A load has no mask, so one more instruction clears the lanes that are off.
    return value if mask is None else reg.adds(value, 0, mask=mask)


def exponentials(powers: asc.LocalTensor, x: asc.LocalTensor, extent: Extent) -> None:
    """Compute exp(x - max(x)) of each row."""

    def function() -> None:
        rows, columns, pitch = extent
        whole = ceil_div(columns, LANES) - 1
        tail = reg.update_mask(columns - whole * LANES, WIDE)
        for row in reg.loop(rows):
            peak = reg.duplicate(-np.inf, WIDE)
            last = load_wide(x, row * pitch + whole * LANES, tail)
            peak = reg.max(peak, last, mask=tail, merge=peak)
            for step in reg.loop(whole):
                peak = reg.max(peak, load_wide(x, row * pitch + step * LANES, None))
            peak = reg.duplicate(reg.reduce_max(peak))
            for column, mask in along_row(columns):
                shifted = reg.sub(load_wide(x, row * pitch + column, mask), peak, mask=mask)
                reg.store_align(
                    powers, reg.exp(shifted, mask=mask), row * pitch + column, mask=mask
                )

    asc.vf_call(function)


def proportions(
    y: asc.LocalTensor, powers: asc.LocalTensor, partials: asc.LocalTensor, extent: Extent
) -> None:
    """Divide each row by its sum."""
    rows, columns, pitch = extent
    terms, count = Matrix(powers, pitch), columns
    if partial_sums(columns):
        asc.vf_call(_fold_rows, partials, lambda _: functools.partial(_elements, powers), extent)
        terms, count = Matrix(partials, partial_pitch(columns)), partial_sums(columns)

    def function() -> None:
        for row in reg.loop(rows):
            term = functools.partial(_elements, terms.tensor)
            total = reg.duplicate(_short_sum(term, row * terms.pitch, count))
            for column, mask in along_row(columns):
                share = reg.div(reg.load_align(powers, row * pitch + column), total, mask=mask)
                store_narrow(y, share, row * pitch + column, mask)

    asc.vf_call(function)


def row_sums(
    totals: asc.LocalTensor, term_of: _Terms, partials: asc.LocalTensor, extent: Extent
) -> None:
    """Sum each row's terms in one function. Only a row with partial sums masks every term."""

    def function() -> None:
        rows, count, pitch = extent
        is_folded = bool(partial_sums(count))
        if is_folded:
            _fold_rows(partials, term_of, extent)
            reg.local_mem_bar()
            count, pitch = partial_sums(count), partial_pitch(count)
        for row in reg.loop(rows):
            term = functools.partial(_elements, partials) if is_folded else term_of(row)
            reg.store_first(totals, _short_sum(term, row * pitch, count), row)

    asc.vf_call(function)


def sums(
    totals: asc.LocalTensor, x: asc.LocalTensor, partials: asc.LocalTensor, extent: Extent
) -> None:
    row_sums(totals, lambda _: functools.partial(_elements, x), partials, extent)


def sums_of_squares(
    totals: asc.LocalTensor, x: asc.LocalTensor, partials: asc.LocalTensor, extent: Extent
) -> None:
    def square(offset: Offset, mask: Mask) -> asc.RegTensor:
        value = load_wide(x, offset, mask)
        return reg.mul(value, value, mask=mask)

    row_sums(totals, lambda _: square, partials, extent)


def inverse_roots(
    scales: asc.LocalTensor, totals: asc.LocalTensor, extent: Extent, eps: float
) -> None:
    """Turn each row's sum of squares into 1 / sqrt(mean + eps)."""

    def iteration() -> None:
        mean = reg.muls(reg.load_align(totals), 1 / extent.columns)
        reg.store_align(scales, reg.div(reg.duplicate(1, WIDE), reg.sqrt(reg.adds(mean, eps))))

    asc.vf_call(iteration, count=extent.rows)


def scaled(
    y: asc.LocalTensor, x: asc.LocalTensor, scales: asc.LocalTensor, weight: Matrix, extent: Extent
) -> None:
    """Multiply each row by its scale, and by the weights."""

    def function() -> None:
        rows, columns, pitch = extent
        for row in reg.loop(rows):
            scale = reg.load_broadcast(scales, row)
            for column, mask in along_row(columns):
                value = reg.mul(load_wide(x, row * pitch + column, mask), scale, mask=mask)
                weights = load_wide(weight.tensor, row * weight.pitch + column, mask)
                store_narrow(y, reg.mul(value, weights, mask=mask), row * pitch + column, mask)

    asc.vf_call(function)
