"""`asc.jit`, and launching a kernel on arrays."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ..errors import Error, one_of, unknown, whole_number
from ..hardware.loading import DEFAULT_CHIP, ChipLike
from ..hardware.schema import Chip
from ..isa.dtypes import DataType
from ..isa.regions import Buffer
from ..isa.specs import TensorSpec
from ..launch.arrays import as_numpy
from ..launch.device import Device
from ..launch.engines import simulate
from ..launch.gm import Tensor
from ..launch.job import Job
from ..launch.layout import Argument, Layout
from ..launch.options import Options
from ..launch.result import Result
from ..launch.sequence import SURROUNDINGS, Surroundings
from ..record.scalars import to_device
from .core import Core, Dialect
from .kernel_types import KernelType, as_kernel_type, on_cores_of
from .lists import ListAddress, TensorList, table_of
from .tensors import GlobalAddress
from .with_loops import with_loops

P = ParamSpec("P")
R = TypeVar("R")

# pyasc options that steer its compiler and mean nothing to a model.
_COMPILER_OPTIONS = frozenset(
    [
        "always_compile",
        "auto_sync_log",
        "bisheng_options",
        "capture_exceptions",
        "debug",
        "ir_multithreading",
        "opt_level",
        "print_ir_before_all",
        "run_passes",
        "strip_loc",
        "verify_sync",
    ]
)
_TYPE_OPTIONS = frozenset(["kernel_type", "matmul_cube_only"])


@contextlib.contextmanager
def device(hw: ChipLike = DEFAULT_CHIP, **settings: Any) -> Iterator[Chip]:
    """Choose the chip, and any other setting of a run, for the launches inside the block."""
    chip = Options.of(hw, **settings).chip
    token = SURROUNDINGS.set(Surroundings({"hw": hw, **settings}))
    try:
        yield chip
    finally:
        SURROUNDINGS.reset(token)


class Kernel(Generic[P, R]):
    """A device function. Call it from a kernel, or launch it as ``kernel[cores](arguments)``."""

    def __init__(
        self,
        function: Callable[P, R],
        auto_sync: bool,
        index_bits: int,
        emulate: bool,
        kind: str = "vector",
        insert_sync: bool | None = None,
        kernel_type: KernelType | None = None,
    ) -> None:
        functools.update_wrapper(self, function)  # first, as it copies the function's attributes
        self._kind = kind
        self.kernel_type = kernel_type
        self._function = with_loops(function)
        self._auto_sync = auto_sync
        is_narrow = one_of("index_bits", str(index_bits), ("32", "64")) == "32"
        self._dialect = Dialect(is_narrow, emulate, bool(insert_sync))
        self._signature = inspect.signature(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._function.__get__(instance, owner)

    def __getitem__(self, launch: int | tuple[Any, ...]) -> Callable[..., Result]:
        blocks = whole_number(
            "the number of cores", launch[0] if isinstance(launch, tuple) else launch
        )
        return functools.partial(self._launch, blocks)

    def of_type(self, kernel_type: KernelType | None) -> Kernel[P, R]:
        """Return the same kernel, to be launched on the cores of that type; None keeps its own."""
        if kernel_type is None:
            return self
        variant = copy.copy(self)
        variant.kernel_type = as_kernel_type(kernel_type)
        return variant

    def _launch(self, blocks: int, /, *args: Any, **kwargs: Any) -> Result:
        for name in (kwargs.keys() & _TYPE_OPTIONS) - self._signature.parameters.keys():
            named = _named_type(**{name: kwargs.pop(name)})
            return self.of_type(named)[blocks](*args, **kwargs)
        if "insert_sync" in kwargs.keys() - self._signature.parameters.keys():
            variant = copy.copy(self)
            variant._dialect = self._dialect._replace(  # noqa: SLF001 - of this very class
                insert_sync=bool(kwargs.pop("insert_sync"))
            )
            return variant[blocks](*args, **kwargs)
        options = self._options(kwargs)
        bound = self._bind(args, kwargs)
        sequence = SURROUNDINGS.get().sequence
        chip_state = sequence.device if sequence else Device(options)
        groups = {name: _in_gm(name, value) for name, value in bound.arguments.items()}
        layout = Layout([each for x in groups.values() for each in x], chip_state.gm, options)
        buffers = iter(layout.buffers)
        for name, group in groups.items():
            addresses = [address_of(next(buffers), each.spec.dtype) for each in group]
            if isinstance(bound.arguments[name], TensorList):
                shapes = [each.spec.shape for each in group[1:]]
                bound.arguments[name] = ListAddress(addresses[0], addresses[1:], shapes)
            elif addresses:
                bound.arguments[name] = addresses[0]
        job = self.job(blocks, bound.args, bound.kwargs, layout)
        simulation = simulate(job, options, chip_state)
        simulation.inputs = [each.spec for group in groups.values() for each in group]
        result = Result(simulation, layout.outputs(simulation.program.buffers_written()))
        if sequence:
            sequence.results.append(result)
        return result

    def _options(self, kwargs: dict[str, Any]) -> Options:
        """Return the settings of a launch, taking any options out of its keyword arguments."""
        settings = dict(SURROUNDINGS.get().settings)
        for name in kwargs.keys() - self._signature.parameters.keys():
            if name == "auto_sync":
                settings[name] = kwargs.pop(name)
            elif name in _COMPILER_OPTIONS:
                del kwargs[name]
        options = Options.of(**settings)
        if options.l2_bypass in ("inputs", "outputs"):
            raise Error(
                f"l2_bypass={options.l2_bypass!r} needs an operator, which names its inputs. "
                "In a bare kernel call set_l2_cache_hint on the tensor."
            )
        return options

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        try:
            return self._signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(self._signature.parameters)
            raise Error(
                f"{self._function.__name__}({names}) cannot be launched: {error}."
            ) from None

    def job(
        self,
        blocks: int,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        layout: Layout,
        name: str = "",
    ) -> Job:
        """Describe a launch whose arrays have already become addresses in `layout`."""
        bound = self._bind(args, kwargs)
        for key, value in bound.arguments.items():
            constant = "ConstExpr" in str(self._signature.parameters[key].annotation)
            if not constant:
                bound.arguments[key] = to_device(value, self._dialect.narrow_integers)
        run = functools.partial(self._function, *bound.args, **bound.kwargs)
        start = functools.partial(Core, self._dialect)
        name = name or self._function.__name__
        job = Job(
            name, run, start, blocks, layout.buffers, self._kind, self._auto_sync, layout.inputs()
        )
        return on_cores_of(self.kernel_type, job)


def _named_type(kernel_type: Any = None, matmul_cube_only: bool = False) -> KernelType | None:
    return as_kernel_type(kernel_type) or (KernelType.AIC_ONLY if matmul_cube_only else None)


def _in_gm(name: str, value: Any) -> list[Argument]:
    """Return what an argument puts in GM: nothing, a tensor, or a list's table and its tensors."""
    if not isinstance(value, TensorList):
        tensor = value if isinstance(value, Tensor) else as_numpy(value)
        if tensor is None:
            return []
        return [Argument(name, TensorSpec(tensor.shape, tensor.dtype), "", tensor)]
    members = [each for n, item in enumerate(value) for each in _in_gm(f"{name}[{n}]", item)]
    if len(members) != len(value):
        raise Error(f"the TensorList {name} holds something other than arrays. Pass that apart.")
    return _in_gm(name, table_of([each.spec.shape for each in members])) + members


def address_of(buffer: Buffer, dtype: DataType) -> GlobalAddress:
    return GlobalAddress(buffer, dtype, buffer.start)


@overload
def jit(function: Callable[P, R], /) -> Kernel[P, R]: ...
@overload
def jit(
    *,
    auto_sync: bool = ...,
    index_bits: int = ...,
    emulate: bool = ...,
    insert_sync: bool | None = ...,
    kernel_type: KernelType | None = ...,
    matmul_cube_only: bool = ...,
    **compiler_options: Any,
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    auto_sync: bool = True,
    index_bits: int = 32,
    emulate: bool = False,
    insert_sync: bool | None = None,
    kernel_type: KernelType | None = None,
    matmul_cube_only: bool = False,
    **compiler_options: Any,
) -> Any:
    """Make a kernel, or a helper of one. The options count on the function that is launched.

    `auto_sync` assumes the vector barriers and scalar flags that the compiler inserts.
    `index_bits` is the width of integer arguments, block indexes and loop indexes.
    `emulate` admits types that the chip provides only through a software sequence.
    `insert_sync` asks for pyasc's pass of that name, which `LocalTensorAuto` implies.
    `kernel_type` gives each block a vector core, a cube core, or a cube core with one or two
    vector cores. `matmul_cube_only` stands for ``KernelType.AIC_ONLY``.
    """
    if strays := sorted(compiler_options.keys() - _COMPILER_OPTIONS):
        valid = (
            {"auto_sync", "index_bits", "emulate", "insert_sync"}
            | _TYPE_OPTIONS
            | _COMPILER_OPTIONS
        )
        raise unknown("jit option", strays[0], valid)
    make = functools.partial(
        Kernel,
        auto_sync=auto_sync,
        index_bits=index_bits,
        emulate=emulate,
        insert_sync=insert_sync,
        kernel_type=_named_type(kernel_type, matmul_cube_only),
    )
    return make if function is None else make(function)
