"""Stops a kernel that spins in Python without issuing anything, which no counter would see."""

from __future__ import annotations

import contextlib
import ctypes
import threading
import time
from collections.abc import Iterator

from ..errors import Error
from .session import Session

_SECONDS_PER_INSTRUCTION = 1e-5
LEAST_SECONDS = 5.0


class _SpinningError(Error):
    """Another thread can raise only a class, so this one has a default message."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the kernel has run for as long as max_instructions would take without issuing "
            "any. If a loop never ends, mend it; otherwise raise max_instructions."
        )


def allowance_seconds(max_instructions: int) -> float:
    """Return how long a kernel may compute without issuing anything."""
    return max(max_instructions * _SECONDS_PER_INSTRUCTION, LEAST_SECONDS)


@contextlib.contextmanager
def watching(session: Session) -> Iterator[None]:
    """Raise an `Error` in this thread if the session stops making progress.

    The allowance is processor time, so a kernel paused in a debugger is left alone.
    """
    allowance = allowance_seconds(session.max_instructions)
    thread, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        seen, since = session.instructions, time.process_time()
        while not done.wait(allowance / 8):
            if session.instructions != seen:
                seen, since = session.instructions, time.process_time()
            elif time.process_time() - since > allowance:
                error = ctypes.py_object(_SpinningError)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
