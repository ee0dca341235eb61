"""The survey of packages' kernels, on a package that is made up here."""

import hashlib
import zipfile

import numpy as np
import pytest
from corpus import building, kernels, packages
from corpus.running import Comparison

ENTRY = (
    '#include "kernel_operator.h"\nusing namespace AscendC;\n%s\n'
    'extern "C" __global__ __aicore__ void entry(GM_ADDR x, GM_ADDR tiling) { %s }\n'
)
FILES = {
    "tiled": ENTRY
    % (
        "void Use(const MadeUpTiling* t) { float scale; scale = t->scale; t->sizes[2]; }",
        "GET_TILING_DATA(plan, tiling); Use(&plan); if (plan.waits) AtomicAdd(x);",
    ),
    "broken": ENTRY % ("", "AscendC::Absent(x);"),
    "multiplies": ENTRY % ('#include "not/here.h"', "Mmad(x);"),
    "guarded": ENTRY % ("#if __CCE_AICORE__ == 310\nRegTensor<float> lanes;\n#endif", ""),
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    for module in (packages, kernels):
        monkeypatch.setattr(module, "HOME", tmp_path)
    archive = tmp_path / "archives" / "made_up.whl"
    archive.parent.mkdir()
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, text in FILES.items():
            wheel.writestr(f"root/ops/kernels/{name}.cpp", text)
        wheel.writestr("root/ops/../../../outside.h", "")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    return packages.Package(tmp_path.name, "1", archive.name, digest, "root")


def test_kernels_are_classed_by_what_they_use_and_then_built(package, tmp_path):
    packages.fetch(package)
    assert not (tmp_path / "outside.h").exists()
    found = {each.name: each for each in kernels.kernels_of(package, FILES)}
    styles = {name: each.style for name, each in found.items()}
    assert styles == dict.fromkeys(FILES, "vector") | {"multiplies": "cube"}
    declarations = building.structs_of(found["tiled"]).declarations
    assert "float scale;uint32_t sizes[64];uint32_t waits;" in declarations
    assert building.build(found["tiled"]) == building.Outcome(refused=("AtomicAdd",))
    assert "Absent is unsupported" in building.build(found["broken"]).failure


def test_an_archive_other_than_the_pinned_one_is_refused(package):
    with pytest.raises(SystemExit, match="not the file that was pinned"):
        packages.fetch(package._replace(sha256="0"))


@pytest.mark.parametrize("computed", [[1, 2.1], [1, np.nan], [[1, 2]]])
def test_a_comparison_can_fail(computed):
    assert Comparison(np.array([1, 2.01]), np.array([1, 2]), 0.01).holds
    assert not Comparison(np.array(computed), np.array([1, 2]), 0.01).holds
