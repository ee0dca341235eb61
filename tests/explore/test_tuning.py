from dataclasses import replace

import pytest
import users_kernel
from workbench import drain, global_tensor, scratch

import perfmodel
from perfmodel import asc
from perfmodel.operators.lookup import find

SMALL = {"shapes": [(1 << 15,)], "timing_only": True}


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
    assert "set tile to 4096" in advice[0].change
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


def test_advice_is_given_for_a_run_too_long_to_check():
    add = replace(find("add"), ranges={"tile": [256, 1024]})
    arguments = {"shapes": [(1 << 23,)], "timing_only": True, "max_instructions": 20_000}
    advice = perfmodel.advise(perfmodel.run(add, tile=256, **arguments))
    with pytest.raises(perfmodel.Error, match="the limit is 20,000"):
        perfmodel.run(add, **arguments, **advice[-1].knobs | {"engine": "exact"})


def test_a_hazard_whose_text_names_the_limit_is_not_advised():
    @asc.jit
    def copy(x, y, length, tile):
        max_instructions = scratch(x.dtype, tile)  # a finding quotes the lines that use it
        for start in range(0, length, tile):
            asc.data_copy(max_instructions, global_tensor(x + start), tile)
            if tile == 256:
                drain()
            asc.data_copy(global_tensor(y + start), max_instructions, tile)
            drain()

    @perfmodel.operator(ranges={"tile": [256, 4096]})
    def careless(target, x, *, tile=256):
        return perfmodel.Launch(copy, 1, [x], (x.size, tile))

    result = perfmodel.run(careless, engine="fast", **SMALL)
    assert perfmodel.advise(result) == []


def test_advice_varies_a_knob_whose_values_are_lists():
    @perfmodel.operator(ranges={"tiles": [[256], [4096]]})
    def listed(target, x, *, tiles=(256,)):
        return users_kernel.double.host(target, x, tile=tiles[0])

    (step,) = perfmodel.advise(perfmodel.run(listed, **SMALL))
    assert step.knobs["tiles"] == [4096]


def test_advice_does_not_hide_a_race_that_the_run_never_looked_for():
    with pytest.raises(perfmodel.HazardError, match="read-after-write"):
        perfmodel.advise(perfmodel.run(users_kernel.double, fate="racy", **SMALL))
