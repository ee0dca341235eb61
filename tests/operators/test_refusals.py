from dataclasses import replace

import numpy as np
import pytest
import users_kernel

import perfmodel

X = np.ones(64, np.float16)


@pytest.mark.parametrize(
    ("kernel", "inputs", "arguments", "message"),
    [
        ("quant_matmul", (), {"shapes": [(8, 8)] * 4}, "takes 3 inputs .* not 4. A knob may add"),
        ("addd", (X, X), {}, "nearest is 'add'"),
        ("add", (X, X), {"hw": "ascend910"}, "nearest is 'ascend910b"),
        ("add", (), {"shapes": [(8,)], "dtype": "flaot16"}, "nearest is 'float16'"),
        ("add", (X, X), {"bufer_num": 2}, "nearest is 'buffer_num'"),
        ("add", (), {"shape": (8,)}, "nearest is 'shapes'"),
        ("add", (X, X), {"l2_bypass": "input"}, "nearest is 'inputs'"),
        ("add", (X, X), {"set": {"hbm.peak": 1}}, "nearest is 'hbm.peak_gb_s'"),
        ("add", (X, X), {"set": {"core.count": 0}}, "core.count is 0"),
        ("add", (X, X), {"cores": 0}, "cores must be a whole number"),
        ("add", (X,), {}, r"takes 2 inputs \(x, y\), not 1"),
        ("add", (), {}, "needs input arrays or shapes"),
        ("add", (), {"shapes": (8, 8)}, r"Did you mean \[\(8, 8\)\]"),
        ("add", (), {"shapes": [(-1,)]}, "at least 0"),
        ("add", ([1, 2], [3, 4]), {}, "must be a NumPy array"),
        ("add", (X, X), {"dtype": "float32"}, "an input is float16"),
        ("expr", (X,), {}, "needs expr"),
        ("missing.py:kernel", (X,), {}, "cannot read missing.py"),
    ],
)
def test_bad_input_names_the_cause(kernel, inputs, arguments, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run(kernel, *inputs, **arguments)


def test_a_mistake_in_a_users_file_names_its_line(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "import perfmodel\n\n@perfmodel.operator()\ndef mine(target, x):\n    return 1 / 0\n"
    )
    with pytest.raises(perfmodel.Error, match=r"(?s)ZeroDivisionError.*mine.py:5: return 1 / 0"):
        perfmodel.run(f"{path}:mine", X)
    path.write_text(path.read_text().replace("1 / 0", "x.edited"))
    with pytest.raises(perfmodel.Error, match=r"mine.py:5: return x.edited"):
        perfmodel.run(f"{path}:mine", X)


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ([(0, 1), (0, 1)], "1 input but 2 domains"),
        (lambda generator, spec: 1 / 0, "domain of double raised ZeroDivisionError"),
        (lambda generator, spec: np.ones(3), "domain of double raised ValueError"),
    ],
)
def test_a_bad_domain_is_refused(domain, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run(replace(users_kernel.double, domain=domain), shapes=[(256,)])


@pytest.mark.parametrize(("name", "fix"), [("flaot16", "'float16'"), ("half", "Write float16")])
def test_a_cost_for_a_misspelt_type_is_refused(name, fix):
    with pytest.raises(perfmodel.Error, match=fix):
        perfmodel.run("add", shapes=[(64,)], set={f"operations.add.cycles.{name}": 2})


def test_a_result_given_as_an_input_points_to_its_outputs():
    with pytest.raises(perfmodel.Error, match=r"result.outputs\[0\]"):
        perfmodel.run("exp", perfmodel.run("exp", X))
