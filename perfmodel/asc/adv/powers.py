"""Powers: exp(y ln |x|), and then the cases in which C's pow says otherwise."""

from __future__ import annotations

import math
from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ..core import current
from ..lanewise.support import require_local
from ..tensors import LocalTensor, is_local
from .formulas import Number, Value
from .method import InPlace, Method, accepts, in_registers, issue, rounded


def _power(base: Value | Number, exponent: Value | Number) -> Value:
    tensor = base if isinstance(base, Value) else exponent
    assert isinstance(tensor, Value)
    x, y = (each if isinstance(each, Value) else tensor.filled(each) for each in (base, exponent))
    result = (abs(x).ln() * y).exp()
    nearest = abs(y).whole(RoundMode.CAST_RINT)
    parity = nearest - (nearest * 0.5).whole(RoundMode.CAST_FLOOR) * 2
    sign = (parity * -2 + 1).whole(RoundMode.CAST_RINT)
    # By the sign bit, so that -0 counts.
    is_negative = x.then("sign_bit", x).test("eq", 1)
    size = abs(y)
    is_whole = abs(size - size.whole(RoundMode.CAST_RINT)).test("lt", 1e-8)
    result = sign.where(is_negative & is_whole, 1) * result
    size = abs(y)
    is_not_one = size.test("ne", 0) & x.test("ne", 1)
    result = result.where(is_not_one & (x.test("ne", -1) | size.test("ne", math.inf)), 1)
    has_no_fraction = abs(y).test("eq", math.inf) | is_whole
    is_real = has_no_fraction | (x.test("ge", 0) | x.test("eq", -math.inf))
    return result.where(is_real, math.nan)


_OF_TENSORS, _WITH_NUMBER = (
    Method(
        "power",
        _power,
        scratch,
        28,
        constants=(1, math.nan),
        starts_with_barrier=True,
        in_place=InPlace.BREAKS_FLOAT32,
    )
    for scratch in (16, 20)
)


def power(
    dst: LocalTensor,
    src0: Any,
    src1: Any,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """`src0` to the power of `src1`. Either may be a number."""
    core = current()
    require_local("adv.power", dst)
    tensors = [each for each in (src0, src1) if is_local(each)]
    if not tensors:
        raise Error("adv.power needs a LocalTensor as its base or its exponent.")
    if not accepts(core, "power", dst, *tensors):
        return
    if dst.dtype not in (dtypes.float16, dtypes.float32):
        raise Error(
            f"a board has adv.power on {dst.dtype}, but the model lacks that sequence, whose "
            "length depends on the exponents. Cast to float32 first, or multiply."
        )
    if in_registers(core):
        core.session.assumed.add("the special cases of adv.power")
    given = [x if type(x) is LocalTensor else rounded(x, dst.dtype) for x in (src0, src1)]
    issue(_OF_TENSORS if len(tensors) == 2 else _WITH_NUMBER, dst, given, count, temp_buffer)
