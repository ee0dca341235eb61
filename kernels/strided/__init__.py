"""AsStrided as the vendor plans it on the 950, with transpose and slice on top."""

from .operators import as_strided, slice_, transpose

__all__ = ["as_strided", "slice_", "transpose"]
