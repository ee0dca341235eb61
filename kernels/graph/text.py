"""Formulas as text. The text is parsed and its tree is walked; it is never evaluated."""

from __future__ import annotations

import ast
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from perfmodel import Error, asc
from perfmodel.host import unknown

from . import functions, rows
from .graph import Graph
from .nodes import Node, Operand, cast, filled, where

_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda x, y: x**y if Node in (type(x), type(y)) else math.pow(x, y),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: functions.equal,
    ast.NotEq: functions.not_equal,
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
_ON_NUMBERS = {"exp": math.exp, "log": math.log, "ln": math.log, "sqrt": math.sqrt}
"""Functions that are worked out on the host when their argument is a constant."""


def _row_wise(function: Callable[[Operand], Node], supported: str) -> Callable[..., Node]:
    def call(x: Operand, pattern: str = supported) -> Node:
        if pattern.upper() != supported:
            raise Error(f"a tile is one row, so the only pattern is {supported}.")
        return function(x)

    return call


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(functions, name) for name in functions.__all__},
    "abs": lambda x: abs(x),
    "cast": cast,
    "where": where,
    "row_sum": rows.row_sum,
    "row_broadcast": rows.row_broadcast,
    "ln": functions.log,
    "max": functions.maximum,
    "min": functions.minimum,
    "pow": functions.power,
    "round": functions.rint,
    "silu": functions.swish,
    "reducesum": _row_wise(rows.row_sum, "AR"),
    "broadcast": _row_wise(rows.row_broadcast, "AB"),
}
"""By lower-case name. The last two are the vendor's spellings."""
_TAKE_WORDS = ("cast", "reducesum", "broadcast")
"""Their arguments after the first are words, such as a dtype, and not values."""


class Formula:
    """Statements separated by semicolons or lines, each an expression or ``name = expression``.

    A name that is read before it is assigned is an input, and assigning to it overwrites it.
    The other outputs are bare expressions, and assignments that nothing later reads.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise Error(f'expr must be a formula such as "x * y + 1", not {text!r}.')
        self._text = "\n".join(line.strip() for line in text.strip().splitlines())
        self._statements = [self._statement(each) for each in self._parse()]
        self.inputs: list[str] = []
        """In order of first appearance."""
        assigned: set[str] = set()
        for target, expression in self._statements:
            for name in _names_read(expression):
                if name not in assigned and name not in self.inputs and name not in _CONSTANTS:
                    self.inputs.append(name)
            assigned.add(target)
        if not self.inputs:
            raise Error(f"the formula {self._text!r} has no input. Use a name such as x in it.")

    def graph(self, inputs: Sequence[Node]) -> Graph:
        """Return the graph on the given parameters, one for each of `inputs`."""
        scope: dict[str, Any] = _CONSTANTS | dict(zip(self.inputs, inputs, strict=True))
        unread: dict[str | int, Any] = {}
        for number, (target, expression) in enumerate(self._statements):
            try:
                value = self._value(expression, scope)
            except RecursionError:
                raise _too_deep() from None
            for name in set(_names_read(expression)).difference(self.inputs):
                unread.pop(name, None)
            if target in self.inputs:
                value = filled(value, scope[target].dtype)
            scope[target] = unread[target or number] = value
        in_out = {
            position: self.inputs.index(name)
            for position, name in enumerate(unread)
            if isinstance(name, str) and name in self.inputs
        }
        return Graph(inputs, list(unread.values()), in_out)

    def _parse(self) -> list[ast.stmt]:
        try:
            return ast.parse(self._text).body
        except SyntaxError as error:
            column = (error.offset or len(error.text or "") + 1) - 1
            raise self._pointed(f"{error.msg}.", error.lineno or 1, column, column + 1) from None
        except (RecursionError, MemoryError):
            raise _too_deep() from None
        except ValueError as error:
            raise Error(f"the formula cannot be read: {error}. Use plain text.") from None

    def _statement(self, statement: ast.stmt) -> tuple[str, ast.expr]:
        match statement:
            case ast.Expr(value):
                return "", value
            case ast.Assign([ast.Name(name)], value):
                return name, value
        raise self._at(statement, "a statement must be an expression, or name = expression.")

    def _value(self, tree: ast.expr, scope: dict[str, Any]) -> Any:
        match tree:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name):
                return scope[name]
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
                type(sign) in _BINARY
            ):
                operands = self._value(left, scope), self._value(right, scope)
                return self._applied(tree, _BINARY[type(sign)], *operands)
            case ast.UnaryOp(prefix, operand) if type(prefix) in _UNARY:
                return self._applied(tree, _UNARY[type(prefix)], self._value(operand, scope))
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(tree, function, arguments, scope)
            case ast.BinOp(op=ast.BitXor()):
                raise self._at(tree, "^ is not an operator here. Write a power as **.")
        raise self._at(
            tree,
            "a formula cannot contain this. Use numbers, names, + - * / // % ** & | ~, single "
            "comparisons, and calls such as exp(x) or where(x > 0, x, y).",
        )

    def _call(
        self, tree: ast.expr, callee: ast.Name, arguments: list[ast.expr], scope: dict[str, Any]
    ) -> Any:
        name = callee.id.lower()
        if name not in FUNCTIONS:
            raise self._at(callee, str(unknown("function", callee.id, FUNCTIONS)))
        function, values = FUNCTIONS[name], _value_arguments(name, arguments)
        operands = [self._value(each, scope) for each in values]
        operands += [ast.unparse(each).strip("'") for each in arguments[len(values) :]]
        signature = inspect.signature(function)
        try:
            signature.bind(*operands)
        except TypeError:
            usage = f"{name}({', '.join(signature.parameters)})"
            raise self._at(tree, f"wrong number of arguments. Write {usage}.") from None
        if name != "abs" and not any(isinstance(each, Node) for each in operands):
            if name in _ON_NUMBERS:
                return self._applied(tree, _ON_NUMBERS[name], *operands)
            operands[0] = filled(operands[0], asc.float32)
        return self._applied(tree, function, *operands)

    def _applied(self, tree: ast.expr, function: Callable[..., Any], *operands: Any) -> Any:
        try:
            return function(*operands)
        except Error as error:
            raise self._at(tree, str(error)) from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise self._at(tree, f"this has no value: {error}. Change its operands.") from None

    def _at(self, tree: ast.expr | ast.stmt, problem: str) -> Error:
        line = self._text.splitlines()[tree.lineno - 1].encode()
        end = tree.end_col_offset if tree.end_lineno == tree.lineno else len(line)
        first, last = (len(line[:offset].decode()) for offset in (tree.col_offset, end))
        return self._pointed(problem, tree.lineno, first, last)

    def _pointed(self, problem: str, line_number: int, first: int, last: int) -> Error:
        lines = self._text.splitlines()
        line = lines[min(line_number, len(lines)) - 1]
        return Error(f"bad formula: {problem}\n  {line}\n  {' ' * first}{'^' * (last - first)}")


def _value_arguments(function: str, arguments: list[ast.expr]) -> list[ast.expr]:
    return arguments[:1] if function.lower() in _TAKE_WORDS else arguments


def _names_read(expression: ast.expr) -> list[str]:
    """Return the names that stand for values, from left to right."""
    names = []
    stack: list[ast.AST] = [expression]
    while stack:
        tree = stack.pop()
        if isinstance(tree, ast.Name):
            names.append(tree.id)
        elif isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name):
            stack += reversed(_value_arguments(tree.func.id, tree.args))
        else:
            stack += reversed(list(ast.iter_child_nodes(tree)))
    return names


def _too_deep() -> Error:
    return Error("the formula nests too deeply. Split it into statements such as t = a + b; t + c.")
