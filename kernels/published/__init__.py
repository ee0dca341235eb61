"""Sample kernels whose times on real boards are published, with their tiling and their flags.

`perfmodel validate` replays them. Each is an operator named after its family, whose `variant`
knob holds one published row's settings. Names that start with an underscore are not listed.
"""

from . import arithmetic, copies, cube, cube_mixed, rows

__all__ = ["arithmetic", "copies", "cube", "cube_mixed", "rows"]
