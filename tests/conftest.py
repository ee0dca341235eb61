"""Settings of the whole suite."""

import gc
import os

import pytest

# The tests already use every core, so NumPy's own threads would only compete with them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    # Simulations make many short-lived objects, and each collection would walk all that is loaded.
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)


@pytest.fixture(scope="session", autouse=True)
def _no_workers_unless_a_test_asks():
    """Each takes seconds to start, and the tests already use every core."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loky.cpu_count", lambda: 0)
        yield


@pytest.fixture(scope="session", autouse=True)
def _examples_that_depend_on_the_seed_alone():
    """Hypothesis would take seconds to parse every loaded module for constants to try, and its
    examples would then vary with the tests that a process had run before. It has no setting for it.
    """
    with pytest.MonkeyPatch.context() as patch:
        name = "hypothesis.internal.conjecture.providers.is_local_module_file"
        patch.setattr(name, lambda _: False, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _one_cache_of_builds_that_starts_empty(tmp_path_factory, worker_id):
    home = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERFMODEL_CACHE", str(home if worker_id == "master" else home.parent))
        yield
