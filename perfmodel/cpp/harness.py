"""Turning preprocessed Ascend C into C++ that a host's compiler takes. No line moves."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from . import outline
from .outline import Entry
from .source import LINE_MARKER, is_users, unquoted
from .tiling import Struct

_PRELUDE_MARK = "__perfmodel_declarations__"
_SUFFIX = "_entry_"
"""Ends the name of every entry, since one may be called exp or index, as libc's functions are."""
_MEMORY_FUNCTION = re.compile(r"(?:\bstd::)?\b(memcpy|memmove|memset)(?=\s*\()")


def kernel_text(text: str, entry: Entry, template: Sequence[str], struct: Struct) -> str:
    """Return a program that serves one entry to Python."""
    function = entry.name + _SUFFIX + (f"<{', '.join(template)}>" if entry.template else "")
    described = [f"::perfmodel::DescribeParameters(&{function});"]
    if struct.fields:
        described.append(f"static {struct.name} t{{}}; ::perfmodel::DescribeStruct(t);")
        described += [f'::perfmodel::DescribeField("{x}", t, t.{x});' for x in struct.fields]
    # Just after the entry, and so in its namespace.
    served = (
        f" static ::perfmodel::Entry perfmodel_entry(perfmodel_site,"
        f" [] {{ {' '.join(described)} }},"
        f" [](void*) {{ ::perfmodel::Invoke(&{function}); }});"
    )
    start = max(text.rfind(each, 0, entry.name_end) for each in ";{}") + 1
    edits = [(entry.end, served), (start, _site_at(text, entry.name_end))]
    text = _plain(text, edits, struct, _skipped_launch)
    text = _in_users_files(text, lambda part: re.sub(r"\bmain(?=\s*\()", "perfmodel_main", part))
    return text + "\nint main() { return ::perfmodel::ServeEntry(); }\n"


def program_text(text: str) -> str:
    """Return a whole program, whose launches are requests to Python."""
    names = outline.tiling_structs(text, None)
    return _plain(text, [], Struct(names[0] if names else ""), _requested_launch)


def _site_at(text: str, position: int) -> str:
    *_, marker = LINE_MARKER.finditer(text, 0, position)
    line = int(marker[1]) + text.count("\n", marker.end(), position) - 1
    return f' static constexpr ::perfmodel::Site perfmodel_site({{}}, "{marker[2]}", {line});'


def _plain(
    text: str,
    insertions: list[tuple[int, str]],
    struct: Struct,
    launch: Callable[[re.Match[str]], str],
) -> str:
    entries = outline.entries(text)
    pieces, done = [], 0
    for position, added in sorted(insertions + [(each.name_end, _SUFFIX) for each in entries]):
        pieces += text[done:position], added
        done = position
    text = "".join([*pieces, text[done:]]).replace(outline.ENTRY_MARK, "")
    hosts = [name for kind, name in outline.STRUCT_MARK.findall(text) if kind == "defined"]
    # Kernels name the structs of a host header without its namespace.
    usings = "".join(f"namespace optiling {{ struct {x}; }} using optiling::{x}; " for x in hosts)
    text = outline.STRUCT_MARK.sub("", text).replace(_PRELUDE_MARK, usings + struct.declaration)
    text = text.replace(outline.TILING_MARK, struct.name or outline.TILING_MARK)
    if entries and "<<<" in text:
        names = "|".join({each.name for each in entries})
        pattern = rf"((?:\w*::)*\b(?:{names}))\s*(<(?!<<)[^;{{}}]*?>)?\s*<<<([^;]*?)>>>"
        text = re.sub(pattern, lambda match: _on_as_many_lines(match, launch(match)), text)
    return _in_users_files(text, lambda part: _MEMORY_FUNCTION.sub(r"perfmodel_\1", part))


def _skipped_launch(match: re.Match[str]) -> str:
    return "::perfmodel::SkipLaunch"


def _requested_launch(match: re.Match[str]) -> str:
    name, template, configuration = match.groups(default="")
    kernel = f"[&](auto&... arguments) {{ {name}{_SUFFIX}{template}(arguments...); }}"
    short = name.rpartition("::")[2]
    return f'::perfmodel::Launcher(::perfmodel::Site(), "{short}", {kernel}, {configuration})'


def _on_as_many_lines(match: re.Match[str], replacement: str) -> str:
    markers = list(LINE_MARKER.finditer(match[0]))
    if markers and not LINE_MARKER.search(replacement):
        return replacement + "\n" + markers[-1][0] + "\n" * match[0].count("\n", markers[-1].end())
    return replacement + "\n" * (match[0].count("\n") - replacement.count("\n"))


def _in_users_files(text: str, change: Callable[[str], str]) -> str:
    pieces, done, is_changed = [], 0, False
    for marker in LINE_MARKER.finditer(text):
        part = text[done : marker.start()]
        pieces += change(part) if is_changed else part, marker[0]
        done, is_changed = marker.end(), "3" not in marker[3] and is_users(unquoted(marker[2]))
    return "".join([*pieces, change(text[done:])])
