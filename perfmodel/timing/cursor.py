"""A core's place in the stream of its block."""

from __future__ import annotations

from ..isa.stream import Block, Row

_PIECE = 128


class Cursor:
    """Writes the stream out a piece at a time, since all of it may not fit in memory."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._piece_start = 0
        self.rows: tuple[Row, ...] = ()
        self.addresses: list[int] = []
        self.next = 0
        """The place in this piece of the next instruction to issue."""

    @property
    def position(self) -> int:
        return self._piece_start + self.next

    def refill(self) -> bool:
        """Write out the next piece, and return whether there was one."""
        start = self.position
        if start == self._block.length:
            return False
        piece = self._block.between(start, start + _PIECE)
        self._piece_start, self.next = start, 0
        self.rows, self.addresses = piece.rows, piece.addresses.tolist()
        return True

    def jump(self, distance: int) -> None:
        self._piece_start, self.next = self.position + distance, 0
        self.rows, self.addresses = (), []
