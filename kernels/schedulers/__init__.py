"""Schedulers: how a tensor is divided among cores and into tiles that pass through UB."""
