"""A core's place in the stream of its block."""

from __future__ import annotations

from collections import deque

from ..isa.stream import Block, Row

_PIECE = 128


class Cursor:
    """Writes the stream out a piece at a time, since all of it may not fit in memory."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._written_until = 0
        self.ahead: deque[tuple[Row, int]] = deque()
        """The next instructions to issue, each with its address."""

    @property
    def position(self) -> int:
        return self._written_until - len(self.ahead)

    def refill(self) -> bool:
        """Write out more instructions, and return whether there were any."""
        start = self._written_until
        if start == self._block.length:
            return False
        piece = self._block.between(start, start + _PIECE)
        self._written_until += piece.length
        self.ahead.extend(zip(piece.rows, piece.addresses.tolist(), strict=True))
        return True

    def jump(self, distance: int) -> None:
        self._written_until = self.position + distance
        self.ahead.clear()
