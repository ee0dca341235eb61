"""The vector unit's comparison register, and other storage that a kernel cannot address."""

from __future__ import annotations

import numpy as np

from ...isa import dtypes
from ...isa.access import POISON
from ...isa.operations import Operation
from ...isa.regions import BLOCK_BYTES, Buffer, Memory
from ..core import Core, current
from ..enums import TPosition
from ..tensors import LocalTensor, whole_tensor
from .support import require_local

_REGISTER_BYTES = 16
_GET = Operation("get_cmp_mask", costs_as="copy", flops=0)
_SET = Operation("set_cmp_mask", costs_as="copy", flops=0)


def hidden_tensor(core: Core, name: str, nbytes: int) -> LocalTensor:
    """Return the core's bytes of that name, which the vector unit reaches as it does UB.

    They are a memory of their own, so that values and hazards follow them like any others.
    """
    if name not in core.hidden:
        data = np.full(nbytes, POISON, np.uint8) if core.has_values else None
        memory = Memory(core.space_at(TPosition.VECCALC), nbytes, data)
        core.hidden[name] = whole_tensor(Buffer(name, memory, 0, nbytes), dtypes.uint8)
    tensor: LocalTensor = core.hidden[name]
    return tensor


def register_to_write(core: Core) -> LocalTensor:
    core.modes.cmp_mask = True
    return _register(core)


def register_to_read(core: Core, call: str) -> LocalTensor:
    if not core.modes.cmp_mask:
        why = "nothing has set" if core.modes.cmp_mask is None else "a select has overwritten"
        core.report(
            "illegal",
            f"{call} reads the comparison register, which {why}.",
            "call set_cmp_mask, or compare without a dst, just before.",
        )
    return _register(core)


def _register(core: Core) -> LocalTensor:
    return hidden_tensor(core, "comparison register", BLOCK_BYTES)


def set_cmp_mask(src: LocalTensor) -> None:
    """Load the comparison register from the first 16 bytes of `src`."""
    require_local("set_cmp_mask", src)
    core = current()
    _move(core, _SET, register_to_write(core), src)


def get_cmp_mask(dst: LocalTensor) -> None:
    """Store the comparison register to the first 16 bytes of `dst`."""
    require_local("get_cmp_mask", dst)
    core = current()
    _move(core, _GET, dst, register_to_read(core, "get_cmp_mask"))


def _move(core: Core, operation: Operation, dst: LocalTensor, src: LocalTensor) -> None:
    target, source = (x.reinterpret_cast(dtypes.uint8).first(_REGISTER_BYTES) for x in (dst, src))
    core.issue(core.pipe_of["vector"], operation, (target,), (source,), (source,), _REGISTER_BYTES)
