"""A whole program, whose own main allocates, launches and checks."""

from __future__ import annotations

import contextlib
import functools
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..asc.kernel_types import on_cores_of
from ..errors import Error, whole_number
from ..isa import dtypes
from ..isa.access import POISON
from ..isa.dtypes import Array
from ..isa.specs import TensorSpec
from ..launch.engines import simulate
from ..launch.job import Job
from ..launch.layout import Argument, Layout
from ..launch.result import Result, is_faulty
from ..launch.sequence import SURROUNDINGS, Timetable
from ..operators.declare import Target
from ..operators.inputs import require_memory
from . import outline, windows
from .adapters import name_at
from .build import build_program
from .child import in_cpp_words
from .harness import entry_named
from .host_side import PlatformHost
from .kernel import start_core
from .kernel_types import declared_type
from .replay import Memories
from .source import PathLike, Source
from .spelling import reworded

_ALLOCATED = re.compile(r"aclrtMalloc\s*\([^,]*&\s*\(?([\w.]+)")
_COPY_KINDS = ("HOST_TO_HOST", "HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE")


class ProgramRun(Timetable):
    """The launches of a program, as those of a sequence, and how the program ended."""

    status: int = 0
    """What its main returned."""
    output: str = ""
    """What its host code printed."""

    @property
    def passed(self) -> bool:
        """Whether main returned 0, and no launch has a hazard."""
        return self.status == 0 and not any(map(is_faulty, self.results))


def run(
    path: PathLike,
    *arguments: str,
    defines: Mapping[str, Any] | None = None,
    include: Iterable[PathLike] = (),
    link: Iterable[PathLike] = (),
    cwd: PathLike | None = None,
    **settings: Any,
) -> ProgramRun:
    """Run a program such as ``add.asc``, and simulate each kernel that it launches.

    `arguments` are those of its command line, and `cwd` is the folder that it runs in. `link`
    names its other files, if it has several. `defines` and `include` are as for `load`, and
    `settings` are those of a run, such as `hw` and `check`.
    """
    source = Source.of(path, defines, include).linking(link)
    if cwd is not None and not Path(cwd).is_dir():
        raise Error(f"there is no folder {cwd} to run in. Check the path.")
    launches = ProgramRun({**SURROUNDINGS.get().settings, **settings})
    if launches.options.timing_only:
        raise Error(
            "a whole program reads its kernels' results. Drop timing_only, or use cpp.load."
        )
    executable, text = build_program(source, launches.options.chip)
    with tempfile.TemporaryFile() as output:
        host = _Program(executable, list(map(str, arguments)), cwd, output, launches, text)
        with contextlib.closing(host):
            host.converse()
        output.seek(0)
        launches.status = host.process.returncode
        launches.output = output.read().decode(errors="replace")
    return launches


class _Allocation(NamedTuple):
    name: str
    data: Array


class _Program(PlatformHost):
    """The other end of `acl/acl.h`, and of the launches."""

    def __init__(
        self,
        executable: Path,
        arguments: Sequence[str],
        cwd: PathLike | None,
        output: IO[bytes],
        launches: ProgramRun,
        text: str,
    ) -> None:
        super().__init__(executable, arguments, cwd, output, launches.options.max_instructions)
        chip = launches.options.chip
        self.target = Target(chip.core.count, chip.core.ub_bytes, chip)
        self._launches, self._text = launches, text
        entries = sorted(outline.entries(text), key=lambda each: each.end)  # definitions last
        self._entries = {each.name: each for each in entries}
        self._allocations: dict[int, _Allocation] = {}
        self._latest_window = 0
        self._blank: set[int] = set()
        """The allocations that nothing has written to. One that is partly written is not here."""

    def on_allocate(self, size: int) -> int:
        # Round robin, so that a pointer to freed memory leads nowhere for as long as can be.
        order = [*range(self._latest_window + 1, windows.COUNT), *range(1, windows.COUNT)]
        window = self._latest_window = next((x for x in order if x not in self._allocations), 0)
        if not window:
            raise Error(f"a program can hold {windows.COUNT - 1} allocations at once. Free some.")
        require_memory(size)
        assert self.site is not None
        name = name_at(self.site, _ALLOCATED)
        self._allocations[window] = _Allocation(name, np.full(size, POISON, np.uint8))
        self._blank.add(window)
        return windows.origin(window)

    def on_free(self, pointer: int) -> None:
        if pointer:
            self._bytes_at(pointer, 0)
            del self._allocations[windows.window_of(pointer)]

    def _bytes_at(self, pointer: int, size: int) -> Array:
        window = windows.window_of(pointer)
        if window not in self._allocations:
            raise Error(
                "this pointer is not from aclrtMalloc, or has been freed. Check its origin."
            )
        (name, data), start = self._allocations[window], pointer - windows.origin(window)
        if not 0 <= start <= len(data) - size:
            raise Error(
                f"the host reaches byte {start + size - 1} of {name}, which has {len(data)} bytes. "
                "Allocate more, or copy less."
            )
        return data[start : start + size]

    def _to_write(self, pointer: int, size: int) -> Array:
        self._blank.discard(windows.window_of(pointer))
        return self._bytes_at(pointer, size)

    def on_check_copy(self, target: int, capacity: int, source: int, size: int, kind: int) -> bool:
        if size > capacity:
            raise Error(f"aclrtMemcpy is to put {size} bytes in {capacity}. Mend the sizes.")
        on_chip = [0 <= windows.window_of(each) < windows.COUNT for each in (source, target)]
        if (true_kind := 2 * on_chip[0] + on_chip[1]) != kind and size:
            raise Error(
                f"by its pointers, this copy is ACL_MEMCPY_{_COPY_KINDS[true_kind]}. Say so."
            )
        return True

    def on_write(self, pointer: int, data: bytes) -> None:
        self._to_write(pointer, len(data))[:] = np.frombuffer(data, np.uint8)

    def on_read(self, pointer: int, size: int) -> bytes:
        return self._bytes_at(pointer, size).tobytes()

    def on_move(self, target: int, source: int, size: int) -> None:
        self._to_write(target, size)[:] = self._bytes_at(source, size)

    def on_fill(self, pointer: int, value: int, size: int) -> None:
        self._to_write(pointer, size)[:] = value

    def on_launch(self, name: str, blocks: int, *pointers: int) -> None:
        name = entry_named(name)
        if name not in self._entries:
            raise Error("this launches a function that is not __global__. Declare it so.")
        options, device = self._launches.options, self._launches.device
        whole_number(f"the number of blocks of {name}", blocks)
        named = zip(pointers, self._entries[name].parameters, strict=False)
        parameters = {windows.window_of(pointer): each.name for pointer, each in reversed([*named])}
        # Every allocation, since a kernel may also find pointers in a struct or in GM.
        arguments: dict[str, Argument] = {}
        for window, (variable, data) in self._allocations.items():
            label = parameters.get(window, variable)
            label += f" ({window})" * (label in arguments)
            arguments[label] = Argument(label, TensorSpec(data.shape, dtypes.uint8), "", data)
        layout = Layout(list(arguments.values()), device.gm, options)
        buffers = dict(zip(self._allocations, layout.buffers, strict=True))
        for window, buffer in buffers.items():
            buffer.blank = window in self._blank
        memories = Memories(buffers, {})
        run_block = functools.partial(self.run_block, memories)
        job = Job(
            name,
            run_block,
            start_core,
            blocks,
            layout.buffers,
            "vector",
            inputs=layout.inputs(),
            running=in_cpp_words,
            reworded=reworded,
        )
        job = on_cores_of(declared_type(self._text, self._entries[name]), job)
        with self.in_a_launch():
            simulation = simulate(job, options, device)
        written = simulation.program.buffers_written()
        self._blank -= {window for window, buffer in buffers.items() if buffer in written}
        outputs = layout.outputs(written)
        self._launches.results.append(Result(simulation, [np.copy(each) for each in outputs]))
