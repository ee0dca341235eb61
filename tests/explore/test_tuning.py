from dataclasses import replace

import pytest
import users_kernel

import perfmodel
from perfmodel.explore import sweep as sweep_module
from perfmodel.operators.lookup import find

SMALL = {"shapes": [(1 << 15,)], "timing_only": True}


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr(sweep_module, "local_workers", lambda _: 0)


def test_the_tuner_passes_over_a_faster_setting_that_races():
    table = perfmodel.tune(users_kernel.double, shapes=SMALL["shapes"], cores=1).set_index("role")
    best = perfmodel.run(users_kernel.double, **SMALL, **table["knobs"]["best"])
    racy = perfmodel.run(users_kernel.double, **SMALL, tile=4096, fate="racy")
    assert table["knobs"]["best"]["tile"] == 4096
    assert racy.time_us < best.time_us == table["time_us"]["best"] < table["time_us"]["default"]


def test_the_tuner_keeps_the_knobs_that_were_given():
    table = perfmodel.tune(users_kernel.double, shapes=SMALL["shapes"], tile=1024)
    assert not any("tile" in knobs for knobs in table["knobs"])


def test_advice_is_repeatable_and_free_of_hazards():
    advice = perfmodel.advise(perfmodel.run(users_kernel.double, **SMALL))
    assert [step.knobs.get("tile") for step in advice] == [4096]
    again = perfmodel.run(users_kernel.double, check="raise", **SMALL, **advice[0].knobs)
    assert again.time_us == advice[0].after_us
    assert "--tile 4096" in advice[0].flags
    assert perfmodel.advise(again) == []


@pytest.mark.parametrize(("hw", "tile"), [("ascend910b1", 16256), ("ascend950pr", 20992)])
def test_advice_reaches_the_top_of_the_vendors_ladder(hw, tile):
    # An eighth of the published add, with an eighth of the L2, and fewer values to try.
    l2_bytes = (192 if hw == "ascend910b1" else 128) << 17
    common = {
        "shapes": [(1024, 8192)],
        "hw": hw,
        "timing_only": True,
        "set": {"l2.bytes": l2_bytes},
    }
    add = replace(find("add"), ranges={"tile": [4096, 16384], "buffer_num": [1, 2]})
    advice = perfmodel.advise(perfmodel.run(add, tile=4096, buffer_num=1, **common))
    fastest = perfmodel.run("add", tile=tile, buffer_num=2, l2_bypass="inputs", **common)
    assert advice[-1].after_us <= 1.03 * fastest.time_us
    assert "bypass L2 for the inputs" in " ".join(map(str, advice))
