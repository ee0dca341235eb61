"""Running an operator's own host functions: for its outputs' shapes, and for its tiling."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ..errors import Error
from ..isa.dtypes import DataType, as_dtype
from ..isa.specs import TensorSpec
from ..operators.declare import Target
from .child import Host
from .library_sizes import Operand, Sizes, scratch_bytes, softmax_tiling
from .matmul_tiling import Tilers
from .source import TYPES, cpp_type, macros_of
from .template_keys import TemplateArgument, key_of
from .tiling import exactly
from .wire import element_type

_BY_NUMBER = {each.number: as_dtype(name) for name, each in TYPES.items()}
_UB_KEPT_BACK = 256


class PlatformHost(Tilers, Host):
    """A program whose host code may ask about the chip (`host/platform.h`)."""

    target: Target

    def on_cores(self) -> int:
        return self.target.cores

    def on_ub_bytes(self) -> int:
        return self.target.ub_bytes - _UB_KEPT_BACK * self.target.chip.holds("tiling_spares_ub")

    def on_l2_bytes(self) -> int:
        return self.target.chip.l2.bytes

    def on_architecture(self) -> int:
        return int(dict(macros_of(self.target.chip))["__NPU_ARCH__"])

    def on_type_size(self, number: int) -> int:
        return _BY_NUMBER[number].itemsize if number in _BY_NUMBER else -1

    def on_scratch_bytes(self, call: str, shape: list[int], itemsize: int, *rest: Any) -> Sizes:
        return scratch_bytes(call, self._operand(shape, itemsize), *rest)

    def on_softmax_tiling(self, call: str, shape: list[int], itemsize: int, *rest: Any) -> bytes:
        return softmax_tiling(call, self._operand(shape, itemsize), *rest)

    def _operand(self, shape: list[int], itemsize: int) -> Operand:
        if min(shape, default=0) < 1 or itemsize not in (1, 2, 4, 8):
            raise Error(
                f"the library is asked about the shape {shape}, with elements of {itemsize} bytes. "
                "Check the arguments and their order."
            )
        return Operand(shape, itemsize, self.target.chip.holds("library_in_registers"))

    def on_declared_field(self, struct: str, name: str, kind: str, count: int) -> None:
        """Only an operator's kernel needs to be told: a program's is in the same file."""

    def on_registered_struct(self, operator: str, struct: str) -> None:
        """Likewise."""


class Question(NamedTuple):
    target: Target
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    attributes: Sequence[Any]
    infers_outputs: bool
    """Whether `outputs` are only defaults, for the host's own functions to change."""


class HostSide(PlatformHost):
    """One run of `ServeHostSide`, and what it has answered."""

    data: bytes
    key: int
    blocks: int
    workspace: int

    def __init__(self, executable: Path, question: Question) -> None:
        super().__init__(executable)
        self.target, self._question = question.target, question
        self.outputs = list(question.outputs)
        self.template_arguments: dict[str, TemplateArgument] = {}
        self._members: dict[str, dict[str, str]] = defaultdict(dict)
        self._registered: dict[str, str] = {}
        self._logged: list[str] = []

    @classmethod
    def asked(cls, executable: Path, question: Question) -> HostSide:
        with contextlib.closing(cls(executable, question)) as host:
            host.converse()
        if not hasattr(host, "data"):
            raise Error("the host code ended before it had a tiling. Look for a call of exit.")
        return host

    @property
    def structs(self) -> dict[str, str]:
        """By name, a declaration for the kernel of each struct that the host's headers define."""
        members = self._members.items()
        return {name: f"struct {name} {{ {' '.join(each.values())} }};" for name, each in members}

    @property
    def struct(self) -> str | None:
        """The one registered for this key, as ``Name_key``, or else for the operator."""
        keyed = [y for x, y in self._registered.items() if x.endswith(f"_{self.key}")]
        # Structs of fields are registered too, under their own names with Op at the end.
        plain = [
            y
            for x, y in self._registered.items()
            if x != f"{y}Op" and not x.split("_")[-1].isdigit()
        ]
        return next(iter(keyed + plain), None)

    def on_declared_field(self, struct: str, name: str, kind: str, count: int) -> None:
        spelt = TYPES[kind].name if kind in TYPES else kind.rpartition("::")[2]
        self._members[struct][name] = f"{spelt} {name}{f'[{count}]' if count else ''};"

    def on_registered_struct(self, operator: str, struct: str) -> None:
        self._registered[operator] = struct.rpartition("::")[2]

    def on_template_argument(self, kind: str, name: str, bits: int, *values: int) -> None:
        self.template_arguments[name] = TemplateArgument.declared(kind, name, bits, values)

    def on_template_key(self, *values: int) -> int:
        return key_of(list(self.template_arguments.values()), values)

    def on_wants_outputs(self, has_tiling: bool, infers_shapes: bool) -> bool:
        if not has_tiling:
            raise Error("the host code registers no tiling function. Add IMPL_OP_OPTILING.")
        if self._question.infers_outputs and not infers_shapes:
            raise Error(
                "the host code has no InferShape, so the outputs' shapes are unknown. Declare the "
                "operator with cpp.operator(folder, outputs=lambda x, ...: [x])."
            )
        return self._question.infers_outputs

    def _tensors(self, are_outputs: bool) -> Sequence[TensorSpec]:
        return self.outputs if are_outputs else self._question.inputs

    def on_tensor_count(self, are_outputs: bool) -> int:
        return len(self._tensors(are_outputs))

    def on_tensor_type(self, are_outputs: bool, position: int) -> int:
        return cpp_type(self._tensors(are_outputs)[position].dtype).number

    def on_tensor_rank(self, are_outputs: bool, position: int) -> int:
        return len(self._tensors(are_outputs)[position].shape)

    def on_tensor_size(self, are_outputs: bool, position: int, axis: int) -> int:
        return self._tensors(are_outputs)[position].shape[axis]

    def on_attribute_count(self) -> int:
        return len(self._question.attributes)

    def on_attribute(self, position: int, kind: str) -> bytes:
        value = self._question.attributes[position]
        if kind == "text":
            return str(value).encode()
        return exactly(f"attribute {position}", value, element_type(kind)).tobytes()

    def on_attribute_size(self, position: int, kind: str) -> int:
        return len(self.on_attribute(position, kind))

    def on_attribute_is_float(self, position: int) -> bool:
        value = self._question.attributes[position]
        return isinstance(value, Sequence) and any(isinstance(each, float) for each in value)

    def on_printed(self, text: bytes) -> None:
        self._logged.append(text.decode(errors="replace").strip())

    def on_failed(self, function: str) -> NoReturn:
        inputs = ", ".join(map(str, self._question.inputs))
        reasons = "".join(f"\n  {each}" for each in self._logged) or " It logged no reason."
        raise Error(f"the operator's {function} function refuses {inputs}.{reasons}")

    def on_output(self, position: int, number: int, shape: list[int]) -> None:
        if min(shape, default=0) < 0:
            raise Error(
                f"InferShape leaves output {position} with the unknown shape {shape}. Declare the "
                "operator with cpp.operator(folder, outputs=lambda x, ...: [x])."
            )
        self.outputs[position] = TensorSpec(tuple(shape), _type_numbered(number))

    def on_tiled(self, data: bytes, key: int, blocks: int, workspace: int) -> None:
        self.data, self.key, self.blocks, self.workspace = data, key, blocks, workspace


def _type_numbered(number: int) -> DataType:
    if number not in _BY_NUMBER:
        raise Error(f"an output has the type numbered {number}, which is unsupported.")
    return _BY_NUMBER[number]
