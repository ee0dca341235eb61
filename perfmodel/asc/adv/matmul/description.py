"""The calls of a Matmul object that describe its product, and issue nothing on a cube core."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from ....errors import Error
from ....isa.dtypes import uint8
from ....record.scalars import as_index
from ...core import current
from ...tensors import GlobalTensor, LocalTensor, Tensor, is_local, require_bound
from .checks import check_declaration, check_enabled, check_transposing
from .options import check_options
from .problem import Declaration, Loader, Operand, Problem, Shape, Tile, WholeShape
from .service import Client
from .settings import MatmulType, unsupported
from .tiling import Cuts


class Description:
    def __init__(self, declared: Declaration) -> None:
        check_declaration(declared)
        check_options(declared)
        self.declared = declared
        self.loaders: dict[str, Loader] = {}
        """The callbacks of C++ that copy "a" or "b" to L1, in place of the library."""
        self.client: Client | None = None
        """The way to the cube core, if this is a vector core."""
        self._cuts: Cuts | None = None
        self._problem = Problem(WholeShape(0, 0, 0, 0, 0), Shape(0, 0, 0))
        self._order: Iterator[Tile] | None = None
        self._sums: list[tuple[Problem, Tile, bool]] = []
        """The `iterate` calls whose sums `get_tensor_c` has yet to take."""

    @property
    def cuts(self) -> Cuts:
        if self._cuts is None:
            raise Error("this Matmul has no tiling. Pass one to register_matmul, or to its init.")
        return self._cuts

    def set_tensor_a(self, tensor: Tensor, transpose: bool = False) -> None:
        """Give the start of this core's part of A, which is [K, M] if it is to be transposed."""
        operand = self._operand("a", tensor, self.declared.a, transpose)
        self._problem, self._order = self._problem._replace(a=operand), None

    def set_tensor_b(self, tensor: Tensor, transpose: bool = False) -> None:
        """Give the start of this core's part of B, which is [N, K] if it is to be transposed."""
        operand = self._operand("b", tensor, self.declared.b, transpose)
        self._problem, self._order = self._problem._replace(b=operand), None

    def set_bias(self, tensor: Tensor) -> None:
        """Give a value for each of this core's columns."""
        self._check_enabled("set_bias", "enable_set_bias")
        if self.declared.bias is None or not self.cuts.has_bias:
            current().fail(
                "illegal",
                "set_bias is called on a Matmul that has no buffer for a bias.",
                "give the Matmul a bias type, and set is_bias in its tiling (enable_bias).",
            )
        if self.declared.config.is_partial_output:
            message = "with is_partial_output, a Matmul cannot add a bias."
            current().fail("illegal", message, "add it where the parts are summed.")
        if self.declared.config.schedule_type:
            raise unsupported("a bias in an outer product")
        bias = self._in_gm("bias", tensor, self.declared.bias)
        self._problem, self._order = self._problem._replace(bias=bias), None

    def set_sparse_index(self, index_global: GlobalTensor) -> None:
        """Give the start of this core's indexes of a sparse B: bytes in NZ, in rows of eight."""
        is_bytes = isinstance(index_global, GlobalTensor) and index_global.dtype is uint8
        if not (is_bytes and self.declared.b.is_sparse):
            raise Error(
                "set_sparse_index takes a GlobalTensor of uint8, and needs B declared is_sparse."
            )
        self._problem, self._order = self._problem._replace(indexes=index_global[0:]), None

    def disable_bias(self) -> None:
        self._problem = self._problem._replace(bias=None)

    def _operand(self, role: str, tensor: Tensor, declared: MatmulType, transpose: bool) -> Operand:
        check_transposing(current(), role, declared, bool(transpose))
        if declared.is_in_l1:
            return Operand(self._in_l1(role, tensor, declared), bool(transpose), True)
        # A direct path takes a local operand as it is. Through GM it has the whole matrix's pitch.
        is_share = is_local(tensor) and self.client is not None and self.client.is_direct
        source = self._in_gm(role, tensor, declared)
        return Operand(source, bool(transpose), is_share, self.loaders.get(role))

    def _in_l1(self, role: str, tensor: Tensor, declared: MatmulType) -> LocalTensor:
        if not isinstance(tensor, LocalTensor) or tensor.buffer.memory.space != "L1":
            raise Error(f"{role.upper()} is declared in L1. Give a LocalTensor that lies there.")
        self._require_type(role, tensor, declared)
        if self.client:
            self.client.follow_stores()
        return copy.copy(tensor)

    def _in_gm(self, role: str, tensor: Tensor, declared: MatmulType) -> GlobalTensor:
        if not isinstance(tensor, GlobalTensor) and not is_local(tensor):
            raise unsupported(f"a {type(tensor).__name__} as {role.upper()}, in place of a tensor")
        self._require_type(role, tensor, declared)
        if isinstance(tensor, GlobalTensor):
            require_bound(tensor)
            return tensor[0:]  # a copy, since the kernel may point its own elsewhere
        if tensor.buffer.memory.space == "L1":
            raise Error(f"this tensor is in L1. Declare {role.upper()} at TSCM, in the format NZ.")
        client = self._client_for(f"{role.upper()} in a local tensor")
        return client.sent(role, tensor, len(self._sums))

    def _require_type(self, role: str, tensor: Tensor, declared: MatmulType) -> None:
        if tensor.dtype is not declared.dtype:
            raise Error(
                f"the Matmul's {role} is declared as {declared.dtype}, but this tensor is "
                f"{tensor.dtype}. Make them the same."
            )

    def _check_enabled(self, call: str, option: str) -> None:
        check_enabled(current(), self.declared.config, call, option)

    def _client_for(self, what: str) -> Client:
        if self.client is None:
            raise unsupported(f"{what} on the cube core")
        return self.client

    def set_org_shape(
        self, org_m: int, org_n: int, org_ka: int, org_kb: int | None = None, org_kc: int | None = 0
    ) -> None:
        """Give the sizes of the whole matrices. `org_kc` is C's pitch, if that is not N."""
        self._check_enabled("set_org_shape", "enable_set_org_shape")
        sizes = org_m, org_n, org_ka, org_kb or org_ka, org_kc or org_n
        self._problem = self._problem._replace(whole=WholeShape(*map(as_index, sizes)))

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """Give the sizes of this core's share."""
        self.set_tail(single_m, single_n, single_k)

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """The same, where -1 keeps a size as it is."""
        self._check_enabled("set_tail or set_single_shape", "enable_set_tail")
        sizes = zip(map(as_index, (tail_m, tail_n, tail_k)), self._problem.share, strict=True)
        share = Shape(*(old if new == -1 else new for new, old in sizes))
        self._problem, self._order = self._problem._replace(share=share), None

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        rounding = as_index(trans_mode) if enable_hf32 else None
        self._problem = self._problem._replace(hf32_rounding=rounding)

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """Give Fixpipe one packed scale for all columns."""
        self._check_enabled("set_quant_scalar", "enable_quant_vector")
        self._problem = self._problem._replace(scale=as_index(quant_scalar))

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Give Fixpipe a packed scale, of 64 bits, for each of this core's columns."""
        if not isinstance(quant_vector, GlobalTensor) or quant_vector.dtype.bits != 64:
            raise Error("set_quant_vector takes a GlobalTensor of uint64. Pack the scales so.")
        self._check_enabled("set_quant_vector", "enable_quant_vector")
        self._problem = self._problem._replace(scale=quant_vector[0:])
