"""Replaying one block's calls into `asc`."""

from __future__ import annotations

import contextlib
import functools
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import asc
from ..asc.core import current
from ..errors import Error, HazardError
from ..isa.dtypes import DataType
from ..isa.regions import Buffer
from . import windows
from .spelling import respelt, spelling_of
from .wire import Conversation, Ended, Form, Reader, element_type

ADAPTERS: dict[str, Callable[..., Any]] = {}
"""The calls that are no function of `asc`, or differ from it. Each takes the `Replay` first."""


def adapter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function the meaning of the headers' calls of its name."""
    ADAPTERS[function.__name__] = function
    return function


class Returned(Exception):
    """The block's kernel has returned."""


class Memories(NamedTuple):
    """What a launch's pointers lead to, by window."""

    buffers: Mapping[int, Buffer]
    constants: Mapping[int, bytes]
    """The bytes of those that hold a tiling."""


class Replay(Conversation):
    """The block whose kernel is running, and what its child's handles and pointers stand for."""

    def __init__(self, connection: socket.socket, memories: Memories) -> None:
        super().__init__(connection)
        self.core = current()
        self.buffers, self.constants = memories
        self.elements: dict[int, asc.LocalTensor] = {}
        """For each pointer that `tensor(i)` has made, the tensor from there on."""

    def run(self) -> None:
        try:
            with contextlib.suppress(Returned):
                self.follow(self.core)
        except (Ended, ConnectionError):
            raise Error(
                f"the process of core {self.core.index} ended before its kernel returned. Look "
                "for a call of exit, or a write outside one of its own arrays, after this line."
            ) from None
        except HazardError:
            raise
        except Error as error:
            raise type(error)(respelt(str(error))) from None

    def callee(self, form: Form) -> Callable[..., Any]:
        if form.handle is None and form.name in ADAPTERS:
            return functools.partial(ADAPTERS[form.name], self)
        if form.handle == 0:
            raise Error(
                f"{spelling_of(form.name)} is called on a queue or a TBuf that has no buffers. "
                "Pass it to TPipe::InitBuffer first."
            )
        owner = asc if form.handle is None else self.objects[form.handle]
        function: Callable[..., Any] = member(owner, form.name)
        return function

    def reader(self, tag: str, tags: Iterator[str]) -> Reader:
        take = self.take
        match tag:
            case "local":
                return self._local_reader(element_type(next(tags)))
            case "sized":
                return functools.partial(self._sized, self._local_reader(element_type(next(tags))))
            case "global":
                return self._global_reader(element_type(next(tags)))
            case "pointer":
                dtype = element_type(next(tags))
                return lambda: self.address_in_gm(take(), dtype)
            case "record":
                return self.applied(member(asc, next(tags)), tags)
            case "enum":
                enumeration = functools.cache(member(asc, next(tags)))
                return lambda: enumeration(take())
        return super().reader(tag, tags)

    def _local_reader(self, dtype: DataType) -> Reader:
        take, objects = self.take, self.objects

        def read() -> Any:
            tensor, offset = objects[take()], take()
            if tensor is None:
                self.core.fail(
                    "illegal",
                    "a LocalTensor is used that was declared, but never given a buffer.",
                    "assign it the result of AllocTensor, DeQue or Get first.",
                )
            if tensor.dtype is not dtype:
                tensor = tensor.reinterpret_cast(dtype)
            return moved(tensor, offset) if offset else tensor

        return read

    def _sized(self, read: Reader) -> asc.LocalTensor:
        tensor: asc.LocalTensor = read()[0:]  # a copy, since C++ tensors are values
        tensor.set_buffer_len(self.take())
        return tensor

    def _global_reader(self, dtype: DataType) -> Reader:
        take, bits = self.take, dtype.bits
        latest: Any = None
        latest_pointer = latest_hints = 0

        def read() -> Any:
            nonlocal latest, latest_pointer, latest_hints
            pointer, hints = take(), take()
            # A line mostly walks along one argument, and a view is quicker than a new tensor.
            step, rest = divmod(8 * (pointer - latest_pointer), bits)
            if latest and not rest and hints == latest_hints and -(1 << 30) < step < 1 << 30:
                return latest[step:]
            latest = self.tensor_in_gm(pointer, dtype, hints)
            latest_pointer, latest_hints = pointer, hints
            return latest

        return read

    def address_in_gm(self, pointer: int, dtype: DataType) -> asc.GlobalAddress:
        buffer, offset = windows.locate(pointer, self.buffers)
        return asc.GlobalAddress(buffer, dtype, buffer.start + offset)

    def tensor_in_gm(self, pointer: int, dtype: DataType, hints: int = 0) -> asc.GlobalTensor:
        """Return a tensor at a pointer. `hints` are those of the headers' GlobalTensor."""
        tensor = asc.GlobalTensor()
        tensor.set_global_buffer(self.address_in_gm(pointer, dtype))
        if cached := hints & 3:
            tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_NORMAL, asc.CacheRwMode(cached))
        if bypassed := hints >> 2:
            tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE, asc.CacheRwMode(bypassed))
        return tensor


def moved(tensor: asc.LocalTensor, offset: int) -> asc.LocalTensor:
    """Return a tensor from `offset` bytes on, which need not be a whole number of elements."""
    elements, bits = divmod(8 * offset, tensor.dtype.bits)
    view: asc.LocalTensor = tensor[elements:]
    view.address += bits // 8
    return view


def member(owner: object, path: str) -> Any:
    """Return what a dotted name leads to. A call that `asc` lacks is refused by its C++ name."""
    try:
        return functools.reduce(getattr, path.split("."), owner)
    except AttributeError:
        raise unsupported(spelling_of(path.rpartition(".")[2])) from None


def unsupported(what: str) -> Error:
    return Error(f"{what} is unsupported. docs/cpp.md lists what C++ kernels may use.")
