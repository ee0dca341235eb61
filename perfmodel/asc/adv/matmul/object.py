"""`Matmul`: computing its product, and where the results go."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NoReturn

from ....errors import Error
from ...core import current
from ...enums import TPosition
from ...tensors import GlobalTensor, LocalTensor, Tensor, is_local
from .batch_calls import Batching
from .checks import check_mode
from .engine import Engine
from .options import features_of
from .problem import Declaration, Problem, Tile
from .results import Target
from .running import checked_atomic
from .service import Job, Turn
from .settings import IterateMode, MatmulConfig, MatmulPolicy, MatmulType, unsupported
from .slots import hand_over

_LACKING = frozenset(
    [
        *("set_batch_num", "set_self_define_data", "set_user_def_info"),
        *("async_get_tensor_c", "wait_get_tensor_c", "get_offset_c"),
    ]
)


class Iteration:
    """What `iterate` returns. Loop over it, or test it to compute one tile."""

    def __init__(self, matmul: Matmul, adds: bool, sync: bool, sums: LocalTensor | None) -> None:
        self._matmul, self._adds, self._sync, self._sums = matmul, adds, sync, sums

    def __bool__(self) -> bool:
        return self._matmul.advance(self._adds, self._sync, self._sums)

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


class Matmul(Batching):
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
        if matmul_policy not in list(MatmulPolicy):
            raise Error(f"matmul_policy is {matmul_policy!r}. Give an asc.MatmulPolicy.")
        config, policy = matmul_config or MatmulConfig(), MatmulPolicy(matmul_policy)
        super().__init__(Declaration(a, b, c, bias, config, policy))
        self._stored_ahead: deque[tuple[Tile, GlobalTensor]] = deque()

    def __getattr__(self, name: str) -> NoReturn:
        if name in _LACKING:
            raise unsupported(name)
        raise AttributeError(f"a Matmul has no {name}")

    def iterate(
        self,
        en_partial_sum: bool = False,
        sync: bool = True,
        local_c_matrix: LocalTensor | None = None,
    ) -> Iteration:
        """Compute tile after tile in L0C. With `en_partial_sum`, add to the sums that are there.

        If C is declared at CO1, the sums go to `local_c_matrix`, and the kernel stores them.
        """
        return Iteration(self, bool(en_partial_sum), bool(sync), local_c_matrix)

    def advance(
        self, adds: bool = False, sync: bool = True, sums: LocalTensor | None = None
    ) -> bool:
        """Compute the next tile, and return whether there was one. This is C++'s Iterate."""
        self._check_iterating(adds, sync, sums)
        is_ahead = not sync and self.client is not None
        if self._order is None:
            self._order = self._tiles()
            if is_ahead:
                self._store_all_ahead()
        tile = next(self._order, None)
        if tile is None or is_ahead:
            return tile is not None
        if sums is not None:
            assert self._engine is not None
            self._engine.multiply(self._problem._replace(sums=sums), tile, adds, None)
            return True
        is_held = any(not each.is_skipped for _, each, _ in self._sums)
        if is_held and self.declared.config.en_unit_flag:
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

    @property
    def _is_joint(self) -> bool:
        """Whether the two vector cores' calls make one product."""
        return bool(self.client and self.declared.a.ib_share and self.declared.b.ib_share)

    def _check_iterating(self, adds: bool, sync: bool, sums: LocalTensor | None) -> None:
        _, _, c, _, config, policy = declared = self.declared
        check_mode(current(), config, "iterate", IterateMode.ITERATE_MODE_NORMAL)
        if config.schedule_type or policy == MatmulPolicy.NBuffer33MatmulPolicy:
            message = f"{features_of(declared)[0]} has no iterate."
            current().fail("illegal", message, "call iterate_all.")
        if self._is_joint and not (self.client and self.client.is_direct):
            message = "with ib_share in both A and B, iterate needs a 950 at 1:2 with via_ssbuf."
            current().fail("illegal", message, "call iterate_all.")
        if self._is_joint and not sync:
            raise unsupported("iterate with sync=False and ib_share in both A and B")
        if adds and config.is_partial_output:
            raise unsupported("en_partial_sum with is_partial_output")
        if (sums is None) == (c.position == TPosition.CO1):
            raise Error("iterate takes a tensor in L0C if C is declared at CO1, and only then.")
        if sums is not None:
            self._require_type("c", sums, c)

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
        if self._is_joint:
            if not isinstance(tensor, LocalTensor) or not en_sequential_write or self._layout.is_nz:
                raise unsupported("a shared tile but for rows that are packed into UB")
            self._halve(_job(sums, self._problem, tile, self._layout.packed(tensor, tile)))
            return
        size = self._layout.size(tile.rows.size, tile.columns.size)
        place = self._destination(tensor, size)
        if en_sequential_write:
            target = self._layout.packed(place, tile)
        elif tile.step is not None:
            message = "with is_partial_output, the parts of a tile have no one place in C."
            current().fail("illegal", message, "pass en_sequential_write=True.")
        elif place is tensor:
            target = self._layout.placed(place, tile, self._problem.whole)
        else:
            raise unsupported("get_tensor_c into a local tensor without en_sequential_write")
        target = target._replace(atomic=checked_atomic(en_atomic))
        self._run(_job(sums if self.client else [], self._problem, tile, target))
        self._collect(tensor, place, size)

    def _halve(self, job: Job) -> None:
        """Have a Fixpipe write both vector cores' UB, between their vector calls."""
        assert self.client is not None
        self.client.follow_vector_calls()
        self.client.post(self.declared, self.cuts, job, turn=Turn.JOINT)
        self.client.await_all()
        hand_over(current(), "the Matmul's result", "MTE2", "V")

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
        turn = self._turn_of_all(tensor, bool(en_sequential_write), bool(fake_msg))
        self._require_type("c", tensor, self.declared.c)
        check_mode(current(), self.declared.config, "iterate_all", IterateMode.ITERATE_MODE_ALL)
        if fake_msg:
            if self._run_all([], 0, sync, bool(wait_iterate_all), turn):
                self._collect(GlobalTensor(), GlobalTensor(), 0)
            return
        problem, atomic = self._problem, checked_atomic(en_atomic)
        size = self._layout.size(*problem.share[:2])
        place, whole = self._destination(tensor, size), problem.whole
        if place is not tensor:
            whole = whole._replace(m=problem.share.m, columns_of_c=problem.share.n)
        order, start = self._tiles(is_predicted=self.client is None), place[0:]
        work = ((problem, tile, self._layout.placed(start, tile, whole)) for tile in order)
        if self._run_all(work, atomic, sync or place is not tensor, bool(wait_iterate_all), turn):
            self._collect(tensor, place, size)

    def _turn_of_all(self, tensor: Tensor, is_packed: bool, is_fake: bool) -> Turn:
        """Check an `iterate_all`, and return when a cube core that serves will take it."""
        a, b, c, _, config, policy = self.declared
        if is_packed:
            raise unsupported("iterate_all with en_sequential_write")
        if config.is_partial_output or c.position == TPosition.CO1:
            message = f"with {features_of(self.declared)[0]}, there is no iterate_all."
            current().fail("illegal", message, "call iterate for each tile.")
        turn = (Turn.ANY, Turn.ALTERNATE, Turn.JOINT)[a.ib_share + b.ib_share if self.client else 0]
        if is_fake and turn is not Turn.ALTERNATE:
            raise unsupported("fake_msg but for a served object with ib_share in one operand")
        if turn is Turn.JOINT and (is_local(tensor) or policy == MatmulPolicy.SplitMMatmulPolicy):
            raise unsupported("iterate_all into UB with ib_share in both A and B")
        return turn


def _job(sums: list[tuple[Problem, Tile, bool]], problem: Problem, tile: Tile, to: Target) -> Job:
    def job(engine: Engine, user: int | None) -> None:
        for each in sums:
            engine.multiply(*each, user)
        engine.store(problem, tile, to)

    return job
