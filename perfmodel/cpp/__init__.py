"""Running Ascend C (C++) kernels as they are, with the host's compiler and no toolkit."""

from . import adapters, pointers  # noqa: F401 - importing them gives the headers' calls a meaning
from .kernel import load
from .operators import operator
from .program import run
from .tiling import Tiling

__all__ = ["Tiling", "load", "operator", "run"]
