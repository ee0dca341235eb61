"""Tables, sweep results and sweep files, as people save them."""

import math

import pandas as pd
import pytest
from files import save

from perfmodel import Error
from perfmodel.explore.results import knob_columns, read_results
from perfmodel.explore.sweep_file import read_sweep
from perfmodel.files.tables import numbers_in, read_table, write_table
from perfmodel.files.text import read_text

RESULTS = (
    "tile,time_us,status,reason,correct,hbm_bytes,format\n"
    "1024,6.25,ok,,True,4194304,1\n"
    "4096,,infeasible,内存不足,,,1\n"
)
SWEEP = 'kernel = "add"\nshapes = [[64]]\n[knobs]\nhw = "mine.toml"\n[grid]\nbuffer_num = [1, 2]\n'


@pytest.fixture
def saved(tmp_path):
    return lambda content, name="table.csv": save(tmp_path / name, content)


def column(path):
    return numbers_in(read_table(path, lambda names: "x" in names, "a table")["x"]).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n2.500,a\n1e3,b\n", [2.5, 1000]),
        ('x,y\n"1,234",a\n"5,678.5",b\n', [1234, 5678.5]),
        ('x,y\n"1,234",a\n"0,5",b\n', [1.234, 0.5]),
        ('x,y\n"1,234","6,291,456"\n', [1234]),
        ("x;y\n2,500;1782294742512793.421\n", [2.5]),
        ("x;y\n2,500;a\n1\xa0202,304;b\n", [2.5, 1202.304]),
        ("x;y\n1.234;a\n1.234,5;b\n", [1234, 1234.5]),
        ("x;y\n1.024;6.291.456\n", [1024]),
        ('x,y\n2.500,"4096,64"\n', [2.5]),
    ],
)
def test_numbers_follow_the_marks_of_their_file(saved, text, expected):
    assert column(saved(text)) == expected


@pytest.mark.parametrize("text", ["x\ty\n7\t0.5\n1,234\ta\n", "x;y\n1.5;a\n1.234;b\n1.202.304;c\n"])
def test_a_number_that_reads_two_ways_is_refused_with_its_line(saved, text):
    with pytest.raises(Error, match=r"line 3: the separator in '1.234' may be"):
        column(saved(text))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("gbk", "图片"),
        ("cp1252", "Größe"),
        ("cp1252", "résumé_x"),
        ("utf-8", "Größe 图片"),
        ("utf-8", "Änderung für Müller"),
        ("utf-8-sig", "ÄÖÜ"),
    ],
)
def test_text_is_decoded_as_it_was_saved(saved, encoding, word):
    text = f'inherits="ascend910b1"\ndescription="{word}"\n'
    assert read_text(saved(text.encode(encoding))) == text


def test_words_are_no_numbers(saved):
    assert all(map(math.isnan, column(saved("x,y\nN/A,a\n1_0,b\n,c\n.,d\n"))))


def test_rows_keep_their_line_numbers(saved):
    path = saved('Title\n\nX, Y\n1,"a\nb"\n\n,\nx,y\n2\n')
    table = read_table(path, lambda names: "x" in names, "a table")
    assert table.to_dict("index") == {4: {"x": "1", "y": "a\nb"}, 9: {"x": "2", "y": ""}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,2,3\n", "line 2, has 3 cells under 2 names"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3, opens a quote that is never closed"),
        ("a,b\n1,2\n", "is not a table"),
        ("\n", "is empty"),
        (b"PK\x03\x04", "is a workbook"),
        (b"x\0,\0y\0", "Save it as UTF-8"),
    ],
)
def test_unreadable_tables_name_the_cause(saved, content, cause):
    with pytest.raises(Error, match=cause):
        column(saved(content))


@pytest.mark.parametrize(
    "content",
    [
        RESULTS.encode("utf-8-sig"),
        RESULTS.encode("gbk"),
        RESULTS.replace(",", "\t").encode("utf-16"),
        RESULTS.replace("\n", "\r\n\r\n"),
        RESULTS.replace(",", ";").replace(".", ","),
        "Sweep of add\n\n" + RESULTS.upper() + "Total,6.25\n",
    ],
    ids=["bom", "gbk", "utf-16", "crlf", "decimal-comma", "title-case-total"],
)
def test_results_are_the_same_however_saved(saved, content):
    table = read_results(saved(content))
    assert knob_columns(table) == ["tile"]
    assert table["tile"].tolist() == [1024, 4096]
    assert table.loc[0, ["time_us", "correct", "hbm_bytes"]].tolist() == [6.25, True, 4194304]
    assert table.loc[1, ["status", "reason"]].tolist() == ["infeasible", "内存不足"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("6.25", "#DIV/0!", "line 2: time_us is '#DIV/0!'"),
        ("4194304", "4 MiB", "line 2: hbm_bytes is '4 MiB'"),
        (",1\n", ",2\n", "has format 2"),
    ],
)
def test_damaged_results_name_the_cause(saved, old, new, cause):
    with pytest.raises(Error, match=cause):
        read_results(saved(RESULTS.replace(old, new)))


def test_a_file_that_is_cut_off_inside_a_quote_keeps_its_rows(saved):
    assert column(saved('x,y\n1,a\n2,"b')) == [1, 2]


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(Error, match="cannot write"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / f"{'a' * 300}.csv")


def test_text_is_never_a_formula_and_reads_back(tmp_path):
    reasons = ["=1+1", "@x", "'quoted", "plain"]
    table = pd.DataFrame({"time_us": -1.5, "status": "ok", "reason": reasons, "format": 1})
    write_table(table, tmp_path / "out.csv")
    assert "\n-1.5,ok,'=1+1,1\n" in (tmp_path / "out.csv").read_text()
    assert read_results(tmp_path / "out.csv")["reason"].tolist() == reasons


@pytest.mark.parametrize(
    "content",
    [
        SWEEP.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        ("# 扫描\n" + SWEEP).encode("gbk"),
        SWEEP.replace("[grid]", "[Grid]").replace("buffer_num =", "Buffer-Num\xa0="),
    ],
    ids=["bom-crlf", "gbk", "typed"],
)
def test_sweep_files_are_the_same_however_saved(saved, tmp_path, content):
    kernel, arguments = read_sweep(saved(content, "sweep.toml"))
    assert (kernel, arguments["grid"]) == ("add", {"buffer_num": [1, 2]})
    assert arguments["hw"] == str(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("My sweep\n" + SWEEP, "in 'My sweep'.*a title needs a #"),
        ("shape = [64]\n" + SWEEP, "nearest is 'shapes'"),
        (SWEEP.partition("[grid]")[0], r"needs kernel = .* and a \[grid\]"),
        (SWEEP.replace("hw =", "out ="), "out is no knob"),
        (SWEEP + "[GRID]\ntile = [32]\n", "twice, in different letter case"),
    ],
)
def test_bad_sweep_files_name_the_cause(saved, text, cause):
    with pytest.raises(Error, match=cause):
        read_sweep(saved(text, "sweep.toml"))
