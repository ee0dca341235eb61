"""Calling a user's host code, so that its mistakes come back as refusals that name the line."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..errors import Error
from ..record.sites import located


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Let refusals through, and turn any other exception into one that names `culprit`."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise located(error, culprit) from error
