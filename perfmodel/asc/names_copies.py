"""Further public names of asc: copies."""

__all__: list[str] = []
