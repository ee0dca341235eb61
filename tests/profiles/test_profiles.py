"""Reading the profilers' files."""

import csv
import io
import math
from pathlib import Path

import pytest
from files import save

from perfmodel import Error
from perfmodel.hardware.loading import load_chip
from perfmodel.profiles.chains import find_chains
from perfmodel.profiles.doubts import warnings_about
from perfmodel.silicon.profiles import read_profile

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "profiler"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="others' files are not distributed")

CHIP = load_chip("ascend910b3")
PROFILE = '''\
Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Block Num,Input Shapes,\
Input Data Types,Output Shapes,Output Data Types,aiv_time(us),aiv_total_cycles,aiv_vec_time(us)
加法,Add,AI_VECTOR_CORE,100.5\t,2.500,4,"""8,64;""",FLOAT;FLOAT,"""8,64""",FLOAT,2.0,14400,0.25
b,Add,AI_VECTOR_CORE,200.5\t,1202.304,4,"""8,64;""",FLOAT;FLOAT,"""8,64""",FLOAT,2.0,14400,0.75
c,Add,AI_VECTOR_CORE,300.5\t,3.125,4,"""8,64;""",FLOAT;FLOAT,"""8,64""",FLOAT,26425,14400,26425
d,hcom_allReduce_,HCCL,400.5\t,7.000,0,N/A,N/A,N/A,N/A,N/A,N/A,N/A
'''


def resaved(change=list, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(map(change, csv.reader(PROFILE.splitlines())))
    return text.getvalue()


@pytest.fixture
def saved(tmp_path):
    return lambda content, name="op_summary.csv": save(tmp_path / name, content)


def test_each_distinct_case_is_one_measurement_with_its_median(saved):
    add, other = read_profile(saved(PROFILE)).measurements(CHIP, "warm")
    assert (add.chip, add.suite, add.family, add.group) == ("ascend910b3", "profile", "Add", "8x64")
    assert (add.time_us, add.l2, add.case.kernel) == (3.125, "warm", "add")
    assert (other.case, other.skipped) == (None, "it is communication")


def test_counters_longer_than_their_task_are_left_out(saved):
    profile = read_profile(saved(PROFILE))
    assert (profile.operators[0].pipes_us, profile.clock_mhz(CHIP)) == ({"vec": 0.5}, 1800)


def test_a_block_count_of_0_shows_no_clock(saved):
    assert math.isnan(read_profile(saved(PROFILE.replace(",4,", ",0,"))).clock_mhz(CHIP))


@pytest.mark.parametrize(("start", "cell"), [("100.5", "#VALUE!"), ("200.5", "")])
def test_a_task_without_a_start_time_keeps_its_place(saved, start, cell):
    profile = read_profile(saved(PROFILE.replace(start, cell)))
    assert profile.tasks["time_us"].tolist() == [2.5, 1202.304, 3.125, 7]
    assert profile.omissions == ["tasks left in the file's order for having no start time: 1."]


SAVED_AS = {
    "bom": PROFILE.encode("utf-8-sig"),
    "gbk": PROFILE.encode("gbk"),
    "crlf-and-empty-rows": PROFILE.replace("\n", "\r\n,,,\r\n\r\n"),
    "decimal-commas": resaved(lambda row: [x.replace(".", ",") for x in row], delimiter=";"),
    "title-and-total": "Run 7, on my board\n\n" + PROFILE + "Total,,,,1214.929\n",
    "lower-case": PROFILE.lower(),
    "columns-reversed": resaved(lambda row: row[::-1], quoting=csv.QUOTE_ALL),
    "rows-reversed": "\n".join(PROFILE.split("\n")[:1] + PROFILE.split("\n")[:0:-1]),
    "kernel-details": PROFILE.replace(
        "Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Block Num",
        "Name,Type,Accelerator Core,Start Time(us),Duration(us),Block Dim",
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_profile_is_the_same_however_saved(saved, form):
    profile = read_profile(saved(SAVED_AS[form]))
    add, other = profile.operators
    assert profile.tasks["time_us"].tolist() == [2.5, 1202.304, 3.125, 7]
    assert (add.name, add.calls, add.blocks, add.case.kernel) == ("加法", 3, 4, "add")
    assert [str(spec) for spec in add.case.inputs] == ["float32[8, 64]", "float32[]"]
    assert other.skipped == "it is communication"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PROFILE.replace("3.125", "fast"), "line 4: the duration 'fast'"),
        (PROFILE.replace("3.125", "-3"), "line 4: the duration '-3'"),
        (PROFILE.replace("Duration(us)", "Duration(ms)"), r"is not a profile .*Duration\(us\)"),
        (PROFILE.partition("加法")[0], "has no task with a duration"),
        ("Name,Type,Duration(us)\na,N/A,5.0\n", "no operator types or shapes.*Level1"),
    ],
)
def test_a_bad_profile_names_the_cause(saved, text, cause):
    with pytest.raises(Error, match=cause):
        read_profile(saved(text))


def test_a_folder_must_hold_exactly_one_summary(saved, tmp_path):
    with pytest.raises(Error, match="does not hold a profile"):
        read_profile(tmp_path)
    saved(PROFILE, "output/op_summary_1.csv")
    assert len(read_profile(tmp_path).tasks) == 4
    saved(PROFILE, "output/op_summary_2.csv")
    with pytest.raises(Error, match="holds 2 profiles"):
        read_profile(tmp_path)


@pytest.mark.parametrize("first", ["op_summary_0_slice_0_20260101", "op_summary_0_20251231"])
def test_the_slices_of_a_summary_are_one_profile(saved, tmp_path, first):
    part = saved(PROFILE, f"{first}.csv")
    assert read_profile(tmp_path).omissions == []
    saved(PROFILE, "op_summary_0_slice_1_20260101.csv")
    whole = read_profile(tmp_path)
    assert (len(whole.tasks), whole.omissions) == (8, [])
    assert "only part" in read_profile(part).omissions[0]
    saved(PROFILE, "op_summary_0_slice_3_20260101.csv")
    assert "only part" in read_profile(tmp_path).omissions[0]
    saved(PROFILE, "op_summary_0_slice_1_20260202.csv")  # exported a second time
    with pytest.raises(Error, match="Give one of them"):
        read_profile(tmp_path)


def test_a_torch_folder_with_its_raw_data_is_one_profile(saved, tmp_path):
    saved(SAVED_AS["kernel-details"], "rank0/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    saved(PROFILE * 2, "rank0/PROF_000001/mindstudio_profiler_output/op_summary_1.csv")
    assert len(read_profile(tmp_path).tasks) == 4
    saved(PROFILE, "rank1/PROF_000002/mindstudio_profiler_output/op_summary_1.csv")
    with pytest.raises(Error, match="holds 2 profiles"):
        read_profile(tmp_path)


def test_type_names_may_end_in_an_underscore(saved):
    add, _ = read_profile(saved(PROFILE.replace("FLOAT", "FLOAT16_"))).operators
    assert str(add.case.inputs[0]) == "float16[8, 64]"


def test_a_row_that_is_short_of_a_cell_is_left_out_and_named(saved):
    profile = read_profile(saved(PROFILE.replace("1202.304,", "")))
    assert profile.tasks["time_us"].tolist() == [2.5, 3.125, 7]
    assert "short of a cell" in profile.omissions[0] and "line 3" in profile.omissions[0]


@pytest.mark.parametrize(
    "text",
    [
        PROFILE.replace("N/A", ""),
        PROFILE.replace("aiv_vec_time(us)", "aiv_vec_time(us),note").replace("0.25", "0.25,mine"),
    ],
    ids=["empty-cells", "a-note-on-one-row"],
)
def test_a_row_whose_last_cells_are_empty_is_not_short(saved, text):
    profile = read_profile(saved(text))
    assert (len(profile.tasks), profile.omissions) == (4, [])


@pytest.mark.parametrize(
    ("hw", "blocks", "waves", "expected"),
    [
        ("ascend910b1", 96, 2, []),
        ("ascend910b1", 52, 2, []),
        ("ascend910b3", 96, 2, ["run on 96 vector cores", "1850 MHz"]),
        ("ascend910b3", 48, 1, ["run on 48 vector cores", "1850 MHz"]),
    ],
)
def test_counters_of_several_waves_contradict_only_another_chip(saved, hw, blocks, waves, expected):
    counters = f"{waves},{1850 * blocks}"  # of a 910B1, whose blocks take 1 us each
    text = PROFILE.replace(",4,", f",{blocks},").replace("2.0,14400", counters)
    warnings = list(warnings_about(read_profile(saved(text)), load_chip(hw)))
    assert len(warnings) == len(expected)
    assert all(map(str.__contains__, warnings, expected))


def test_an_msprof_op_folder_has_pipe_times_but_no_case(saved, tmp_path):
    saved(
        "Op Name,Op Type,Task Duration(us),Block Dim,Current Freq,\nmine,vector,9.5,2,1650,\n",
        "OpBasicInfo.csv",
    )
    saved(
        "block_id,aiv_time(us),aiv_vec_time(us),aiv_mte2_time(us),\n0,8,1,NA,\n1,8,2,6,\n",
        "PipeUtilization.csv",
    )
    profile = read_profile(tmp_path)
    (kernel,) = profile.operators
    assert (kernel.time_us, kernel.pipes_us) == (9.5, {"vec": 1.5, "mte2": 6})
    assert (kernel.skipped, profile.clock_mhz(CHIP)) == ("its shapes were not recorded", 1650)


@needs_samples
@pytest.mark.parametrize(
    ("name", "tasks", "has_cases"),
    [
        ("op_summary_910b3_slice", 20, True),
        ("op_summary_910b4_blockdim", 11, True),
        ("op_summary_950_scatter", 1, False),
        ("kernel_details_910b1_2023_asstrided_aicpu", 591, True),
        ("kernel_details_910a_unprefixed_pipes", 120, True),
    ],
)
def test_real_profiles_are_read_whole(name, tasks, has_cases):
    profile = read_profile(SAMPLES / f"{name}.csv")
    assert (len(profile.tasks), any(each.case for each in profile.operators)) == (tasks, has_cases)
    assert profile.is_first_generation == ("910a" in name)


@needs_samples
def test_a_real_capture_without_shapes_is_refused():
    with pytest.raises(Error, match="level-0"):
        read_profile(SAMPLES / "kernel_details_level0_no_shapes.csv")


@needs_samples
def test_the_loss_of_a_real_training_step_is_its_longest_chain():
    chain = find_chains(read_profile(SAMPLES / "kernel_details_910b4_training.csv"))[0]
    assert str(chain) == "Cast > (ArgMaxWithValue) > Sub+Exp > (ReduceSum) > RealDiv+Mul+Cast"
    assert (chain.calls, chain.touched_by) == (2, ("Index", "IndexPutV2"))
