"""How the language's own objects show the fast engine what a loop could carry in them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar


class Carrier:
    """An object whose attributes include bookkeeping, which differs between alike iterations."""

    __slots__ = ()

    is_constant: ClassVar[bool] = True
    """Whether `carried` gives the same objects for as long as this one lives."""

    def carried(self) -> Iterable[object]:
        """Return what decides its future behaviour, apart from any state that the core lists."""
        return (id(self),)
