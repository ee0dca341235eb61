"""The C++ tests need a compiler."""

import psutil
import pytest

import perfmodel
from perfmodel.cpp.toolchain import compiler


@pytest.fixture(scope="package", autouse=True)
def _a_compiler():
    try:
        compiler()
    except perfmodel.Error as error:
        if "no C++ compiler" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _no_process_is_left():
    yield
    children = psutil.Process().children(recursive=True)
    assert [each for each in children if each.name().endswith("program")] == []
