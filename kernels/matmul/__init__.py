"""Matrix products on the cube cores."""

from . import declare

__all__ = ["declare"]
