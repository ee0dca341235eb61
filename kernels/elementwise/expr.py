"""The operator that runs a formula given as text."""

from collections.abc import Sequence

from perfmodel import Launch, Target, TensorSpec

from ..graph.graph import Graph
from ..graph.text import Formula
from .declare import elementwise, parameters
from .knobs import Knobs
from .meaning import meaning


def _graph(text: str, specs: Sequence[TensorSpec]) -> Graph:
    formula = Formula(text)
    return formula.graph(parameters(formula.inputs, specs))


@elementwise(name="expr", reference=meaning, inputs=lambda knobs: Formula(knobs["expr"]).inputs)
def run_formula(target: Target, *inputs: TensorSpec, expr: str, knobs: Knobs) -> Launch:
    """Any formula, such as "x / (1 + exp(-1.702 * x))". Inputs bind in order of appearance."""
    return knobs.launch(_graph(expr, inputs), target, inputs)
