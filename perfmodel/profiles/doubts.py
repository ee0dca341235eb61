"""Whether a profile can have come from the chip that it is compared with."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from ..hardware.schema import Chip
from ..isa.roster import CUBE
from ..launch.unused import unused_entries
from .reading import Profile

_CLOCK_TOLERANCE = 0.02
_FILLS_EVERY_CORE_BYTES = 4 << 20


def warnings_about(profile: Profile, chip: Chip) -> Iterator[str]:
    """Yield what in the profile contradicts the chip, and what was left out of it."""
    remedy = "Choose another chip with --hw, or add --set"
    if profile.is_first_generation:
        yield (
            "the profile's counters are those of a chip whose cube and vector units share a core, "
            f"such as the first 910. No such chip is modelled; the predictions are for {chip.name}."
        )
    elif blocks := _contradicting_blocks(profile, chip):
        yield (
            f"the profile's kernels run on {blocks} vector cores, but {chip.name} has "
            f"{chip.core.count}. {remedy} core.count={blocks}."
        )
    products = [x.case.blocks for x in profile.operators if x.case and x.case.is_on_cube]
    if chip.cube and (most := max(products, default=0)) > (cores := chip.kind(CUBE).count):
        yield (
            f"a product of the profile ran on {most} cube cores, but {chip.name} has {cores}, "
            f"and it is replayed on those. {remedy} core.count={2 * most}."
        )
    clock_mhz = profile.clock_mhz(chip)
    if abs(clock_mhz / chip.core.clock_mhz - 1) > _CLOCK_TOLERANCE:
        yield (
            f"the profile's counters show a clock of {clock_mhz:.0f} MHz, but {chip.name} "
            f"runs at {chip.core.clock_mhz:.0f} MHz. {remedy} "
            f"core.clock_mhz={clock_mhz:.0f}."
        )
    yield from profile.omissions
    yield from unused_entries(chip)


def _contradicting_blocks(profile: Profile, chip: Chip) -> int | None:
    """On a large tensor, most of the vendor's operators launch one block for each core."""
    known = [
        each
        for each in profile.operators
        if each.case and each.unit == "AI_VECTOR_CORE" and 0 < each.blocks < math.inf
    ]
    large = [
        each
        for each in known
        if any(x.nbytes >= _FILLS_EVERY_CORE_BYTES for x in each.op.outputs[:1])
    ]
    if not known:
        return None
    blocks = statistics.mode(int(each.blocks) for each in large or known)
    if blocks > chip.core.count:  # which is no contradiction if they ran in waves
        waves = statistics.mode(each.waves(chip) for each in known if int(each.blocks) == blocks)
        agrees = waves == math.ceil(blocks / chip.core.count)
    else:
        agrees = blocks == chip.core.count or not large
    return None if agrees else blocks
