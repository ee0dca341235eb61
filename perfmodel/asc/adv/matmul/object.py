"""`Matmul`: computing its product, and where the results go."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NoReturn

from ....errors import Error
from ....record.scalars import as_index
from ...core import current
from ...tensors import GlobalAddress, GlobalTensor, LocalTensor, Tensor, is_local
from .batches import Axes, products
from .checks import check_mode, check_share, check_tiling
from .description import Description
from .engine import ATOMICS, Engine
from .problem import Declaration, Problem, Shape, Tile, WholeShape, predicted, tiles
from .results import ResultLayout, Target
from .service import Job, tensor_at
from .settings import IterateMode, MatmulConfig, MatmulType, unsupported
from .tiling import Cuts, TCubeTiling

_LACKING = frozenset(
    [
        *("iterate_n_batch", "get_batch_tensor_c"),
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


class Matmul(Description):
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
        super().__init__(Declaration(a, b, c, bias, matmul_config or MatmulConfig()))
        self._layout = ResultLayout(self.declared)
        self._engine: Engine | None = None
        self._workspace: GlobalTensor | None = None
        self._stored_ahead: deque[tuple[Tile, GlobalTensor]] = deque()
        self._unawaited = 0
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
        self._cuts, self._axes = Cuts.of(tiling), Axes.of_each(tiling)
        share = Shape(*map(int, (tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)))
        whole = WholeShape(*map(int, (tiling.m, tiling.n, tiling.k_a, tiling.k_b, tiling.n)))
        self._problem, self._order = Problem(whole, share), None
        if self.client is None:
            self._engine = Engine(core, self.declared, self._cuts, self._sub_block)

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
        check_mode(current(), self.declared.config, "iterate", IterateMode.ITERATE_MODE_NORMAL)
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
            self._run(
                _job([(problem, tile, False)], problem, tile, self._layout.packed(place, tile))
            )

    def get_tensor_c(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
    ) -> None:
        """Store the latest tile: in its place in C, or else packed at the tensor's start."""
        self._require_type("c", tensor, self.declared.c)
        self._check_enabled("get_tensor_c", "enable_get_tensor_c")
        if self._stored_ahead:
            tile, place = self._stored_ahead.popleft()
            if not is_local(tensor):  # a local one gets the tile packed, whatever is asked
                raise unsupported("get_tensor_c into GM after an iterate with sync=False")
            assert self.client is not None and isinstance(tensor, LocalTensor)
            self.client.await_answer()
            self.client.fetch(tensor, place, self._layout.size(tile.rows.size, tile.columns.size))
            return
        if not self._sums:
            current().fail(
                "illegal",
                "get_tensor_c is called with no tile in L0C.",
                "call it once for each time that iterate has computed one.",
            )
        sums, self._sums = self._sums, []
        tile = sums[-1][1]
        size = self._layout.size(tile.rows.size, tile.columns.size)
        place = self._destination(tensor, size)
        if en_sequential_write:
            target = self._layout.packed(place, tile)
        elif place is tensor:
            target = self._layout.placed(place, tile, self._problem.whole)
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
        check_mode(current(), self.declared.config, "iterate_all", IterateMode.ITERATE_MODE_ALL)
        problem, atomic = self._problem, _checked_atomic(en_atomic)
        size = self._layout.size(*problem.share[:2])
        place, whole = self._destination(tensor, size), problem.whole
        if place is not tensor:
            whole = whole._replace(m=problem.share.m, columns_of_c=problem.share.n)
        order, start = self._tiles(is_predicted=self.client is None), place[0:]
        work = ((problem, tile, self._layout.placed(start, tile, whole)) for tile in order)
        if self._run_all(work, atomic, sync or place is not tensor, bool(wait_iterate_all)):
            self._collect(tensor, place, size)

    def iterate_batch(
        self,
        tensor: GlobalTensor,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        en_partial_sum: bool = False,
        en_atomic: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool | None = None,
    ) -> None:
        """Compute a batch of products, each the size of this core's share."""
        strides = matrix_stride_a or matrix_stride_b or matrix_stride_c
        if strides or en_sequential_write or en_partial_sum or is_local(tensor):
            raise unsupported(
                "batches with strides or partial sums, packed, or into a local tensor"
            )
        self._require_type("c", tensor, self.declared.c)
        check_mode(current(), self.declared.config, "iterate_batch", IterateMode.ITERATE_MODE_BATCH)
        current().session.assumed.add("the sequence of iterate_batch")
        order, counts = list(self._tiles()), (as_index(batch_a), as_index(batch_b))
        work = [
            (problem, tile, self._layout.placed(c, tile, problem.whole))
            for problem, c in products(self.declared, self._axes, self._problem, tensor, counts)
            for tile in order
        ]
        if self._run_all(work, _checked_atomic(en_atomic), sync, bool(wait_iterate_batch)):
            self._collect(tensor, tensor, 0)

    def _run_all(
        self, work: Iterable[tuple[Problem, Tile, Target]], atomic: int, sync: bool, waits: bool
    ) -> bool:
        """Have tiles computed and stored. Return whether to wait for them now."""

        def job(engine: Engine, user: int | None) -> None:
            for problem, tile, target in work:
                engine.multiply(problem, tile, False, user)
                engine.store(problem, tile, target._replace(atomic=atomic))

        self._order = None
        if self.client is None or sync:
            self._run(job)
            return True
        self._unawaited += waits
        self.client.post(self.declared, self.cuts, job, is_answered=waits)
        return False

    def wait_iterate_all(self) -> None:
        """Wait for an `iterate_all` with ``sync=False`` and ``wait_iterate_all=True``."""
        if self.client is None:
            return
        if not self._unawaited:
            current().fail(
                "deadlock",
                "wait_iterate_all waits for an answer that the cube core was not asked for.",
                "pass sync=False and wait_iterate_all=True to iterate_all.",
            )
        self._unawaited -= 1
        self.client.await_answer()

    wait_iterate_batch = wait_iterate_all

    def end(self) -> None:
        """Finish with the operands, and give up L1 and L0C to any other object."""
        self._order = None
        if self._engine:
            self._engine.end()

    def _destination(self, tensor: Tensor, size: int) -> GlobalTensor:
        """Return where the cube core is to write a result that is meant for `tensor`."""
        if isinstance(tensor, GlobalTensor):
            return tensor
        return self._client_for("C in a local tensor").room_for_result(size, tensor.dtype)

    def _collect(self, tensor: Tensor, place: GlobalTensor, size: int) -> None:
        if self.client:
            self.client.await_all()
            if isinstance(tensor, LocalTensor):
                self.client.fetch(tensor, place, size)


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
