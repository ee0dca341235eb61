"""Further public names of asc: lanewise."""

__all__: list[str] = []
