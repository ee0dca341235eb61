"""The shipped chips, and users' files that inherit from them."""

import pytest
from files import save

import perfmodel
from perfmodel import Error
from perfmodel.cli import main
from perfmodel.files.text import read_toml
from perfmodel.hardware.figures import FIGURES, TABLES, values_of
from perfmodel.hardware.loading import chip_names, load_chip, shipped_folder

PARENT = 'inherits = "ascend910b3"\n'
MINE = PARENT + "[core]\ncount = 8\nclock_mhz = 1650.5\n"


@pytest.fixture
def saved(tmp_path):
    return lambda content, name="mine.toml": save(tmp_path / name, content)


def test_the_shipped_chips_have_their_documented_cores():
    cores = {name.removeprefix("ascend"): load_chip(name).core.count for name in chip_names()}
    by_count = {
        40: "910b3 910b4 910b4-1 910_9362 910_9372",
        48: "910b1 910b2 910b2c 910_9381 910_9382 910_9391 910_9392",
        64: "950dt 950pr",
    }
    assert cores == {name: count for count, names in by_count.items() for name in names.split()}


@pytest.mark.parametrize("path", sorted(shipped_folder().glob("*.toml")), ids=lambda x: x.stem)
def test_every_shipped_figure_states_its_evidence_and_source(path):
    """Read from the file, since loading fills in both where a user's file leaves them out."""
    tables = {name: each for name, each in read_toml(path, 1).items() if isinstance(each, dict)}
    entries = {
        f"{section}.{key}": entry
        for section, table in tables.items()
        if section in TABLES or any(name.startswith(f"{section}.") for name in FIGURES)
        for key, entry in table.items()
    }
    assert entries
    for name, entry in entries.items():
        assert entry["evidence"] in ("documented", "fitted", "assumed"), name
        assert entry["source"].strip(), name


@pytest.mark.parametrize(
    ("text", "rate", "qualifier"),
    [
        ("[mte]\nin_bytes_per_cycle = 69\n", "mte.in_bytes_per_cycle", "mte.miss_cycles_per_kib"),
        ("[l2]\npeak_gb_s = 3850\n", "l2.peak_gb_s", "l2.peak_needs_mhz"),
        ("[l2]\nwrite_peak_gb_s = 3000\n", "l2.write_peak_gb_s", "l2.peak_needs_mhz"),
    ],
)
def test_a_rate_that_a_file_gives_is_not_lowered_by_a_shipped_figure(saved, text, rate, qualifier):
    assert values_of(load_chip("ascend910b3"))[qualifier] > 0
    chip = load_chip(saved(PARENT + text))
    assert values_of(chip)[qualifier] == 0
    assert rate in chip.provenance[qualifier].source
    section, key = qualifier.split(".")
    saved(PARENT + f"[{section}]\n{key} = 7\n", "base.toml")
    assert values_of(load_chip(saved('inherits = "base.toml"\n' + text)))[qualifier] == 7


@pytest.mark.parametrize(("name", "says"), [("ascend910b4", True), ("ascend910b1", False)])
def test_hw_show_says_how_much_of_l2_a_chip_reaches(name, says, capsys):
    assert main(["hw", "show", name]) == 0
    assert ("reach 3851 GB/s reading" in capsys.readouterr().out) == says


def test_a_file_changes_only_what_it_names(saved):
    chip, parent = load_chip(saved(MINE)), load_chip("ascend910b3")
    assert values_of(chip) == values_of(parent) | {"core.count": 8, "core.clock_mhz": 1650.5}
    assert (chip.name, chip.based_on) == ("mine", "ascend910b3")
    assert chip.changed == ("core.count", "core.clock_mhz")
    assert chip.provenance["core.count"].model_dump() == {
        "evidence": "assumed",
        "source": "mine.toml",
    }
    assert chip.provenance["l2.bytes"] == parent.provenance["l2.bytes"]


def test_a_file_inherits_from_its_neighbour_and_changes_one_dtype(saved):
    saved(MINE)
    text = 'inherits = "mine.toml"\n[operations.add]\ncycles = { float16 = 3 }\n'
    chip = load_chip(saved(text, "heir.toml"))
    assert (chip.core.count, chip.rate("add", "float16"), chip.rate("add", "float32")) == (8, 3, 1)


def test_tiling_follows_a_changed_chip(saved):
    def run(hw):
        return perfmodel.run("add", shapes=[(1 << 18,)] * 2, hw=hw, timing_only=True)

    whole, few_cores = run("ascend910b3"), run(saved(MINE))
    small_ub = run(saved(MINE + "ub_bytes = 32768\n"))
    assert few_cores.summary["blocks"] == 8 < whole.summary["blocks"]
    assert small_ub.trace["bytes"].max() <= 32768 / 3 < few_cores.trace["bytes"].max()


@pytest.mark.parametrize(
    "content",
    [
        MINE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        ("# 我的芯片\n" + MINE).encode("gbk"),
        MINE.upper().replace("= 8", '= { VALUE = 8, Evidence = "Fitted" }'),
    ],
    ids=["bom-crlf", "gbk", "capitals"],
)
def test_a_file_is_the_same_however_saved(saved, content):
    chip = load_chip(saved(content))
    assert (chip.based_on, chip.core.count, chip.core.clock_mhz) == ("ascend910b3", 8, 1650.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PARENT + "[core]\ncont = 8", "nearest is 'core.count'"),
        (PARENT + "[core]\ncount = 0", "core.count is 0: input should be greater than 0"),
        (PARENT + "[core]\ncount = true", "core.count is a truth value"),
        (PARENT + "[core]\nub_bytes = 1000", "core.ub_bytes is 1000: .* multiple of 32"),
        (PARENT + "[core]\nclock_mhz = 1650,5", "line 3.*a decimal point"),
        (PARENT + "[core]\ncount = { valeu = 8 }", "takes a value, an evidence and a source"),
        (PARENT + '[core]\ncount = { value = 8, evidence = "fit" }', "nearest is 'fitted'"),
        (PARENT + "[features]\nsimt = true", r"a \[simt\] table is needed"),
        ("[core]\ncount = 8\n" + PARENT, "Move it above the first table"),
        ('inherit = "ascend910b3"', "nearest is 'inherits'"),
        ('inherits = "ascend910b5x"', "mine.toml inherits from .*unknown chip 'ascend910b5x'"),
        ('inherits = "gone.toml"', "gone.toml, which is missing"),
        ('inherits = "~no-such-user/gone.toml"', "gone.toml, which is missing"),
        ('inherits = "mine.toml"', "inherits from itself"),
        ("[core]\ncount = 8", "is missing; give it, or add inherits"),
        ("format = 2\n" + MINE, "has format 2"),
    ],
)
def test_a_bad_file_names_the_cause(saved, text, cause):
    with pytest.raises(Error, match=cause):
        load_chip(saved(text))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"core.count": True}, "core.count is a truth value"), ({3: 1}, "unknown chip figure '3'")],
)
def test_a_bad_override_names_the_cause(changes, cause):
    with pytest.raises(Error, match=cause):
        perfmodel.run("add", shapes=[(64,)], set=changes)
