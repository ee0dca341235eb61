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
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Error

INCLUDE = Path(__file__).parent / "include"
RUNTIME = Path(__file__).parent / "runtime"

# A board's integers wrap, and its floats are not fused. -O0 keeps every raw access.
_COMMON = ["-O0", "-w", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off"]
# Hooks before each access, and at a division by zero, which not every processor would trap.
# Register calls are told apart by their call paths.
_KERNEL = ["-fsanitize=thread,integer-divide-by-zero", "-fno-omit-frame-pointer"]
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

    def executable(self, texts: Sequence[str], standard: str, *, has_kernels: bool) -> Path:
        """Return the program that some preprocessed files make, building it if need be."""
        flags = [standard, *_COMMON, *_SECTIONS, *(_CLANG if self.is_clang else _GCC)]
        flags += _KERNEL if has_kernels else []

        def build(target: Path) -> None:
            objects = [target.with_name(f"{number}.o") for number in range(len(texts))]
            for text, compiled in zip(texts, objects, strict=True):
                source = compiled.with_suffix(".ii")
                source.write_text(text, "utf-8", "surrogateescape")
                self.require(*flags, "-c", source, "-o", compiled)
            # Without the sanitizer's flag, since the runtime has hooks of its own.
            self.require(*objects, self._runtime(), "-Wl,--gc-sections", "-o", target)

        return _cached("program", [self.version, *flags, own_sources(), *texts], build)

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


def vendor_headers() -> Path:
    """Return a folder with a file for each of the vendor's names, which includes one of ours."""
    table = (Path(__file__).parent / "vendor_headers.toml").read_text()

    def build(folder: Path) -> None:
        for ours, names in tomllib.loads(table).items():
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f'#include "{ours}"\n' if ours else "")

    return _cached("headers", [table], build)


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
            if path.exists():  # a folder cannot be renamed over another worker's
                return path
            raise Error(
                f"cannot keep builds in {path.parent}: {error.strerror}. Set PERFMODEL_CACHE to a "
                "folder that you can write."
            ) from None
    return path
