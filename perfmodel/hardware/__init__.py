"""Chips: the figures that describe one, and the files that hold them."""
