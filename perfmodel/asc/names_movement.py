"""Further public names of asc: movement."""

from .shapes import DataFormat, ShapeInfo, array, get_shape_size

__all__ = ["DataFormat", "ShapeInfo", "array", "get_shape_size"]
