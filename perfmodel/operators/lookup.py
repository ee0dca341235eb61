"""Finding an operator by its name, or in a user's file."""

from __future__ import annotations

import functools
import hashlib
import importlib
import linecache
import os
import pkgutil
import re
import sys
import types
from pathlib import Path

from ..asc.kernel import Kernel
from ..errors import Error, unknown
from ..record.sites import located
from .declare import DECLARED, LIBRARY, Operator

OperatorLike = str | Operator
_CPP_FILE = re.compile(r"\.(asc|cc|cpp)(:[\w:]+)?$")


def library() -> dict[str, Operator]:
    """Return the built-in operators: whatever the modules of the kernel library declare."""
    _import_library()
    return {each.name: each for each in DECLARED if each.is_built_in}


@functools.cache
def _import_library() -> None:
    package = importlib.import_module(LIBRARY)
    for module in pkgutil.iter_modules(package.__path__, f"{LIBRARY}."):
        importlib.import_module(module.name)


def find(kernel: OperatorLike) -> Operator:
    """Return the operator that ``name``, ``file.py:name``, or a C++ folder or program is."""
    if isinstance(kernel, Operator):
        return kernel
    if not isinstance(kernel, str):
        raise _not_an_operator(getattr(kernel, "__name__", repr(kernel)))
    if is_cpp(kernel):
        return _from_cpp(Path(kernel))
    if kernel.endswith(".py"):
        return _from_file(Path(kernel), "")
    file, _, name = kernel.rpartition(":")
    if file:
        return _from_file(Path(file), name)
    known = {each.name: each for each in DECLARED} | library()
    if name not in known:
        if os.path.exists(name):  # noqa: PTH110 - never raises
            raise Error(
                f"{name} is no kernel. Give a .py, .asc, .cpp or .cc file, or an operator's "
                "folder, which has op_kernel in it."
            )
        if os.sep in name:
            raise Error(f"there is no file or folder {name}. Check the path.")
        raise unknown("kernel", name, [each for each in known if not each.startswith("_")])
    return known[name]


def is_cpp(kernel: str) -> bool:
    """Whether this names a C++ file, or an operator's folder."""
    path = Path(kernel)
    if kernel.isidentifier():  # a built-in's name, unless there is only a folder of that name
        return (path / "op_kernel").is_dir() and kernel not in library()
    return os.path.isdir(path) or bool(_CPP_FILE.search(kernel))  # noqa: PTH112 - never raises


def _from_cpp(path: Path) -> Operator:
    cpp = importlib.import_module("perfmodel.cpp")  # by name, since it is built on this package
    if ":" in path.name and not path.exists():  # only Python can give an entry its arguments
        path = path.with_name(path.name.partition(":")[0])
    made: Operator = cpp.operator(path) if path.is_dir() else cpp.load_program(path)
    return made


def _from_file(path: Path, name: str) -> Operator:
    """Return a file's operator of this name; without a name, its only one."""
    members = vars(_import_file(path))
    operators = {key: each for key, each in members.items() if isinstance(each, Operator)}
    if not name and len(operators) == 1:
        return operators.popitem()[1]
    operators |= {each.name: each for each in operators.values()}
    if name in operators:
        return operators[name]
    if isinstance(members.get(name), Kernel) or not operators:
        raise _not_an_operator(name or f"what {path} defines")
    raise unknown(f"operator in {path}", name, operators)


def _import_file(path: Path) -> types.ModuleType:
    """Run a file as a module, once for each version of its text."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}. Check the path.") from None
    path = path.resolve()
    name = "perfmodel_user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    linecache.checkcache(str(path))  # or messages would quote an earlier version
    if str(path.parent) not in sys.path:  # so that it can import its neighbours
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise located(error, f"importing {path.name}") from error
    return module


def _not_an_operator(name: str) -> Error:
    return Error(
        f"{name} is not an operator. Give the kernel a host side with @perfmodel.operator(), or "
        "launch it from Python as kernel[cores](arguments)."
    )
