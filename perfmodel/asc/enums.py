"""The enumerations of the kernel language, numbered as in Ascend C."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from ..errors import Error
from ..isa.instructions import PIPE_NAMES


class TPosition(IntEnum):
    GM = 0
    A1 = 1
    A2 = 2
    B1 = 3
    B2 = 4
    C1 = 5
    C2 = 6
    CO1 = 7
    CO2 = 8
    VECIN = 9
    VECOUT = 10
    VECCALC = 11


class HardEvent(IntEnum):
    """A kind of flag, named by the pipe that sets it and the pipe that waits."""

    MTE2_V = 4
    V_MTE2 = 5
    MTE3_V = 6
    V_MTE3 = 7
    V_V = 10
    MTE3_MTE2 = 19
    MTE2_MTE3 = 20
    S_V = 21
    V_S = 22
    S_MTE2 = 23
    MTE2_S = 24
    S_MTE3 = 25
    MTE3_S = 26


class PipeID(IntEnum):
    PIPE_S = 0
    PIPE_V = 1
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6


class CacheMode(IntEnum):
    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1


class CacheRwMode(IntEnum):
    READ = 1
    WRITE = 2
    RW = 3


class CacheLine(IntEnum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class DcciDst(IntEnum):
    CACHELINE_ALL = 0
    CACHELINE_UB = 1
    CACHELINE_OUT = 2
    CACHELINE_ATOMIC = 3


class MaskMode(IntEnum):
    NORMAL = 0
    COUNTER = 1


class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SelMode(IntEnum):
    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


EVENT_PIPES = {event: tuple(map(PIPE_NAMES.index, event.name.split("_"))) for event in HardEvent}
PIPE_NUMBERS = {PipeID[f"PIPE_{name}"]: number for number, name in enumerate(PIPE_NAMES)}


def require_vector_position(position: Any) -> None:
    if position not in (TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC):
        raise Error(
            f"position {getattr(position, 'name', position)} is unsupported: the model has vector "
            "cores only. Use TPosition.VECIN, VECOUT or VECCALC."
        )
