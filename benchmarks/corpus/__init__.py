"""Ascend C kernels from packages on PyPI: how many compile unmodified, and whether they run right.

Nothing here is the packages' code. They are downloaded as data, and none of their scripts is run.
"""
