"""The C++ tests need a compiler, and share one cache of builds that starts empty."""

import psutil
import pytest

import perfmodel
from perfmodel.cpp.toolchain import compiler


@pytest.fixture(scope="package", autouse=True)
def _a_compiler_and_a_cache(tmp_path_factory, worker_id):
    try:
        compiler()
    except perfmodel.Error as error:
        if "no C++ compiler" not in str(error):
            raise
        pytest.skip(str(error))
    home = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERFMODEL_CACHE", str(home if worker_id == "master" else home.parent))
        yield


@pytest.fixture(autouse=True)
def _no_process_is_left():
    yield
    children = psutil.Process().children(recursive=True)
    assert [each for each in children if each.name().endswith("program")] == []
