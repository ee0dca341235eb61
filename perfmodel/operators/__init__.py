"""Operators: kernels with a host side, which every command can run by name."""
