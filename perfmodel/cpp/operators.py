"""An operator's folder as an operator, which `run`, `sweep` and `tune` take."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import Error
from ..isa.dtypes import DataType
from ..isa.specs import TensorSpec
from ..launch.options import OPTION_NAMES
from ..operators import declare
from ..operators.declare import TARGET_KNOBS, Launch, Operator, Target
from . import outline
from .build import build_host_side, survey
from .definition import Definition, Folder, Operand, code_of
from .host_side import HostSide, Question
from .kernel import CppKernel, type_macros
from .source import PathLike, Source, declares, macros_of, read
from .template_keys import template_of
from .tiling import Tiling, changed, unpacked
from .toolchain import digest, own_sources

_LEAST_WORKSPACE = 32
"""A board always passes one, and some kernels return at once if it is null."""
_TAKEN = {
    *OPTION_NAMES,
    *TARGET_KNOBS,
    "shapes",
    "dtype",
    "seed",
    "grid",
    "out",
    "workers",
    "cluster",
}

Outputs = Callable[..., Sequence[TensorSpec]]


def operator(
    folder: PathLike,
    *,
    outputs: Outputs | None = None,
    attrs: Sequence[Any] | Mapping[str, Any] = (),
    entry: str | None = None,
    defines: Mapping[str, Any] | None = None,
    include: Iterable[PathLike] = (),
    **declared: Any,
) -> Operator:
    """Make an operator of a folder with ``op_kernel`` and ``op_host``. Its own host code tiles it.

    Its knobs are its attributes, the fields of its tiling, and the kernel's macros and constants
    that are whole numbers, all under their C++ names.

    Args:
        folder: The operator's folder.
        outputs: Gives the outputs' specs from the inputs'; by default the host's InferShape does.
        attrs: The attributes, in order or by name, where they differ from the definition's.
        entry: The kernel's function, if its file has several.
        defines: As for `load`.
        include: As for `load`.
        declared: What `perfmodel.operator` takes, such as `reference`, `ranges` and `dtype`.
    """
    place = Folder(Path(folder).resolve())
    source = Source.of(place.kernel_file(is_3510=False), defines, include, place.path)
    found, preprocessed = survey(source, entry)
    definition = place.definition() or _implied_definition(found, outputs)
    attributes = _attributes(definition, attrs)
    structs = outline.tiling_structs(preprocessed.text, None)
    fields = [name for each in structs for name in outline.members(preprocessed.text, each)]
    side = _Operator(
        place,
        source,
        entry,
        replace(definition, attributes=attributes),
        outputs,
        _as_knobs([*fields, *place.host_fields()], attributes),
        _as_knobs(place.settings(), attributes),
    )

    def host(target: Target, *inputs: TensorSpec, **knobs: Any) -> Launch:
        return side.launch(target, inputs, knobs)

    host.__doc__ = f"The Ascend C operator in {place.path}."
    vars(host)["__signature__"] = side.signature()
    names = [each.name for each in definition.inputs]
    if types := [each.types[0] for each in definition.inputs if each.types and each.types[0]]:
        declared.setdefault("dtype", types if len(types) == len(names) else types[0])
    if strays := declared.keys() - inspect.signature(declare.operator).parameters.keys():
        raise Error(f"cpp.operator has no argument {min(strays)}. Check its spelling.")
    declared = {"name": found.name, "inputs": lambda _: names, **declared}
    return declare.operator(**declared)(host)


def _implied_definition(entry: outline.Entry, outputs: Outputs | None) -> Definition:
    """An entry takes its inputs, its outputs, the workspace and the tiling."""
    operands = [Operand(each.name) for each in entry.parameters[:-2]]
    parameters = inspect.signature(outputs).parameters.values() if outputs else ()
    count = sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters) or len(operands) - 1
    return Definition(operands[:count], operands[count:], {})


def _attributes(definition: Definition, given: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    names = list(definition.attributes)
    if isinstance(given, Mapping):
        if names and (strays := given.keys() - set(names)):
            raise Error(f"the operator has no attribute {min(strays)}. It has {', '.join(names)}.")
        return definition.attributes | dict(given)
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise Error(f"attrs must be a list such as [1e-6], or a dict, not {given!r}.")
    if names and len(given) > len(names):
        raise Error(f"attrs has {len(given)} values, and the operator has only {', '.join(names)}.")
    names += [f"attr{position}" for position in range(len(names), len(given))]
    return definition.attributes | dict(zip(names, given, strict=False))


def _knob(name: str) -> str:
    """Return a C++ name as a knob's, which cannot be a word of Python or a setting of every run."""
    return f"{name}_" if name in _TAKEN or keyword.iskeyword(name) else name


def _as_knobs(names: Iterable[str], attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """A field with an attribute's name is set through that attribute."""
    return tuple(name for name in dict.fromkeys(names) if name not in attributes)


@dataclass(frozen=True, repr=False)
class _Operator:
    folder: Folder
    source: Source
    entry: str | None
    definition: Definition
    outputs: Outputs | None
    fields: tuple[str, ...]
    settings: tuple[str, ...]

    def __repr__(self) -> str:
        """It changes with the operator's files, so that a sweep's rows do not outlive them."""
        files = {*self.folder.files(), *survey(self.source, self.entry)[1].files}
        texts = [read(each) for each in sorted(files)]
        return digest([repr((self.source, self.entry, self.definition)), own_sources(), *texts])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"version": repr(self)}

    def signature(self) -> inspect.Signature:
        make = inspect.Parameter
        knobs = {
            name: make.empty if x is None else x for name, x in self.definition.attributes.items()
        }
        knobs |= dict.fromkeys([*self.fields, *self.settings])
        return inspect.Signature(
            [
                make("_target", make.POSITIONAL_ONLY),
                make("_inputs", make.VAR_POSITIONAL),
                *(make(_knob(name), make.KEYWORD_ONLY, default=x) for name, x in knobs.items()),
            ]
        )

    def launch(self, target: Target, inputs: Sequence[TensorSpec], knobs: dict[str, Any]) -> Launch:
        def given(names: Iterable[str]) -> dict[str, Any]:
            return {name: knobs[_knob(name)] for name in names if _knob(name) in knobs}

        definition, is_3510 = self.definition, target.chip.holds("compiles_as_3510")
        source = replace(self.source, path=self.folder.kernel_file(is_3510))
        source = source.defining(given(self.settings))
        attributes = definition.attributes | given(definition.attributes)
        question = Question(
            target, inputs, self._outputs(inputs), list(attributes.values()), not self.outputs
        )
        host = HostSide.asked(self._host_program(source, is_3510), question)
        kernel = self._kernel(source, host, [each.dtype for each in (*inputs, *host.outputs)])
        tiling = Tiling(host.data, host.key, host.struct)
        *others, last = (each.name for each in kernel.entry.parameters)
        build = kernel.build({**dict.fromkeys(others), last: tiling}, macros_of(target.chip))
        tiling.data = changed(host.data, build.fields, given(self.fields))
        shared = {each.name: position for position, each in enumerate(definition.inputs)}
        return Launch(
            kernel,
            host.blocks,
            host.outputs,
            [tiling],
            workspace=max(host.workspace, _LEAST_WORKSPACE),
            tiling={"blocks": host.blocks, "key": host.key, **unpacked(tiling.data, build.fields)},
            in_place={
                x: shared[y.name] for x, y in enumerate(definition.outputs) if y.name in shared
            },
            zeroed=any(each.starts_as_zeros for each in definition.outputs),
        )

    def _kernel(self, source: Source, host: HostSide, types: Sequence[DataType]) -> CppKernel:
        """Return the entry, with the macros and structs that the vendor's build would give it."""
        own = "\n".join(map(code_of, self.folder.files("op_kernel")))
        structs = [y for x, y in host.structs.items() if outline.struct_body(own, x) is None]
        entry = survey(source, self.entry)[0]
        operands = self.definition.inputs + self.definition.outputs
        if len(entry.parameters) != len(operands) + 2:
            listed = ", ".join(each.name for each in operands)
            raise Error(
                f"{entry.name} has {len(entry.parameters)} parameters, but an operator's entry "
                f"takes {listed}, the workspace and the tiling. For any other, use cpp.load."
            )
        # The definition's names count, but a kernel may know only those of its own parameters.
        names = [each.name for each in entry.parameters[:-2]] + [each.name for each in operands]
        implied = type_macros(dict(zip(names, [*types, *types], strict=True)), source, self.entry)
        source = replace(source, implied=implied, declarations=" ".join(structs))
        template = template_of(host.template_arguments.values(), host.key) if entry.template else ()
        return CppKernel(source, self.entry, template)

    def _outputs(self, inputs: Sequence[TensorSpec]) -> list[TensorSpec]:
        count, types = len(self.definition.outputs), [each.dtype for each in inputs]
        if not self.outputs:
            return [TensorSpec((), self.definition.output_type(x, types)) for x in range(count)]
        specs = self.outputs(*inputs)
        is_list = isinstance(specs, list | tuple) and all(type(x) is TensorSpec for x in specs)
        if not is_list or len(specs) != count:
            raise Error(f"outputs must return a list of {count} TensorSpec, not {specs!r}.")
        return list(specs)

    def _host_program(self, kernel: Source, is_3510: bool) -> Path:
        """A new value for one of the kernel's constants reaches the host only through a header
        that they share: a constant of the host's own may have that name and another meaning."""
        own = "\n".join(map(code_of, self.folder.files("op_host")))
        defines = tuple(each for each in kernel.defines if not declares(own, each[0]))
        files = self.folder.host_files(is_3510, with_shapes=not self.outputs)
        include = (self.folder.path / "op_host", self.folder.path / "op_kernel", *kernel.include)
        return build_host_side([Source(x, defines, include, is_host_side=True) for x in files])
