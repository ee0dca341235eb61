"""What a Matmul object refuses, and the mistakes in its tiling and shapes."""

from __future__ import annotations

from ....arithmetic import ceil_div
from ....errors import Error
from ....isa.cube import fractal_width
from ....isa.dtypes import DataType
from ...core import Core
from ...enums import TPosition
from .problem import Declaration, Problem, Shape
from .settings import CubeFormat, IterateMode, MatmulConfig, MatmulType, unsupported
from .sparse import check_sparse
from .tiling import FRACTAL_ROWS, Cuts, TCubeTiling, faults

_GM_OR_UB = TPosition.GM, TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC
_POSITIONS = {
    "A": (*_GM_OR_UB, TPosition.TSCM, TPosition.A1),
    "B": (*_GM_OR_UB, TPosition.TSCM, TPosition.B1),
    "C": (*_GM_OR_UB, TPosition.CO1),
    "a bias": _GM_OR_UB,
}
_OF_MATRICES = CubeFormat.ND, CubeFormat.NZ, CubeFormat.COLUMN_MAJOR
_FORMATS = {
    "A": (*_OF_MATRICES, CubeFormat.VECTOR),
    "B": _OF_MATRICES,
    "C": (*_OF_MATRICES, CubeFormat.ND_ALIGN),
    "a bias": (*_OF_MATRICES, CubeFormat.ND_ALIGN),  # one row, which C++ declares as C by default
}
_TILING_REMEDY = "take the tiling from the host's get_tiling, or mend that field."


def check_declaration(declared: Declaration) -> None:
    for role, each in zip(_FORMATS, declared[:4], strict=True):
        if each is None and role == "a bias":
            continue
        if not isinstance(each, MatmulType):
            raise Error(f"a Matmul takes a MatmulType for {role}, not {type(each).__name__}.")
        if each.position not in _POSITIONS[role]:
            raise unsupported(f"{role} at {TPosition(each.position).name}")
        if each.format not in _FORMATS[role]:
            raise unsupported(f"{role} in the format {CubeFormat(each.format).name}")
        if each.position not in _GM_OR_UB and each.format != CubeFormat.NZ:
            if each.format == CubeFormat.VECTOR:
                raise unsupported("a VECTOR in L1")
            raise Error(f"{role} at {TPosition(each.position).name} must have the format NZ.")
        is_by_columns = each.format == CubeFormat.COLUMN_MAJOR and role != "a bias"
        if is_by_columns and each.position != TPosition.GM:
            raise Error(f"a matrix in COLUMN_MAJOR must lie in GM, and {role} does not. Use ND.")
    if declared.a.dtype.bits != declared.b.dtype.bits:
        raise unsupported(f"products of {declared.a.dtype} and {declared.b.dtype}")


def check_transposing(core: Core, role: str, declared: MatmulType, transpose: bool) -> None:
    """The library sizes L1 by `is_trans`. Only 16-bit blocks take the same room either way."""
    call, is_16_bit = f"set_tensor_{role}", declared.dtype.bits == 16
    if transpose and not declared.is_trans:
        core.report(
            "doubtful" if is_16_bit else "illegal",  # one of the vendor's own samples does that
            f"{call} is to transpose, but the MatmulType of {role.upper()} has is_trans=False. The "
            "vendor forbids that, and its debug build stops there.",
            "declare it with is_trans=True.",
        )
    elif declared.is_trans and not transpose and not is_16_bit:
        core.report(
            "doubtful",
            f"{call} does not transpose, but the MatmulType of {role.upper()} has is_trans=True. "
            f"For {declared.dtype} the vendor promises right values only if the two agree.",
            "give both, and the host's tiling, the same value.",
        )


def check_enabled(core: Core, config: MatmulConfig, call: str, option: str) -> None:
    if not getattr(config, option):
        message = f"{call} is called, but {option}=False leaves its code out of the Matmul."
        core.report("illegal", message, f"leave {option} on in the MatmulConfig.")


def check_mode(core: Core, config: MatmulConfig, call: str, mode: IterateMode) -> None:
    if not config.iterate_mode & mode:
        message = f"{call} is called, but the iterate_mode leaves its code out of the Matmul."
        core.report("illegal", message, f"add {mode.name} to that of the MatmulConfig.")


def base_units(dtype: DataType, turns_a: bool, turns_b: bool) -> Shape:
    """Return what the base must be a multiple of, if the rows of A or of B are K."""
    width = fractal_width(dtype)
    square = max(width, FRACTAL_ROWS)
    return Shape(
        square if turns_a else FRACTAL_ROWS,
        square if turns_b else FRACTAL_ROWS,
        square if turns_a or turns_b else width,
    )


def check_tiling(core: Core, declared: Declaration, tiling: TCubeTiling) -> None:
    is_by_columns = CubeFormat.COLUMN_MAJOR in (x.format for x in declared[:3])
    if is_by_columns and not core.chip.holds("cube_has_v2_forms"):
        raise Error(f"{core.chip.name} has no COLUMN_MAJOR. Declare the matrix as ND, transposed.")
    units = base_units(declared.a.dtype, turns_a=False, turns_b=False)
    if broken := list(faults(tiling, declared.config.do_multi_data_load, units)):
        core.fail("illegal", f"in this TCubeTiling, {'; '.join(broken)}.", _TILING_REMEDY)


def check_share(core: Core, declared: Declaration, cuts: Cuts, problem: Problem) -> None:
    """Check what is known only once a product starts."""
    if problem.a is None or problem.b is None:
        core.fail(
            "illegal",
            "a Matmul is to compute before it has both operands.",
            "call set_tensor_a and set_tensor_b first.",
        )
    if min(problem.share) < 1:
        core.fail(
            "illegal",
            f"this core's share has M, N and K of {tuple(problem.share)}.",
            "have the cores from used_core_num on skip the product, and check set_tail.",
        )
    if declared.a.format == CubeFormat.VECTOR and (problem.share.m > 1 or problem.a.is_transposed):
        core.fail(
            "illegal",
            "an A in the format VECTOR is one row, and is never transposed.",
            "declare it as ND, or give this core an M of 1.",
        )
    if declared.b.is_sparse:
        check_sparse(core, cuts, problem)
    if declared.a.dtype.bits < 8:
        _check_packed(core, problem)
    units = base_units(declared.a.dtype, problem.a.is_transposed, not problem.b.is_transposed)
    for axis, size, unit in zip("mnk", (cuts.a.base, cuts.b.base, cuts.base_k), units, strict=True):
        if size % unit:
            core.fail(
                "illegal",
                f"base_{axis} is {size}, but an operand of {declared.a.dtype} whose rows are K is "
                f"turned over in squares of {unit}.",
                f"make it a multiple of {unit}; tell the host's set_a_type and set_b_type of it.",
            )
    steps = ceil_div(problem.share.k, cuts.base_k)
    for side in (cuts.a, cuts.b):
        if declared.config.do_multi_data_load and cuts.steps <= side.step_k < steps:
            core.fail(
                "illegal",
                f"this core's K is {problem.share.k}, but the tiling has all of K in one load of "
                f"{side.step_k * cuts.base_k}.",
                "make single_core_k the largest K that a core is given.",
            )


def _check_packed(core: Core, problem: Problem) -> None:
    assert problem.a is not None and problem.b is not None
    share, whole = problem.share, problem.whole
    rows_of_b = (whole.k_b,) if problem.b.is_transposed else (share.n, whole.n)
    if problem.a.is_transposed or any(size % 2 for size in (share.k, whole.k_a, *rows_of_b)):
        core.fail(
            "illegal",
            "with int4, A is never transposed, and the rows of A and B are whole bytes.",
            "store A as [M, K], and pad K to an even size, and N too if B is [K, N].",
        )
