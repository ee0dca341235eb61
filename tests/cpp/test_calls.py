"""The forms of the calls, raw pointers, and the ways in which a kernel can fail."""

import enum
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workbench import A2

import perfmodel
from perfmodel import asc, cpp
from perfmodel.cpp.replay import ADAPTERS, member
from perfmodel.cpp.toolchain import INCLUDE
from perfmodel.record import watchdog

CASES = Path(__file__).parent / "sources" / "cases.cpp"
X = np.arange(256, dtype=np.float32)
HEADERS = "\n".join(each.read_text() for each in sorted((INCLUDE / "perfmodel").glob("*.h")))


def run(case, cores=1, x=X, **settings):
    y = np.zeros(256 * cores, np.float32)
    name = np.frombuffer(case.encode().ljust(32, b"\0"), np.uint8)
    with perfmodel.device(A2, **settings):
        return y, cpp.load(CASES)[cores](x, y, name, 1)


def spread(*pieces):
    """Return 256 zeros but for the pieces, each a start and some values."""
    expected = np.zeros(256, np.float32)
    for start, values in pieces:
        expected[start : start + len(values)] = values
    return expected


EXPECTED = {
    "raw_gm": spread((0, [3, 6, 4, 5, 7])),
    "library": spread((0, [1, 2, 3, 1])),
    "raw_ub": spread((3, [5, 11])),
    "repeats": spread((0, X[:8] + 1), (8, X[64:72] + 1)),
    "bitmap": spread((2, [4])),
    "wraps": spread((0, X[:64] + 1)),
    "kept_mask": spread((0, 2 * X[:4])),
    "bit_pattern": np.full(256, 0x7FC12345, np.uint32).view(np.float32),
    "select": np.where(X < 100, X, -1),
    "bfloat": spread((0, X), (0, [3.5])),
    "reduce": spread((0, [X[:200].sum()]), (8, [63, 127, 191, 255]), (16, [28, 92])),
    "padded": spread((0, [0, 1, 2, 9, 9, 9, 9, 9])),
    "packed": spread((0, X[1:64:2]), (255, [32])),
    "sized": spread((0, X[8:24]), (255, [272])),
    "rows": np.repeat(X[31::32], 32),
    "sort": spread((0, X[31::-1])),
    "by_value": 2 * X,
}


@pytest.mark.parametrize("case", EXPECTED)
def test_a_form_of_a_call(case):
    y, result = run(case)
    assert_array_equal(y.view(np.uint32), EXPECTED[case].view(np.uint32))
    assert result.findings == []


def test_timing_only_knows_the_values_of_inputs():
    assert run("by_value", timing_only=True)[1].time_us == run("by_value")[1].time_us


def test_timing_only_names_the_line_that_needs_a_computed_value():
    with pytest.raises(perfmodel.Error, match=r"with values instead.*\n.*work.GetValue\(2\)"):
        run("by_computed", timing_only=True)


def test_globals_are_a_cores_own():
    assert_array_equal(run("globals", cores=3)[0][:48:16], 1)


def test_printf(capsys):
    run("prints")
    assert capsys.readouterr().out == '1 1.5 100%\nprintf(") memcpy(2.5)\n'


def test_a_list_of_tensors():
    assert_array_equal(run("list", x=asc.TensorList([X, X + 10, X]))[0][:2], [3, 13])


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [
        ("raw_stray", "out_of_bounds", "byte 1027 of x"),
        ("beyond", "out_of_bounds", "byte 1027 of outputs"),
        ("ragged", "truncated_copy", "use DataCopyPad"),
        ("no_buffer", "illegal", "never given a buffer"),
    ],
)
def test_a_finding(case, kind, words):
    try:
        findings = run(case, check="warn")[1].findings
    except perfmodel.HazardError as error:
        findings = error.findings
    assert findings[0].kind == kind
    assert words in str(findings[0])


@pytest.mark.parametrize(
    ("case", "cause", "line"),
    [
        ("no_queue", "AllocTensor is called on a queue or a TBuf that has no buffers", "TQue<"),
        ("nowhere", "points nowhere. Call SetGlobalBuffer", "GlobalTensor<float>()"),
        ("lacking", "AtomicAdd.* is unsupported", "PipeBarrier"),
        ("asserts", "an assertion failed on core 0", "n == 5"),
        ("divides", "divided an integer by zero", "7 / (n - 1)"),
        ("null", "used an invalid pointer", "PipeBarrier"),
        ("recurses", "ran out of stack", "PipeBarrier"),
        ("exits", "ended before its kernel returned", "PipeBarrier"),
        ("spins", "If a loop never ends", "PipeBarrier"),
        ("calls_for_ever", "limit of 500 instructions", "Abs(out, in, 8)"),
        ("fails_while_others_wait", "trap on core 2", "Trap()"),
    ],
)
def test_a_failure_is_an_error_with_the_last_known_line(case, cause, line, monkeypatch):
    if case == "spins":
        monkeypatch.setattr(watchdog, "LEAST_SECONDS", 0.2)
    with pytest.raises(perfmodel.Error, match=cause) as caught:
        run(case, cores=3, max_instructions=500)
    assert re.search(rf"\n  cases.cpp:\d+: .*{re.escape(line)}", str(caught.value))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, X, X), "missing a required argument: 'n'"),
        ((X, X, 5, 1), "name is a pointer, and is given 5"),
        ((X, X, X, X), "n takes a number, and is given an array"),
        ((X, X, X, 2**31), "n is int32, which cannot hold 2147483648"),
    ],
)
def test_arguments_are_checked(arguments, message):
    with perfmodel.device(A2), pytest.raises(perfmodel.Error, match=message):
        cpp.load(CASES)[1](*(each if each is not X else X.copy() for each in arguments))


def test_every_call_that_the_headers_name_has_a_meaning():
    sent = re.findall(
        r'(?:Call|Keep|Ask\w*(?:<\w+>)?)\([^"(){}]*site,\s*\\?\s*"([\w.]+)",?', HEADERS
    )
    in_tables = re.findall(
        r'PERFMODEL_(?:UNARY|BINARY|CONVERTING|WITH_SCALAR|PER_REPEAT)\(\w+, "(\w+)"', HEADERS
    )
    in_library = re.findall(
        r'PERFMODEL_(?:MATH|FUNCTION|GELU|CLAMP|BY_PATTERN|LIBRARY)\(\w+, "(\w+)"', HEADERS
    )
    records = re.findall(r'PutRecord\(message, "([\w.]+)"', HEADERS)
    names = {*sent, *in_tables, *records, *(f"adv.{each}" for each in in_library)}
    of_the_host = {"launch"}
    whole = [each for each in names - ADAPTERS.keys() - of_the_host if each[-1] not in "._"]
    assert len(whole) > 150
    assert all(callable(member(asc, each)) for each in whole)


def test_enumerations_are_numbered_alike_in_both_languages():
    pairs = re.findall(r'PERFMODEL_ENUM\((?:AscendC::)?(\w+), "(\w+)"\)', HEADERS)
    assert len(pairs) > 10
    for cpp_name, python_name in pairs:
        [body] = re.findall(rf"enum (?:class )?{cpp_name}\b[^{{]*\{{([^}}]*)", HEADERS)
        numbers, number = {}, -1
        for name, given in re.findall(r"(\w+)(?: = (\w+))?", body):
            number = numbers[name] = numbers.get(given) or (int(given, 0) if given else number + 1)
        python: type[enum.Enum] = getattr(asc, python_name)
        assert {each.name: each.value for each in python}.items() <= numbers.items(), cpp_name
