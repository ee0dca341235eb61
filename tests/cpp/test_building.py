"""Finding entries, the cache of builds, and what a user sees when a file does not compile."""

import pickle

import numpy as np
import pytest
from workbench import A2, A5

import perfmodel
from perfmodel import cpp
from perfmodel.cpp import build, source, toolchain

TOP = '#include "kernel_operator.h"\nusing namespace AscendC;\n'


def written(folder, text, name="kernel.cpp"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def stored(kernel, *arguments, hw=A2):
    y = np.zeros(4, np.int32)
    with perfmodel.device(hw):
        kernel[1](y, *arguments)
    return y.tolist()


def test_a_build_is_kept_until_a_header_changes(tmp_path, monkeypatch):
    folder = tmp_path / 'a "folder" with $(odd) \\ names, é'
    header = written(folder, "#define VALUE 1\n", "value.h")
    text = """#include "value.h"
    namespace outer::inner {
    #define ENTRY(T) template <typename DTYPE_Y, int n> __global__ void put_##T(T* y) { \\
        y[0] = VALUE; y[1] = sizeof(DTYPE_Y) * n; y[2] = __NPU_ARCH__; y[4 * (VALUE / 3)] += 0; }
    ENTRY(int32_t)
    }"""
    kernel = cpp.load(written(folder, text), "put_int32_t", template=(np.float16, 3))
    assert stored(kernel) == [1, 6, 2201, 0]
    before = repr(kernel)

    build._built_kernel.cache_clear()
    source._KNOWN.clear()
    with monkeypatch.context() as patch:
        patch.setattr(toolchain.Compiler, "require", lambda *_: pytest.fail("it was built again"))
        assert stored(pickle.loads(pickle.dumps(kernel))) == [1, 6, 2201, 0]

    header.write_text("#define VALUE 2\n")
    assert stored(kernel, hw=A5) == [2, 6, 3510, 0]
    assert repr(kernel) != before
    with pytest.raises(perfmodel.Error, match="no file of put_int32_t mentions VALEU"):
        kernel.with_defines(VALEU=3)
    with pytest.raises(perfmodel.HazardError, match=r"kernel.cpp:5: ENTRY\(int32_t\)"):
        stored(kernel.with_defines(VALUE=3))


def test_typed_fields_define_a_struct_that_no_header_declares(tmp_path):
    text = """void Put(int32_t* y, Plan* plan) {
        y[0] = plan->a; y[1] = plan->b[1]; y[2] = plan->c.d; }
    __global__ void put(int32_t* y, GM_ADDR tiling) { GET_TILING_DATA(t, tiling); Put(y, &t); }"""
    kernel = cpp.load(written(tmp_path, text))
    fields = {"a": np.int8(-3), "b": np.array([4, 5], np.int64), "c": {"d": np.float32(6)}}
    assert stored(kernel, cpp.Tiling(fields, struct="Plan")) == [-3, 5, 6, 0]
    with pytest.raises(perfmodel.Error, match="the field a needs a type"):
        stored(kernel, cpp.Tiling({"a": 1}, struct="Plan"))


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("LocalTensor<half> a; LocalTensor<float> b; Add(a, a, b, 8);", "kernel.cpp:4: no match"),
        ("MmadMx(y, y, y);", "kernel.cpp uses MmadMx, and the MX formats are unsupported"),
        ("y[threadIdx.x] = 1;", "kernel.cpp uses threadIdx, and SIMT code is unsupported"),
        ("AscendC::Frobnicate(y);", "AscendC::Frobnicate is unsupported, or misspelt"),
    ],
)
def test_a_compilers_complaint_is_short_and_shows_the_users_line(tmp_path, body, start):
    path = written(tmp_path, TOP + f"__global__ void put(int32_t* y) {{\n{body}\n}}")
    with pytest.raises(perfmodel.Error) as caught:
        stored(cpp.load(path))
    assert str(caught.value).startswith(start)
    assert body in str(caught.value)
    assert len(str(caught.value).splitlines()) <= 3


def test_a_missing_entry_or_header_is_refused_at_once(tmp_path):
    path = written(tmp_path, "__global__ void first() {}\n__global__ void second() {}")
    with pytest.raises(perfmodel.Error, match=r"several entries\. Name one: first, second"):
        cpp.load(path)
    with pytest.raises(perfmodel.Error, match="The nearest is 'first'"):
        cpp.load(path, "frist")
    with pytest.raises(perfmodel.Error, match="uses atvoss"):
        cpp.load(written(tmp_path, '#include "atvoss/elewise/elewise_sch.h"'))
    with pytest.raises(perfmodel.Error, match=r"includes mine.h, which is not found"):
        cpp.load(written(tmp_path, '#include "mine.h"'))
    with pytest.raises(perfmodel.Error, match="there is no file"):
        cpp.load(tmp_path / "absent.cpp")


@pytest.mark.parametrize("text", ["1; int x", "1\n#include <x>", '"', "1 // rest", "} {"])
def test_a_users_text_never_becomes_further_code(tmp_path, text):
    path = written(tmp_path, "")
    for attempt in (
        lambda: cpp.load(path, defines={"A": text}),
        lambda: cpp.load(path, defines={text: 1}),
        lambda: cpp.load(path, template=[text]),
        lambda: cpp.Tiling({text: 1}),
        lambda: cpp.Tiling({}, struct=text),
    ):
        with pytest.raises(perfmodel.Error, match="must be a"):
            attempt()


def test_a_compiler_that_cannot_run_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "absent++"))
    with pytest.raises(perfmodel.Error, match=r"cannot run the compiler .*absent\+\+"):
        cpp.load(written(tmp_path, ""))


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("A", "constexpr int A = 9, B = Max<1, 2>(A == 1, 0), C = 3;"),
        ("B", "constexpr int A = 1, B = 9, C = 3;"),
        ("C", "constexpr int A = 1, B = Max<1, 2>(A == 1, 0), C = 9;"),
    ],
)
def test_one_of_several_constants_in_a_declaration_is_redefined(tmp_path, name, changed):
    path = written(tmp_path, "constexpr int A = 1, B = Max<1, 2>(A == 1, 0), C = 3;")
    assert list(source._redefined([path], ((name, "9"),))) == [(path, changed)]


def test_pyascs_insert_sync_is_refused(tmp_path):
    kernel = cpp.load(written(tmp_path, "__global__ void idle(int32_t* y) {}"))
    with pytest.raises(perfmodel.Error, match="insert_sync is an option of pyasc"):
        kernel[1](np.zeros(4, np.int32), insert_sync=True)
