"""Turning the flags that describe a run into the arguments of the library."""

from __future__ import annotations

import argparse
import inspect
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Error, unknown
from ..isa.dtypes import Array, as_dtype
from ..launch.options import OPTION_NAMES, Options
from ..operators.declare import TARGET_KNOBS, Operator, flag_for
from ..operators.lookup import find, is_cpp

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_RANGE = re.compile(r"(\d{1,30})\.\.(\d{1,30})(?::(\d{1,30}))?")
_SHAPE = re.compile(r"\d{1,30}([x,*]\d{1,30})*")
_MACRO_FLAG = re.compile(r"--([A-Z][A-Z\d_-]*)(?:=(.*))?", re.DOTALL)
_OF_A_PROGRAM = ("arg", "define", "include", "link", "cwd")
_OF_A_FOLDER = ("define", "include")
_SHAPE_KEYS = {"shape", "shapes"}
_MOST_IN_A_RANGE = 200_000


@dataclass
class Flags:
    inputs: list[Array] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    """In a sweep, the flags that were given several values."""

    def over(self, base: Flags) -> Flags:
        """Return `base` with these flags in place of whatever it says on the same subjects."""
        named = {*self.arguments, *self.arguments.get("set", {}), *self.grid}
        gives_inputs = bool(self.inputs or named & _SHAPE_KEYS)
        if gives_inputs:
            named |= _SHAPE_KEYS

        def others(table: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in table.items() if name not in named}

        figures = base.arguments.get("set", {}) | self.arguments.get("set", {})
        return Flags(
            self.inputs if gives_inputs else base.inputs,
            others(base.arguments) | self.arguments | {"set": figures},
            others(base.grid) | self.grid,
        )


def subject(kernel: str, words: Sequence[str]) -> tuple[Operator, Sequence[str]]:
    """Return the operator, and the flags that are left once those that build C++ are taken out."""
    if not is_cpp(kernel):
        return find(kernel), words
    from .. import cpp

    if Path(kernel).is_dir():
        _, keywords, others = _split_build_flags(words, _OF_A_FOLDER)
        defines, include = keywords["defines"], keywords["include"]
        return cpp.operator(kernel, defines=defines, include=include), others
    if not Path(kernel).is_file():
        return find(kernel), words
    arguments, keywords, others = _split_build_flags(words, _OF_A_PROGRAM)
    return cpp.load_program(kernel, *arguments, **keywords), others


def parse(operator: Operator, words: Sequence[str], *, sweeping: bool = False) -> Flags:
    """Read the flags of a run. When `sweeping`, those with several values go into the grid."""
    kinds = _kinds(operator)
    return _read(_group(words, kinds, operator.name), kinds, sweeping)


def figures(assignments: Sequence[str]) -> dict[str, Any]:
    """Read the values of ``--set``, for a command that has no other flags of a run."""
    return {key: _literal(text) for key, text in map(_assignment, assignments)}


def parse_program(path: Path, words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Read the flags of a whole C++ program, as the arguments and the keywords of `cpp.run`."""
    from ..cpp.source import Source, require_mentions
    from ..cpp.sweepable import files_of

    name = path.name
    arguments, keywords, others = _split_build_flags(words, _OF_A_PROGRAM)
    for flag in {x.partition("=")[0] for x in others} & {"--shape", "--dtype", "--input"}:
        raise Error(
            f"{name} is a whole program, whose main makes its own inputs, so it takes no {flag}. "
            "Change one of its constants with --NAME VALUE, or pass it words with --arg."
        )
    kinds = {x: y for x, y in _kinds(None).items() if x in OPTION_NAMES}
    # --BUFFER_NUM 1 is short for --define BUFFER_NUM=1, as it is in a sweep.
    macros = [x[1].replace("-", "_") for x in map(_MACRO_FLAG.fullmatch, others) if x]
    kinds |= dict.fromkeys((*macros, *_OF_A_PROGRAM), "text")
    settings = _read(_group(others, kinds, name), kinds, False).arguments
    keywords["defines"] |= {each: settings.pop(each) for each in dict.fromkeys(macros)}
    if macros:
        source = Source.of(path, keywords["defines"], keywords["include"])
        require_mentions(files_of(source.linking(keywords["link"])), macros, name)
    return arguments, settings | keywords


def _split_build_flags(
    words: Sequence[str], taken: Sequence[str]
) -> tuple[list[str], dict[str, Any], list[str]]:
    """Return a program's arguments, the keywords that only C++ has, and the other words."""
    given: dict[str, list[str]] = {name: [] for name in _OF_A_PROGRAM}
    others, rest = [], iter(words)
    for word in rest:
        flag, equals, text = word.partition("=")
        if not flag.startswith("--") or flag[2:] not in taken:
            others.append(word)
        elif (value := text if equals else next(rest, None)) is None:
            raise Error(f"{flag} needs a value.")
        else:
            given[flag[2:]].append(value)
    macros = (text.partition("=") for text in given["define"])
    keywords = {
        "defines": {name: value if equals else 1 for name, equals, value in macros},
        "include": given["include"],
        "link": given["link"],
        "cwd": given["cwd"][-1] if given["cwd"] else None,
    }
    return given["arg"], keywords, others


def _read(given: dict[str, list[str]], kinds: dict[str, str], sweeping: bool) -> Flags:
    flags = Flags(_inputs(given.pop("input", []), given.get("dtype", [])))

    def split(text: str) -> list[str]:
        return _alternatives(text) if sweeping else [text]

    def take(name: str, values: list[Any], into: dict[str, Any] = flags.arguments) -> None:
        if sweeping and len(values) > 1:
            flags.grid[name] = values
        else:
            into[name] = values[-1]

    for name, texts in given.items():
        if name == "set":
            figures = flags.arguments["set"] = {}
            values: dict[str, list[Any]] = {}
            for key, text in map(_assignment, texts):  # a repeated figure adds up, as a knob does
                values.setdefault(key, []).extend(map(_literal, split(text)))
            for key, listed in values.items():
                take(key, listed, figures)
        elif name == "shape":
            cases = _per_input([[_shape(each) for each in split(text)] for text in texts], name)
            if len(texts) == 1 and len(cases) > 1:
                take("shape", [shape for (shape,) in cases])
            else:
                take("shapes", cases)
        elif name == "dtype":
            cases = _per_input([split(text) for text in texts], name)
            take(name, [dtype for (dtype,) in cases] if len(texts) == 1 else cases)
        elif kinds[name] == "sequence":  # its commas are its own
            take(name, [_value(name, "sequence", text) for text in texts])
        else:
            take(name, [_value(name, kinds[name], each) for text in texts for each in split(text)])
    return flags


def _kinds(operator: Operator | None) -> dict[str, str]:
    """Return how to read each flag: as text, a switch, a sequence, or whatever it looks like."""
    kinds = dict.fromkeys(("shape", "dtype", "input", *OPTION_NAMES), "text")
    kinds |= dict.fromkeys(("seed", "max_instructions", *TARGET_KNOBS), "literal")
    kinds |= {each.name: "switch" for each in fields(Options) if "bool" in str(each.type)}
    knobs = operator.knobs if operator else {}
    return kinds | {name: _kind_of(knob) for name, knob in knobs.items()}


def _kind_of(knob: inspect.Parameter) -> str:
    """Judge a knob by the first type in its annotation, or else by the type of its default."""
    hint = type(knob.default) if knob.annotation is knob.empty else knob.annotation
    text = hint if isinstance(hint, str) else inspect.formatannotation(hint)
    first = text.split("|")[0].strip()
    if re.search(r"Sequence|tuple|list", first):
        return "sequence"
    return {"bool": "switch", "str": "text"}.get(first, "literal")


def _group(words: Sequence[str], kinds: dict[str, str], kernel: str) -> dict[str, list[str]]:
    """Return the texts given for each flag, under its name as an argument."""
    # Without defaults, flags come back in the order given, which is that of a sweep's columns.
    parser = argparse.ArgumentParser(
        argument_default=argparse.SUPPRESS, add_help=False, allow_abbrev=False, exit_on_error=False
    )
    for name, kind in kinds.items():
        if kind != "switch":
            parser.add_argument(flag_for(name), dest=name, action="append")
            continue
        parser.add_argument(flag_for(name), dest=name, action="append", nargs="?", const="true")
        if f"no_{name}" not in kinds:
            parser.add_argument(
                flag_for(f"no_{name}"), dest=name, action="append_const", const="false"
            )
    try:
        given, others = parser.parse_known_args([*map(_for_argparse, words)])
    except argparse.ArgumentError as error:
        is_negation = str(error.argument_name)[2:].replace("-", "_") not in kinds
        raise Error(
            f"{error.argument_name} {'takes no' if is_negation else 'needs a'} value."
        ) from None
    for word in map(str.strip, others):
        if word.startswith("--"):
            refusal = unknown(f"{kernel} flag", word.partition("=")[0], map(flag_for, kinds))
            raise Error(f"{refusal} For a kernel's knobs, run: perfmodel list KERNEL")
        raise Error(
            f"expected a flag such as --shape, not {word!r}. The kernel's name comes first."
        )
    return {name: [x.removeprefix(" ") for x in texts] for name, texts in vars(given).items()}


def _for_argparse(word: str) -> str:
    """Spell a flag with hyphens. Put a space before a value, or -1,0 would pass for a flag."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else f" {word}"


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise Error(f"--set takes KEY=VALUE, such as hbm.peak_gb_s=2000, not {text!r}.")
    return key.strip(), value


def _alternatives(text: str) -> list[str]:
    """Split at the commas outside brackets, and spell out ranges."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    return [each for piece in pieces for each in _spelt_out(piece.strip())]


def _spelt_out(text: str) -> list[str]:
    match = _RANGE.fullmatch(text)
    if not match:
        return [text]
    first, last = int(match[1]), int(match[2])
    values: Sequence[int] = ()
    if match[3] is None:
        if 0 < first <= last:
            doubled = (first << times for times in range(last.bit_length()))
            values = [*(each for each in doubled if each < last), last]
    elif step := int(match[3]):
        if (count := (last - first) // step + 1) > _MOST_IN_A_RANGE:
            raise Error(
                f"{text} has {count:,} values, and the limit is {_MOST_IN_A_RANGE:,}. "
                f"Take a longer step, or write {first or 1}..{last} to double."
            )
        values = range(first, last + 1, step)
    if not values:
        raise Error(f"{text} is no range. Write 1024..16384 to double, or 8..64:8 to step.")
    return [str(each) for each in values]


def _per_input(alternatives: list[list[Any]], name: str) -> list[list[Any]]:
    """Pair up the alternatives of a repeated flag: the first of each, then the second."""
    count = max(map(len, alternatives))
    if any(len(each) not in (1, count) for each in alternatives):
        raise Error(f"each --{name} must list one value, or as many as the others.")
    return [[each[case % len(each)] for each in alternatives] for case in range(count)]


def _shape(text: str) -> tuple[int, ...]:
    bare = re.sub(r"[\s()\[\]]", "", text.lower().replace("\u00d7", "x")).rstrip(",")
    if bare in ("", "scalar"):
        return ()
    if not _SHAPE.fullmatch(bare):
        raise Error(f"{text!r} is no shape. Write it like 8192x8192, or scalar for no axes.")
    return tuple(map(int, re.split(r"[x,*]", bare)))


def _value(name: str, kind: str, text: str) -> Any:
    flag = flag_for(name)
    if kind == "text":
        return text
    if kind == "switch":
        if text.lower() not in (*_TRUTH, "0", "1"):
            raise Error(f"{flag} is true or false, not {text!r}.")
        return _TRUTH.get(text.lower(), text == "1")
    if kind == "sequence" and text.lower() != "none":
        try:
            return tuple(int(each) for each in re.split(r"[x,\s]", text.strip("()[]")) if each)
        except ValueError:
            raise Error(f"{flag} takes whole numbers such as 0,1, not {text!r}.") from None
    return _literal(text)


def _literal(text: str) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    if re.fullmatch(r"\d+(x\d+)+", text):
        return _shape(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _inputs(files: list[str], dtypes: list[str]) -> list[Array]:
    """Load each file with its own dtype, or else with the last one given."""
    return [
        _load(Path(file), dtypes[min(number, len(dtypes) - 1)] if dtypes else None)
        for number, file in enumerate(files)
    ]


def _load(path: Path, dtype: str | None) -> Array:
    try:
        array = np.load(path, allow_pickle=False)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}. Check the path.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        array = None
    if not isinstance(array, np.ndarray):
        raise Error(f"{path} is not one NumPy array. Save each input with np.save.")
    if array.dtype.kind == "V":  # np.save cannot name bfloat16 or the float8 types
        if dtype is None or as_dtype(dtype).itemsize != array.itemsize:
            raise Error(f"{path} does not say its type. Name it, such as --dtype bfloat16.")
        return array.view(as_dtype(dtype).numpy)
    return array
