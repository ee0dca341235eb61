"""Forward flash attention, as a mixed kernel."""

from . import declare

__all__ = ["declare"]
