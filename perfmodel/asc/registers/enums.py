"""The options of register instructions, under the names that Ascend C gives them."""

from __future__ import annotations

import enum
from typing import Any

from ...errors import Error

LoadDist = enum.Enum(
    "LoadDist",
    "DIST_NORM DIST_BRC_B8 DIST_BRC_B16 DIST_BRC_B32 DIST_US_B8 DIST_US_B16 DIST_DS_B8 DIST_DS_B16 "
    "DIST_UNPACK_B8 DIST_UNPACK_B16 DIST_UNPACK_B32 DIST_UNPACK4_B8 DIST_BLK DIST_E2B_B16 "
    "DIST_E2B_B32 DIST_DINTLV_B8 DIST_DINTLV_B16 DIST_DINTLV_B32",
)
"""How a load lays elements out in a register."""

StoreDist = enum.Enum(
    "StoreDist",
    "DIST_NORM DIST_NORM_B8 DIST_NORM_B16 DIST_NORM_B32 DIST_FIRST_ELEMENT_B8 "
    "DIST_FIRST_ELEMENT_B16 DIST_FIRST_ELEMENT_B32 DIST_PACK_B16 DIST_PACK_B32 DIST_PACK_B64 "
    "DIST_PACK4_B32 DIST_INTLV_B8 DIST_INTLV_B16 DIST_INTLV_B32",
)
"""Which of a register's bytes a store writes."""

MaskDist = enum.Enum("MaskDist", "DIST_NORM DIST_US DIST_DS DIST_PACK")
"""Whether a mask's bits are doubled or halved as they are loaded, or halved as they are stored."""

MaskPattern = enum.Enum(
    "MaskPattern", "ALL VL1 VL2 VL3 VL4 VL8 VL16 VL32 VL64 VL128 M3 M4 H Q ALLF"
)
"""All lanes, the first so many, every third or fourth, the first half or quarter, or none."""

MemType = enum.Enum("MemType", "VEC_STORE VEC_LOAD VEC_ALL SCALAR_STORE SCALAR_LOAD SCALAR_ALL")
"""The accesses on one side of a barrier."""

HighLowPart = enum.Enum("HighLowPart", "LOWEST HIGHEST")
"""A half of a register."""


class RegLayout(enum.IntEnum):
    """Where the narrower type of a cast lies within a lane of the wider."""

    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


def require_option(name: str, value: Any, kind: type[enum.Enum]) -> None:
    if not isinstance(value, kind):
        example = f"asc.reg.{kind.__name__}.{next(iter(kind)).name}"
        raise Error(f"{name} must be a {kind.__name__} such as {example}, not {value!r}.")
