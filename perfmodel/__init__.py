"""A cycle-approximate model of Ascend NPUs: is a tiled kernel right, and how fast is it?"""

import importlib
from typing import TYPE_CHECKING

from .version import __version__ as __version__

__all__ = [
    "Advice",
    "Error",
    "Finding",
    "HazardError",
    "Launch",
    "Result",
    "Target",
    "TensorSpec",
    "advise",
    "calibrate",
    "compare",
    "device",
    "export_trace",
    "operator",
    "plot",
    "roofline",
    "run",
    "sequence",
    "sweep",
    "tiling",
    "tune",
    "validate",
    "write_report",
]

if TYPE_CHECKING:
    from .asc.kernel import device
    from .calibration.board import calibrate
    from .calibration.validation import validate
    from .errors import Error, HazardError
    from .explore.advice import Advice, advise
    from .explore.sweep import sweep
    from .explore.tune import tune
    from .findings import Finding
    from .isa.specs import TensorSpec
    from .launch.result import Result
    from .operators.declare import Launch, Target, operator
    from .operators.run import run, tiling
    from .operators.sequence import sequence
    from .profiles.compare import compare
    from .report.export import export_trace
    from .report.figures import plot, roofline
    from .report.page import write_report
else:
    # Imported on first use, so that `perfmodel --help` need not load NumPy.
    _HOMES = {
        "asc.kernel": ["device"],
        "calibration.board": ["calibrate"],
        "calibration.validation": ["validate"],
        "errors": ["Error", "HazardError"],
        "explore.advice": ["Advice", "advise"],
        "explore.sweep": ["sweep"],
        "explore.tune": ["tune"],
        "findings": ["Finding"],
        "isa.specs": ["TensorSpec"],
        "operators.declare": ["Launch", "Target", "operator"],
        "operators.run": ["run", "tiling"],
        "operators.sequence": ["sequence"],
        "profiles.compare": ["compare"],
        "report.export": ["export_trace"],
        "report.figures": ["plot", "roofline"],
        "report.page": ["write_report"],
        "launch.result": ["Result"],
    }

    def __getattr__(name: str) -> object:
        if name in ("asc", "cpp", "host", "kernels", "testing"):
            return importlib.import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "asc", "cpp", "host", "kernels", "testing"]
