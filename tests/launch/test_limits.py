"""Figures and sizes that no run can take, and costs that no run reads."""

import numpy as np
import pytest

import perfmodel
from perfmodel import asc, kernels
from perfmodel.hardware.loading import load_chip
from perfmodel.launch.unused import unused_entries


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ({"shapes": [(10**23,)]}, r"limit of 2\*\*56"),
        ({"shapes": [(10**6, 10**6)]}, "limit for a tensor is"),
        ({"buffer_num": 10**9}, "the limit is 8192"),
        ({"set": {"core.clock_mhz": 1e308}}, "between 1e-06 and 1e.15"),
        ({"set": {"hbm.peak_gb_s": 1e-320}}, "between 1e-06 and 1e.15"),
        ({"set": {"operations.add.cycles.float16": 1e308}}, "between 1e-06 and 1e.15"),
    ],
)
def test_an_absurd_number_is_refused_at_a_stated_limit(arguments, limit):
    with pytest.raises(perfmodel.Error, match=limit):
        perfmodel.run("add", **{"shapes": [(512,)], "timing_only": True} | arguments)


@pytest.mark.parametrize(
    ("entry", "slip", "nearest"),
    [
        ("[operations.{}]\ncycles = {{ float16 = 400 }}", "epx", "exp"),
        ("[operations.exp]\ncycles = {{ {} = 400 }}", "fp16", "float16"),
        ("[operations.exp]\nemulated = {{ {} = 400 }}", "flaot32", "float32"),
        ("[casts.{}]\ncycles = {{ float32 = 400 }}", "half", "float16"),
    ],
)
def test_a_cost_that_nothing_uses_is_named_with_the_nearest(tmp_path, entry, slip, nearest):
    def unused(name):
        (tmp_path / "chip.toml").write_text(f'inherits = "ascend910b1"\n{entry.format(name)}')
        return unused_entries(load_chip(tmp_path / "chip.toml"))

    (sentence,) = unused(slip)
    assert f".{slip}'" in sentence and f"nearest name is '{nearest}'" in sentence
    assert unused(nearest) == []


def test_a_sweep_names_an_unused_cost_once(capsys):
    figures = {"operations.dad.cycles.float16": 4}
    perfmodel.sweep("add", shapes=[(256,)], grid={"tile": [64, 128]}, set=figures)
    assert capsys.readouterr().err.count("'operations.dad'. The nearest name is 'add'") == 1


def test_the_cost_of_a_users_own_operation_is_in_use():
    hypot = asc.Operation("hypot", np.hypot)

    @kernels.formula(reference=np.hypot)
    def length(x, y):
        return kernels.apply(hypot, x, y)

    figures = {f"operations.{name}.cycles.float16": 4 for name in ("hypot", "hypto")}
    notes = perfmodel.run(length, shapes=[(256,)], set=figures, timing_only=True).notes
    (note,) = (each for each in notes if "Nothing here uses" in each)
    assert "'operations.hypto'. The nearest name is 'hypot'" in note
