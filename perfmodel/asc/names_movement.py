"""Further public names of asc: movement."""

__all__: list[str] = []
