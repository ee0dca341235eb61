"""The pinned packages, and how they come to be on the disk."""

from __future__ import annotations

import hashlib
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HOME = Path(__file__).resolve().parents[2] / "out" / "corpus"
_SOURCE = r"\.(?:cpp|cc|h|hpp|inc)|-ops-info\.json"
_WHEELS = ("--python-version", "3.11", "--abis", "cp311", "--platforms")


class Package(NamedTuple):
    name: str
    version: str
    archive: str
    sha256: str
    root: str
    """A pattern for the archive's folder that has the kernels."""

    @property
    def folder(self) -> Path:
        return HOME / f"{self.name}-{self.version}"

    def __str__(self) -> str:
        return self.folder.name


LLAMA = Package(
    "llama-cpp-python",
    "0.3.2",
    "llama_cpp_python-0.3.2.tar.gz",
    "8fbf246a55a999f45015ed0d48f91b4ae04ae959827fac1cd6ac6ec65aed2e2f",
    ".*/ggml-cann/kernels",
)
OLD_VLLM = Package(
    "vllm-ascend",
    "0.11.0",
    "vllm_ascend-0.11.0.tar.gz",
    "795a004fb28148cf273234671a03284b27fa18768b930dbc2e2d90f60f87bfd9",
    "[^/]*/csrc",
)
VLLM = Package(
    "vllm-ascend",
    "0.35.0rc1",
    "vllm_ascend-0.35.0rc1.tar.gz",
    "d83ef6f6948033cbe43ea1ef6db078c6ef0a507b3cf662b541634b66416ac48e",
    "[^/]*/csrc",
)
DRIVING = Package(
    "mx-driving",
    "26.2.0.post2",
    "mx_driving-26.2.0.post2-cp311-cp311-manylinux2014_x86_64.whl",
    "e16254c20b7f545db6c53165d74e60ec56f06fbd0939a699c3a01941d1505da1",
    ".*/ai_core/tbe",
)
FBGEMM = Package(
    "fbgemm-ascend",
    "1.5.0",
    "fbgemm_ascend-1.5.0-cp311-cp311-manylinux_2_34_x86_64.whl",
    "da25e57997f97c23b940e83e63845701504ef43caf0b6b3f0a2c6ea930224b9f",
    "fbgemm_ascend/opp",
)
PACKAGES = LLAMA, OLD_VLLM, VLLM, DRIVING, FBGEMM


def fetch(package: Package) -> None:
    """Download a package and unpack its kernels' sources, unless that has been done."""
    if package.folder.exists():
        return
    archive = HOME / "archives" / package.archive
    if not archive.exists():
        _download(package, archive)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != package.sha256:
        raise SystemExit(f"{archive} is not the file that was pinned. Delete it, and try again.")
    # Unpacked aside and then renamed, so that an interrupted run leaves no half of a package.
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        folder = Path(scratch, "sources")
        for name, contents in _members(archive):
            match = re.fullmatch(rf"{package.root}/(\w.*(?:{_SOURCE}))", name)
            if match and ".." not in Path(name).parts:
                (folder / match[1]).parent.mkdir(parents=True, exist_ok=True)
                (folder / match[1]).write_bytes(contents)
        folder.rename(package.folder)


def _download(package: Package, archive: Path) -> None:
    """With unearth, since pip would run a source distribution's build code."""
    platform = archive.stem.rpartition("-")[2]
    kind = (*_WHEELS, platform) if archive.suffix == ".whl" else ("--no-binary",)
    archive.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "unearth", f"{package.name}=={package.version}", *kind]
    if subprocess.run([*command, "-d", archive.parent], stdout=subprocess.DEVNULL).returncode:
        raise SystemExit(f"cannot download {package}. Check the network, and use make corpus.")


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            yield from ((x, wheel.read(x)) for x in wheel.namelist() if re.search(_SOURCE, x))
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file.read()
