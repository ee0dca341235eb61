"""Running a call that must not draw even a warning."""

import numpy as np
from workbench import launch, load, store


def compute(call, output, *inputs, **settings):
    """The same as `workbench.compute`, but any finding fails the test."""

    def body(*tensors):
        local = [load(tensor) for tensor in tensors]
        call(*local)
        store(tensors[0], local[0])

    output = np.array(output)
    assert launch(body, output, *inputs, **settings).findings == []
    return output
