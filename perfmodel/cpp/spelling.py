"""Putting the model's messages, which name Python's calls, in C++ spelling."""

from __future__ import annotations

import functools
import inspect
import re
from dataclasses import replace
from typing import Any

from .. import asc
from ..findings import Finding
from .toolchain import INCLUDE

_IRREGULAR = {
    "enque": "EnQue",
    "deque": "DeQue",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "bitwise_not": "Not",
    "get_tpipe_ptr": "GetTPipePtr",
    "ib_set": "IBSet",
    "ib_wait": "IBWait",
    "is_set_mask": "isSetMask",
    "used_cores": "usedCores",
    "repeat_times": "repeatTime",
    "SelMode": "SELMODE",
}
_PHRASES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # The event or the pipe of these calls is a template argument.
        (r"\b(set_flag|wait_flag|pipe_barrier)\((?:asc\.)?(\w+\.\w+)(?:, )?", r"\1<\2>("),
        (r"\breg\.local_mem_bar\((MemType\.\w+), (MemType\.\w+)\)", r"Reg::LocalMemBar<\1, \2>()"),
        (
            r"\breg\.(load|store)_unalign_(\w+)",
            lambda x: f"Reg::{x[1].title()}UnAlign{x[2].title()}",
        ),
        (r"\breg\.([a-z]\w*)", lambda match: f"Reg::{_camel(match[1])}"),
        (r"\basc\.(?=[A-Z])", ""),
        (r"\bPipeID\.", ""),
        (
            r"\b(HardEvent|TPosition|RoundMode|CMPMODE|SelMode|MaskMode|ReduceOrder)\.(?=\w)",
            r"\1::",
        ),
        (r"\b(TPipe|Mutex|MemType|CacheLine|CacheMode|DcciDst)\.(?=\w)", r"\1::"),
    ]
]
_WORD = re.compile(r"\b(asc\.(?:adv\.)?)?(\w+)")


def _camel(name: str) -> str:
    return "".join("ID" if part == "id" else part.capitalize() for part in name.split("_"))


def spelling_of(name: str) -> str:
    """Return the C++ name of one of `asc`'s calls."""
    return _IRREGULAR.get(name) or (_camel(name) if name.islower() else name)


@functools.cache
def _names() -> dict[str, str]:
    """Return the C++ spelling of each name of `asc` that the headers have too."""
    text = " ".join(path.read_text() for path in INCLUDE.rglob("*.h"))
    declared = set(re.findall(r"\w+", text))
    classes = [each for each in vars(asc).values() if inspect.isclass(each)]
    names = {}
    for name in [*asc.__all__, *asc.adv.__all__, *(name for each in classes for name in dir(each))]:
        if name.islower() and not name.startswith("_"):
            call = _camel(name)
            field = call[0].lower() + call[1:]
            if spelt := call if call in declared else field if field in declared else "":
                names[name] = spelt
    return names | _IRREGULAR


def _word(match: re.Match[str]) -> str:
    prefix, name = match.groups()
    # A name of one word, such as add or copy, is mostly plain English.
    is_code = prefix or "_" in name or name in _IRREGULAR
    return _names().get(name, match[0]) if is_code else match[0]


def respelt(text: str) -> str:
    for pattern, replacement in _PHRASES:
        text = pattern.sub(replacement, text)
    return _WORD.sub(_word, text)


def reworded(finding: Finding) -> Finding:
    return replace(finding, message=respelt(finding.message), remedy=respelt(finding.remedy))
