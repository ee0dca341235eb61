"""Small helpers that several families of kernels share.

The model counts a kernel's code by the source lines that issue its instructions. So replacing two
lines of one kernel by two calls of a helper can change its time.
"""
