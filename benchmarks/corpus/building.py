"""Building a kernel, given only what the vendor's toolkit would generate for it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from perfmodel import Error, cpp
from perfmodel.cpp import outline
from perfmodel.cpp.build import build_kernel
from perfmodel.cpp.definition import code_of
from perfmodel.cpp.source import Source

from .kernels import Kernel

_HOST_STRUCT = re.compile(r"BEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)END_TILING", re.DOTALL)
_HOST_FIELD = re.compile(r"FIELD_DEF\w*\s*\(\s*([\w:]+)\s*,\s*(?:([^,()]+),\s*)?(\w+)\s*\)")
_REFUSAL = re.compile(rb"(?<=\0)(?:[\w:]+(?=, which comes after)|(?:Reg::|Get\w*Spr)[ -~]*)")
"""The texts that the headers pass to Refuse. A build has those of the templates that it uses."""
_LIBRARY_TILINGS = {"UnPad": "UnPadTiling", "SoftMax": "SoftMaxTiling", "TopK": "TopkTiling"}


class Outcome(NamedTuple):
    failure: str = ""
    refused: tuple[str, ...] = ()
    """The calls in its build that the model refuses if they are reached."""


class Structs(NamedTuple):
    declarations: str = ""
    default: str | None = None
    """The one that GET_TILING_DATA fills, where the kernel does not register one."""


def structs_of(kernel: Kernel) -> Structs:
    return _host_structs(kernel) or _derived_struct(kernel.code)


def source_of(kernel: Kernel) -> Source:
    source = Source.of(kernel.path, None, kernel.include)
    return replace(source, declarations=structs_of(kernel).declarations)


def build(kernel: Kernel) -> Outcome:
    """Compile and link a kernel, and start the program, which describes its entry."""
    try:
        entries = outline.entries(kernel.code.replace("__global__", outline.ENTRY_MARK))
        if not (entry := next((each for each in entries if each.end), None)):
            return Outcome("it has no entry for this chip")
        built = build_kernel(
            source_of(kernel),
            entry.name,
            _template(kernel.code, entry),
            kernel.chip_macros + kernel.type_macros,
            cpp.Tiling(struct=structs_of(kernel).default),
            len(entry.parameters),
        )
    except Error as error:
        return Outcome(re.split(r"\n|\. (?=docs|If )", str(error))[0])
    names = _REFUSAL.findall(built.executable.read_bytes())
    return Outcome(refused=tuple(sorted({each.decode() for each in names})))


def _template(code: str, entry: outline.Entry) -> list[str]:
    """Return the first arguments that the kernel lists for an entry that is a template."""
    listed = re.findall(
        r"ASCENDC_TPL_\w+_SEL\s*\(\s*(\w+)\s*,(?:\s*ASCENDC_TPL_UI_\w+\s*,)?([^,)]+)", code
    )
    return [value.strip() for _, value in listed[: len(entry.template)]]


def _host_structs(kernel: Kernel) -> Structs | None:
    """Return the structs that the operator's host headers describe, if there are any."""
    text = "".join(map(code_of, kernel.operator.files("op_host"))) if kernel.operator else ""
    constants = dict(re.findall(r"\b([A-Z_\d]+)\s*=\s*(\d+)", text))
    declared = {
        name: "".join(
            f"{kind} {field}{f'[{constants.get(count.strip(), count)}]' if count else ''};"
            for kind, count, field in _HOST_FIELD.findall(fields)
        )
        for name, fields in _HOST_STRUCT.findall(text)
        if outline.struct_body(kernel.code, name) is None
    }
    if not declared:
        return None
    registered = re.findall(r"REGISTER_TILING_DATA_CLASS\s*\(\s*(\w+)\s*,\s*(\w+)", text)
    plain = [y for x, y in registered if not re.search(r"(Op|_\d+)$", x)]
    declarations = " ".join(f"struct {name} {{ {each} }};" for name, each in declared.items())
    return Structs(declarations, next(iter([*plain, *declared])))


def _derived_struct(code: str) -> Structs:
    """Return a struct with the fields that a kernel reads, for a package that ships none."""
    variables = re.findall(r"GET_TILING_DATA\w*\s*\((?:\s*\w+\s*,)??\s*(\w+)\s*,[^,;]*;", code)
    if not variables or "REGISTER_TILING_DEFAULT" in code:
        return Structs()
    named = dict.fromkeys(re.findall(r"\b([A-Z]\w*Til+ing\w*)\s*(?:const\s*)?[*&]", code))
    parameters = re.findall(r"\b(?:typename|class)\s+(\w+)\s*[,>]", code)
    names = [x for x in named if outline.struct_body(code, x) is None and x not in parameters]
    names = [each for each in names if each not in _LIBRARY_TILINGS.values()]
    if not names and not re.search(r"GET_TILING_DATA\s*\(", code):
        return Structs()
    name, *others = names or ["DerivedTiling"]
    for each in names:
        variables += re.findall(rf"\b{each}\b[\s*&]+(?:(?:const|__restrict\w*)\s+)*(\w+)", code)
    reading = rf"\b(?:\w*[tT]iling\w*|{'|'.join(variables)})\s*(?:->|\.)\s*(\w+)\s*(\[?)"
    arrays = {field for field, bracket in re.findall(reading, code) if bracket}
    fields = dict.fromkeys(field for field, _ in re.findall(reading, code))
    members = "".join(f"{_type_of(x, code)} {x}{'[64]' * (x in arrays)};" for x in fields)
    aliases = "".join(f" using {each} = {name};" for each in others)
    return Structs(f"struct {name} {{ {members} }};{aliases}", name)


def _type_of(field: str, code: str) -> str:
    """Return the type of a variable that a field is stored in, or else the commonest."""
    for call, struct in _LIBRARY_TILINGS.items():
        if re.search(rf"\b{call}\b[^;]*(?:->|\.){field}\s*\)\s*;", code):
            return struct
    types = "|".join([r"u?int\d+_t", "float", "bool", *_LIBRARY_TILINGS.values()])
    for variable in re.findall(rf"(\w+)\s*[=(]\s*\w+\s*(?:->|\.)\s*{field}\s*[;)]", code):
        if match := re.search(rf"\b({types})\s+(?:\w+\s*,\s*)*{variable}\b", code):
            return match[1]
    return "uint32_t"
