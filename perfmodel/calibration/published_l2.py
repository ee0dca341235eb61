"""What the published operators inside a model found in L2.

``operators_l2.csv`` is inferred, not measured. It holds the ``in_l2`` and ``dirty`` columns of
`compare` for three of the rows' source profiles. They depend on the order and shapes of tasks, and
on no time:

- Ascend/msinsight, ``test/st/level2/rank_0_ascend_pt``. Rank 2 runs the same layers, so a row
  of it takes the state of the same case on rank 0.
- Ascend/msinsight, ``test/data/pytorch/text/level1/rank0_ascend_pt``.
- Ascend/msprof-analyze, ``test/ut/advisor/advisor_backend/compute_advice``.

Other rows of training find none of their tensors in a busy L2, the commonest state in those.
"""

from __future__ import annotations

import functools

from ..hardware.loading import load_chip
from ..isa.specs import TensorSpec
from ..launch.held import Held, Slot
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


def held_in_serving(first_input: TensorSpec, chip: str) -> Held:
    """A served model only runs forwards, so the task before has just written the first input."""
    has_stayed = first_input.nbytes <= load_chip(chip).l2.bytes
    return Held(frozenset({Slot("input", first_input.nbytes, 0)} if has_stayed else ()))


@functools.cache
def _states() -> dict[str, Cells]:
    return {row["id"]: row for row in rows_of("operators_l2.csv")}
