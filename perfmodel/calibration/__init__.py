"""Timings published from boards: the error against them, and the fit to them."""
