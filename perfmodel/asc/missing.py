"""Why a name of pyasc is not in `asc`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from ..errors import Error

_REASONS = {
    r"Aipp.*|set_aipp_functions|(load_image_to_local|LoadImageToLocalParams)": (
        "image preprocessing is not modelled"
    ),
    r"conv2d|LoadData3DParams(V1|V2Pro)|LoadDataRepeatParam|set_fmatrix|set_load_data_.*": (
        "convolution is not modelled. Matmuls may use load_data with LoadData3DParamsV2"
    ),
    r"mmad_mx|LoadData2DMxParams|.*e8m0.*|(fp|float)4.*": "the MX formats are not modelled",
    r"mrg_sort4|rp_sort16|proposal_.*": "it is for older chips. Use sort32 and mrg_sort",
    r".*hccl_context": "communication between chips is not modelled",
    r"get_system_cycle|get_program_counter|print_time_stamp|metrics_prof_.*": (
        "a kernel runs before it is timed, and so cannot read a clock. Use the result's trace"
    ),
    r"icache_preload|get_icache_preload_status": "prefetching code is not modelled",
    r".et_sys_workspace": "the model needs no system workspace. Pass your own as an argument",
    r".et_store_atomic_config|AtomicDtype|AtomicOp": (
        "atomic stores of the scalar unit are not modelled. Use set_atomic_add and a copy"
    ),
    r"inline": "it speaks to pyasc's compiler, and the model runs a kernel as Python",
}


class UnsupportedError(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` can ask what the model has."""


def refusal(name: str, offered: Iterable[str]) -> UnsupportedError:
    for pattern, reason in _REASONS.items():
        if re.fullmatch(pattern, name):
            return UnsupportedError(f"asc.{name} is unsupported: {reason}.")
    nearest = difflib.get_close_matches(name, list(offered), n=1, cutoff=0.8)
    hint = f"Did you mean asc.{nearest[0]}?" if nearest else "docs/language.md lists what it has."
    return UnsupportedError(f"asc.{name} is unsupported: the model has no such name. {hint}")
