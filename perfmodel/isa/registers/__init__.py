"""Whole vector functions: what their register instructions mean, and what they touch."""
