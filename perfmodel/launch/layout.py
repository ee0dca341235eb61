"""Laying a launch's arguments out in GM, for bare kernels and for operators alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..errors import Error
from ..hardware.kinds import GM
from ..isa.access import POISON
from ..isa.dtypes import Array
from ..isa.regions import Allocation, Buffer, Memory
from ..isa.specs import TensorSpec
from .arrays import packed, unpack
from .gm import GlobalMemory, Place, Tensor, require_room
from .options import Options


@dataclass(frozen=True)
class Argument:
    name: str
    spec: TensorSpec
    role: str = ""
    """``input``, ``output`` or ``workspace``, where an operator has declared it."""
    given: Array | Tensor | None = None
    """The caller's tensor. Without one, the argument is allocated."""
    overwrites: int | None = None
    """The position of the input whose place an output takes."""
    zeroed: bool = False
    generate: Callable[[], Array] | None = None
    """Makes the values of an input that was given without any."""


class Layout:
    """A buffer for each argument.

    A bare kernel works on the caller's arrays themselves, which may alias each other. An operator
    cannot write to its inputs, and gets a copy of any that it overwrites.
    """

    def __init__(self, arguments: Sequence[Argument], gm: GlobalMemory, options: Options) -> None:
        self._arguments = arguments
        self._gm, self.options = gm, options
        self._has_values = not options.timing_only
        self._arrays = {
            each.name: each.given
            for each in arguments
            if isinstance(each.given, np.ndarray) and not each.role
        }
        self._packed = packed(self._arrays)
        self._places = dict(zip(self._packed, gm.place([*self._packed.values()]), strict=True))
        self._shared: dict[Allocation, Memory] = {}
        self.buffers: list[Buffer] = []
        for position, argument in enumerate(arguments):
            require_room(argument.name, argument.spec)
            memory, start = self._memory_of(position, argument)
            is_blank = argument.role in ("output", "workspace")
            buffer = Buffer(
                argument.name, memory, start, start + argument.spec.nbytes, argument.role
            )
            buffer.blank = is_blank and not argument.zeroed and argument.overwrites is None
            buffer.bypasses_l2 = options.bypasses(argument.role)
            self.buffers.append(buffer)

    def _memory_of(self, position: int, argument: Argument) -> tuple[Memory, int]:
        if argument.overwrites is not None:
            source = self.buffers[argument.overwrites]
            if argument.spec.nbytes > source.end - source.start:
                raise Error(
                    f"{argument.name} is {argument.spec}, too large to overwrite its input. Do not "
                    "run in place."
                )
            return source.memory, source.start
        allocation, offset, data = self._place_of(argument)
        if data is None or not self._has_values:
            data = None
        elif any(each.overwrites == position for each in self._arguments):
            data = data.copy()
            self._gm.adopt(data, allocation)
        elif argument.role == "input" or not self._is_writeable(argument, allocation):
            data = data.view()
            data.flags.writeable = False
        memory = Memory(GM, allocation.size, data, allocation)
        return (memory if argument.role else self._shared.setdefault(allocation, memory)), offset

    def _place_of(self, argument: Argument) -> Place:
        given, nbytes = argument.given, argument.spec.nbytes
        if argument.name in self._places:
            return self._places[argument.name]
        if isinstance(given, Tensor):
            if self._has_values:
                raise Error(f"{argument.name} has no values. Pass an array, or run timing-only.")
            return Place(given.allocation, given.offset, None)
        if given is not None and (self._has_values or given.flags.c_contiguous):
            # Alone, an operator takes each input for a tensor of its own.
            gm = self._gm if self._gm.is_lasting else GlobalMemory(is_lasting=False)
            return gm.place([np.ascontiguousarray(given)])[0]
        if not self._has_values:
            return Place(Allocation(nbytes), 0, None)
        place = Place(
            Allocation(nbytes), 0, np.full(nbytes, 0 if argument.zeroed else POISON, "u1")
        )
        if argument.role == "output" and place.data is not None:
            self._gm.adopt(place.data, place.allocation)
        return place

    def _is_writeable(self, argument: Argument, allocation: Allocation) -> bool:
        aliases = [name for name, place in self._places.items() if place.allocation is allocation]
        return bool(argument.role) or any(self._packed[name].flags.writeable for name in aliases)

    def inputs(self) -> dict[Buffer, Callable[[], Array]]:
        """Return what makes the bytes of each argument whose contents are known beforehand."""
        return {
            buffer: cache(partial(_bytes_of, argument))
            for buffer, argument in zip(self.buffers, self._arguments, strict=True)
            if (isinstance(argument.given, np.ndarray) or argument.generate)
            and buffer.memory.allocation not in self._gm.computed
        }

    def outputs(self, written: list[Buffer]) -> list[Array | Tensor]:
        """Return an operator's outputs, or the arguments that a bare kernel has `written`."""
        if not (self._has_values or self._gm.is_lasting):
            return []
        return [
            self._output(buffer, argument)
            for buffer, argument in zip(self.buffers, self._arguments, strict=True)
            if buffer.role == "output" or (not buffer.role and buffer in written)
        ]

    def _output(self, buffer: Buffer, argument: Argument) -> Array | Tensor:
        if argument.given is not None:
            if self._has_values:
                unpack(buffer.name, self._arrays, self._packed[buffer.name])
            return argument.given
        spec, data = argument.spec, buffer.memory.data
        if data is None:
            return Tensor(spec, buffer.memory.allocation, buffer.start)
        return data[buffer.start : buffer.end].view(spec.dtype.numpy).reshape(spec.shape)


def _bytes_of(argument: Argument) -> Array:
    array = argument.given
    if not isinstance(array, np.ndarray):
        assert argument.generate is not None
        array = argument.generate()
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
