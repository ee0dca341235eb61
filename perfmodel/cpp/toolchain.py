"""The host's compiler, and the cache of what it has built."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Error

INCLUDE = Path(__file__).parent / "include"
RUNTIME = Path(__file__).parent / "runtime"

# A board's integers wrap, and its floats are not fused. -O0 keeps every raw access.
_KERNEL = ["-O0", "-w", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fsanitize=thread"]
_KERNEL += ["-fno-omit-frame-pointer"]  # register calls are told apart by their call paths
# So that the linker can drop the host code in a kernel's file, with what that refers to.
_SECTIONS = ["-ffunction-sections", "-fdata-sections"]
_GCC = ["-fpermissive", "-Wno-narrowing", "-fmax-errors=8"]
_CLANG = [
    "-Wno-c++11-narrowing",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-fno-sanitize=undefined",
    "-ferror-limit=8",
]


class CompilerError(Exception):
    """What the compiler or the linker printed on failing."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def standards(self) -> list[str]:
        """The vendor's compiler is a clang in C++17, and g++ needs C++20 to be as lenient."""
        return ["-std=c++17"] if self.is_clang else ["-std=c++20", "-std=c++17"]

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"},  # its messages are read by diagnostics.py
            check=False,
        )

    def require(self, *arguments: str | Path) -> None:
        done = self.run(*arguments)
        if done.returncode:
            raise CompilerError(done.stderr)

    def executable(self, text: str, standard: str) -> Path:
        """Return the program that some preprocessed text makes, building it if need be."""
        flags = [standard, *_KERNEL, *_SECTIONS, *(_CLANG if self.is_clang else _GCC)]

        def build(target: Path) -> None:
            source, compiled = target.with_name("kernel.ii"), target.with_name("kernel.o")
            source.write_text(text, "utf-8", "surrogateescape")
            self.require(*flags, "-c", source, "-o", compiled)
            # Without the sanitizer's flag, since the runtime has hooks of its own.
            self.require(compiled, self._runtime(), "-Wl,--gc-sections", "-o", target)

        return _cached("kernel", [self.version, *flags, own_sources(), text], build)

    def _runtime(self) -> Path:
        flags = ["-std=c++17", "-O2", "-fno-exceptions", *_SECTIONS]

        def build(target: Path) -> None:
            # As one unit, which compiles several times faster than its files would apart.
            source = target.with_name("runtime.cpp")
            names = sorted(path.name for path in RUNTIME.glob("*.cpp"))
            source.write_text("".join(f'#include "{name}"\n' for name in names))
            self.require(*flags, "-I", INCLUDE, "-I", RUNTIME, "-c", source, "-o", target)

        return _cached("runtime.o", [self.version, *flags, own_sources()], build)


def compiler() -> Compiler:
    """Return $CXX, or else g++, clang++ or the one that the `cpp` extra brings."""
    if named := os.environ.get("CXX", "").strip():
        return _identified(tuple(shlex.split(named)))
    if found := shutil.which("g++") or shutil.which("clang++"):
        return _identified((found,))
    if importlib.util.find_spec("ziglang"):
        return _identified((sys.executable, "-m", "ziglang", "c++"))
    raise Error(
        "there is no C++ compiler on this machine. Install g++ 12 or later, or clang++, or run "
        "pip install 'perfmodel[cpp]'."
    )


@functools.cache
def _identified(command: tuple[str, ...]) -> Compiler:
    try:
        return Compiler(command, Compiler(command, "").run("--version").stdout)
    except OSError as error:
        raise Error(
            f"cannot run the compiler {command[0]}: {error.strerror}. Mend $CXX, or unset it."
        ) from None


@functools.cache
def own_sources() -> str:
    """Return a digest of the headers and the runtime."""
    paths = sorted([*INCLUDE.rglob("*.h"), *RUNTIME.glob("*.*")])
    return digest([path.read_text() for path in paths])


def digest(parts: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:24]


def _cached(name: str, key: Sequence[str], build: Callable[[Path], None]) -> Path:
    home = os.environ.get("PERFMODEL_CACHE") or Path.home() / ".cache" / "perfmodel"
    path = Path(home).absolute() / "cpp" / f"{digest(key)}-{name}"
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Built aside and then renamed, since a sweep's workers may all want it at once.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                build(Path(folder, name))
                Path(folder, name).replace(path)
        except OSError as error:
            raise Error(
                f"cannot keep builds in {path.parent}: {error.strerror}. Set PERFMODEL_CACHE to a "
                "folder that you can write."
            ) from None
    return path
