"""Traces as a viewer reads them."""

import itertools
import json
from collections import defaultdict

import perfmodel


def test_slices_stay_apart_however_a_viewer_finds_their_ends(tmp_path):
    result = perfmodel.run(
        "add", shapes=[(64, 1024)], tile=512, cores=4, set={"core.count": 2}, timing_only=True
    )
    perfmodel.export_trace(result, tmp_path / "trace.json")
    lanes = defaultdict(list)
    for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            lanes[event["tid"]].append((event["ts"], event["dur"]))
    assert sum(map(len, lanes.values())) == len(result.trace)
    for lane in lanes.values():
        for (start, length), (following, _) in itertools.pairwise(lane):
            assert start < start + length < following
            assert int(start * 1000) + int(length * 1000) <= int(following * 1000)
