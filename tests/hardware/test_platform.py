"""Importing CANN platform files."""

from pathlib import Path

import pytest
from files import save

from perfmodel import Error
from perfmodel.cli import main
from perfmodel.hardware.figures import with_figures
from perfmodel.hardware.loading import load_chip
from perfmodel.hardware.platform import read_platform

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "platform"
PLATFORM = """\
[version]
SoC_version=Ascend950PR_957d
NpuArch=3510
[SoCInfo]
vector_core_cnt=56
ai_cpu_cnt=5
memory_size=
l2_size=100663296
[AICoreSpec]
cube_freq=1700
ub_size=253952
l1_size=262144
l0_a_size=65536
l0_b_size=32768
l0_c_size=262144
bt_size=4096
fb0_size=4096
[AICoreMemoryRates]
l1_to_l0_a_rate=512
ddr_rate=23
[VectorCoreSpec]
vec_freq=1600
"""
FIGURES = {
    "core.count": 56,
    "core.clock_mhz": 1600,
    "core.ub_bytes": 253952,
    "cube.l1_bytes": 262144,
    "cube.l0a_bytes": 65536,
    "cube.l0b_bytes": 32768,
    "cube.l0c_bytes": 262144,
    "cube.bias_table_bytes": 4096,
    "cube.scale_table_bytes": 4096,
    "l2.bytes": 100663296,
    "hbm.peak_gb_s": 1214,
    "aicpu.count": 5,
}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda content: save(Path("board.ini"), content)


def test_import_writes_a_chip_and_says_what_it_inherited(saved, capsys):
    assert main(["hw", "import", str(saved(PLATFORM))]) == 0
    chip, lines = load_chip("ascend950pr_957d.toml"), capsys.readouterr().out.splitlines()
    assert (chip.based_on, chip.core.count, chip.hbm.peak_gb_s) == ("ascend950pr", 56, 1214)
    assert chip.hbm.bytes == load_chip("ascend950pr").hbm.bytes
    assert chip.provenance["core.clock_mhz"].evidence == "documented"
    assert chip.provenance["core.clock_mhz"].source.startswith("VectorCoreSpec.vec_freq")
    assert [line.split()[0] for line in lines if "inherited:" in line] == ["hbm.bytes"]


@pytest.mark.parametrize(("cubes", "after_a_change"), [(28, 4), (20, 20)])
def test_cube_cores_follow_the_vector_cores_unless_the_file_differs(saved, cubes, after_a_change):
    text = PLATFORM.replace("ai_cpu_cnt", f"cube_core_cnt={cubes}\nai_cpu_cnt")
    chip = load_chip(save(Path("chip.toml"), read_platform(saved(text)).as_toml()))
    assert (chip.kind("cube").count, chip.cube.l0a_bytes_per_cycle) == (cubes, 256)
    assert with_figures(chip, {"core.count": 8}).kind("cube").count == after_a_change


def test_import_keeps_a_file_that_differs(saved, capsys):
    command = ["hw", "import", str(saved(PLATFORM)), "--out", "chip.toml"]
    assert (main(command), main(command)) == (0, 0)
    Path("chip.toml").write_text("# edited")
    assert main(command) == 2
    assert "exists and holds something else" in capsys.readouterr().err
    assert Path("chip.toml").read_text() == "# edited"


def test_suggested_commands_quote_their_paths(saved, capsys):
    assert main(["hw", "import", str(saved(PLATFORM)), "--out", "my chip.toml"]) == 0
    assert "perfmodel hw show 'my chip.toml'" in capsys.readouterr().out
    with pytest.raises(Error, match=r"perfmodel hw import 'my board\.ini'"):
        load_chip("my board.ini")


def test_the_name_of_the_soc_cannot_choose_the_folder(saved):
    imported = read_platform(saved(PLATFORM.replace("Ascend950PR_957d", "../Up")))
    assert imported.name == "___up"


def test_a_chip_of_another_name_takes_the_closest_figures_and_no_2201_rate(saved):
    text = PLATFORM.replace("950PR_957d", "910_9300").replace("NpuArch=3510", "NpuArch=2201")
    imported = read_platform(saved(text.replace("=56", "=40")))
    assert imported.parent.name == "ascend910b4"
    assert imported.lacking == ["hbm.bytes", "hbm.peak_gb_s"]


@pytest.mark.parametrize(
    "content",
    [
        PLATFORM.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        ("平台文件\n" + PLATFORM).encode("gbk"),
        PLATFORM.upper(),
        PLATFORM.replace("\nai_cpu_cnt=5", "\n  ai_cpu_cnt = 5  ; five"),
        PLATFORM.replace("NpuArch=3510", "AIC_version=AIC-C-310"),
        PLATFORM.replace("memory_size=", 'memory_size=""').replace("=56", '="56"'),
    ],
    ids=["bom-crlf", "gbk-title", "capitals", "indented", "no-npuarch", "quoted"],
)
def test_a_platform_file_is_the_same_however_saved(saved, content):
    imported = read_platform(saved(content))
    assert (imported.parent.name, imported.figures) == ("ascend950pr", FIGURES)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("950PR_957d\nNpuArch=3510", "310P3\nNpuArch=2002", r"Ascend310P3, .* \(2002\) is not"),
        ("SoC_version", "name", "not a CANN platform file"),
        ("vector_core_cnt=56", "", "has no vector_core_cnt"),
        ("=1600", "=1,600", "vec_freq is '1,600'"),
        ("=56", "=0", "core.count is 0"),
        ("ddr_rate=23", "=23", "not a valid INI file"),
    ],
)
def test_a_bad_platform_file_names_the_cause(saved, old, new, cause):
    with pytest.raises(Error, match=cause):
        read_platform(saved(PLATFORM.replace(old, new)))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the vendor's files are not distributed")
@pytest.mark.parametrize(
    ("soc", "parent", "changed"),
    [
        ("910B1", "ascend910b1", ()),
        ("910B2C", "ascend910b2c", ()),
        ("910B4-1", "ascend910b4-1", ()),
        ("910_9362", "ascend910_9362", ()),
        ("910_9382", "ascend910_9382", ()),
        ("910_9391", "ascend910_9391", ()),
        ("910B3", "ascend910b3", ()),
        ("910B4", "ascend910b4", ()),
        ("950DT_9582", "ascend950dt", ()),
        ("950PR_9579", "ascend950pr", ("core.count", "aicpu.count")),
    ],
)
def test_the_vendors_files_agree_with_the_shipped_chips(tmp_path, soc, parent, changed):
    path = tmp_path / "chip.toml"
    path.write_text(read_platform(SAMPLES / f"Ascend{soc}.ini").as_toml())
    assert (load_chip(path).based_on, load_chip(path).changed) == (parent, changed)
