"""Streams and devices. A launch on the model has finished when it returns, so there is one."""

from __future__ import annotations


def current_stream(device_id: int | None = None) -> int:
    return 0


def current_device() -> int:
    return 0


def device_count() -> int:
    return 1


def is_available() -> bool:
    return True


def is_model() -> bool:
    return True


def set_device(device_id: int) -> None:
    """Accept any device."""


def synchronize(stream_handle: object = None, timeout: int = 0) -> None:
    """Return at once: nothing is ever in flight."""
