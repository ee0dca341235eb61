"""The host side of Add on the AI CPU: validation, the path, and the shards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from perfmodel import Error, TensorSpec
from perfmodel.host import as_dtype, ceil_div

Shape = tuple[int, ...]
Path = Literal["empty", "same_shape", "scalar_left", "scalar_right", "generic"]

FALLBACK_DTYPES = frozenset(
    map(as_dtype, ("int16", "uint16", "uint32", "uint64", "float64", "complex128"))
)
"""The types for which the vendor's Add leaves the vector cores for the AI CPU, at any size."""
SUPPORTED_DTYPES = FALLBACK_DTYPES | frozenset(
    map(as_dtype, ("int8", "uint8", "int32", "int64", "float16", "float32", "complex64"))
)

_MOST_AXES = 8
_LEAST_PARALLEL_BYTES = 192 << 10
_SHARD_HINT_BYTES = 256 << 10
_SHARDS_A_CORE = 2


@dataclass(frozen=True)
class AddPlan:
    """``y = x1 + x2`` on so many cores. Making one refuses whatever the vendor's kernel would."""

    x1: TensorSpec
    x2: TensorSpec
    y: TensorSpec
    cores: int

    def __post_init__(self) -> None:
        """Make the vendor's checks in the vendor's order: an empty input hides the later ones."""
        x1, x2, y = self.x1, self.x2, self.y
        if x1.dtype is not x2.dtype:
            raise Error(
                f"the inputs are {x1.dtype} and {x2.dtype}. Convert one to the other's type."
            )
        if y.dtype is not x1.dtype:
            raise Error(
                f"the output is {y.dtype}, but the inputs are {x1.dtype}. Make it that too."
            )
        if self.path == "empty":
            return
        if y.dtype not in SUPPORTED_DTYPES:
            names = ", ".join(sorted(map(str, SUPPORTED_DTYPES)))
            raise Error(f"the AI CPU does not add {y.dtype}. Use one of {names}.")
        self._check_shapes()

    def _check_shapes(self) -> None:
        x1, x2, y = self.x1, self.x2, self.y
        for name, each in (("x1", x1), ("x2", x2), ("the output", y)):
            if len(each.shape) > _MOST_AXES:
                raise Error(
                    f"{name} has {len(each.shape)} axes, and the AI CPU takes {_MOST_AXES}. "
                    "Reshape it: axes of size 1 count too."
                )
        wanted = output_shape(x1.shape, x2.shape)
        if len(y.shape) != len(wanted):
            raise Error(
                f"the output has {len(y.shape)} axes, but the inputs have at most {len(wanted)}. "
                f"Give it the shape {list(wanted)}."
            )
        if y.shape != wanted:
            raise Error(
                f"the output has shape {list(y.shape)}. Give it the larger input size on each "
                f"axis, {list(wanted)}."
            )
        pairs = zip(_padded(x1.shape, len(wanted)), _padded(x2.shape, len(wanted)), strict=True)
        for axis, (left, right) in enumerate(pairs):
            if left != right and 1 not in (left, right):
                raise Error(
                    f"{x1} and {x2} do not broadcast: axis {axis} has sizes {left} and {right}. "
                    "Make them equal, or one of them 1."
                )

    @property
    def path(self) -> Path:
        """Which loop runs. Shapes count as declared, so a leading 1 can force the generic one."""
        x1, x2, y = self.x1, self.x2, self.y
        if not x1.size or not x2.size:
            return "empty"
        if x1.shape == x2.shape == y.shape:
            return "same_shape"
        if x1.size == 1 and x2.shape == y.shape:
            return "scalar_left"
        if x2.size == 1 and x1.shape == y.shape:
            return "scalar_right"
        return "generic"

    @property
    def is_parallel(self) -> bool:
        """Whether the loop goes to the sharder, which may still make a single shard of it."""
        return self.path not in ("empty", "generic") and self.y.nbytes >= _LEAST_PARALLEL_BYTES

    @property
    def shards(self) -> list[range]:
        """The output elements of each piece of work."""
        if self.path == "empty":
            return []
        count, wanted = self.y.size, 1
        if self.is_parallel and self.cores > 1:
            wanted = min(_SHARDS_A_CORE * self.cores, ceil_div(self.y.nbytes, _SHARD_HINT_BYTES))
        length = ceil_div(count, wanted)
        return [range(first, min(first + length, count)) for first in range(0, count, length)]

    @property
    def blocks(self) -> int:
        return len(self.shards) or 1

    def strides(self, operand: TensorSpec) -> list[int]:
        """Return an input's step along each axis of the output, which is 0 where it repeats."""
        strides, volume = [], 1
        for size in reversed(_padded(operand.shape, len(self.y.shape))):
            strides.append(volume if size > 1 else 0)
            volume *= size
        return strides[::-1]

    def record(self) -> dict[str, Any]:
        return {
            "processor": "aicpu",
            "path": self.path,
            "branch": "parallel" if self.is_parallel else "serial",
            "shards": [len(shard) for shard in self.shards],
            "cores": min(self.cores, self.blocks),
        }

    def explain(self) -> str:
        """Say which path runs, and why on that many threads."""
        start, nbytes = f"The AI CPU takes the {self.path} path", self.y.nbytes
        if self.path == "empty":
            return f"{start} and writes nothing."
        if self.path == "generic":
            return f"{start}, which has one thread at any size: it broadcasts by index arithmetic."
        if not self.is_parallel:
            return (
                f"{start} on one thread: {nbytes} B of output are under {_LEAST_PARALLEL_BYTES} B."
            )
        if self.blocks == 1:
            return f"{start} on one thread: {nbytes} B of output make a single shard."
        return f"{start} in {self.blocks} shards on {min(self.cores, self.blocks)} cores."


def output_shape(first: Shape, second: Shape) -> Shape:
    """Return the larger size on each axis, or 0 where either is, even if they do not broadcast."""
    rank = max(len(first), len(second))
    pairs = zip(_padded(first, rank), _padded(second, rank), strict=True)
    return tuple(max(pair) if all(pair) else 0 for pair in pairs)


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape
