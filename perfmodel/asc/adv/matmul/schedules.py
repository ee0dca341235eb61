"""What a policy or an option makes of the order of the tiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....arithmetic import ceil_div
from .problem import Declaration, Loop, Shape, Tile, group, tiles
from .settings import MatmulPolicy
from .tiling import Cuts


def schedule(declared: Declaration, cuts: Cuts, share: Shape, loop: Loop) -> Iterator[Tile]:
    """Yield what each `iterate` computes. Only the plain order runs its loops by `loop`."""
    config, policy = declared.config, declared.policy
    if policy == MatmulPolicy.NBuffer33MatmulPolicy:
        return _under_a_resident_a(cuts, share)
    is_plain = not (policy or config.schedule_type or config.is_partial_output or config.preloaded)
    order = tiles(cuts, share, config.do_multi_data_load, loop if is_plain else range)
    if policy in (MatmulPolicy.TrianUpperMatmulPolicy, MatmulPolicy.TrianLowerMatmulPolicy):
        return _in_a_triangle(order, cuts, policy == MatmulPolicy.TrianUpperMatmulPolicy)
    if config.schedule_type:
        return _in_pairs(order, cuts)
    if config.is_partial_output:
        return _step_by_step(order, ceil_div(share.k, cuts.base_k))
    return order


def _under_a_resident_a(cuts: Cuts, share: Shape) -> Iterator[Tile]:
    """Go down each column of tiles. All of A stays in L1, and B passes through."""
    for number in range(ceil_div(share.n, cuts.b.base * cuts.b.step)):
        for columns in group(number, cuts.b.base, cuts.b.step, share.n):
            for rows in group(0, cuts.a.base, cuts.a.step, share.m):
                is_new = rows.is_new and columns.is_new
                yield Tile(
                    rows._replace(is_new=is_new and not number), columns._replace(is_new=is_new)
                )


def _in_a_triangle(order: Iterable[Tile], cuts: Cuts, is_upper: bool) -> Iterator[Tile]:
    """The diagonal is one of tiles, counted within this core's share, and is itself computed."""
    for tile in order:
        below = tile.rows.start // cuts.a.base - tile.columns.start // cuts.b.base
        yield tile._replace(is_skipped=below > 0 if is_upper else below < 0)


def _in_pairs(order: Iterable[Tile], cuts: Cuts) -> Iterator[Tile]:
    """Pair neighbours within a group, unless the second is a tail."""
    base, leads = (cuts.b if cuts.walks_m_first else cuts.a).base, False
    for tile in order:
        span, follows = tile.columns if cuts.walks_m_first else tile.rows, leads
        leads = not follows and span.start + 2 * base <= span.group_start + span.group_size
        yield tile._replace(leads=leads, follows=follows)


def _step_by_step(order: Iterable[Tile], steps: int) -> Iterator[Tile]:
    for tile in order:
        yield tile._replace(step=0)
        rows, columns = (span._replace(is_new=False) for span in (tile.rows, tile.columns))
        yield from (Tile(rows, columns, step=step) for step in range(1, steps))
