"""Whole programs in sweeps and tests, programs of several files, and what they may not do."""

from pathlib import Path

import pytest
from workbench import A2, A5

import perfmodel
from perfmodel import cpp, testing
from perfmodel.cpp.toolchain import compiler

KERNEL = """
#include "acl/acl.h"
#include "tiling/tiling_api.h"
using namespace AscendC;
constexpr int32_t FILLED = 3;
__global__ __vector__ void fill(__gm__ char* y, char mistake) {
    y[0] = FILLED;
    y[1] = mistake == 's' ? strlen(y) : GetVecLen() / 8 + (mistake == 'c' ? GetSystemCycle() : 0);
}
"""
MAIN = """
int main(int count, char** words) {
    char got[2], *y;
    aclrtMalloc((void**)&y, 2, ACL_MEM_MALLOC_HUGE_FIRST);
    fill<<<1, nullptr, nullptr>>>(y, count > 1 ? words[1][0] : 0);
    aclrtMemcpy(got, 2, y, 2, ACL_MEMCPY_DEVICE_TO_HOST);
    uint32_t most, least;
    GetExpMaxMinTmpSize(TensorShape({4, 100}), 4, false, most, least);
    printf("%d %d %u %u %s\\n", got[0], got[1], most, least, words[count - 1]);
    return got[0] != 3;
}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    # Clang's -include takes no path with a double quote.
    folder = tmp_path_factory.mktemp("a name's" + ' "quote"' * (not compiler().is_clang))
    (folder / "kernel.asc").write_text(KERNEL)
    (folder / "main.cpp").write_text(MAIN)
    return folder / "main.cpp", [folder / "kernel.asc"]


def test_a_sweep_tells_which_settings_fail_the_programs_own_check(files):
    program = cpp.load_program(files[0], link=files[1])
    table = perfmodel.sweep(program, grid={"FILLED": [3, 4]}, hw=A2, workers=1)
    assert table["status"].tolist() == ["ok", "wrong"]
    assert table["reason"][1].startswith("main returned 1. 4 0")
    with pytest.raises(AssertionError, match="main returned 1"):
        testing.assert_passes(program, FILLED=4, hw=A2)
    with pytest.raises(perfmodel.Error, match="unknown knob"):
        testing.assert_passes(program, FILED=4)


@pytest.mark.parametrize(("hw", "vector_length"), [(A2, 0), (A5, 32)])
def test_what_a_program_prints_and_is_told(files, hw, vector_length):
    program = cpp.load_program(files[0], "a b; $HOME", link=files[1])
    output = testing.assert_passes(program, hw=hw).output
    assert output == f"3 {vector_length} {3 * 400 * 4} {3 * 256} a b; $HOME\n"


def test_a_string_function_on_gm_is_refused(files):
    with pytest.raises(perfmodel.Error, match="strlen on GM or UB"):
        cpp.run(files[0], "strlen", link=files[1], hw=A2)


def test_reading_the_clock_warns(files):
    (result,) = cpp.run(files[0], "clock", link=files[1], hw=A2).results
    assert [each.kind for each in result.findings] == ["doubtful"]


@pytest.mark.parametrize(("mistake", "kinds"), [("", []), ("unsent", ["uninitialized"])])
def test_device_memory_that_nothing_has_written(mistake, kinds):
    path = Path(__file__).parent / "sources" / "program.asc"
    first, second = cpp.run(path, mistake, hw=A2, check="warn").results
    assert [each.kind for each in first.findings] == kinds
    assert second.findings == []
