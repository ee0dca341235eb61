"""Reading the calls that a child process sends, and making them.

The stream is of 64-bit words. A call is the number of its *form*, then its operands' values. A
form is all that stays the same whenever a line runs, and is defined before its first use by a 0,
the line, the object that it is a method of, and some strings: tags for the operands, then the
file, the callee and the reply. So a form is decoded once, into a function that takes the words.
"""

from __future__ import annotations

import array
import functools
import itertools
import operator
import socket
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error
from ..findings import Site
from ..isa.dtypes import DataType, as_dtype

_WORD_BYTES = 8
_CHUNK_BYTES = 1 << 16
_NO_OBJECT = -1

Reader = Callable[[], Any]
"""Takes an operand's words from the stream, and returns the operand."""


class Ended(Exception):
    """The child has closed its socket."""


class Form(NamedTuple):
    site: Site
    name: str
    handle: int | None
    """The object that it is a method of."""
    tags: list[str]
    reply: str
    """Nothing, ``keep``, ``bytes``, or the type of the number that the child waits for."""


class Conversation:
    """One child's calls. A subclass says what their names mean, and may add kinds of operand."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.words = itertools.chain.from_iterable(self._chunks())
        self.take: Callable[[], int] = self.words.__next__
        self.objects: list[Any] = [None]
        """What the child has handles to."""
        self._steps: list[tuple[Site | None, Callable[[], object]]] = [(None, self._define)]

    def callee(self, form: Form) -> Callable[..., Any]:
        raise NotImplementedError

    def follow(self, place: Any) -> None:
        """Make calls until one raises, keeping `place.site` at the line of each."""
        steps = self._steps
        for number in self.words:
            place.site, step = steps[number]
            step()

    def reader(self, tag: str, tags: Iterator[str]) -> Reader:
        """Return what reads the operand that `tag` begins, taking its further tags."""
        take, objects = self.take, self.objects
        if tag in ("none", "bytes"):
            return self._bytes if tag == "bytes" else lambda: None
        if tag == "list":
            items = self.readers(tags)[0]
            return lambda: [item() for item in items]
        detail = next(tags)
        match tag, detail:
            case "integer", "int64":
                return take
            case "integer", "uint64":
                return lambda: take() % 2**64
            case "integer", "bool":
                return lambda: bool(take())
            case "bits", _:
                dtype = element_type(detail)
                return lambda: _number(take(), dtype)
            case "object", _:
                return lambda: objects[take()]
            case "type" | "text", _:
                constant = element_type(detail) if tag == "type" else detail
                return itertools.repeat(constant).__next__
        raise AssertionError(f"no operand is tagged {tag}")

    def readers(self, tags: Iterator[str]) -> tuple[list[Reader], list[str]]:
        """Return the readers of a list of operands, and the names of those that end it."""
        readers, names = [], []
        while (tag := next(tags, "end")) != "end":
            if tag == "named":
                names.append(next(tags))
                tag = next(tags)
            readers.append(self.reader(tag, tags))
        return readers, names

    def applied(self, function: Callable[..., Any], tags: Iterator[str]) -> Reader:
        """Return what calls `function` on a list of operands."""
        readers, names = self.readers(tags)
        # Nearly every call comes through here, and most have few operands.
        match readers, names:
            case [first], []:
                return lambda: function(first())
            case [first, second, third], []:
                return lambda: function(first(), second(), third())
            case _, []:
                return lambda: function(*map(operator.call, readers))
        unnamed, named = (
            readers[: -len(names)],
            list(zip(names, readers[-len(names) :], strict=True)),
        )
        return lambda: function(
            *[each() for each in unnamed], **{name: each() for name, each in named}
        )

    def _define(self) -> None:
        line, handle, count = self.take(), self.take(), self.take()
        *tags, file, name, reply = (
            self._bytes().decode(errors="surrogateescape") for _ in range(count)
        )
        form = Form((file, line), name, None if handle == _NO_OBJECT else handle, tags, reply)
        try:
            step = self._replying(self.applied(self.callee(form), iter(tags)), reply)
        except Error as error:  # its first call comes next, and then the line is known
            step = functools.partial(_raise, error)
        self._steps.append((form.site, step))

    def _replying(self, call: Reader, reply: str) -> Callable[[], object]:
        keep, send = self.objects.append, self.connection.sendall
        match reply:
            case "":
                return call
            case "keep":
                return lambda: keep(call())
            case "bytes":
                return lambda: send(call())
        dtype = element_type(reply)
        return lambda: send(number_bytes(call(), dtype))

    def _bytes(self) -> bytes:
        size = self.take()
        words = itertools.islice(self.words, -(-size // _WORD_BYTES))
        return array.array("q", words).tobytes()[:size]

    def _chunks(self) -> Iterator[list[int]]:
        rest = b""
        while data := self.connection.recv(_CHUNK_BYTES):
            data = rest + data
            whole = len(data) - len(data) % _WORD_BYTES
            rest = data[whole:]
            yield memoryview(data)[:whole].cast("q").tolist()
        raise Ended


def element_type(name: str) -> DataType:
    """Return the type that the headers call `name`."""
    try:
        return as_dtype(name)
    except Error:
        raise Error(f"elements of type {name} are unsupported. Use another type.") from None


def number_bytes(value: Any, dtype: DataType) -> bytes:
    """Return a number, or a tuple of them, as variables of this type hold it."""
    if isinstance(value, tuple):
        return b"".join(number_bytes(each, dtype) for each in value)
    if type(value) is int and dtype.is_int():
        return (value % (1 << 8 * dtype.itemsize)).to_bytes(dtype.itemsize, "little")
    float(value)  # a value that a timing-only run does not have refuses, and says why
    return bytes(dtype.scalar(value).tobytes())


@functools.lru_cache(maxsize=256)
def _number(bits: int, dtype: DataType) -> Any:
    return np.array([bits]).view(dtype.numpy)[0]


def _raise(error: Error) -> None:
    raise error
