"""`register_matmul`, which decides on which core a Matmul object's work is done."""

from __future__ import annotations

from collections.abc import Sequence

from greenlet import GreenletExit

from ....errors import Error
from ...core import Core, current
from ...kernel_types import require_cube
from ...queues import TPipe
from ...tensors import GlobalAddress
from .object import Matmul
from .service import Client, Connection, serve
from .settings import unsupported
from .tiling import TCubeTiling

_MOST_SERVED = 4


def register_matmul(
    pipe: TPipe,
    workspace: GlobalAddress | None,
    matmul: Matmul,
    tiling: TCubeTiling | None = None,
    *more: Matmul | TCubeTiling,
    via_ssbuf: bool = False,
) -> None:
    """Set up a Matmul, and any further ones that follow, each with its tiling.

    In a mixed kernel the cube core does not come back from this: it serves its vector cores.
    `via_ssbuf` stands for the 950's build option ENABLE_CV_COMM_VIA_SSBUF.
    """
    core, given = current(), [matmul, tiling, *more]
    if len(given) % 2 or not all(isinstance(each, Matmul) for each in given[::2]):
        raise Error("call register_matmul(pipe, workspace, matmul, tiling[, matmul, tiling...]).")
    require_cube(core, "register_matmul")
    pairs = list(zip(given[::2], given[1::2], strict=True))
    if register(core, workspace, pairs, core.session.roster.is_mixed, via_ssbuf):  # type: ignore[arg-type]
        core.finish()
        raise GreenletExit  # the one way to return from the kernel for it


def register(
    core: Core,
    workspace: GlobalAddress | None,
    pairs: Sequence[tuple[Matmul, TCubeTiling | None]],
    is_served: bool,
    via_ssbuf: bool,
) -> bool:
    """Return True if this is a cube core that has served, and has nothing more to do."""
    if is_served and core.cube:
        serve(core)
        return True
    if is_served:
        if len(pairs) > _MOST_SERVED or (Connection, core.index) in core.session.shared:
            raise Error(
                f"a mixed kernel registers its Matmul objects, at most {_MOST_SERVED}, in one "
                "call. Pass them all: register_matmul(pipe, workspace, first, tiling, second, ...)."
            )
        if len(pairs) > 1 and any(each.declared.config.do_ib_share_norm for each, _ in pairs):
            raise unsupported("the IBShare template beside other objects")
        connection = Connection(core, workspace, via_ssbuf)
        core.session.shared[Connection, core.index] = connection
        if not connection.is_direct:  # or the answers are flags of mode 4, which count apart
            core.cross_core.reserve(range(2 * len(pairs)), "the Matmul objects' answers")
        for number, (matmul, _) in enumerate(pairs):
            matmul.client = Client(connection, number)
    for matmul, tiling in pairs:
        if tiling is not None:
            matmul.init(tiling)
    return False
