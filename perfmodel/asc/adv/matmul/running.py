"""What all the ways of computing share: the tiling, handing out work, and waiting for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....errors import Error
from ....record.scalars import as_index
from ...core import current
from ...tensors import GlobalAddress, GlobalTensor, LocalTensor, Tensor
from .batches import Axes
from .checks import check_share, check_tiling
from .description import Description
from .engine import ATOMICS, Engine
from .options import check_fit, check_place
from .problem import Declaration, Problem, Shape, Tile, WholeShape, predicted
from .results import ResultLayout, Target
from .schedules import schedule
from .service import Job, Turn, tensor_at
from .settings import unsupported
from .tiling import Cuts, TCubeTiling


class Running(Description):
    def __init__(self, declared: Declaration) -> None:
        super().__init__(declared)
        self._layout = ResultLayout(declared)
        self._engine: Engine | None = None
        self._workspace: GlobalTensor | None = None
        self._unawaited = 0
        self._sub_block = 0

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
        check_place(self.declared, self.client is not None)
        if self.client and self.loaders:
            raise unsupported("callbacks in an object that vector cores drive")
        if self.declared.config.do_ib_share_norm and tiling.share_mode:
            raise unsupported("the IBShare template with a share_mode")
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
        cuts, share = self.cuts, self._problem.share
        if self.declared.config.iterate_order in (0, 1):
            cuts = cuts._replace(walks_m_first=not self.declared.config.iterate_order)
        check_fit(current(), self.declared, cuts, share)
        # Which blocks of an operand in L1 are read depends on the tile, so no two are alike.
        is_alike = not (self.declared.a.is_in_l1 or self.declared.b.is_in_l1 or self.loaders)
        return schedule(
            self.declared, cuts, share, predicted if is_predicted and is_alike else range
        )

    def _run(self, job: Job) -> None:
        if self.client:
            self.client.post(self.declared, self.cuts, job)
        else:
            assert self._engine is not None
            job(self._engine, None)

    def _run_all(
        self,
        work: Iterable[tuple[Problem, Tile, Target]],
        atomic: int,
        sync: bool,
        waits: bool,
        turn: Turn = Turn.ANY,
    ) -> bool:
        """Have tiles computed and stored. Return whether to wait for them now."""

        def job(engine: Engine, user: int | None) -> None:
            in_l0c = []
            for problem, tile, target in work:
                engine.multiply(problem, tile, False, user)
                in_l0c.append((problem, tile, target._replace(atomic=atomic)))
                while in_l0c and not tile.leads:
                    engine.store(*in_l0c.pop(0))

        self._order = None
        if self.client is None:
            self._run(job)
            return True
        self._unawaited += waits and not sync
        self.client.post(self.declared, self.cuts, job, sync or waits, turn)
        return sync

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


def checked_atomic(en_atomic: int) -> int:
    if as_index(en_atomic) not in (0, *ATOMICS):
        raise Error(f"en_atomic is {en_atomic}. Give 0, or 1 to add, 2 for max or 3 for min.")
    return as_index(en_atomic)
