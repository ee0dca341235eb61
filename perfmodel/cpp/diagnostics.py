"""A compiler's complaints as one short error, with the user's own line first."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..findings import Site, describe_site, source_text
from .outline import TILING_MARK
from .source import is_users

_MOST_SHOWN = 3
_LOCATED = re.compile(r"(.+?):(\d+):(?:\d+:)?\s+(?:(?:fatal )?(error|note): )?(.*)")
_UNDEFINED = re.compile(r"undefined (?:reference to `|symbol: )([^'\n]+)")
_MISSING_HEADER = re.compile(r"(\S+): No such file or directory|'(\S+)' file not found")
_MISSING_NAME = re.compile(
    r"'([\w:]+)' (?:is not a member of|in namespace) 'AscendC|"
    r"no (?:member|type|template) named '(\w+)' in namespace 'AscendC|"
    r"'AscendC::(\w+)' has not been declared|"
    # The library's tilings are at global scope too.
    r"(?:^|identifier |name )'((?:LayerNorm|ConfusionTranspose)Tiling)'(?: was not|$)"
)
_FAMILIES = {
    "SIMT code is": r"\b(__simt_\w+|Simt|simt_api|threadIdx|blockIdx|dim3|__launch_bounds__)\b",
    "the atvoss templates are": r"\b(atvoss|Atvoss|ElementwiseSch\w*|BroadcastSch|DAGSch)\b",
    "the SplitN policy is": r"\b(SplitNMatmulPolicy)\b",
    "a Matmul policy of your own is": r"\bpublic\s+[\w:]*\b(\w*MatmulPolicy)\b",
    "catlass is": r"\b[Cc]atlass\b",
    "convolution is": r"\b(Conv[23]D\w*|LoadData3DParams(V1|V2Pro)|SetFmatrix|LoadImageToLocal|"
    r"SetLoadData(Repeat|Boundary|PaddingValue)|LoadDataRepeatParam|IsResetLoad3dConfig)\b",
    "the MX formats are": r"\b(MmadMx|LoadData2DMxParams|\w*e8m0_t|fp4x2\w*|"
    r"MatmulTypeWithScale|SetScale[AB]Type|DT_FLOAT4_\w+)\b",
    "raw pointers into the cube's buffers are": r"\b(__c[abc]__|__cbuf__)(?!\w)",
    "communication between chips is": r"\b(Hccl\w*|hccl|shmem\w*)\b",
    "capturing launches in a graph is": r"\b(aclmdlRI\w*)\b",
    "a buffer pool of your own is": r"\b(EXTERN_IMPL_BUFPOOL)\b",
    "the C API is": r"\b(c_api|tensor_api)\b",
}


class UnsupportedError(Error):
    """The source uses a part of Ascend C that the model lacks."""


class _Complaint(NamedTuple):
    message: str
    site: Site | None
    """The user's line that it is on, or that led to it."""

    def __str__(self) -> str:
        if not self.site:
            return self.message
        return f"{describe_site(self.site)}: {self.message}\n    {source_text(self.site)}"


def explained(path: Path, printed: str) -> Error:
    """Return the error for what a compiler printed on failing to build `path`."""
    complaints = _complaints(printed)
    if not complaints:
        if names := dict.fromkeys(_UNDEFINED.findall(printed)):
            return Error(
                f"{path.name} uses {', '.join(names)}, which nothing defines. Only that file is "
                "compiled, so include the one that has the definition."
            )
        return Error(f"{path.name} does not compile:\n{printed.strip()[-2000:]}")
    first = complaints[0]
    line = source_text(first.site) if first.site else ""
    place = f"\n  {describe_site(first.site)}: {line}" if first.site else ""
    for family, pattern in _FAMILIES.items():
        if match := re.search(pattern, f"{first.message} {line}"):
            return UnsupportedError(
                f"{path.name} uses {match[1]}, and {family} unsupported in C++ kernels. "
                f"docs/cpp.md lists what they may use.{place}"
            )
    if match := _MISSING_HEADER.search(first.message):
        return UnsupportedError(
            f"{path.name} includes {match[1] or match[2]}, which is not found. If it is your own, "
            "pass its folder with --include, or in include=[...]; docs/cpp.md lists the vendor's "
            f"that we have.{place}"
        )
    if match := _MISSING_NAME.search(first.message):
        name = match[match.lastindex or 0]
        return UnsupportedError(
            f"AscendC::{name} is unsupported, or misspelt. docs/cpp.md lists what C++ kernels may "
            f"use.{place}"
        )
    shown = "\n".join(map(str, complaints[:_MOST_SHOWN]))
    return Error(
        shown.replace("_entry_", "") + f"\n{path.name} does not compile.{_hint(first, line)}"
    )


def _hint(complaint: _Complaint, line: str) -> str:
    if "NameOfConstexprKernel" in complaint.message:
        return " Launch a __global__ function by its name, or through a constexpr pointer."
    if TILING_MARK in complaint.message:
        return " Nothing says which struct its tiling is: pass cpp.Tiling(..., struct='Name')."
    if match := re.search(r"\b(?:ORIG_)?DTYPE_\w+", complaint.message):
        return f" No array argument gives {match[0]} its value: pass it in defines={{...}}."
    if re.search(
        r"'\w*Tiling\w*' (has not been|was not|does not)|name '\w*Tiling", complaint.message
    ):
        return " If no header declares the tiling's struct, pass cpp.Tiling({...}, struct='Name')."
    return ""


def _complaints(printed: str) -> list[_Complaint]:
    """g++ lists the instantiations that led to an error before it, and clang after."""
    complaints: list[_Complaint] = []
    leading: Site | None = None
    for match in filter(None, map(_LOCATED.fullmatch, printed.splitlines())):
        file, line, kind, message = match.groups()
        site = (file, int(line)) if is_users(file) and not file.startswith("/usr/") else None
        if kind == "error":
            complaints.append(_Complaint(message, site or leading))
            leading = None
        elif kind is None:
            leading = leading or site
        elif site and complaints and not complaints[-1].site:
            complaints[-1] = complaints[-1]._replace(site=site)
    return list(dict.fromkeys(complaints))
