import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from perfmodel.sample.index import SPAN, Dependence, LoopIndex

RELATIONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    scale=st.integers(-7, 7).filter(bool),
    offset=st.integers(-60, 60),
    divisor=st.integers(1, 30),
    part=st.integers(0, 1),
    relation=st.sampled_from(RELATIONS),
    bound=st.integers(-20, 40),
)
def test_answers_repeat_with_the_period_until_the_horizon(
    scale, offset, divisor, part, relation, bound
):
    def body(index):
        return relation(divmod(index * scale + offset, divisor)[part], bound)

    loop = Dependence()
    while loop.iteration < loop.period:
        assert body(LoopIndex(loop.iteration, {loop: SPAN})) == body(loop.iteration)
        loop.iteration += 1
    for iteration in range(min(loop.horizon, 400)):
        assert body(iteration) == body(iteration % loop.period)
