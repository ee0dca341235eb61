"""The public home of `compare`, which holds a profile against the model."""

from ..profiles.compare import compare
from ..profiles.comparison import Comparison

__all__ = ["Comparison", "compare"]
