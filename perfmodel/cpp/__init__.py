"""Running Ascend C (C++) kernels as they are, with the host's compiler and no toolkit."""

# Importing these gives the headers' calls their meanings.
from . import adapters, matmul_calls, pointers, registers, system_calls  # noqa: F401
from .kernel import load
from .operators import operator
from .program import run
from .sweepable import load_program
from .tiling import Tiling

__all__ = ["Tiling", "load", "load_program", "operator", "run"]
