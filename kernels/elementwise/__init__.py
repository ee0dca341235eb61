"""The element-wise operators. Importing a module declares those in it."""

from . import activations, arithmetic, conversions, expr, foreach, logic, transcendental

__all__ = ["activations", "arithmetic", "conversions", "expr", "foreach", "logic", "transcendental"]
