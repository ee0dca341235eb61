"""The calls that compute batches of products."""

from __future__ import annotations

from collections import deque

from ....errors import Error
from ....record.scalars import as_index
from ...core import current
from ...tensors import GlobalTensor, is_local
from .batches import batch_start, products
from .checks import check_mode
from .problem import Declaration, Problem, Tile
from .results import Target
from .running import Running, checked_atomic
from .settings import IterateMode, unsupported


class Batching(Running):
    def __init__(self, declared: Declaration) -> None:
        super().__init__(declared)
        self._batches_ahead: deque[GlobalTensor] = deque()
        """Where the results start that `get_batch_tensor_c` has yet to wait for."""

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
        work = self._batch(self._problem, tensor, (as_index(batch_a), as_index(batch_b)))
        if self._run_all(work, checked_atomic(en_atomic), sync, bool(wait_iterate_batch)):
            self._collect(tensor, tensor, 0)

    def _batch(
        self, start: Problem, result: GlobalTensor, counts: tuple[int, int]
    ) -> list[tuple[Problem, Tile, Target]]:
        if self.declared.a.ib_share and self.declared.b.ib_share and self.client:
            raise Error("a batch cannot have ib_share in both A and B. Use iterate_all.")
        if self.loaders:
            raise unsupported("batches with callbacks")
        current().session.assumed.add("the sequence of iterate_batch")
        order = list(self._tiles())
        return [
            (problem, tile, self._layout.placed(c, tile, problem.whole))
            for problem, c in products(self.declared, self._axes, start, result, counts)
            for tile in order
        ]

    def iterate_n_batch(
        self,
        batch_loop: int,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool = False,
    ) -> None:
        """Compute `batch_loop` batches, into the tensor that was given to `set_workspace`."""
        if matrix_stride_a or matrix_stride_b or matrix_stride_c or en_sequential_write:
            raise unsupported("batches with strides, or packed")
        self._client_for("iterate_n_batch")
        if not self.declared.config.is_n_batch:
            message = "without is_n_batch, iterate_n_batch returns at once and computes nothing."
            current().fail("illegal", message, "set is_n_batch in the MatmulConfig.")
        mode = IterateMode.ITERATE_MODE_N_BATCH
        check_mode(current(), self.declared.config, "iterate_n_batch", mode)
        if (result := self._workspace) is None:
            raise Error("iterate_n_batch needs room for its results. Call set_workspace.")
        self._tiles()  # which checks that there are operands
        counts = as_index(batch_a), as_index(batch_b)
        starts = [
            batch_start(self.declared, self._axes, self._problem, result, counts, number)
            for number in range(as_index(batch_loop))
        ]
        if sync or wait_iterate_batch:
            work = [each for start in starts for each in self._batch(*start, counts)]
            if self._run_all(work, 0, sync, True):
                self._collect(result, result, 0)
            return
        for problem, c in starts:  # each is answered as it ends
            self._run_all(self._batch(problem, c, counts), 0, True, True)
            self._batches_ahead.append(c)

    def get_batch_tensor_c(
        self, batch_a: int, batch_b: int, en_sequential_write: bool = False, sync: bool = True
    ) -> GlobalTensor:
        """Wait for the next batch of an `iterate_n_batch` with ``sync=False``, and return it."""
        if is_local(batch_a) or en_sequential_write:
            raise unsupported("get_batch_tensor_c into a local tensor, or packed")
        if sync or not self._batches_ahead:
            current().fail(
                "deadlock",
                "get_batch_tensor_c waits for a batch that the cube core will not answer for.",
                "call it once for each batch of an iterate_n_batch, and give both sync=False.",
            )
        self._client_for("get_batch_tensor_c").await_answer()
        return self._batches_ahead.popleft()
