"""Further public names of asc: library."""

from . import adv

__all__ = ["adv"]
