"""Further public names of asc: registers."""

__all__: list[str] = []
