"""The fast engine: the same timing model, given a few of the cores and a few of the iterations."""
