"""The flags that pyasc's compiler inserts under `insert_sync`.

It makes a queue of one buffer of each automatic tensor that is loaded or stored. A write to it is
followed by `enque`, and the next use preceded by `deque`; it is freed where its scope ends, and
allocated where it is made. The compiler sees the whole kernel, and we learn as the kernel runs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...hardware.kinds import PROGRAM
from ...isa.instructions import Work
from ...isa.regions import Buffer
from ...record.ordering import Signal
from ...record.recorder import Recorder
from .flags import hold


@dataclass(slots=True)
class _Handover:
    """What has been done with a buffer."""

    written: Signal | None = None
    writer: int = PROGRAM
    is_taken: bool = False
    """Whether another pipe has waited for the last write."""
    loader: int | None = None
    storer: int | None = None


class InsertedSync:
    def __init__(self, core: Recorder, issue_work: Callable[..., None]) -> None:
        self._core = core
        self._issue_work = issue_work
        self._vector = core.kind.pipe_with("vector") or PROGRAM  # a cube core has none
        self._buffers: dict[Buffer, _Handover] = {}
        self.tensors: dict[object, Buffer] = {}
        """The buffer of each place in the kernel that makes an automatic tensor."""
        self.is_paused = False
        """While a library call that has its own flags is copying."""

    def watch(self, buffer: Buffer) -> None:
        self._buffers[buffer] = _Handover()

    def renew(self, buffer: Buffer) -> None:
        """Free a buffer and allocate it again, as its tensor is made anew."""
        handover, vector = self._buffers[buffer], self._vector
        for consumer, producer in ((vector, handover.loader), (handover.storer, vector)):
            if consumer is not None and producer is not None:
                self._core.queue_calls += 2
                self._pass(consumer, producer, Signal(f"a free buffer of {buffer.name}", "buffer"))
        handover.written = None

    def issue_work(self, work: Work, operands: tuple[Any, ...], call: Any = None) -> None:
        """Issue an instruction, between the waits that it needs and the flags that it sets."""
        if call or self.is_paused:  # one that was held back has had both
            self._issue_work(work, operands, call)
            return
        core, pipe = self._core, work.pipe
        if pipe == PROGRAM and (work.reads or work.writes):
            core.flag_calls += 4  # to the scalar unit and back, whatever the access touches
            self._pass(self._vector, PROGRAM, Signal("flag V_S", "data"))
        regions = work.reads + work.writes
        is_copy = pipe != PROGRAM and any(each.buffer.memory.is_global for each in regions)
        for region in regions:
            if handover := self._buffers.get(region.buffer):
                if handover.written and handover.writer != pipe:
                    core.queue_calls += 0 if handover.is_taken else 2
                    handover.is_taken = True
                    hold(core, pipe, handover.written)
                if is_copy:
                    self._note_copy(region.buffer, pipe, is_load=region in work.writes)
        self._issue_work(work, operands)
        for region in work.writes:
            if pipe != PROGRAM and (handover := self._buffers.get(region.buffer)):
                handover.written = Signal(f"data in {region.buffer.name}", "data")
                handover.writer, handover.is_taken = pipe, False
                core.ordering.signal(pipe, handover.written)

    def _pass(self, source: int, target: int, signal: Signal) -> None:
        self._core.ordering.signal(source, signal)
        hold(self._core, target, signal)

    def _note_copy(self, buffer: Buffer, pipe: int, is_load: bool) -> None:
        handover = self._buffers[buffer]
        if is_load:
            handover.loader = pipe
        else:
            handover.storer = pipe
        if None not in (handover.loader, handover.storer) and buffer in self.tensors.values():
            self._core.report(
                "doubtful",
                f"{buffer.name} is both loaded and stored. The model orders that, but pyasc makes "
                "it an output queue, and puts no flag after the load.",
                "store from a second LocalTensorAuto.",
                buffer=buffer.describe(),
            )

    def state(self) -> object:
        return [
            (each.written is None, each.writer, each.is_taken, each.loader, each.storer)
            for each in self._buffers.values()
        ]
