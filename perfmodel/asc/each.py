"""A loop over places in GM that follow no even stride."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from ..sample.calls import Call
from ..sample.loops import Predictor
from .core import current
from .tensors import GlobalTensor


def call_each(
    function: Callable[..., object],
    calls: Iterable[Sequence[Any]],
    *,
    reach: int,
    is_last: bool = False,
) -> None:
    """Call `function` with each tuple of arguments in turn.

    For the library's kernels, timing-only runs predict calls that differ only in the addresses of
    their `GlobalTensor`s. Those must be all of GM that a call touches; and a call may wait for
    nothing older than the `reach` calls before it, not even by way of another pipe. `is_last` says
    that the block issues no instruction after. If two tensors of a call lie in one argument of the
    kernel, every call is run.
    """
    core, calls = current(), list(calls)
    predictor = core.session.predictor
    if not isinstance(predictor, Predictor) or predictor.calls is None or any(map(_shares, calls)):
        for arguments in calls:
            function(*arguments)
        return
    predictor.calls.make(core, [_described(function, each) for each in calls], reach, is_last)


def _shares(arguments: Sequence[Any]) -> bool:
    """Whether two tensors lie in one buffer, so that an access could move with either."""
    buffers = [each.buffer for each in arguments if isinstance(each, GlobalTensor)]
    return len(set(buffers)) < len(buffers)


def _described(function: Callable[..., object], arguments: Sequence[Any]) -> Call:
    form = tuple(
        (each.buffer, each.dtype, each.caching) if isinstance(each, GlobalTensor) else each
        for each in arguments
    )
    origins = {each.buffer: each.address for each in arguments if isinstance(each, GlobalTensor)}
    return Call(partial(function, *arguments), (function.__code__, form), origins)
