"""The 950's direct paths, between the local spaces of a cube core and those of its vector cores.

Every core of a mixed launch lays out the buffers of both kinds. One in the other kind's space
only names an address, which a direct copy reaches on the other core.
"""

from __future__ import annotations

from dataclasses import replace

from ...errors import Error
from ...isa.operations import COPY_LOCAL
from ...isa.regions import Region
from ...isa.roster import CUBE, PARTNER, VECTOR
from ..core import Core

DIRECT_ROUTES = {("UB", "L1"): (VECTOR, "MTE3"), ("L1", "UB"): (CUBE, "MTE1")}
"""The kind of core that makes each copy, and its pipe."""


def on_partner(core: Core, region: Region, place: int = 0) -> Region:
    """Return the same bytes on this block's cube core, or on its vector core at `place`."""
    session, space = core.session, region.buffer.memory.space
    if not core.chip.holds("direct_paths"):
        raise Error(
            f"{core.chip.name} has no path between a cube core and a vector core's UB. Store the "
            "data to GM, set a cross-core flag, and load it on the other core."
        )
    partners = session.roster.in_block(core.seat.block, VECTOR if core.seat.kind == CUBE else CUBE)
    if not 0 <= place < len(partners):
        raise Error(f"this block has no vector core {place}. With MIX_AIC_1_2 it has 0 and 1.")
    key = region.buffer, place
    if key not in core.session.shared:
        memory = session.spaces_of(partners[place]).memories[space]
        buffer = session.shared[key] = replace(region.buffer, memory=memory, regions={})
        buffer.role, buffer.label = PARTNER, f"{buffer.label} on partner {place}"
    session.assumed.add("the direct paths")
    return Region(session.shared[key], region.dtype, region.address, region.run, region.axes)


def copy_to_partner(
    core: Core, target: Region, source: Region, bursts: int, place: int = 0
) -> None:
    spaces = source.buffer.memory.space, target.buffer.memory.space
    kind, pipe = DIRECT_ROUTES[spaces]
    if core.seat.kind != kind:
        raise Error(
            f"a copy from {' to '.join(spaces)} is made by a {kind} core. Put it under "
            f"asc.ascend_is_ai{kind[0]}()."
        )
    writes, reads = (on_partner(core, target, place),), (source,)
    if core.session.roster.vector_cores == 1:
        message = f"MIX_AIC_1_1 has no direct copy from {' to '.join(spaces)}."
        core.report("illegal", message, "use MIX_AIC_1_2, or go through GM.")
    core.issue(core.kind.pipe_named(pipe), COPY_LOCAL, writes, reads, reads, bursts)
