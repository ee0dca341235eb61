"""Seeded inputs for a run that was given only shapes."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import psutil

from ..digits import counted, size
from ..errors import Error
from ..isa.dtypes import Array
from ..isa.specs import TensorSpec
from .declare import Domain
from .request import Request
from .user_code import blaming

_FLOAT_DOMAIN = (-2.0, 2.0)
_CHUNK = 1 << 20


class TooLargeError(Error):
    """This machine cannot hold the tensors of a run with values."""


def require_memory(needed: int) -> None:
    """Refuse, before allocating anything, tensors that this machine cannot hold."""
    available = psutil.virtual_memory().available
    if needed > available:
        raise TooLargeError(
            f"the tensors need {size(needed)}, and this machine has {size(available)} free. "
            "Use timing_only=True (--timing-only), which allocates none, or a smaller shape."
        )


def generate(request: Request) -> list[Array]:
    """Return every input, drawn one after another from the request's seed."""
    return _draw_some(request, range(len(request.specs)), np.random.default_rng(request.seed))


def generate_one(request: Request, position: int) -> Array:
    """Return one input: the same as `generate` gives, unless large ones come before it."""
    if sum(spec.size for spec in request.specs[:position]) <= _CHUNK:
        return _draw_some(request, range(position + 1), np.random.default_rng(request.seed))[-1]
    return _draw_some(request, [position], np.random.default_rng([request.seed or 0, position]))[0]


def _draw_some(
    request: Request, positions: Iterable[int], generator: np.random.Generator
) -> list[Array]:
    operator, specs = request.operator, request.specs
    domain: Any = operator.domain
    is_shared = domain is None or callable(domain) or isinstance(domain[0], numbers.Real)
    domains = [domain] * len(specs) if is_shared else domain
    if len(domains) != len(specs):
        raise Error(
            f"{operator.name} has {counted(len(specs), 'input')} but "
            f"{counted(len(domains), 'domain')}. Give one for each input, or one for all."
        )
    with blaming(f"the domain of {operator.name}"):
        return [draw(generator, specs[each], domains[each]) for each in positions]


def draw(generator: np.random.Generator, spec: TensorSpec, domain: Domain | None) -> Array:
    storage = spec.dtype.numpy
    if callable(domain):
        return np.asarray(domain(generator, spec)).astype(storage, copy=False).reshape(spec.shape)
    if storage.kind == "b":
        return np.asarray(generator.integers(0, 2, spec.shape, np.uint8)).view(storage)
    if storage.kind in "iu":
        limits = np.iinfo(storage)
        low, high = domain or (limits.min, limits.max)
        least = max(math.ceil(low), limits.min)
        most = max(min(int(high), limits.max), least)
        return np.asarray(generator.integers(least, most, spec.shape, storage, endpoint=True))
    array = np.empty(spec.shape, storage)
    parts = array.reshape(-1).view(array.real.dtype)
    low, high = domain or _FLOAT_DOMAIN
    for start in range(0, parts.size, _CHUNK):  # in pieces, to need no second copy
        piece = parts[start : start + _CHUNK]
        piece[...] = generator.random(piece.size, np.float32) * (high - low) + low
    return array
