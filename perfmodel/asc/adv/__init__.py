"""The vendor's library: calls that each stand for a sequence of instructions."""

__all__: list[str] = []
