"""The public home of `compare`, which holds a profile against the model."""

from ..profiles.compare import Comparison, compare

__all__ = ["Comparison", "compare"]
