"""The calls of the headers that have no function of the same form in `asc`."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable
from typing import Any, NoReturn

from .. import asc
from ..errors import Error
from ..findings import Site, describe_site, source_text
from .replay import Replay, Returned, adapter, unsupported

_FIRST_ARGUMENT = re.compile(r"InitBuf(?:fer|Pool)\s*(?:<[^(]*>)?\(\s*(?:this->)?([\w.]+)")
_ASSIGNED = re.compile(r"(\w+)\s*=[^=]|LocalTensor<[^(]*>\s+(\w+)\s*[({]")

_CRASHES = {
    signal.SIGFPE: ("divided an integer by zero", "Check the divisors, and the tiling's fields"),
    signal.SIGSEGV: (
        "used an invalid pointer, or ran out of stack",
        "Look for a null pointer, an index beyond one of its own arrays, or endless recursion",
    ),
    signal.SIGABRT: ("aborted", "Look for a failed assertion or an uncaught exception"),
}


def crash(who: str, number: int) -> Error:
    """Describe the signal that a child has caught."""
    caught = signal.Signals(number)
    other = "crashed", "Look for a function that ends without returning its value"
    cause, fix = _CRASHES.get(caught, other)
    return Error(f"{who} {cause} ({caught.name}). {fix}, at or after the last known line:")


@adapter
def returned(replay: Replay) -> NoReturn:
    raise Returned


@adapter
def crashed(replay: Replay, number: int) -> NoReturn:
    raise crash(f"on core {replay.core.index} the kernel", number)


@adapter
def spinning(replay: Replay) -> NoReturn:
    raise Error(
        f"on core {replay.core.index} the kernel has run for as long as max_instructions would "
        "take without issuing any. If a loop never ends, mend it; otherwise raise "
        "max_instructions. It is after the last known line:"
    )


@adapter
def refuse(replay: Replay, what: str) -> NoReturn:
    raise unsupported(what)


@adapter
def assertion_failed(replay: Replay, condition: str) -> NoReturn:
    raise Error(f"an assertion failed on core {replay.core.index}. Mend what made it false:")


@adapter
def printed(replay: Replay, text: bytes) -> None:
    asc.printf("%s", text.decode(errors="replace"))


def name_at(site: Site, pattern: re.Pattern[str]) -> str:
    """Return what a line calls the thing that it makes. A call may have begun further up."""
    for line in range(site[1], site[1] - 3, -1):
        text = source_text((site[0], line))
        if line < site[1] and text.endswith((";", "{", "}")):
            break
        if match := pattern.search(text):
            return match[match.lastindex or 0]
    return f"buffer at {describe_site(site)}"


@adapter
def new_queue(replay: Replay, src: asc.TPosition, dst: asc.TPosition, depth: int) -> asc.TQueBind:
    return asc.TQueBind(src, dst, depth, name=name_at(replay.core.where(), _FIRST_ARGUMENT))


@adapter
def new_buffer(replay: Replay, position: asc.TPosition) -> asc.TBuf:
    return asc.TBuf(position, name=name_at(replay.core.where(), _FIRST_ARGUMENT))


@adapter
def new_pool(replay: Replay, position: asc.TPosition, most_buffers: int) -> asc.TBufPool:
    name = name_at(replay.core.where(), _FIRST_ARGUMENT)
    return asc.TBufPool(position, most_buffers, name=name)


def _named(replay: Replay, make: Callable[[], asc.LocalTensor]) -> asc.LocalTensor:
    """Make a tensor at an address, and give any new buffer the name that the C++ line does."""
    buffers = replay.core.spaces.buffers
    known, tensor = len(buffers), make()
    for buffer in buffers[known:]:
        buffer.name = name_at(replay.core.where(), _ASSIGNED)
    return tensor


@adapter
def tensor_at(replay: Replay, *arguments: Any) -> asc.LocalTensor:
    return _named(replay, lambda: asc.LocalTensor(*arguments))


@adapter
def allocated(replay: Replay, allocator: asc.LocalMemAllocator, *arguments: Any) -> asc.LocalTensor:
    return _named(replay, lambda: allocator.alloc(*arguments))


@adapter
def get_value(replay: Replay, tensor: asc.LocalTensor | asc.GlobalTensor, index: int) -> Any:
    return tensor.get_value(index)


@adapter
def set_value(
    replay: Replay, tensor: asc.LocalTensor | asc.GlobalTensor, index: int, value: Any
) -> None:
    tensor.set_value(index, value)


@adapter
def size(replay: Replay, tensor: asc.LocalTensor) -> int:
    return tensor.get_size()


def _event_between(source: asc.PipeID, target: asc.PipeID) -> asc.HardEvent:
    name = f"{source.name}_{target.name}".replace("PIPE_", "")
    if name not in asc.HardEvent.__members__:
        raise Error(f"there is no flag from {source.name} to {target.name}. Use a PipeBarrier.")
    return asc.HardEvent[name]


@adapter
def set_flag_between(replay: Replay, source: asc.PipeID, target: asc.PipeID, number: int) -> None:
    asc.set_flag(_event_between(source, target), number)


@adapter
def wait_flag_between(replay: Replay, source: asc.PipeID, target: asc.PipeID, number: int) -> None:
    asc.wait_flag(_event_between(source, target), number)
