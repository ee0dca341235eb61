"""Short ways to write and launch the small kernels that tests need."""

import copy

import numpy as np

import perfmodel
from perfmodel import asc

A2, A5 = "ascend910b1", "ascend950pr"


def launch(body, *arrays, cores=1, hw=A5, **settings):
    """Run `body` on each core with a GlobalTensor for each array: ``a``, ``b``, ``c``, ``d``."""

    @asc.jit
    def kernel(a=None, b=None, c=None, d=None):
        body(*(global_tensor(each) for each in (a, b, c, d) if each is not None))

    with perfmodel.device(hw, **settings):
        return kernel[cores](*arrays)


def findings_of(body, *arrays, **settings):
    """Return what the checker says of `body`, whether or not it could run to its end."""
    try:
        return launch(body, *arrays, check="warn", **settings).findings
    except perfmodel.HazardError as error:
        return error.findings


def kinds_of(body, *arrays, **settings):
    return sorted({finding.kind for finding in findings_of(body, *arrays, **settings)})


def compute(call, output, *inputs, **settings):
    """Bring every array into UB, run ``call(output, *inputs)`` there, and return the output."""

    def body(*tensors):
        local = [load(tensor) for tensor in tensors]
        call(*local)
        store(tensors[0], local[0])

    output = np.array(output)
    launch(body, output, *inputs, **settings)
    return output


def global_tensor(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def scratch(dtype, count, name="tile"):
    buffer = asc.TBuf(name=name)
    asc.get_tpipe_ptr().init_buffer(buffer, count * dtype.sizeof())
    return buffer.get(dtype)


def copy_exactly(dst, src, count):
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, count * src.dtype.sizeof()))


def load(tensor, count=None):
    """Return a copy in UB that has arrived."""
    count = tensor.get_size() if count is None else count
    local = scratch(tensor.dtype, count)
    copy_exactly(local, tensor, count)
    drain()
    return local


def store(tensor, local, count=None):
    """Copy out, once everything before has finished."""
    drain()
    copy_exactly(tensor, local, tensor.get_size() if count is None else count)


def flag(name, number=0):
    """Order two pipes, such as ``"MTE2_V"``."""
    asc.set_flag(asc.HardEvent[name], number)
    asc.wait_flag(asc.HardEvent[name], number)


def drain():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def ramp(count, dtype=np.float32):
    """Return 1, 2, 3 and so on."""
    return np.arange(1, count + 1).astype(dtype)


def zeros(count, dtype=np.float32):
    return np.zeros(count, dtype)


def instructions_of(block):
    """Return a recorded block's instructions, each with its own addresses in GM."""
    instructions = []
    for row, address in block:
        instruction = copy.copy(row.first)
        instruction.reads = tuple(row.moved(each, address) for each in row.first.reads)
        instruction.writes = tuple(row.moved(each, address) for each in row.first.writes)
        instructions.append(instruction)
    return instructions
