import csv
import itertools
import json
import re
from collections import defaultdict
from dataclasses import replace

import pandas as pd
import pytest
import users_kernel

import perfmodel


@pytest.fixture(scope="module")
def result():
    return perfmodel.run("add", shapes=[(40_000,)], cores=3, tile=2048, buffer_num=1)


@pytest.fixture(scope="module")
def table():
    return perfmodel.sweep(
        "add", shapes=[(1 << 21,)], grid={"tile": [8192, 65536], "cores": [4, 16]}
    )


def texts(figure):
    figure.canvas.draw()
    return [each.get_text() for each in figure.findobj(lambda artist: hasattr(artist, "get_text"))]


def test_a_kernel_with_no_arithmetic_is_shown_against_bandwidth():
    assert "GB/s achieved" in texts(
        perfmodel.roofline(perfmodel.run("tensor_move", shapes=[(4096,)]))
    )


def test_the_timeline_labels_stalls_by_cause(result):
    assert {"waits for data", "waits for a buffer"} <= set(
        texts(perfmodel.plot(result, "timeline", core=2))
    )
    with pytest.raises(perfmodel.Error, match="core 9 is not in the trace"):
        perfmodel.plot(result, "timeline", core=9)


def test_the_heat_map_marks_infeasible_cells(table):
    assert texts(perfmodel.plot(table, "heatmap")).count("infeasible") == 2
    (line,) = perfmodel.plot(table, "scaling").axes[0].lines
    assert list(line.get_ydata()) == list(table["time_us"][:2])


def test_long_values_that_start_alike_keep_their_own_cells(table):
    names = [f"a/folder/with/a/long/name/{each}.toml" for each in "ab"]
    renamed = table.assign(tile=table["tile"].map({8192: names[0], 65536: names[1]}))
    assert perfmodel.plot(renamed, "heatmap").axes[0].images[0].get_array().shape == (2, 2)


def test_a_roofline_names_the_columns_that_were_deleted(table):
    with pytest.raises(perfmodel.Error, match="needs gflops, l2_bytes"):
        perfmodel.roofline(table.drop(columns=["gflops", "l2_bytes"]))


def test_a_plot_refuses_an_option_of_another_kind(result):
    with pytest.raises(perfmodel.Error, match="no option core"):
        perfmodel.plot(result, "ub", core=0)


def test_a_sweep_over_many_chips_has_a_report_that_names_values_as_given(tmp_path):
    ran = perfmodel.sweep("add", shapes=[(1 << 16,)], cores=1, grid={"tile": [None, 1024]})
    table = pd.concat([ran.assign(l2_peak_gb_s=1000 + each) for each in range(13)])
    perfmodel.write_report(table, tmp_path / "sweep.html")
    page = (tmp_path / "sweep.html").read_text()
    assert "tile=default." in page
    assert "<td>1024</td>" in page


def test_a_sweeps_report_lists_what_did_not_run(table, tmp_path):
    perfmodel.write_report(table, tmp_path / "sweep.html")
    page = (tmp_path / "sweep.html").read_text()
    assert "2 of 4 points ran" in page
    assert "ub_overflow" in page


def test_a_report_is_self_contained_and_a_name_stays_text(result, tmp_path):
    hostile = replace(users_kernel.double, name="<script>$\\bad$")
    faulty = perfmodel.run(hostile, shapes=[(1024,)], fate="racy", check="warn")
    perfmodel.write_report(faulty, tmp_path / "report.html", against=result)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page + faulty._repr_html_()
    assert "&lt;script&gt;" in page
    assert "race: read-after-write" in page
    assert result.verdict.replace("'", "&#39;") in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert page.count("<img") == 10


def test_a_name_is_no_formula_in_a_table(tmp_path):
    out = tmp_path / "out.csv"
    perfmodel.sweep(
        replace(users_kernel.double, name="=1+1"),
        shapes=[(1024,)],
        grid={"fate": ["@x"]},
        out=out,
    )
    (row,) = csv.DictReader(out.read_text().splitlines())
    assert (row["kernel"], row["fate"]) == ("'=1+1", "'@x")


def test_the_perfetto_trace_follows_the_formats_rules(result, tmp_path):
    perfmodel.export_trace(result, tmp_path / "trace.json", cores=[0, 2])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["args"]["name"] for each in events if each["name"] == "process_name"] == [
        "core 0",
        "core 2",
    ]
    lanes, flows = defaultdict(list), defaultdict(dict)
    for event in events:
        if event["ph"] == "X":
            lanes[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        elif event["ph"] in "sf":
            flows[event["id"]][event["ph"]] = event
    assert sum(map(len, lanes.values())) == result.trace["core"].isin([0, 2]).sum()
    for spans in lanes.values():
        assert all(first[1] <= second[0] + 1e-9 for first, second in itertools.pairwise(spans))
    assert flows
    for flow in flows.values():
        assert flow["s"]["ts"] <= flow["f"]["ts"]
        assert flow["s"]["tid"] != flow["f"]["tid"]
        for end in flow.values():  # an arrow binds to the slice around it
            assert any(low <= end["ts"] < high for low, high in lanes[end["pid"], end["tid"]])


@pytest.mark.parametrize(
    ("name", "read"), [("trace.csv", pd.read_csv), ("trace.parquet", pd.read_parquet)]
)
def test_the_trace_is_exported_as_a_table(result, tmp_path, name, read):
    perfmodel.export_trace(result, tmp_path / name)
    assert list(read(tmp_path / name)["end"]) == pytest.approx(list(result.trace["end"]))
