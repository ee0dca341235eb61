"""Settings that only make the suite quicker."""

import gc
import os

# The tests already use every core, so NumPy's own threads would only compete with them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    # Simulations make many short-lived objects, and each collection would walk all that is loaded.
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)
