"""What a call in UB gives, together with what is found wrong with it."""

from typing import NamedTuple

import numpy as np
from workbench import A5, global_tensor, load, store

import perfmodel
from perfmodel import asc


class Outcome(NamedTuple):
    values: list
    result: perfmodel.Result

    @property
    def findings(self):
        return self.result.findings

    @property
    def kinds(self):
        return sorted({finding.kind for finding in self.findings})


def outcome(call, output, *inputs, hw=A5, emulate=False, **settings):
    """Bring every array into UB, and run ``call(output, *inputs)`` there whatever its mistakes."""

    @asc.jit(emulate=emulate)
    def kernel(a, b=None, c=None, d=None):
        tensors = [global_tensor(each) for each in (a, b, c, d) if each is not None]
        local = [load(tensor) for tensor in tensors]
        call(*local)
        store(tensors[0], local[0])

    output = np.array(output)
    with perfmodel.device(hw, check="warn", **settings):
        result = kernel[1](output, *inputs)
    return Outcome(output.tolist(), result)
