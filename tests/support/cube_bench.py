"""A double-buffered matmul on the cube's basic calls, and a short way to launch small kernels."""

from dataclasses import dataclass

import numpy as np
from workbench import A2, drain, global_tensor

import perfmodel
from perfmodel import asc
from perfmodel.asc import TPosition
from perfmodel.asc.runtime.config import KernelType


def ceil_div(value, step):
    return (value + step - 1) // step


def up(value, step):
    return ceil_div(value, step) * step


def launch(body, *arrays, cores=1, hw=A2, **settings):
    """Run `body` on cube cores, with a GlobalTensor for each array."""

    def kernel(a=None, b=None, c=None, d=None, e=None):
        body(*(global_tensor(each) for each in (a, b, c, d, e) if each is not None))

    with perfmodel.device(hw, **settings):
        return asc.jit(kernel_type=KernelType.AIC_ONLY)(kernel)[cores](*arrays)


def findings_of(body, *arrays, **settings):
    try:
        return launch(body, *arrays, check="warn", **settings).findings
    except perfmodel.HazardError as error:
        return error.findings


@dataclass
class Matmul:
    """C = A B, in tiles that are dealt round robin. An L1 slot holds `steps` steps of K."""

    m: int
    n: int
    k: int
    hw: str = A2
    base: tuple[int, int, int] = (64, 64, 64)
    steps: int = 1
    turns_a: bool = False
    """Whether GM holds A as [k, m]."""
    turns_b: bool = False
    """Whether GM holds B as [n, k]."""
    unit_flag: bool = False
    left_out: str = ""
    """A kind of flag that is never set or waited for, or the barrier."""
    mode: asc.QuantModes = asc.QuantModes.NoQuant
    banks: bool = False
    """Whether each pair of slots lies in both banks of L1."""

    def run(self, a, b, c, bias=None, **settings):
        return launch(self, a, b, c, *([] if bias is None else [bias]), hw=self.hw, **settings)

    def set(self, event, number=0):
        if event != self.left_out:
            asc.set_flag(asc.HardEvent[event], number)

    def wait(self, event, number=0):
        if event != self.left_out:
            asc.wait_flag(asc.HardEvent[event], number)

    def __call__(self, a, b, c, bias=None):
        base_m, base_n, base_k = self.base
        dtype, chunk = a.dtype, base_k * self.steps
        sums = asc.float32 if dtype.is_float() else asc.int32
        size_a, size_b = (up(side, 32) * chunk for side in (base_m, base_n))
        apart = (1 << 18) if self.banks else (size_a + size_b) * dtype.itemsize
        self.a1 = [asc.LocalTensor(dtype, TPosition.A1, i * apart, size_a) for i in (0, 1)]
        self.b1 = [
            asc.LocalTensor(dtype, TPosition.B1, i * apart + size_a * dtype.itemsize, size_b)
            for i in (0, 1)
        ]
        half = (1 << 15) // dtype.itemsize
        self.a2 = [asc.LocalTensor(dtype, TPosition.A2, i << 15, half) for i in (0, 1)]
        self.b2 = [asc.LocalTensor(dtype, TPosition.B2, i << 15, half) for i in (0, 1)]
        self.sums = asc.LocalTensor(sums, TPosition.CO1, 0, base_m * base_n)
        self.table = bias and self.load_bias(bias, sums)
        backwards = [("MTE1_MTE2", 0), ("MTE1_MTE2", 1), ("M_MTE1", 0), ("M_MTE1", 1)]
        backwards += [] if self.unit_flag else [("FIX_M", 0)]
        for each in backwards:
            self.set(*each)
        across = ceil_div(self.n, base_n)
        tiles = across * ceil_div(self.m, base_m)
        for tile in asc.range(asc.get_block_idx(), tiles, asc.get_block_num()):
            self.tile(a, b, c, tile // across * base_m, tile % across * base_n)
        for each in backwards:
            self.wait(*each)

    def load_bias(self, bias, sums):
        count = up(self.n, 32)
        staged = asc.LocalTensor(bias.dtype, TPosition.C1, 500 << 10, count)
        table = asc.LocalTensor(sums, TPosition.C2, 0, count)
        asc.data_copy(staged, bias, asc.Nd2NzParams(1, 1, self.n, 0, self.n, 1, 1, 0))
        self.set("MTE2_MTE1", 2)
        self.wait("MTE2_MTE1", 2)
        asc.data_copy(table, staged, count)
        return table

    def tile(self, a, b, c, row, column):
        base_m, base_n, base_k = self.base
        m, n = min(base_m, self.m - row), min(base_n, self.n - column)
        chunk = base_k * self.steps
        for index in asc.range(ceil_div(self.k, chunk)):
            slot, start = index % 2, index * chunk
            depth = min(chunk, self.k - start)
            self.wait("MTE1_MTE2", slot)
            self.fetch(self.a1[slot], a, self.m, row, m, start, depth, not self.turns_a)
            self.fetch(self.b1[slot], b, self.n, column, n, start, depth, self.turns_b)
            self.set("MTE2_MTE1", slot)
            self.wait("MTE2_MTE1", slot)
            for step, offset in enumerate(range(0, depth, base_k)):
                half, k = (index * self.steps + step) % 2, min(base_k, depth - offset)
                self.wait("M_MTE1", half)
                self.feed(self.a2[half], self.a1[slot], m, depth, offset, k, not self.turns_a)
                self.feed(self.b2[half], self.b1[slot], n, depth, offset, k, self.turns_b)
                self.set("MTE1_M", half)
                self.wait("MTE1_M", half)
                self.multiply(half, m, n, k, start + offset, column)
                self.set("M_MTE1", half)
            self.set("MTE1_MTE2", slot)
        store = asc.FixpipeParamsV220(n, m, up(m, 16), self.n, self.mode)
        store.unit_flag = 3 * self.unit_flag
        if not self.unit_flag:
            self.set("M_FIX")
            self.wait("M_FIX")
        asc.fixpipe(c[row * self.n + column :], self.sums, store)
        if not self.unit_flag:
            self.set("FIX_M")

    def multiply(self, half, m, n, k, done, column):
        is_first, is_last = done == 0, done + k == self.k
        if is_first and not self.unit_flag:
            self.wait("FIX_M")
        params = asc.MmadParams(up(m, 16), n, k, cmatrix_init_val=is_first and not self.table)
        params.unit_flag = (2 + is_last) * self.unit_flag
        params.k_direction_align = self.turns_a and self.hw == A2
        bias = [self.table[column:]] if is_first and self.table else []
        asc.mmad(self.sums, self.a2[half], self.b2[half], *bias, params)
        if up(m, 16) * up(n, 16) < 2560 and self.left_out != "barrier":
            asc.pipe_barrier(asc.PipeID.PIPE_M)

    def fetch(self, slot, source, whole, first, size, start, depth, k_is_inner):
        if k_is_inner:
            offset, rows, columns, pitch = first * self.k + start, size, depth, self.k
        else:
            offset, rows, columns, pitch = start * whole + first, depth, size, whole
        stride = up(rows, 16 if k_is_inner else 32)
        params = asc.Nd2NzParams(1, rows, columns, 0, pitch, stride, 1, 0)
        asc.data_copy(slot, source[offset:], params)

    def feed(self, target, slot, size, depth, offset, k, k_is_inner):
        """Load `k` of an operand's `depth`, from `offset` on. Its other side has `size`."""
        width, is_left = 32 // slot.dtype.itemsize, target.get_position() == TPosition.A2
        bands, blocks, square = ceil_div(size, 16), ceil_div(k, width), max(width, 16)
        if self.hw != A2 and k_is_inner:
            params = asc.LoadData2DParamsV2(0, offset // width, bands, blocks, bands, bands)
        elif self.hw != A2 and (width <= 16 or bands % 2 == 0):
            steps = up(k, square) // 16, up(size, square) // width
            params = asc.LoadData2DParamsV2(
                offset // 16, 0, *steps, up(depth, 32) // 16, bands, True
            )
        elif k_is_inner and is_left:
            window = up(depth, width), up(k, width), bands * 16, offset
            params = asc.LoadData3DParamsV2((0, 0, 0, 0), 1, bands * 16, *window)
        elif k_is_inner:
            params = asc.LoadData2DParams(offset // width * bands, blocks * bands, 1)
        elif width <= 16:
            window = up(size, width), up(size, width), up(k, 16), 0, offset
            params = asc.LoadData3DParamsV2((0, 0, 0, 0), 1, up(depth, 32), *window)
            params.en_transpose = True
        else:
            return self.feed_bytes(target, slot, size, depth, offset, blocks, is_left)
        return asc.load_data(target, slot, params)

    def feed_bytes(self, target, slot, size, depth, offset, blocks, is_left):
        """Transpose squares of 32 x 32. With an odd number of bands, each spills one fractal."""
        squares, stride, bands = ceil_div(size, 32), ceil_div(depth, 32), ceil_div(size, 16)
        for block in range(blocks):
            first = offset // 32 + block
            if self.hw != A2:
                params = asc.LoadData2DParamsV2(2 * first, 0, 2, squares, 2 * stride, 0, True)
                asc.load_data(target[block * bands * 512 :], slot, params)
            elif is_left:
                gaps = 2 * blocks - 1, blocks - 1
                params = asc.LoadData2dTransposeParams(first, squares, stride, *gaps)
                asc.load_data_with_transpose(target[block * 512 :], slot, params)
            else:
                params = asc.LoadData2dTransposeParams(first, squares, stride, 1)
                asc.load_data_with_transpose(target[block * bands * 512 :], slot, params)


def local(position, dtype, count, address=0):
    return asc.LocalTensor(dtype, TPosition[position], address, count)


def staged(source, rows, columns, address=0):
    """Return a matrix in L1, in NZ, once it has arrived."""
    padded = up(rows, 16)
    tensor = local("A1", source.dtype, padded * up(columns, 32), address)
    asc.data_copy(tensor, source, asc.Nd2NzParams(1, rows, columns, 0, columns, padded, 1, 0))
    drain()
    return tensor


def loaded(a, b, m, n, k, hw=A2):
    """Return A, given as [m, k], in L0A and B, given as [n, k], in L0B, once they have arrived."""
    left, right = local("A2", a.dtype, 8192), local("B2", b.dtype, 8192)
    feed = Matmul(m, n, k, hw).feed
    feed(left, staged(a, m, k), m, k, 0, k, True)
    feed(right, staged(b, n, k, 1 << 17), n, k, 0, k, True)
    drain()
    return left, right


def summed(a, b, m, n, k, hw=A2):
    """Return their product in L0C, once it is there."""
    sums = local("CO1", asc.float32 if a.dtype.is_float() else asc.int32, up(m, 16) * up(n, 16))
    asc.mmad(sums, *loaded(a, b, m, n, k, hw), asc.MmadParams(up(m, 16), n, k))
    drain()
    return sums


def operands(matmul, dtype, seed=0):
    """Return small whole numbers as GM holds them, and their exact product."""
    random = np.random.default_rng(seed)
    most = 128 if dtype == np.int8 else 4
    a = random.integers(-most, most, (matmul.m, matmul.k))
    b = random.integers(-most, most, (matmul.k, matmul.n))
    stored = (a.T if matmul.turns_a else a), (b.T if matmul.turns_b else b)
    product = a.astype(np.float64) @ b.astype(np.float64)
    return *(np.ascontiguousarray(each.astype(dtype)) for each in stored), product
