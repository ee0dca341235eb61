"""Who hands out UB, and the queues that pass its buffers from pipe to pipe."""

from .automatic import LocalMemAllocator, LocalTensorAuto
from .owners import TBuf
from .pipe import TBufPool, TPipe, get_tpipe_ptr
from .queue import TQue, TQueBind

__all__ = [
    "LocalMemAllocator",
    "LocalTensorAuto",
    "TBuf",
    "TBufPool",
    "TPipe",
    "TQue",
    "TQueBind",
    "get_tpipe_ptr",
]
