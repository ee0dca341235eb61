"""What the published operators inside a model found in L2, where their neighbours are known.

``operators_l2.csv`` is inferred, not measured. It holds the ``in_l2`` and ``dirty`` columns of
`compare` for three of the rows' source profiles. They depend on the order and shapes of tasks, and
on no time:

- Ascend/msinsight, ``test/st/level2/rank_0_ascend_pt``. Rank 2 runs the same layers, so a row
  of it takes the state of the same case on rank 0.
- Ascend/msinsight, ``test/data/pytorch/text/level1/rank0_ascend_pt``.
- Ascend/msprof-analyze, ``test/ut/advisor/advisor_backend/compute_advice``.

Every other row finds none of its tensors in a busy L2, which is the commonest state in them.
"""

from __future__ import annotations

import functools

from ..launch.held import Held
from ..profiles.flow import from_words
from ..profiles.vendor import VendorOp
from .tables import Cells, rows_of, tensors_of


def held_by(row: Cells) -> Held | None:
    """Return what an operator's row found in L2, if that has been inferred."""
    state = _states().get(row["id"])
    if state is None:
        return None
    inputs = tensors_of(row["input_shapes"], row["input_dtypes"])
    outputs = tensors_of(row["output_shapes"], row["output_dtypes"])
    slots = from_words(state["in_l2"], VendorOp(row["op"], inputs, outputs))
    return Held(slots, float(state["dirty"]))


@functools.cache
def _states() -> dict[str, Cells]:
    return {row["id"]: row for row in rows_of("operators_l2.csv")}
