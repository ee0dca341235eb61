"""pyasc's one loop that is written as a `with`: ``with matmul.iterate() as count:``."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])


class _Looping(ast.NodeTransformer):
    def __init__(self) -> None:
        self.lines: list[int] = []

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        match node.items:
            case [ast.withitem(ast.Call(ast.Attribute(attr="iterate")) as call, target)]:
                self.lines.append(node.lineno)
                loop = ast.For(target or ast.Name("_", ast.Store()), call, node.body, [])
                return ast.fix_missing_locations(ast.copy_location(loop, node))
        return node


def with_loops(function: F) -> F:
    """Return the function with each such `with` made a `for`, since Python runs a `with` once."""
    if not isinstance(function, FunctionType) or "iterate" not in function.__code__.co_names:
        return function
    code = function.__code__
    try:
        source, _ = inspect.findsource(code)
    except OSError:  # typed at a prompt: the `with` itself then says what to write instead
        return function
    looping = _Looping()
    # The whole file is compiled, so that the function keeps its lines and its free variables.
    tree = looping.visit(ast.parse("".join(source)))
    if not looping.lines:
        return function
    place = code.co_qualname, code.co_firstlineno
    for each in _nested(compile(tree, code.co_filename, "exec", dont_inherit=True)):
        if (each.co_qualname, each.co_firstlineno) == place:
            names, cells = function.__globals__, function.__closure__
            looped = FunctionType(each, names, None, function.__defaults__, cells)
            looped.__kwdefaults__ = function.__kwdefaults__
            return cast(F, functools.update_wrapper(looped, function))
    return function


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
