"""Schedulers, operator graphs and the kernel library."""
