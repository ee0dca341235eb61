"""Further public names of asc: order."""

__all__: list[str] = []
