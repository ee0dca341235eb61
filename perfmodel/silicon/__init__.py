"""Keeps an import path that the manual has given."""
