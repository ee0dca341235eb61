"""`Matmul`: what a kernel tells it, and where its results go."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NoReturn

from ....arithmetic import round_up
from ....errors import Error
from ....record.scalars import as_index
from ...core import current
from ...tensors import GlobalAddress, GlobalTensor, LocalTensor, Tensor, is_local, require_bound
from .checks import check_declaration, check_share, check_tiling
from .engine import ATOMICS, Engine, Target, block_columns
from .problem import Declaration, Operand, Problem, Shape, Tile, WholeShape, predicted, tiles
from .service import Client, Job, tensor_at
from .settings import CubeFormat, MatmulConfig, MatmulType, unsupported
from .staging import fractal_width
from .tiling import FRACTAL_ROWS, Cuts, TCubeTiling

_LACKING = frozenset(
    [
        *("iterate_batch", "iterate_n_batch", "wait_iterate_batch", "get_batch_tensor_c"),
        *("set_batch_num", "set_sparse_index", "set_self_define_data", "set_user_def_info"),
        *("async_get_tensor_c", "wait_get_tensor_c", "get_offset_c"),
    ]
)


class Iteration:
    """What `iterate` returns. Loop over it, or test it to compute one tile."""

    def __init__(self, matmul: Matmul, adds: bool, sync: bool) -> None:
        self._matmul, self._adds, self._sync = matmul, adds, sync

    def __bool__(self) -> bool:
        return self._matmul.advance(self._adds, self._sync)

    def __iter__(self) -> Iterator[int]:
        for count in current().iterate(range(1 << 31), int):
            if not self:
                return
            yield count

    def __enter__(self) -> int:
        raise Error(
            "`with matmul.iterate()` is a loop only in the source file of a function under "
            "@asc.jit. Write `for count in matmul.iterate():`."
        )

    def __exit__(self, *_: object) -> None:
        """Never reached."""


class Matmul:
    """One core's share of C = A B + bias. Give it to `register_matmul`, then give it tensors."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | None = None,
        matmul_policy: int = 0,
    ) -> None:
        if matmul_policy:
            raise unsupported("policies other than MatmulPolicy")
        self.declared = Declaration(a, b, c, bias, matmul_config or MatmulConfig())
        check_declaration(self.declared)
        self.client: Client | None = None
        """The way to the cube core, if this is a vector core."""
        self._engine: Engine | None = None
        self._cuts: Cuts | None = None
        self._problem = Problem(WholeShape(0, 0, 0, 0, 0), Shape(0, 0, 0))
        self._workspace: GlobalTensor | None = None
        self._order: Iterator[Tile] | None = None
        self._sums: list[tuple[Problem, Tile, bool]] = []
        """The `iterate` calls whose sums `get_tensor_c` has yet to take."""
        self._stored_ahead: deque[tuple[Tile, GlobalTensor]] = deque()
        self._is_unawaited = False
        self._sub_block = 0

    def __getattr__(self, name: str) -> NoReturn:
        if name in _LACKING:
            raise unsupported(name)
        raise AttributeError(f"a Matmul has no {name}")

    def set_sub_block_idx(self, sub_block_idx: int) -> None:
        """Choose, before `init`, which half of L1 and L0C a tiling with `share_mode` 1 takes."""
        if sub_block_idx not in (0, 1):
            raise Error(f"a sub-block is 0 or 1, not {sub_block_idx!r}.")
        self._sub_block = int(sub_block_idx)

    def init(self, tiling: TCubeTiling) -> None:
        """Take a tiling. On a cube core, this takes the object's buffers too."""
        core = current()
        if not isinstance(tiling, TCubeTiling):
            raise Error(f"a Matmul takes a TCubeTiling, not {type(tiling).__name__}.")
        if core.cube is None and self.client is None:
            raise Error("on a vector core, a Matmul needs register_matmul before anything else.")
        check_tiling(core, self.declared, tiling)
        self._cuts = Cuts.of(tiling)
        share = Shape(*map(int, (tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)))
        whole = WholeShape(*map(int, (tiling.m, tiling.n, tiling.k_a, tiling.k_b, tiling.n)))
        self._problem, self._order = Problem(whole, share), None
        if self.client is None:
            self._engine = Engine(core, self.declared, self._cuts, self._sub_block)

    @property
    def cuts(self) -> Cuts:
        if self._cuts is None:
            raise Error("this Matmul has no tiling. Pass one to register_matmul, or to its init.")
        return self._cuts

    def set_tensor_a(self, tensor: Tensor, transpose: bool = False) -> None:
        """Give the start of this core's part of A, which is [K, M] if it is to be transposed."""
        operand = Operand(self._in_gm("a", tensor, self.declared.a), bool(transpose))
        self._problem, self._order = self._problem._replace(a=operand), None

    def set_tensor_b(self, tensor: Tensor, transpose: bool = False) -> None:
        """Give the start of this core's part of B, which is [N, K] if it is to be transposed."""
        operand = Operand(self._in_gm("b", tensor, self.declared.b), bool(transpose))
        self._problem, self._order = self._problem._replace(b=operand), None

    def set_bias(self, tensor: Tensor) -> None:
        """Give a value for each of this core's columns."""
        if self.declared.bias is None or not self.cuts.has_bias:
            current().fail(
                "illegal",
                "set_bias is called on a Matmul that has no buffer for a bias.",
                "give the Matmul a bias type, and set is_bias in its tiling (enable_bias).",
            )
        bias = self._in_gm("bias", tensor, self.declared.bias)
        self._problem, self._order = self._problem._replace(bias=bias), None

    def disable_bias(self) -> None:
        self._problem = self._problem._replace(bias=None)

    def _in_gm(self, role: str, tensor: Tensor, declared: MatmulType) -> GlobalTensor:
        if not isinstance(tensor, GlobalTensor) and not is_local(tensor):
            raise unsupported(f"a {type(tensor).__name__} as {role.upper()}, in place of a tensor")
        self._require_type(role, tensor, declared)
        if isinstance(tensor, GlobalTensor):
            require_bound(tensor)
            return tensor[0:]  # a copy, since the kernel may point its own elsewhere
        client = self._client_for(f"{role.upper()} in a local tensor")
        return client.sent(role, tensor, len(self._sums))

    def _require_type(self, role: str, tensor: Tensor, declared: MatmulType) -> None:
        if tensor.dtype is not declared.dtype:
            raise Error(
                f"the Matmul's {role} is declared as {declared.dtype}, but this tensor is "
                f"{tensor.dtype}. Make them the same."
            )

    def _client_for(self, what: str) -> Client:
        if self.client is None:
            raise unsupported(f"{what} on the cube core")
        return self.client

    def set_org_shape(
        self, org_m: int, org_n: int, org_ka: int, org_kb: int | None = None, org_kc: int | None = 0
    ) -> None:
        """Give the sizes of the whole matrices. `org_kc` is C's pitch, if that is not N."""
        sizes = org_m, org_n, org_ka, org_kb or org_ka, org_kc or org_n
        self._problem = self._problem._replace(whole=WholeShape(*map(as_index, sizes)))

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """Give the sizes of this core's share."""
        self.set_tail(single_m, single_n, single_k)

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """The same, where -1 keeps a size as it is."""
        sizes = zip(map(as_index, (tail_m, tail_n, tail_k)), self._problem.share, strict=True)
        share = Shape(*(old if new == -1 else new for new, old in sizes))
        self._problem, self._order = self._problem._replace(share=share), None

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        rounding = as_index(trans_mode) if enable_hf32 else None
        self._problem = self._problem._replace(hf32_rounding=rounding)

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """Give Fixpipe one packed scale for all columns."""
        self._problem = self._problem._replace(scale=as_index(quant_scalar))

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Give Fixpipe a packed scale, of 64 bits, for each of this core's columns."""
        if not isinstance(quant_vector, GlobalTensor) or quant_vector.dtype.bits != 64:
            raise Error("set_quant_vector takes a GlobalTensor of uint64. Pack the scales so.")
        self._problem = self._problem._replace(scale=quant_vector[0:])

    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: int | None = None) -> None:
        """Give room in GM for all the tiles of an `iterate` with ``sync=False``."""
        address = addr.get_phy_addr() if isinstance(addr, GlobalTensor) else addr
        self._workspace = tensor_at(address, self.declared.c.dtype)

    def _tiles(self, is_predicted: bool = False) -> Iterator[Tile]:
        check_share(current(), self.declared, self.cuts, self._problem)
        is_mdl = self.declared.config.do_multi_data_load
        cuts = self.cuts
        if self.declared.config.iterate_order in (0, 1):
            cuts = cuts._replace(walks_m_first=not self.declared.config.iterate_order)
        return tiles(cuts, self._problem.share, is_mdl, predicted if is_predicted else range)

    def _run(self, job: Job) -> None:
        if self.client:
            self.client.post(self.declared, self.cuts, job)
        else:
            assert self._engine is not None
            job(self._engine, None)

    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: None = None
    ) -> Iteration:
        """Compute tile after tile in L0C. With `en_partial_sum`, add to the sums that are there."""
        if local_c_matrix is not None:
            raise unsupported("iterate into a tensor of the kernel's own in L0C")
        return Iteration(self, bool(en_partial_sum), bool(sync))

    def advance(self, adds: bool = False, sync: bool = True) -> bool:
        """Compute the next tile, and return whether there was one. This is C++'s Iterate."""
        is_ahead = not sync and self.client is not None
        if self._order is None:
            self._order = self._tiles()
            if is_ahead:
                self._store_all_ahead()
        tile = next(self._order, None)
        if tile is None or is_ahead:
            return tile is not None
        if self._sums and self.declared.config.en_unit_flag:
            current().fail(
                "illegal",
                "with the unit flag, a tile's sums hold L0C until get_tensor_c has taken them, so "
                "this iterate would hang a board.",
                "call get_tensor_c after each iterate. To add up several, set en_unit_flag=False.",
            )
        self._sums = [*self._sums * adds, (self._problem, tile, adds)]
        if self._engine:
            self._engine.multiply(self._problem, tile, adds, None)
        return True

    def _store_all_ahead(self) -> None:
        if self._workspace is None:
            raise Error("iterate with sync=False needs room for its tiles. Call set_workspace.")
        area, problem = self.cuts.a.base * self.cuts.b.base, self._problem
        for number, tile in enumerate(self._tiles()):
            place = self._workspace[number * area :]
            self._stored_ahead.append((tile, place))
            self._run(_job([(problem, tile, False)], problem, tile, self._packed(place, tile)))

    def get_tensor_c(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
    ) -> None:
        """Store the latest tile: in its place in C, or else packed at the tensor's start."""
        self._require_type("c", tensor, self.declared.c)
        if self._stored_ahead:
            tile, place = self._stored_ahead.popleft()
            if not is_local(tensor):  # a local one gets the tile packed, whatever is asked
                raise unsupported("get_tensor_c into GM after an iterate with sync=False")
            assert self.client is not None and isinstance(tensor, LocalTensor)
            self.client.await_answer()
            self.client.fetch(tensor, place, self._packed_size(tile.rows.size, tile.columns.size))
            return
        if not self._sums:
            current().fail(
                "illegal",
                "get_tensor_c is called with no tile in L0C.",
                "call it once for each time that iterate has computed one.",
            )
        sums, self._sums = self._sums, []
        tile = sums[-1][1]
        size = self._packed_size(tile.rows.size, tile.columns.size)
        place = self._destination(tensor, size)
        if en_sequential_write:
            target = self._packed(place, tile)
        elif place is tensor:
            target = self._placed(place, tile, self._problem.whole)
        else:
            raise unsupported("get_tensor_c into a local tensor without en_sequential_write")
        target = target._replace(atomic=_checked_atomic(en_atomic))
        self._run(_job(sums if self.client else [], self._problem, tile, target))
        self._collect(tensor, place, size)

    def iterate_all(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = None,
        wait_iterate_all: bool | None = None,
        fake_msg: bool | None = None,
    ) -> None:
        """Compute every tile of this core's share, and store each in its place in C."""
        if en_sequential_write or fake_msg:
            raise unsupported("iterate_all with en_sequential_write or fake_msg")
        self._require_type("c", tensor, self.declared.c)
        problem, atomic = self._problem, _checked_atomic(en_atomic)
        size = self._packed_size(*problem.share[:2])
        place, whole = self._destination(tensor, size), problem.whole
        if place is not tensor:
            whole = whole._replace(m=problem.share.m, columns_of_c=problem.share.n)
        order, start = self._tiles(is_predicted=self.client is None), place[0:]

        def job(engine: Engine, user: int | None) -> None:
            for tile in order:
                engine.multiply(problem, tile, False, user)
                target = self._placed(start, tile, whole)
                engine.store(problem, tile, target._replace(atomic=atomic))

        self._order = None
        if self.client and not sync and place is tensor:
            self._is_unawaited = bool(wait_iterate_all)
            self.client.post(self.declared, self.cuts, job, is_answered=self._is_unawaited)
        else:
            self._run(job)
            self._collect(tensor, place, size)

    def wait_iterate_all(self) -> None:
        """Wait for an `iterate_all` with ``sync=False`` and ``wait_iterate_all=True``."""
        if self.client is None:
            return
        if not self._is_unawaited:
            current().fail(
                "deadlock",
                "wait_iterate_all waits for an answer that the cube core was not asked for.",
                "pass sync=False and wait_iterate_all=True to iterate_all.",
            )
        self._is_unawaited = False
        self.client.await_answer()

    def end(self) -> None:
        """Finish with the operands, and give up L1 and L0C to any other object."""
        self._order = None
        if self._engine:
            self._engine.end()

    def _destination(self, tensor: Tensor, size: int) -> GlobalTensor:
        """Return where the cube core is to write a result that is meant for `tensor`."""
        if isinstance(tensor, GlobalTensor):
            return tensor
        return self._client_for("C in a local tensor").room("c", size, tensor.dtype)

    def _collect(self, tensor: Tensor, place: GlobalTensor, size: int) -> None:
        if self.client:
            self.client.await_answer()
            if isinstance(tensor, LocalTensor):
                self.client.fetch(tensor, place, size)

    def _pitch(self, rows: int, columns: int) -> int:
        c = self.declared.c
        if c.format == CubeFormat.NZ:
            return round_up(rows, FRACTAL_ROWS)
        is_aligned = c.format == CubeFormat.ND_ALIGN
        return round_up(columns, fractal_width(c.dtype)) if is_aligned else columns

    def _packed_size(self, rows: int, columns: int) -> int:
        is_nz = self.declared.c.format == CubeFormat.NZ
        lines = round_up(columns, block_columns(self.declared)) if is_nz else rows
        return lines * self._pitch(rows, columns)

    def _packed(self, place: GlobalTensor, tile: Tile) -> Target:
        return Target(place[0:], self._pitch(tile.rows.size, tile.columns.size))

    def _placed(self, c: GlobalTensor, tile: Tile, whole: WholeShape) -> Target:
        pitch = self._pitch(whole.m, whole.columns_of_c)
        row, column = tile.rows.start, tile.columns.start
        if self.declared.c.format == CubeFormat.NZ:
            return Target(c[column * pitch + row * block_columns(self.declared) :], pitch)
        return Target(c[row * pitch + column :], pitch)


def _job(sums: list[tuple[Problem, Tile, bool]], problem: Problem, tile: Tile, to: Target) -> Job:
    def job(engine: Engine, user: int | None) -> None:
        for each in sums:
            engine.multiply(*each, user)
        engine.store(problem, tile, to)

    return job


def _checked_atomic(en_atomic: int) -> int:
    if as_index(en_atomic) not in (0, *ATOMICS):
        raise Error(f"en_atomic is {en_atomic}. Give 0, or 1 to add, 2 for max or 3 for min.")
    return as_index(en_atomic)
