"""An operator's folder with its own host code, and a whole program with its own main."""

import json
import re
import shutil
from pathlib import Path

import pytest
from workbench import A2

import perfmodel
from perfmodel import cpp, testing
from perfmodel.cli import main
from perfmodel.cpp.template_keys import TemplateArgument, key_of, template_of
from perfmodel.explore.identity import _kernel_identity

SCALE = Path(__file__).parent / "sources" / "scale"
PROGRAM = Path(__file__).parent / "sources" / "program.asc"
RUN = {"shapes": [(4, 512)], "hw": A2, "cores": 2}


def scale(**more):
    return cpp.operator(SCALE, reference=lambda x, factor, offset: x * factor + offset, **more)


def test_the_hosts_own_functions_give_the_outputs_the_tiling_and_the_template():
    result = testing.assert_matches(scale(attrs=[3.0]), **RUN)
    assert result.outputs[0].shape == (4, 512)
    # The type is number 0, and the offset is the second of its list.
    assert result.tiling == {
        "blocks": 2,
        "key": 1 << 8,
        "tile": 256,
        "share": 1024,
        "factors": [3, 0],
    }


def test_attributes_fields_and_macros_are_knobs():
    operator = scale()
    assert list(operator.knobs) == ["factor", "offset", "tile", "share", "BUFFER_NUM"]
    plain = testing.assert_matches(operator, factor=0.5, **RUN)
    assert testing.assert_matches(operator, tile=64, **RUN).time_us > plain.time_us
    assert testing.assert_matches(operator, BUFFER_NUM=1, **RUN).time_us > plain.time_us


def test_a_folders_path_names_its_operator():
    assert (
        perfmodel.run(str(SCALE), timing_only=True, **RUN).time_us
        == perfmodel.run(scale(), **RUN).time_us
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"shapes": [(100,)]},
            r"tiling function refuses float32\[100\].\n  100 is not whole tiles",
        ),
        ({"offset": 5}, r"offset cannot be 5.*\n  scale.cpp:\d+: "),
    ],
)
def test_what_the_host_refuses_is_an_error_in_its_words(changes, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run(scale(), **RUN | changes)


def test_a_template_key_holds_places_in_ranges_and_lists():
    flag = TemplateArgument.declared("number", "flag", 1, [0])
    mixed = TemplateArgument.declared("choice", "mixed", 4, [2, 2, 0, 2, 5, 6, 40])
    assert key_of([flag, mixed], [1, 40]) == 1 | 5 << 1
    assert template_of([flag, mixed], 3 << 1) == [0, 5]


def test_a_program_runs_its_own_checks():
    run = cpp.run(PROGRAM, hw=A2)
    assert (run.status, run.output, run.passed) == (0, "the last is 762\n", True)
    assert [each.simulation.name for each in run.results] == ["Scale", "Scale"]
    assert run.results[1].summary["hbm_bytes"] < run.results[0].summary["hbm_bytes"]
    wrong = cpp.run(PROGRAM, "half", hw=A2)
    assert (wrong.status, wrong.passed) == (1, False)


def test_a_race_fails_a_program_whose_own_check_passes():
    run = cpp.run(PROGRAM, "race", hw=A2, check="warn")
    assert (run.status, run.passed, run.results[0].findings) == (0, False, [])
    assert "UB buffer tile" in str(run.results[1].findings[0])
    with pytest.raises(perfmodel.HazardError, match=r"AscendC::Muls\(tile"):
        cpp.run(PROGRAM, "race", hw=A2)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [("peek", "follows a pointer into the chip's memory"), ("freed", r"freed.*\n.*aclrtMemcpy")],
)
def test_the_hosts_mistakes_with_memory_are_errors(mistake, message):
    with pytest.raises(perfmodel.Error, match=message):
        cpp.run(PROGRAM, mistake, hw=A2)


def test_the_command_line_takes_a_program(capsys, tmp_path):
    assert main(["run", str(PROGRAM), "--hw", A2]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("the last is 762\n\nlaunch 1 of 2\n")
    assert re.search(r"program.asc:\d+ +AscendC::DataCopy\(", printed)
    assert main(["run", str(PROGRAM), "--hw", A2, "--arg", "race", "--json"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert [bool(each["findings"]) for each in document["launches"]] == [False, True]


def test_a_knob_that_would_change_nothing_is_refused_and_a_define_is_not(capsys):
    swish = str(Path(__file__).parents[2] / "examples" / "swish.asc")
    assert main(["run", swish, "--TILES", "8"]) == 2
    assert "mentions TILES. The nearest name is TILE." in capsys.readouterr().err
    assert main(["run", swish, "--define", "TILES=8"]) == 0


def test_the_command_line_builds_a_folder_with_its_repositorys_headers(capsys, tmp_path):
    folder = shutil.copytree(SCALE, tmp_path / "scale")
    with (folder / "op_host" / "scale.cpp").open("a") as file:
        file.write('#include "shared.h"\n')
    (tmp_path / "shared.h").write_text("""
        #include "toolchain/slog.h"
        static_assert(LEVEL == 2);
        inline int Logs(int* context) {
            OPS_LOG_E_IF_NULL(context, context, return 0);
            return CheckLogLevel(OP, DLOG_DEBUG);
        }
    """)
    line = ["tiling", str(folder), "--shape", "4x512", "--hw", A2, "--cores", "2", "--json"]
    assert main(line) == 2
    assert "pass its folder with --include" in capsys.readouterr().err
    assert main([*line, "--include", str(tmp_path), "--define", "LEVEL=2"]) == 0
    assert json.loads(capsys.readouterr().out)["share"] == 1024
    assert main([*line, "--BUFFERNUM", "1"]) == 2
    assert "nearest is '--BUFFER-NUM'" in capsys.readouterr().err


def test_saved_rows_of_a_sweep_do_not_outlive_the_cpp(tmp_path):
    operator = cpp.operator(shutil.copytree(SCALE, tmp_path / "scale"))
    before = _kernel_identity(operator)
    assert _kernel_identity(cpp.operator(tmp_path / "scale")) == before
    with (tmp_path / "scale" / "op_host" / "scale.cpp").open("a") as file:
        file.write("int changed;")
    assert _kernel_identity(operator) != before
