"""Integer helpers that tilings are made of."""


def ceil_div(value: int, divisor: int) -> int:
    """Divide, rounding up."""
    return -(-value // divisor)


def round_up(value: int, step: int) -> int:
    """Round up to a multiple of `step`."""
    return -(-value // step) * step


def round_down(value: int, step: int) -> int:
    """Round down to a multiple of `step`."""
    return value // step * step
