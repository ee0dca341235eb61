"""Vector norms, on the template of the reductions.

After hicann/ops-nn@e5c3fa9, norm/lp_norm_v2/op_kernel/arch35/lp_norm_v2_dag.h.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Within

from ..graph import Node, apply, cast, reduce
from ..reduce.template import reduction
from . import checks


@reduction()
def _l1_norm(x: Node) -> Node:
    return cast(reduce("sum", abs(cast(x, asc.float32))), x.dtype)


@reduction()
def _l2_norm(x: Node) -> Node:
    wide = cast(x, asc.float32)
    return cast(apply("sqrt", reduce("sum", wide * wide)), x.dtype)


@reduction()
def _max_norm(x: Node) -> Node:
    return cast(reduce("max", abs(cast(x, asc.float32))), x.dtype)


_NORMS = {1: _l1_norm, 2: _l2_norm, math.inf: _max_norm}


def _reference(x: Array, p: float, axes: Sequence[int] | int | None, keepdims: bool) -> Within:
    axis = None if axes is None else tuple(np.atleast_1d(axes).tolist())
    sizes = np.abs(x.astype(np.float64))
    if p == math.inf:
        return checks.close_to(sizes.max(axis, keepdims=keepdims, initial=0), x.dtype)
    return checks.close_to(np.sum(sizes**p, axis, keepdims=keepdims) ** (1 / p), x.dtype)


@operator(reference=_reference, dtype="float32")
def lp_norm(
    target: Target,
    x: TensorSpec,
    *,
    p: float = 2,
    axes: Sequence[int] | int | None = None,
    keepdims: bool = False,
) -> Launch:
    """sum(|x| ** p) ** (1 / p) over some axes, for a p of 1, 2 or infinity."""
    checks.require_floats(x=x)
    if isinstance(p, bool) or p not in tuple(_NORMS):
        raise Error(f"p must be 1, 2 or inf, not {p!r}. For another, use pow and reduce_sum.")
    if not x.size:
        raise Error(f"x is {x}. Give it at least one element.")
    return _NORMS[p].host(target, x, axes=axes, keepdims=keepdims)
