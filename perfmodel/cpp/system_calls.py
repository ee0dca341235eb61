"""Calls on the core's own registers, which the model lacks. They warn, and the kernel goes on."""

from __future__ import annotations

from .replay import Replay, adapter


@adapter
def clock(replay: Replay) -> None:
    """Kernels read the clock to print how long they took, and that is no reason to stop them."""
    replay.core.report(
        "doubtful",
        "GetSystemCycle gives 0 in the model, since a kernel runs before it is timed.",
        "take times from the result: it has them by source line, and in its trace.",
    )


@adapter
def overflow_mode(replay: Replay, gives_infinity: bool) -> None:
    if not gives_infinity:
        replay.core.report(
            "doubtful",
            "the model ignores SetOverflow(0): a float that overflows after it is still infinite.",
            "clamp the result yourself, if any can overflow.",
        )
