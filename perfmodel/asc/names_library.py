"""Further public names of asc: library."""

from . import adv
from .each import call_each
from .kernel_types import KernelType

__all__ = ["KernelType", "adv", "call_each"]
