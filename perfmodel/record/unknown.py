"""What stands for a value in a run that computes none."""

from __future__ import annotations

from typing import Any, NoReturn

from ..errors import Error


class ValuesNeededError(Error):
    """A timing-only run has come to depend on a value that it does not have."""


class Unknown:
    """A value that a timing-only run did not compute. Arithmetic on it gives it back."""

    __slots__ = ()
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def _same(self, *_: object) -> Any:
        return self

    cast = ceildiv = __neg__ = __pos__ = __abs__ = __invert__ = __round__ = _same
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _same
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _same
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _same
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _same
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _same

    def __divmod__(self, other: object) -> tuple[Unknown, Unknown]:
        return self, self

    __rdivmod__ = __divmod__

    def _refuse(self) -> NoReturn:
        raise ValuesNeededError(
            "a branch or an address depends on a value that a kernel computed, which a timing-only "
            "run does not have: it reads only inputs. Run with values instead."
        )

    __bool__ = __index__ = __float__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return "<unknown>"


UNKNOWN = Unknown()
