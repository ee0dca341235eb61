"""What can be read from preprocessed text without compiling it: entries, and tiling structs.

Only names and places come from here. Types and layouts are the compiler's to say.
"""

from __future__ import annotations

import functools
import keyword
import re
from collections.abc import Iterator
from typing import NamedTuple

from .source import LINE_MARKER

ENTRY_MARK = "__perfmodel_entry__"
TILING_MARK = "__perfmodel_tiling__"
STRUCT_MARK = re.compile(r"__perfmodel_(registered|fetched)__\(([^()]*)\)")
CORES_MARK = re.compile(r"__perfmodel_(cores|task)__\(((?:[^()]|\([^()]*\))*)\)")

_LITERAL = r"""R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|(?<![\da-fA-F])'(?:[^'\\\n]|\\.)+'"""
_BRACKET = re.compile(_LITERAL + r"|[(){}]", re.DOTALL)
_CALLED = re.compile(r"(\w+)\s*(?:<[^(){};]*>\s*)?\(")
_BODY = re.compile(r"[^;{]*\{")
_ATTRIBUTE = r"(?:(?:__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\s*)*"
_NO_FIELD = re.compile(r"\b(?:static|using|typedef|enum|friend)\b|^[^=]*\(|:\s*\d")
_DECLARATOR = re.compile(r"\b([A-Za-z_]\w*)\s*(?:\[.*\]\s*)?$")
_NO_STRUCT = re.compile(r"(?:u?int\d+_t|void|char|unsigned char)?")


class Parameter(NamedTuple):
    name: str
    type: str
    """Without its qualifiers and its star."""


class Entry(NamedTuple):
    """A declaration of a `__global__` function."""

    name: str
    name_end: int
    parameters: tuple[Parameter, ...]
    template: tuple[Parameter, ...]
    end: int
    """Where its body ends, or 0 if it has none."""


def closing(text: str, start: int) -> int:
    """Return the position after the bracket that closes the one at `start`."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in ("(", "{")) - (match[0] in (")", "}"))
        if not depth:
            return match.end()
    return len(text)


@functools.lru_cache(maxsize=8)
def entries(text: str) -> list[Entry]:
    return [each for mark in re.finditer(ENTRY_MARK, text) if (each := _entry_at(text, mark))]


def _entry_at(text: str, mark: re.Match[str]) -> Entry | None:
    called = _CALLED.search(text, mark.end())
    while called and called[1].startswith("__"):  # an attribute
        called = _CALLED.search(text, closing(text, called.end() - 1))
    if not called:
        return None
    end = closing(text, called.end() - 1)
    body = _BODY.match(text, end)
    before = text[max(text.rfind(each, 0, mark.start()) for each in ";{}") + 1 : mark.start()]
    template = re.search(r"template\s*<(.*)>", LINE_MARKER.sub("", before), re.DOTALL)
    return Entry(
        called[1],
        called.end(1),
        tuple(_parameters(text[called.end() : end - 1])),
        tuple(_parameters(template[1])) if template else (),
        closing(text, body.end() - 1) if body else 0,
    )


def _parameters(listed: str) -> Iterator[Parameter]:
    for position, text in enumerate(_split(LINE_MARKER.sub("", listed))):
        plain = re.sub(rf"\[.*?\]|\b(const|volatile|struct|__restrict_*)\b|{_ATTRIBUTE}", "", text)
        declared = plain.partition("=")[0].strip()
        if declared not in ("", "void"):
            match = re.fullmatch(r"(.*[\w>])[\s*&]+(\w+)", declared, re.DOTALL)
            kind, name = match.groups() if match else (declared.strip("*& "), f"argument{position}")
            yield Parameter(name + "_" * keyword.iskeyword(name), kind)


def _split(listed: str) -> Iterator[str]:
    """Cut a list at the commas that are in no brackets."""
    depth = start = 0
    for position, character in enumerate(listed + ","):
        depth += (character in "<([") - (character in ">)]")
        if character == "," and not depth:
            yield listed[start:position]
            start = position + 1


def tiling_structs(text: str, parameter: Parameter | None) -> list[str]:
    """Return the structs that a kernel may read its tiling as, the likeliest first."""
    marks = STRUCT_MARK.findall(text)
    names = [] if not parameter or _NO_STRUCT.fullmatch(parameter.type) else [parameter.type]
    for wanted in ("registered", "fetched"):
        names += [name.strip() for kind, name in marks if kind == wanted]
    return list(dict.fromkeys(names))


def short_name(struct: str) -> str:
    return re.sub(r"<.*", "", struct).rpartition("::")[2].strip()


def _definitions(text: str, struct: str) -> list[re.Match[str]]:
    name = re.escape(short_name(struct))
    # A pattern that starts with \b is tried at every character, and the text is all the headers.
    keyword = r"(?:struct(?<!\wstruct)|class(?<!\wclass))"
    return list(re.finditer(rf"{keyword}\s+{_ATTRIBUTE}{name}\b[^;{{()]*\{{", text))


def struct_body(text: str, struct: str) -> str | None:
    """Return the text of a struct's members: None if it is not declared, and nothing if it is
    only another name for one."""
    for match in _definitions(text, struct):
        return text[match.end() : closing(text, match.end() - 1)]
    name = re.escape(short_name(struct))
    alias = rf"\busing\s+{name}\s*=|(?:\btypedef\b[^;]*\b|\}}\s*){name}\s*;"
    return "" if re.search(alias, text) else None


def struct_end(text: str, struct: str) -> int | None:
    """Return where a struct's declaration ends, if there is just one, and it is no template."""
    found = _definitions(text, struct)
    if len(found) != 1 or "<" in struct or text[: found[0].start()].rstrip().endswith(">"):
        return None
    return text.index(";", closing(text, found[0].end() - 1)) + 1


def members(text: str, struct: str) -> list[str]:
    """Return the names of a struct's fields, and perhaps a few names that are no field."""
    body = LINE_MARKER.sub("", struct_body(text, struct) or "")
    while (start := body.find("{")) >= 0:
        body = body[:start] + ";" + body[closing(body, start) :]
    declarations = (each for each in body.split(";") if not _NO_FIELD.search(each))
    parts = (part.partition("=")[0] for each in declarations for part in _split(each))
    return [match[1] for part in parts if (match := _DECLARATOR.search(part))]
