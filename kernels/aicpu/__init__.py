"""Operators on the AI CPU, the device's general-purpose cores."""

from .add import add_into, aicpu_add, plan_add
from .plan import FALLBACK_DTYPES, SUPPORTED_DTYPES

__all__ = ["FALLBACK_DTYPES", "SUPPORTED_DTYPES", "add_into", "aicpu_add", "plan_add"]
