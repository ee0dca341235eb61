"""The host's side of the Matmul object: classes that fill a `TCubeTiling`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from enum import IntEnum

from ...arithmetic import ceil_div
from ...errors import Error, whole_number
from ...hardware.loading import load_chip
from ...hardware.schema import Chip
from ...isa import dtypes
from ...launch.options import Options
from ...launch.sequence import SURROUNDINGS
from ..adv.matmul.checks import base_units
from ..adv.matmul.problem import Shape
from ..adv.matmul.settings import CubeFormat, ScheduleType
from ..adv.matmul.sparse import STEP_GRAIN
from ..adv.matmul.tiling import TCubeTiling
from ..enums import TPosition
from .tiling_search import NoTilingError, Room, Wishes, choose

__all__ = [
    "BatchMatmulTiling",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "PlatformAscendC",
    "PlatformAscendCManager",
    "ScheduleType",
    "TPosition",
    "get_ascendc_platform",
]


class DataType(IntEnum):
    DT_FLOAT = 0
    DT_FLOAT16 = 1
    DT_INT8 = 2
    DT_INT32 = 3
    DT_UINT8 = 4
    DT_BF16 = 27
    DT_BFLOAT16 = 27
    DT_INT4 = 29
    DT_HIFLOAT8 = 34
    DT_FLOAT8_E5M2 = 35
    DT_FLOAT8_E4M3FN = 36


_OF_THAT_SIZE = {
    DataType.DT_FLOAT: dtypes.float32,
    DataType.DT_INT32: dtypes.float32,
    DataType.DT_FLOAT16: dtypes.float16,
    DataType.DT_BF16: dtypes.float16,
    DataType.DT_INT4: dtypes.int4b_t,
}
"""A tiling depends only on a type's size. The others have 8 bits."""


class MatrixTraverse(IntEnum):
    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


class DequantType(IntEnum):
    SCALAR = 0
    TENSOR = 1


class PlatformAscendC:
    """The chip that a tiling is made for."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip


class PlatformAscendCManager:
    @staticmethod
    def get_instance(soc_version: str | None = None) -> PlatformAscendC:
        return PlatformAscendC(load_chip(soc_version)) if soc_version else get_ascendc_platform()


def get_ascendc_platform() -> PlatformAscendC:
    """Return the chip that a launch from here would run on."""
    return PlatformAscendC(Options.of(**SURROUNDINGS.get().settings).chip)


def _sizes(m: int, n: int, k: int) -> Shape:
    """Return three sizes, of which -1 leaves one open."""
    return Shape(*(0 if x in (-1, 0) else whole_number("a size", x) for x in (m, n, k)))


def _sized(data_type: DataType) -> dtypes.DataType:
    if data_type not in list(DataType):
        raise Error(f"a tiling takes a host.DataType such as DT_FLOAT16, not {data_type!r}.")
    return _OF_THAT_SIZE.get(data_type, dtypes.int8)


class MatmulApiTiling:
    """Tiles a product for one core. As in C++, each call returns 0, or -1 if it fails."""

    def __init__(self, platform: PlatformAscendC) -> None:
        if not isinstance(platform, PlatformAscendC):
            raise Error("a tiling class takes host.get_ascendc_platform().")
        self._wishes = Wishes(Room.of(platform.chip))
        self._whole: dict[str, int] = {}
        self._batches: dict[str, int] = {}
        self._dtype, self._turns_a, self._turns_b = dtypes.float16, False, True
        self._traverse = MatrixTraverse.NOSET
        self._chosen = TCubeTiling()

    def set_a_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        self._dtype, self._turns_a = _sized(data_type), bool(is_trans)
        self._wishes.in_l1 = pos == TPosition.TSCM, self._wishes.in_l1[1]
        return 0

    def set_b_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        self._turns_b = not is_trans
        self._wishes.in_l1 = self._wishes.in_l1[0], pos == TPosition.TSCM
        return 0

    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        self._wishes.ub_bytes_per_sum = 0 if pos == TPosition.GM else _sized(data_type).itemsize
        return 0

    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        """Room is kept for a bias of 32 bits, whatever its type."""
        return 0

    def enable_bias(self, is_bias_in: bool = False) -> int:
        self._wishes.has_bias = bool(is_bias_in)
        return 0

    def set_sparse(self, is_sparse_in: bool = False) -> int:
        self._wishes.is_sparse = bool(is_sparse_in)
        return 0

    def set_dequant_type(self, dequant_type: DequantType) -> int:
        self._wishes.has_scales = dequant_type == DequantType.TENSOR
        return 0

    def set_shape(self, m: int, n: int, k: int) -> int:
        """Give the sizes of the product."""
        self._wishes.shape = _sizes(m, n, k)
        return 0

    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_ka_in: int, org_kb_in: int | None = None
    ) -> int:
        """Give the sizes of the matrices that it is part of."""
        self._whole = {
            "m": org_m_in,
            "n": org_n_in,
            "k_a": org_ka_in,
            "k_b": org_kb_in or org_ka_in,
        }
        return 0

    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        """Fix the base."""
        self._wishes.base = _sizes(base_m_in, base_n_in, base_k_in)
        return 0

    def set_split_range(
        self,
        max_base_m: int = -1,
        max_base_n: int = -1,
        max_base_k: int = -1,
        min_base_m: int = -1,
        min_base_n: int = -1,
        min_base_k: int = -1,
    ) -> int:
        self._wishes.most_base = _sizes(max_base_m, max_base_n, max_base_k)
        self._wishes.least_base = _sizes(min_base_m, min_base_n, min_base_k)
        return 0

    def set_buffer_space(
        self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1
    ) -> int:
        """Give the bytes that the object may use, or -1 for all."""
        sizes = {"l1": l1_size, "l0c": l0_c_size, "ub": ub_size, "bias_table": bt_size}
        room = self._wishes.room
        self._wishes.room = room._replace(**{x: int(y) for x, y in sizes.items() if y != -1})
        return 0

    def set_traverse(self, traverse: MatrixTraverse) -> int:
        self._traverse = MatrixTraverse(traverse)
        return 0

    def set_matmul_config_params(
        self,
        mm_config_type_in: int = 1,
        enable_l1_cache_ub_in: bool = False,
        schedule_type_in: int = 0,
        traverse_in: MatrixTraverse = MatrixTraverse.NOSET,
        en_vec_nd2nz_in: bool = False,
    ) -> None:
        """Every tiling suits both templates, so only the schedule and `traverse_in` count."""
        if schedule_type_in not in list(ScheduleType):
            raise Error(f"schedule_type_in is {schedule_type_in!r}. Give a host.ScheduleType.")
        self._wishes.schedule = ScheduleType(schedule_type_in)
        self._traverse = MatrixTraverse(traverse_in) or self._traverse

    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """Give the sizes of a batch of A: batches, rows, heads, groups and columns."""
        return self._set_layout("a", "bsngd", b, s, n, g, d)

    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("b", "bsngd", b, s, n, g, d)

    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("c", ("b", "s1", "n", "g", "s2"), b, s, n, g, d)

    def _set_layout(self, operand: str, axes: Iterable[str], *sizes: int) -> int:
        for axis, size in zip(axes, sizes, strict=True):
            self._batches[f"{operand}_layout_info_{axis}"] = size
        return 0

    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        return self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)

    def set_batch_num(self, batch: int) -> int:
        self._batches["batch_num"] = batch
        return 0

    def get_base_m(self) -> int:
        return int(self._chosen.base_m)

    def get_base_n(self) -> int:
        return int(self._chosen.base_n)

    def get_base_k(self) -> int:
        return int(self._chosen.base_k)

    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fill a tiling. If there is none, warn of the reason and return -1."""
        wishes, whole = self._wishes, self._whole
        if whole:
            given = whole["m"], whole["n"], whole["k_a"]
            wishes.shape = Shape(*(x or int(y) for x, y in zip(wishes.shape, given, strict=True)))
        m, n, k = wishes.shape
        if min(wishes.shape) < 1:
            raise Error("get_tiling needs M, N and K. Call set_shape and set_org_shape first.")
        wishes.input_bits = self._dtype.bits
        wishes.units = base_units(self._dtype, self._turns_a, self._turns_b)
        if wishes.is_sparse:
            wishes.units = wishes.units._replace(k=STEP_GRAIN)
        wishes.walks_m_first = self._traverse != MatrixTraverse.FIRSTN
        try:
            cuts = choose(wishes)
        except NoTilingError as error:
            warnings.warn(f"there is no tiling: {error}.", stacklevel=2)
            return -1
        self._chosen = TCubeTiling(
            **(whole or {"m": m, "n": n, "k_a": k, "k_b": k}),
            **cuts,
            **self._batches,
            is_bias=wishes.has_bias,
            share_l1_size=wishes.room.l1,
            share_l0c_size=wishes.room.l0c,
            iterate_order=not wishes.walks_m_first,
        )
        vars(tiling).update(vars(self._chosen))
        return 0


class BatchMatmulTiling(MatmulApiTiling):
    """Tiles each product of a batch for one core."""


class MultiCoreMatmulTiling(MatmulApiTiling):
    """Also shares the product among cores."""

    def set_dim(self, dim: int) -> int:
        """Give the most cores to use: cube cores, or the vector cores that they serve."""
        self._wishes.cores = whole_number("set_dim's number of cores", dim)
        return 0

    def set_single_shape(
        self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1
    ) -> int:
        """Fix a core's share."""
        self._wishes.share = _sizes(single_m_in, single_n_in, single_k_in)
        return 0

    def set_single_range(
        self,
        max_m: int = -1,
        max_n: int = -1,
        max_k: int = -1,
        min_m: int = -1,
        min_n: int = -1,
        min_k: int = -1,
    ) -> int:
        self._wishes.most_share = _sizes(max_m, max_n, max_k)
        self._wishes.least_share = _sizes(min_m, min_n, min_k)
        return 0

    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        self._wishes.share_multiple = _sizes(align_m, align_n, align_k)
        return 0

    def enable_multi_core_split_k(self, flag: bool) -> None:
        self._wishes.splits_k = bool(flag)

    def get_single_shape(self) -> tuple[int, int, int]:
        chosen = self._chosen
        return int(chosen.single_core_m), int(chosen.single_core_n), int(chosen.single_core_k)

    def get_core_num(self) -> tuple[int, int, int]:
        """Return the cores in use, and how many shares there are along M and along N."""
        rows, columns, _ = (
            ceil_div(total, size or 1)
            for total, size in zip(self._wishes.shape, self.get_single_shape(), strict=True)
        )
        return int(self._chosen.used_core_num), rows, columns
