"""The interpreter for one block of a cube core, which comes first, and its two vector cores.

A cell stands for a fractal. The further steps, with what they write first, are ``feed l0 l1``,
``mmad sums left right adds unit_flag``, ``fixpipe gm sums unit_flag``, ``to_ub ub sums core``, and
between the two kinds of core ``tell pipe id`` and ``hear pipe id``. A cube core loads to L1.
"""

from collections import Counter

from interpreter import CUBE_PIPE_OF, Core, Step, run_cores

CELLS = 10
KEEP, FLIP = 2, 3


class _BlockCore(Core):
    pipes = ("MTE2", "V", "MTE3", "MTE1", "M", "FIX")

    def __init__(self, steps, gm, junk, flags, block):
        super().__init__(steps, gm, True, junk)
        self.ub, self.flags, self.block = [junk] * CELLS, flags, block
        self.full = set()
        """The cells of L0C whose unit flag is set."""

    def flag_of(self, step):
        return step.args[2]

    def pipe_of(self, step):
        return CUBE_PIPE_OF.get(step.call) or super().pipe_of(step)

    def may_start(self, pipe, step):
        if step.call not in CUBE_PIPE_OF:
            return super().may_start(pipe, step)
        earlier = [work for work in self.running[pipe] if work.step.moves_data]
        if step.call == "feed":
            return not earlier
        if step.call == "mmad":  # of one fractal, so it may overtake the one before
            sums, *_, flag = step.args
            is_filling = any(x.step.args[0] == sums and x.step.args[-1] == FLIP for x in earlier)
            is_held = flag and (sums in self.full or is_filling)
            return not is_held and len(earlier) < 2
        if step.call == "fixpipe" and step.args[2]:
            return step.args[1] in self.full and all(x.value is not None for x in earlier)
        return super().may_start(pipe, step)

    def move(self, pipe, work):
        call, (target, source, *more) = work.step
        if call not in CUBE_PIPE_OF:
            super().move(pipe, work)
        elif work.value is None:
            work.value = self.ub[source]
            if call == "mmad":
                work.value = work.value * self.ub[more[0]] + more[1] * self.ub[target]
            elif call == "fixpipe" and more[0] == FLIP:
                self.full.discard(source)
        else:
            core = self.block[1 + more[0]] if call == "to_ub" else self
            (self.gm if call == "fixpipe" else core.ub)[target] = work.value
            if call == "mmad" and more[-1] == FLIP:
                self.full.add(target)
            self.running[pipe].remove(work)


def _with_shared_flags(program, core, waits_hold_program):
    """Give every flag a name of its own in the block. The cube core has one for each partner."""
    for call, args in program:
        if call in ("set", "wait"):
            yield Step(call, (*args[:2], (core, *args)))
        elif call in ("tell", "hear"):
            pipe, number = args
            for other in (0,) if core else (1, 2):
                if call == "tell":
                    yield Step("set", (pipe, None, (core, other, number)))
                else:
                    held = "S" if waits_hold_program else pipe
                    yield Step("wait", (None, held, (other, core, number)))
        else:
            yield Step(call, args)


def run_block(programs, gm, random, waits_hold_program):
    """Return the final GM of one legal execution, or `HANG`."""
    gm, flags, block = list(gm), Counter(), []
    for core, program in enumerate(programs):
        named = _with_shared_flags(program, core, waits_hold_program)
        block.append(_BlockCore(named, gm, random.randrange(1 << 20), flags, block))
    return run_cores(block, gm, random)
