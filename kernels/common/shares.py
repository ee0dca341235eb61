"""Dealing work out among cores."""

from __future__ import annotations


def share(total: int, parts: int, index: int) -> tuple[int, int]:
    """Deal `total` in contiguous runs, the first parts taking the remainder; return one run."""
    each, spare = divmod(total, parts)
    return index * each + min(index, spare), each + (index < spare)
