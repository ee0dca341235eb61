"""Further public names of asc: library."""

__all__: list[str] = []
