"""Vector calls in which each lane stands alone, and the masks and strides of all of them."""

from .issuing import issue_lanewise

__all__ = ["issue_lanewise"]
