"""A scalar store through a bare pointer, as the vendor's library makes them."""

from .operations import Operation

RAW_STORE = Operation("scalar_store", flops=0)
"""Like `set_value` in UB, but the compiler puts no flag before it."""
