"""Further public names of asc: pools, allocators, mutex ids and barriers."""

from .enums import Hardware, MemDsbT
from .queues import LocalMemAllocator, LocalTensorAuto, TBufPool
from .scratch import pop_stack_buffer
from .sync import alloc_mutex_id, data_sync_barrier, init_soc_state, release_mutex_id

__all__ = [
    "Hardware",
    "LocalMemAllocator",
    "LocalTensorAuto",
    "MemDsbT",
    "TBufPool",
    "alloc_mutex_id",
    "data_sync_barrier",
    "init_soc_state",
    "pop_stack_buffer",
    "release_mutex_id",
]
