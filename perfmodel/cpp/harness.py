"""Turning preprocessed Ascend C into C++ that a host's compiler takes. No line moves."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from . import outline
from .outline import Entry
from .source import LINE_MARKER, PRELUDE_MARK, is_users, unquoted
from .tiling import Struct

_SUFFIX = "_entry_"
"""Ends the name of every entry, since one may be called exp or index, as libc's functions are."""
_VECTOR_FUNCTION = re.compile(r"__perfmodel_vector_function__((?:[^;{=]|=\s*\{\}|=)*[;{])")
_WORKSPACE = re.compile(r"__perfmodel_workspace__([^,)]*?(\w+)\s*[,)][^;{]*[;{])")
_MEMORY_FUNCTION = re.compile(
    r"(?:\bstd::)?\b(mem(?:p?cpy|move|set|cmp|chr)|b(?:copy|zero|cmp)|"
    r"str(?:len|n?cmp|n?cpy|n?cat|r?chr|str|c?spn|pbrk|n?casecmp|n?dup))(?=\s*\()"
)
_BUILT_IN_FUNCTION = re.compile(r"\b__builtin_(mem(?:cpy|move|set))\b")
"""What std::copy, std::sort and their kin come to. g++ gives these no hooks either."""
_PRINTF = re.compile(r"(?<![\w:.>])printf(?=\s*\()")
"""After ``using namespace AscendC``, clang cannot choose between ours and the C library's."""
_THROUGH_A_POINTER = re.compile(r"\b(?!operator\b)((?:\w+::)*\w+)\s*<<<([^;]*?)>>>\s*\(")
_QUOTED = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'\\?"')""")


def kernel_text(text: str, entry: Entry, template: Sequence[str], struct: Struct) -> str:
    """Return a program that serves one entry to Python."""
    function = entry.name + _SUFFIX + (f"<{', '.join(template)}>" if entry.template else "")
    # Each piece comes just after what it names, and so is in the right namespace.
    served = (
        " static ::perfmodel::Entry perfmodel_entry(perfmodel_site,"
        f" [] {{ ::perfmodel::DescribeParameters(&{function}); }},"
        f" [](void*) {{ ::perfmodel::Invoke(&{function}); }});"
    )
    start = max(text.rfind(each, 0, entry.name_end) for each in ";{}") + 1
    edits = [(entry.end, served), (start, _site_at(text, entry.name_end))]
    if struct.fields:
        end = outline.struct_end(text, struct.name)
        name = outline.short_name(struct.name) if end else struct.name
        edits.append((end or entry.end, _description(name, struct.fields)))
    text = _plain(text, edits, struct, launches=False)
    text = _in_users_files(text, lambda part: re.sub(r"\bmain(?=\s*\()", "perfmodel_main", part))
    return text + "\nint main() { return ::perfmodel::ServeEntry(); }\n"


def program_text(text: str) -> str:
    """Return a whole program, whose launches are requests to Python."""
    names = outline.tiling_structs(text, None)
    return _plain(text, [], Struct(names[0] if names else ""), launches=True)


def host_side_texts(*texts: str) -> list[str]:
    """Return the files of a program that runs an operator's host functions."""
    return [texts[0] + "\nint main() { return ::perfmodel::ServeHostSide(); }\n", *texts[1:]]


def _description(struct: str, fields: Sequence[str]) -> str:
    # As lambdas, so that a name which is no public field is passed over, and is no error.
    listed = "".join(
        f' ::perfmodel::DescribeField("{x}", t,'
        f" [](auto& s) -> decltype((s.{x})) {{ return s.{x}; }});"
        for x in fields
    )
    body = f"static {struct} t{{}}; ::perfmodel::DescribeStruct(t);{listed}"
    return f" static inline auto perfmodel_struct = ::perfmodel::describeStruct = [] {{ {body} }};"


def _site_at(text: str, position: int) -> str:
    *_, marker = LINE_MARKER.finditer(text, 0, position)
    line = int(marker[1]) + text.count("\n", marker.end(), position) - 1
    return f' static constexpr ::perfmodel::Site perfmodel_site({{}}, "{marker[2]}", {line});'


def _plain(text: str, insertions: list[tuple[int, str]], struct: Struct, *, launches: bool) -> str:
    entries = outline.entries(text)
    pieces: list[str] = []
    done = 0
    for position, added in sorted(insertions + [(each.name_end, _SUFFIX) for each in entries]):
        pieces += text[done:position], added
        done = position
    text = "".join([*pieces, text[done:]]).replace(outline.ENTRY_MARK, "")
    text = outline.CORES_MARK.sub("", _VECTOR_FUNCTION.sub(_scoped, text))
    text = _WORKSPACE.sub(_with_workspace, text)
    ours, _, rest = outline.STRUCT_MARK.sub("", text).partition(PRELUDE_MARK)
    text = ours + struct.declaration + _BUILT_IN_FUNCTION.sub(r"perfmodel_\1", rest)
    text = text.replace(outline.TILING_MARK, struct.name or outline.TILING_MARK)
    if entries and "<<<" in text:
        names = "|".join({each.name for each in entries})
        pattern = rf"((?:\w*::)*\b(?:{names}))\s*(<(?!<<)[^;{{}}]*?>)?\s*<<<([^;]*?)>>>\s*\("
        # The pattern is slow, and megabytes of headers come before the first launch.
        first = text.rfind(";", 0, text.index("<<<")) + 1
        for match in reversed(list(re.compile(pattern).finditer(text, first))):
            end = match.end() if launches else outline.closing(text, match.end() - 1)
            # Where Python launches, not even the arguments are kept: some files' do not compile.
            launch = _requested_launch(match) if launches else "void()"
            launch = _on_as_many_lines(text[match.start() : end], launch)
            text = text[: match.start()] + launch + text[end:]
        if launches and _THROUGH_A_POINTER.search(text, first):
            text = _with_pointers_to(names, text)
    return _in_users_files(text, _with_our_library)


def _with_pointers_to(names: str, text: str) -> str:
    """Let a program choose a kernel first, and launch it afterwards."""

    def launch(match: re.Match[str]) -> str:
        name = f"::perfmodel::NameOfConstexprKernel<{match[1]}>()"
        return _on_as_many_lines(match[0], _launcher(name, match[1], match[2]))

    named = re.compile(rf"\b({names})\b(?!\s*\()")
    text = _THROUGH_A_POINTER.sub(launch, text)
    return _in_users_files(text, lambda code: named.sub(rf"\1{_SUFFIX}", code))


def _with_our_library(code: str) -> str:
    return _PRINTF.sub(" ::AscendC::printf", _MEMORY_FUNCTION.sub(r"perfmodel_\1", code))


def _outside_strings(change: Callable[[str], str], text: str) -> str:
    pieces = _QUOTED.split(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _scoped(match: re.Match[str]) -> str:
    """Kernels call a vector function as they would any other, so it must open its own scope."""
    return match[1] + " ::perfmodel::VectorScope perfmodel_scope;" * match[1].endswith("{")


def _with_workspace(match: re.Match[str]) -> str:
    name = match[2]
    start = f" ::AscendC::SetSysWorkspace({name}); {name} = ::AscendC::GetUserWorkspace({name});"
    return match[1] + start * match[1].endswith("{")


def _requested_launch(match: re.Match[str]) -> str:
    name, template, configuration = match.groups(default="")
    short = name.rpartition("::")[2]
    return _launcher(f'"{short}"', name + _SUFFIX + template, configuration)


def _launcher(name: str, function: str, configuration: str) -> str:
    kernel = f"[&](auto&... arguments) {{ {function}(arguments...); }}"
    return f"::perfmodel::Launcher(::perfmodel::Site(), {name}, {kernel}, {configuration})("


def entry_named(spelt: str) -> str:
    """Return the entry that a launch names. Through a pointer, the compiler has spelt it out."""
    match = re.search(rf"(\w+){_SUFFIX}\b", spelt.partition("=")[2])
    return match[1] if match else spelt


def _on_as_many_lines(original: str, replacement: str) -> str:
    if markers := list(LINE_MARKER.finditer(original)):
        return f"{replacement}\n{markers[-1][0]}" + "\n" * original.count("\n", markers[-1].end())
    return replacement + "\n" * (original.count("\n") - replacement.count("\n"))


def _in_users_files(text: str, change: Callable[[str], str]) -> str:
    """Change the user's own code, but not its strings."""
    pieces: list[str] = []
    done, is_changed = 0, False
    for marker in LINE_MARKER.finditer(text):
        part = text[done : marker.start()]
        pieces += _outside_strings(change, part) if is_changed else part, marker[0]
        done, is_changed = marker.end(), "3" not in marker[3] and is_users(unquoted(marker[2]))
    return "".join([*pieces, _outside_strings(change, text[done:])])
