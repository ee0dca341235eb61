"""Kernels as lists of steps, and a reference for what hardware may do with them.

Nothing here comes from perfmodel: there are no clocks, only pipes, flags and a random scheduler.
A memory is a list of cells, each of which stands for one 32-byte block.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

PIPES = ("MTE2", "V", "MTE3")
QUEUE_PIPES = {"in": ("MTE2", "V"), "out": ("V", "MTE3")}
UB_CELLS = 8
QUEUE_BUFFERS = 2
HANG = "hang"
_VECTOR_WORK = ("load", "store", "accumulate", "add", "get", "adds")
CUBE_PIPE_OF = {"feed": "MTE1", "mmad": "M", "fixpipe": "FIX", "to_ub": "FIX"}
_MOVING_DATA = {*_VECTOR_WORK, *CUBE_PIPE_OF}


class Step(NamedTuple):
    """One call of a kernel.

    Data: ``load ub gm``, ``store gm ub``, ``accumulate gm ub``, ``add ub ub ub``, and on the
    scalar unit ``get ub`` into a register, which ``adds ub ub`` then uses.
    Synchronisation: ``set`` and ``wait`` with two pipes and an id, ``barrier`` with a pipe or
    ``ALL``, ``sync_all``, and ``alloc``, ``enque``, ``deque`` and ``free`` with a queue.
    """

    call: str
    args: tuple = ()

    @property
    def moves_data(self):
        return self.call in _MOVING_DATA


def steps(text):
    """Parse ``load 0 1; flag MTE2 V 0``. A flag is a set and its wait."""
    parsed = []
    for line in text.split(";"):
        call, *words = line.split()
        args = tuple(int(word) if word.isdigit() else word for word in words)
        parsed += [Step(each, args) for each in (("set", "wait") if call == "flag" else (call,))]
    return parsed


@dataclass(eq=False)
class _Work:
    """An instruction that has started. It reads at one moment, and writes at a later one."""

    step: Step
    register: int = 0
    value: int | None = None


class Core:
    pipes = PIPES

    def __init__(self, steps, gm, vector_in_order, junk):
        self.program = deque(_with_flags_for_queues(steps))
        self.gm, self.ub = gm, [junk] * UB_CELLS
        self.in_order = vector_in_order
        self.queued = {pipe: deque() for pipe in self.pipes}
        self.running = {pipe: [] for pipe in self.pipes}
        self.flags = Counter()
        self.register = 0

    @property
    def is_idle(self):
        return not any(self.queued.values()) and not any(self.running.values())

    @property
    def is_at_sync_all(self):
        return bool(self.program) and self.program[0].call == "sync_all" and self.is_idle

    def moves(self):
        """Return each access to memory that may happen next, with its pipe."""
        moves = [
            (pipe, work)
            for pipe in self.pipes
            for work in self.running[pipe]
            if work.step.moves_data
        ]
        return [*moves, ("S", None)] if self.program and self.program[0].call == "get" else moves

    def move(self, pipe, work):
        if pipe == "S":
            self.register = self.ub[self.program.popleft().args[0]]
            return
        call, (target, *sources) = work.step
        if work.value is None:
            memory = self.gm if call == "load" else self.ub
            work.value = sum(memory[cell] for cell in sources) + (call == "adds") * work.register
            return
        if call == "accumulate":
            self.gm[target] += work.value
        else:
            (self.gm if call == "store" else self.ub)[target] = work.value
        self.running[pipe].remove(work)

    def proceed(self):
        progress = False
        while self.program and self._may_issue(self.program[0]):
            self._issue()
            progress = True
        for pipe, running in self.running.items():
            while self.queued[pipe] and self.may_start(pipe, self.queued[pipe][0].step):
                self._start(pipe)
                progress = True
            while running and running[0].step.call == "set":  # so all before it has finished
                self.flags[self.flag_of(running.pop(0).step)] += 1
                progress = True
        return progress

    def _may_issue(self, step):
        if step.call == "wait" and step.args[1] == "S":
            return self.flags[self.flag_of(step)] > 0
        if step == ("barrier", ("ALL",)):
            return self.is_idle
        return step.call not in ("sync_all", "get")

    def _issue(self):
        step = self.program.popleft()
        pipe = self.pipe_of(step)
        if pipe in self.pipes:
            self.queued[pipe].append(_Work(step, self.register))
        elif step.call in ("set", "wait"):
            self.flags[self.flag_of(step)] += 1 if step.call == "set" else -1

    def may_start(self, pipe, step):
        if step.call == "wait":
            return self.flags[self.flag_of(step)] > 0
        must_drain = step.call == "barrier" or (pipe == "V" and self.in_order)
        return not (must_drain and self.running[pipe])

    def _start(self, pipe):
        work = self.queued[pipe].popleft()
        if work.step.call == "wait":
            self.flags[self.flag_of(work.step)] -= 1
        elif work.step.call != "barrier":
            self.running[pipe].append(work)

    def flag_of(self, step):
        return step.args

    def pipe_of(self, step):
        if step.call in ("set", "barrier", "wait"):
            return step.args[step.call == "wait"]
        return {"load": "MTE2", "add": "V", "adds": "V"}.get(step.call, "MTE3")


def _with_flags_for_queues(steps):
    """Replace queue calls by the flags that the vendor's documentation says they stand for."""
    calls = Counter()
    for step in steps:
        if step.call not in ("alloc", "enque", "deque", "free"):
            yield step
            continue
        [queue] = step.args
        producer, consumer = QUEUE_PIPES[queue]
        name = queue, calls[step] % QUEUE_BUFFERS
        calls[step] += 1
        if step.call in ("enque", "deque"):
            yield Step("set" if step.call == "enque" else "wait", (producer, consumer, name))
        elif step.call == "free":
            yield Step("set", (consumer, producer, name))
        elif calls[step] > QUEUE_BUFFERS:
            yield Step("wait", (consumer, producer, name))


def run_in_random_order(programs, gm, random, vector_in_order):
    """Return the final GM of one legal execution, or `HANG`."""
    gm = list(gm)
    cores = [Core(steps, gm, vector_in_order, random.randrange(1 << 20)) for steps in programs]
    return run_cores(cores, gm, random)


def run_cores(cores, gm, random):
    # Lasting priorities, for each pipe and each instruction, reach the rare orders far sooner than
    # a fair choice at every step would.
    priorities = defaultdict(random.random)
    while True:
        # All but accesses to memory is done at once: that only ever allows more orders of those.
        while sum(core.proceed() for core in cores):
            pass
        moves = [(core, *move) for core in cores for move in core.moves()]
        if moves:
            core, pipe, work = max(moves, key=lambda move: priorities[move[:2]] + priorities[move])
            core.move(pipe, work)
            priorities[core, pipe, work] = random.random()
        elif all(core.is_at_sync_all for core in cores):
            for core in cores:
                core.program.popleft()
        else:
            return HANG if any(core.program or not core.is_idle for core in cores) else tuple(gm)
