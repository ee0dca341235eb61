import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import users_kernel

import perfmodel


def test_running_in_place_leaves_the_callers_array_alone():
    x = np.arange(4096, dtype=np.float32)
    result = perfmodel.run("add", x, x, in_place=True)
    assert (result.outputs[0] == 2 * np.arange(4096)).all()
    assert (x == np.arange(4096)).all()


def test_a_reference_gets_the_cores_that_the_host_side_got():
    @perfmodel.operator(reference=lambda x, cores: cores * x)
    def by_cores(target, x, *, cores):
        return users_kernel.double.host(target, x)

    assert perfmodel.run(by_cores, shapes=[(256,)], set={"core.count": 2}).correct


def test_a_magnitude_broadcasts_against_its_output():
    lenient_row = replace(users_kernel.double, magnitude=lambda x: np.float32([[1e3], [0]]))
    result = perfmodel.run(lenient_row, np.ones((2, 128), np.float16), fate="wrong")
    assert result.mismatch.startswith("output[1, 0] is 3.0, but the reference gives 2.0; 128 of")


def test_the_reference_lists_exactly_the_public_attributes_of_a_result():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")
    listed = re.findall(r"`(\w+)`", re.search(r"^\| `Result` \|(.*)", page, re.MULTILINE)[1])
    result = perfmodel.run("add", shapes=[(8,)])
    internal = {"simulation", "request"}
    assert set(listed) | internal == {name for name in dir(result) if not name.startswith("_")}


def test_a_magnitude_is_worked_out_only_for_an_error_that_needs_it():
    asked = []
    counting = replace(users_kernel.double, magnitude=lambda x: asked.append(x) or x)
    assert perfmodel.run(counting, shapes=[(256,)]).correct and not asked
    assert not perfmodel.run(counting, shapes=[(256,)], fate="wrong").correct and asked
