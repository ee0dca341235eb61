"""The earlier home of `read_profile`, which scripts import."""

from ..profiles.reading import Profile, Profiled, read_profile

__all__ = ["Profile", "Profiled", "read_profile"]
