"""Reductions over any axes, and the row-wise operators that are built on one."""

from . import library, rowwise
from .template import reduction

__all__ = ["library", "reduction", "rowwise"]
