"""Assertions for the test suites of your own kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .cpp.program import ProgramRun
from .cpp.sweepable import Program
from .errors import Error, HazardError
from .isa.dtypes import as_dtype
from .isa.regions import BLOCK_BYTES, REPEAT_BYTES
from .launch.options import Options
from .launch.result import Result, is_faulty
from .operators.lookup import OperatorLike, find
from .operators.request import check_names
from .operators.run import run
from .operators.tolerance import Tolerance, checked_tolerance

__all__ = ["assert_matches", "assert_passes", "awkward_lengths", "check_operator"]

_DEFAULT_TILE = 4096
_RANDOM_LENGTHS = 4


def awkward_lengths(
    dtype: Any = "float16", *, cores: int = 64, tile: int = _DEFAULT_TILE, seed: int = 0
) -> list[int]:
    """Return lengths that aim at tiny inputs, ragged tails and uneven splits among cores."""
    itemsize = as_dtype(dtype).itemsize
    block, repeat = max(BLOCK_BYTES // itemsize, 1), REPEAT_BYTES // itemsize
    edges = [1, block, repeat, tile, cores, cores * block, cores * tile]
    lengths = {length + offset for length in edges for offset in (-1, 0, 1)}
    lengths |= {cores + cores // 4, (cores + 1) * block, cores * (2 * tile + block) + cores - 1}
    lengths |= set(
        np.random.default_rng(seed).integers(1, 3 * cores * tile, _RANDOM_LENGTHS).tolist()
    )
    return sorted(length for length in lengths if length > 0)


def assert_matches(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    reference: Callable[..., Any] | None = None,
    tolerance: Tolerance | None = None,
    **arguments: Any,
) -> Result:
    """Run an operator as `perfmodel.run` does, and assert that it is right and free of hazards.

    `reference` and `tolerance` replace the operator's own. The tolerance is in epsilons of the
    output's type, so one number serves every dtype. A list has one for each output, which for
    integers is in steps.
    """
    __tracebackhide__ = True
    operator = find(kernel)
    if isinstance(operator, Program):
        raise Error(f"{operator.name} has its own inputs and checks. Use assert_passes.")
    operator = replace(
        operator,
        reference=reference or operator.reference,
        tolerance=operator.tolerance if tolerance is None else checked_tolerance(tolerance),
    )
    if operator.reference is None or arguments.get("timing_only"):
        raise Error(f"checking {operator.name} needs values and a reference. Pass reference=...")
    case = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    arguments.setdefault("check", "warn")
    try:
        result = run(operator, *inputs, **arguments)
    except HazardError as error:
        raise AssertionError(f"{operator.name} with {case}:\n{error}") from None
    if is_faulty(result):
        problems = [*map(str, result.findings), *filter(None, [result.mismatch])]
        raise AssertionError(f"{operator.name} with {case}:\n" + "\n".join(problems))
    return result


def assert_passes(program: OperatorLike, /, **settings: Any) -> ProgramRun:
    """Run a whole C++ program, and assert that its main returns 0 and no launch has a hazard.

    `program` is a path, or comes from `cpp.load_program`. `settings` are its knobs and a run's.
    """
    __tracebackhide__ = True
    operator = find(program)
    if not isinstance(operator, Program):
        raise Error(f"{operator.name} is no whole C++ program. Use assert_matches.")
    check_names(operator, settings)
    case = operator.name + "".join(f", {name}={value!r}" for name, value in settings.items())
    try:
        ended = operator.run(**{"check": "warn", **settings})
    except HazardError as error:
        raise AssertionError(f"{case}:\n{error}") from None
    if not ended.passed:
        findings = [str(each) for result in ended.results for each in result.findings]
        ending = f"main returned {ended.status}, after printing:\n{ended.output}"
        raise AssertionError("\n".join([f"{case}:", *findings, ending]))
    return ended


def check_operator(
    kernel: OperatorLike,
    /,
    *,
    shapes: Callable[[int], Sequence[Any]] | None = None,
    dtypes: Iterable[Any] | None = None,
    lengths: Iterable[int] | None = None,
    **arguments: Any,
) -> None:
    """Call `assert_matches` for each of `dtypes` and `lengths`, the shortest first.

    `lengths` are `awkward_lengths` unless given. `shapes` makes the input shapes from a length,
    such as ``lambda n: [(n, 96), (96,)]``; by default every input is flat.
    """
    __tracebackhide__ = True
    operator = find(kernel)
    given = None if lengths is None else sorted(lengths)
    chip = Options.of(**{name: arguments[name] for name in ("hw", "set") if name in arguments}).chip
    cores = arguments.get("cores") or chip.core.count
    tile = arguments.get("tile") or operator.defaults.get("tile")
    if not isinstance(tile, int):
        tile = _DEFAULT_TILE
    for dtype in dtypes or [operator.dtype]:
        first = dtype[0] if isinstance(dtype, list | tuple) else dtype
        for length in given or awkward_lengths(first, cores=cores, tile=tile):
            assert_matches(
                operator, shapes=shapes(length) if shapes else [(length,)], dtype=dtype, **arguments
            )
