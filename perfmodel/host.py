"""What host sides and schedulers are written with, beside the kernel language."""

from .arithmetic import ceil_div, round_down, round_up
from .errors import one_of, truth_value, unknown, whole_number
from .hardware.schema import Chip
from .isa.casts import cast_to
from .isa.dtypes import Array, as_dtype, bit
from .isa.operations import VECTOR_OPERATIONS
from .isa.regions import BLOCK_BYTES, MOST_BURSTS, MOST_REPEATS, REPEAT_BYTES
from .operators.declare import Operator, Stored
from .operators.tolerance import Within

__all__ = [
    "BLOCK_BYTES",
    "MOST_BURSTS",
    "MOST_REPEATS",
    "REPEAT_BYTES",
    "VECTOR_OPERATIONS",
    "Array",
    "Chip",
    "Operator",
    "Stored",
    "Within",
    "as_dtype",
    "bit",
    "cast_to",
    "ceil_div",
    "one_of",
    "round_down",
    "round_up",
    "truth_value",
    "unknown",
    "whole_number",
]
