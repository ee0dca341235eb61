"""What each policy and option asks of an object, and the mixtures that the model refuses."""

from __future__ import annotations

from collections.abc import Iterator

from ....arithmetic import ceil_div
from ....errors import Error
from ...core import Core
from ...enums import TPosition
from .problem import Declaration, Shape
from .results import sum_type
from .settings import IterateOrder, LayoutMode, MatmulPolicy, ScheduleType, unsupported
from .tiling import MOST_BANDS, Cuts


def features_of(declared: Declaration) -> list[str]:
    """Name what an object has that changes its loops. The model has each of them only alone."""
    a, b, c, _, config, policy = declared
    has = {
        policy.name: policy,
        "an outer product": config.schedule_type,
        "is_partial_output": config.is_partial_output,
        "do_mte2_preload": config.preloaded,
        "the IBShare template": config.do_ib_share_norm,
        "C at CO1": c.position == TPosition.CO1,
        "an operand in L1": a.is_in_l1 or b.is_in_l1,
        "a sparse B": b.is_sparse,
        "batches": a.layout != LayoutMode.NONE,
    }
    return [name for name, value in has.items() if value]


def check_options(declared: Declaration) -> None:
    a, b, c, _, config, policy = declared
    if len(features := features_of(declared)) > 1:
        raise unsupported(" together with ".join(features))
    if config.do_mte2_preload not in (0, 1, 2):
        raise unsupported(f"do_mte2_preload={config.do_mte2_preload}")
    if config.schedule_type not in (ScheduleType.INNER_PRODUCT, ScheduleType.OUTER_PRODUCT):
        raise Error("a kernel's schedule_type is INNER_PRODUCT or OUTER_PRODUCT.")
    if config.schedule_type and not config.do_multi_data_load:
        raise unsupported("outer products with the Norm template")
    if config.schedule_type and config.iterate_order == IterateOrder.UNDEF:
        raise Error("an outer product needs an iterate_order in its MatmulConfig.")
    if config.is_partial_output and (config.en_unit_flag or config.reorders_k):
        raise unsupported("is_partial_output with en_unit_flag or enable_kdim_reorder_load")
    needs_mdl = (
        config.is_partial_output or b.is_sparse or policy == MatmulPolicy.NBuffer33MatmulPolicy
    )
    if needs_mdl and not config.do_multi_data_load:
        raise Error(f"{features[0]} needs the MDL template. Take the config from get_mdl_config.")
    if a.is_sparse or c.is_sparse or (b.is_sparse and {a.dtype.name, b.dtype.name} != {"int8"}):
        raise Error("only B can be sparse, and only in a product of int8.")
    if config.do_ib_share_norm and (a.ib_share == b.ib_share or config.do_multi_data_load):
        raise Error("the IBShare template is not MDL, and needs ib_share in one of A and B alone.")
    if any(each.ib_share and each.position != TPosition.GM for each in (a, b)):
        raise unsupported("ib_share for an operand that is not in GM")
    is_for_both = a.ib_share and b.ib_share and c.position not in (TPosition.GM, TPosition.CO1)
    if policy == MatmulPolicy.SplitMMatmulPolicy and not is_for_both:
        raise Error("SplitMMatmulPolicy needs ib_share in both A and B, and C declared in UB.")
    if c.position == TPosition.CO1 and c.dtype is not (sums := sum_type(a.dtype)):
        raise Error(f"C at CO1 holds the sums themselves. Declare it as {sums}.")


def check_place(declared: Declaration, is_served: bool) -> None:
    """Some options exist only for an object that vector cores drive, and some only for others."""
    config, is_in_l0c = declared.config, declared.c.position == TPosition.CO1
    is_banded = declared.policy == MatmulPolicy.NBuffer33MatmulPolicy
    if is_served and (config.schedule_type or is_banded or is_in_l0c or declared.b.is_sparse):
        raise Error(
            f"{features_of(declared)[0]} works only where the cube core makes the calls. Use "
            "matmul_cube_only=True, or ASCENDC_CUBE_ONLY in C++."
        )
    if is_served and config.enable_mix_dual_master:
        raise unsupported("enable_mix_dual_master in a mixed kernel")
    is_split = declared.policy == MatmulPolicy.SplitMMatmulPolicy
    if not is_served and (config.do_ib_share_norm or is_split):
        raise Error(f"{features_of(declared)[0]} is for two vector cores. Use a mixed kernel.")


def check_fit(core: Core, declared: Declaration, cuts: Cuts, share: Shape) -> None:
    """Check a share against the tiling, once a product starts."""
    config = declared.config
    if broken := list(_misfits(declared, cuts, share)):
        message = f"with {features_of(declared)[0]}, {'; '.join(broken)}."
        core.fail("illegal", message, "mend those fields of the tiling, or drop the option.")
    if config.preloaded and min(cuts.a.step_k, cuts.b.step_k) < cuts.steps:
        raise unsupported("do_mte2_preload while the other operand's K takes several loads")
    if config.do_ib_share_norm and declared.a.ib_share == cuts.walks_m_first:
        side, size = (cuts.a, share.m) if cuts.walks_m_first else (cuts.b, share.n)
        if size > side.base:
            raise unsupported("a shared operand of several tiles along the axis walked first")


def _misfits(declared: Declaration, cuts: Cuts, share: Shape) -> Iterator[str]:
    config, steps = declared.config, ceil_div(share.k, cuts.base_k)
    if config.preloaded and getattr(cuts, config.preloaded).step_k < cuts.steps:
        yield f"step_k_{config.preloaded} must cover all {cuts.steps} steps of K"
    if config.schedule_type:
        if steps > 1:
            yield f"base_k must cover this core's K of {share.k}"
        if (cuts.b if cuts.walks_m_first else cuts.a).step < 2:
            yield f"step_{'n' if cuts.walks_m_first else 'm'} must be at least 2"
    if declared.policy == MatmulPolicy.NBuffer33MatmulPolicy:
        if not ceil_div(share.m, cuts.a.base) <= cuts.a.step <= MOST_BANDS:
            yield f"step_m must cover this core's M of {share.m}, and be at most {MOST_BANDS}"
        if not cuts.a.step_k == cuts.b.step_k == cuts.steps <= MOST_BANDS:
            yield f"step_k_a and step_k_b must both be the steps of K, at most {MOST_BANDS}"
    if config.do_ib_share_norm:
        role, axis, size = ("a", "m", share.m) if declared.a.ib_share else ("b", "n", share.n)
        side = getattr(cuts, role)
        if side.step * side.base < size or side.depth < side.step * steps:
            yield f"step_{axis} and depth_{role}1 must hold all of this core's {role.upper()} in L1"
