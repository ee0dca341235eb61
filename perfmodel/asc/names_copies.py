"""Further public names of asc: copies and reductions."""

from .reduce_results import get_acc_val, get_reduce_max_min_count

__all__ = ["get_acc_val", "get_reduce_max_min_count"]
