"""The host process of a built program, which forks a process for each block."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn

from ..asc.core import current
from ..errors import Error, HazardError
from ..findings import Site, describe_site, source_text
from ..isa.roster import CUBE
from ..launch.options import Options
from ..record.watchdog import allowance_seconds
from .adapters import crash
from .replay import Memories, Replay, unsupported
from .source import PathLike, is_users
from .spelling import reworded
from .wire import Conversation, Ended, Form

_REQUEST = struct.Struct("6q")
_HOST_PATIENCE = 3
"""Host code may take this much longer than a kernel between calls: it computes references."""
_SECONDS_TO_END = 1
"""A host that is waiting for us ends at once, and ends its blocks. Any other is killed."""


class Paused(Exception):
    """The host has said all that it has to, until it is asked for blocks."""


class Host(Conversation):
    """A running program. Its calls are the methods whose names begin with ``on_``."""

    def __init__(
        self,
        executable: Path,
        arguments: Sequence[str] = (),
        folder: PathLike | None = None,
        output: IO[bytes] | None = None,
        max_instructions: int = Options.max_instructions,
    ) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        self.site: Site | None = None
        self._max_instructions = max_instructions
        try:
            self.process = subprocess.Popen(
                [executable, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=os.environ | {"PERFMODEL_SOCKET": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        except OSError as error:
            ours.close()
            raise Error(
                f"cannot start {executable}: {error.strerror}. Set PERFMODEL_CACHE to a folder "
                "that is kept, and whose programs may run."
            ) from None
        finally:
            theirs.close()

    def callee(self, form: Form) -> Callable[..., Any]:
        if form.handle is None and hasattr(self, f"on_{form.name}"):
            method: Callable[..., Any] = getattr(self, f"on_{form.name}")
            return method
        raise Error(
            "host code, or the constructor of a global, makes a call that works only in a kernel, "
            "or follows a pointer into the chip's memory. Move it into the kernel, or copy the "
            "data with aclrtMemcpy."
        )

    def converse(self) -> bool:
        """Answer the host's calls. Return whether it has paused, and else it has ended."""
        try:
            self.follow(self)
        except Paused:
            return True
        except (Ended, ConnectionError):
            pass
        except HazardError:
            raise
        except Error as error:
            if not self.site or not is_users(self.site[0]):
                raise
            place = f"{describe_site(self.site)}: {source_text(self.site)}"
            raise type(error)(f"{error}\n  {place}") from None
        return False

    def run_block(self, memories: Memories) -> None:
        """Run the block that is being recorded."""
        core = current()
        tick = _tick(allowance_seconds(core.session.max_instructions))
        seat, count = core.seat, core.session.block_count
        request = _REQUEST.pack(seat.block, count, seat.place, seat.ratio, seat.kind == CUBE, tick)
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self.connection, [request], [theirs.fileno()])
            Replay(ours, memories).run()

    @contextlib.contextmanager
    def in_a_launch(self) -> Iterator[None]:
        """Let the host go on when its launch is over. An error then names a line of its own."""
        self.site = None
        yield
        self.connection.sendall(_REQUEST.pack(-1, 0, 0, 0, 0, 0))

    def close(self) -> None:
        """Leave no process behind, whatever they are doing."""
        self.connection.close()
        try:
            self.process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def on_tick(self) -> int:
        return _tick(_HOST_PATIENCE * allowance_seconds(self._max_instructions))

    def on_spinning(self) -> NoReturn:
        raise Error(
            "the host code has computed for a long time without a call. If a loop never ends, "
            "mend it; otherwise raise max_instructions. It is after the last known line:"
        )

    def on_crashed(self, number: int) -> NoReturn:
        raise crash("the host code", number)

    def on_refuse(self, what: str) -> NoReturn:
        raise unsupported(what)

    def on_printed(self, text: bytes) -> None:
        print(text.decode(errors="replace"), end="")

    def on_assertion_failed(self, condition: str) -> NoReturn:
        raise Error("an assertion failed in the host code. Mend what made it false:")

    def on_no_addresses(self) -> NoReturn:
        raise Error(
            "a C++ kernel could not reserve addresses for its pointers, though they take no "
            "memory. Lift the limit with ulimit -v unlimited."
        )


def _tick(seconds: float) -> int:
    """A process is ended at the second tick that finds it where the first did."""
    return round(seconds / 2 * 1e6)


@contextlib.contextmanager
def in_cpp_words() -> Iterator[None]:
    """Reword the findings that end a launch."""
    try:
        yield
    except HazardError as error:
        raise HazardError([reworded(each) for each in error.findings]) from None
