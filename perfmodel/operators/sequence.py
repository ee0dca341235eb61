"""Sequences as users hold them: they run operators, and make tensors for them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import whole_number
from ..hardware.loading import DEFAULT_CHIP, ChipLike
from ..isa.regions import Allocation
from ..isa.specs import TensorSpec
from ..launch.gm import Tensor
from ..launch.result import Result
from ..launch.sequence import SURROUNDINGS, Surroundings, Timetable
from .inputs import draw, require_memory
from .lookup import OperatorLike, find
from .request import Request, Shapes
from .run import run_request, taking_tolerance


class Sequence(Timetable):
    """Launches on a device that keeps GM, the contents of L2 and the clock."""

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        super().__init__(settings)
        self._generator = np.random.default_rng(whole_number("seed", seed, 0))

    def tensor(self, shape: Any, dtype: Any = "float16") -> Any:
        """Return a new tensor in GM: an array of seeded values, or timing-only, one with none."""
        spec = TensorSpec(shape, dtype)
        if self.options.timing_only:
            return Tensor(spec, Allocation(spec.nbytes))
        require_memory(spec.nbytes)
        return draw(self._generator, spec, None)

    def run(
        self,
        kernel: OperatorLike,
        /,
        *inputs: Any,
        shapes: Shapes | None = None,
        dtype: Any = None,
        seed: int = 0,
        **knobs: Any,
    ) -> Result:
        """Launch an operator next, with the arguments of `perfmodel.run`."""
        operator = taking_tolerance(find(kernel), knobs)
        request = Request.of(operator, inputs, shapes, dtype, self.settings_with(knobs), seed)
        result = run_request(request, self.device)
        _ = result.mismatch  # compared now, since a later launch may overwrite the arrays
        self.results.append(result)
        return result


@contextlib.contextmanager
def sequence(hw: ChipLike = DEFAULT_CHIP, *, seed: int = 0, **settings: Any) -> Iterator[Sequence]:
    """Run launches one after another on one device, with the settings of a run.

    Operators join by the sequence's `run`, and bare kernels by being launched inside the block.
    """
    made = Sequence({"hw": hw, **settings}, seed)
    token = SURROUNDINGS.set(Surroundings(made.settings_with({}), made))
    try:
        yield made
    finally:
        SURROUNDINGS.reset(token)
