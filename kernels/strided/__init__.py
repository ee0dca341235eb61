"""AsStrided as the vendor plans it on the 950, with transpose and slice on top."""

from .choose import STRATEGIES
from .operators import as_strided, slice_, transpose

__all__ = ["STRATEGIES", "as_strided", "slice_", "transpose"]
