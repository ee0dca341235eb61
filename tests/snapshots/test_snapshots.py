"""No result changes by accident. After a change that is meant, run `make snapshots`."""

import json

import pytest
from snapshots import CASES, DIGESTS, snapshot

KEPT = json.loads(DIGESTS.read_text())


def test_every_case_is_kept():
    assert list(KEPT) == list(CASES)


@pytest.mark.parametrize("name", CASES)
def test_a_run_is_as_it_was(name):
    kept = dict(KEPT[name])
    if "outputs" in kept:
        kept["outputs"] = [
            each if isinstance(each, str) else pytest.approx(each, rel=1e-5)
            for each in kept["outputs"]
        ]
    assert snapshot(name) == kept
