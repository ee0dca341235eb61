"""A small mixed kernel whose flags can be left out: tiles of a product, squared on vector cores."""

import numpy as np
from workbench import A2, global_tensor

import perfmodel
from perfmodel import asc
from perfmodel.asc.runtime.config import KernelType

SIDE = 16
TILE = SIDE * SIDE
READY, FREE = 8, 9
Pipe, Position = asc.PipeID, asc.TPosition


def launch_mixed(body, *arrays, blocks=1, hw=A2, kernel_type="MIX_AIC_1_2", **settings):
    @asc.jit(kernel_type=KernelType[kernel_type])
    def kernel(a=None, b=None, c=None, d=None):
        body(*(global_tensor(each) for each in (a, b, c, d) if each is not None))

    with perfmodel.device(hw, **settings):
        return kernel[blocks](*arrays)


def findings_of_mixed(body, *arrays, **settings):
    try:
        return launch_mixed(body, *arrays, check="warn", **settings).findings
    except perfmodel.HazardError as error:
        return error.findings


class Squares:
    """`by` is how tiles are handed over: through one slot of GM, or straight to UB."""

    def __init__(self, tiles=3, by="gm", without=()):
        self.tiles, self.by, self.without = tiles, by, without

    def arrays(self, blocks):
        generator = np.random.default_rng(0)
        a = generator.integers(-3, 4, (blocks * self.tiles * SIDE, SIDE)).astype(np.float16)
        b = generator.integers(-3, 4, (SIDE, SIDE)).astype(np.float16)
        return a, b, np.zeros(a.shape, np.float32), np.zeros(blocks * TILE, np.float32)

    def flag(self, name):
        if name not in self.without:
            asc.set_flag(asc.HardEvent[name], 0)
            asc.wait_flag(asc.HardEvent[name], 0)

    def set(self, name, number, pipe):
        if name not in self.without:
            asc.cross_core_set_flag(number, 2, pipe)

    def wait(self, name, number):
        if name not in self.without:
            asc.cross_core_wait_flag(number, 2)

    def __call__(self, a, b, y, slots):
        share = asc.LocalTensor(asc.float32, Position.VECIN, 0, TILE)
        if asc.ascend_is_aic():
            self.on_cube(a, b, slots, share)
        else:
            self.on_vector(y, slots, share)

    def on_cube(self, a, b, slots, share):
        block = asc.get_block_idx()
        for tile in asc.range(self.tiles):
            sums = multiplied(a[(block * self.tiles + tile) * TILE :], b, self.flag)
            if tile > 0:
                self.wait("free", FREE)
            if self.by == "gm":
                asc.fixpipe(slots[block * TILE :], sums, asc.FixpipeParamsV220(*[SIDE] * 4))
            else:
                to_ub(share, sums, dual_dst_ctl=1)
            self.set("ready", READY, Pipe.PIPE_FIX)
            self.flag("FIX_M")
        self.wait("free", FREE)

    def on_vector(self, y, slots, share):
        count = TILE // asc.get_task_ratio()
        block, offset = asc.get_block_idx() // asc.get_task_ratio(), asc.get_sub_block_idx() * count
        squares = asc.LocalTensor(asc.float32, Position.VECOUT, 4 * TILE, TILE)
        for tile in asc.range(self.tiles):
            self.wait("ready", READY)
            if self.by == "gm":
                asc.data_copy(share, slots[block * TILE + offset :], count)
                self.set("free", FREE, Pipe.PIPE_MTE2)
                self.flag("MTE2_V")
            asc.mul(squares, share, share, count)
            if self.by == "gm":
                self.flag("V_MTE2")
            else:
                self.set("free", FREE, Pipe.PIPE_V)
            self.flag("V_MTE3")
            asc.data_copy(y[(block * self.tiles + tile) * TILE + offset :], squares, count)
            self.flag("MTE3_V")


def to_ub(target, sums, stride=SIDE, **settings):
    params = asc.FixpipeParamsArch3510(SIDE, SIDE, SIDE, stride, **settings)
    asc.fixpipe(target, sums, params, asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True))


def multiplied(a, b, flag):
    """Return one fractal of `a`, in GM or L1, times one of `b` transposed."""
    in_l1 = [asc.LocalTensor(asc.float16, Position.A1, 2 * TILE * n, TILE) for n in range(2)]
    left, right = (asc.LocalTensor(asc.float16, x, 0, TILE) for x in (Position.A2, Position.B2))
    sums = asc.LocalTensor(asc.float32, Position.CO1, 0, TILE)
    for number, source in enumerate((a, b)):
        if isinstance(source, asc.GlobalTensor):
            asc.data_copy(in_l1[number], source, TILE)
        else:
            in_l1[number] = source
    flag("MTE2_MTE1")
    for target, source in zip((left, right), in_l1, strict=True):
        asc.load_data(target, source, asc.LoadData2DParams(0, 1, 1))
    flag("MTE1_MTE2")
    flag("MTE1_M")
    asc.mmad(sums, left, right, asc.MmadParams(SIDE, SIDE, SIDE))
    flag("M_MTE1")
    flag("M_FIX")
    return sums


def squares_of(a, b):
    return (a.astype(np.float32) @ b.astype(np.float32).T) ** 2


def run_squares(blocks=2, hw=A2, tiles=3, by="gm", **settings):
    kernel = Squares(tiles, by)
    return launch_mixed(kernel, *kernel.arrays(blocks), blocks=blocks, hw=hw, **settings)
