"""Reductions over any axes, and the row-wise operators that are built on one."""

from . import rowwise

__all__ = ["rowwise"]
