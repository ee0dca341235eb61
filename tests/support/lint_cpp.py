"""Compiles the C++ front end's own files with warnings on, for `make lint`."""

import sys
import tempfile
from pathlib import Path

import perfmodel
from perfmodel.cpp.source import ARCHITECTURES
from perfmodel.cpp.toolchain import INCLUDE, RUNTIME, compiler

FLAGS = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-DPERFMODEL_LINT", f"-I{INCLUDE}"]
TEMPLATES = "ascendc/host_api/tiling/template_argument.h"
_TILERS = "host/matmul_tiling.h"
KERNEL_SIDE = ["kernel_operator.h", "acl/acl.h", "perfmodel/matmul.h", _TILERS, TEMPLATES]
HOST_SIDE = ["host/host_side.h", "host/repository.h", _TILERS, TEMPLATES]


def including(headers):
    return [*(word for each in headers for word in ("-include", each)), "-x", "c++", "/dev/null"]


def main():
    try:
        tools = compiler()
    except perfmodel.Error as error:
        print(f"The headers were not compiled: {error}")
        return 0
    units = [including(HOST_SIDE), *([each] for each in sorted(RUNTIME.glob("*.cpp")))]
    for macros in ARCHITECTURES:
        units.append([*(f"-D{name}={value}" for name, value in macros), *including(KERNEL_SIDE)])
    with tempfile.TemporaryDirectory() as folder:
        runs = [tools.run(*FLAGS, "-c", *unit, "-o", Path(folder, "unit.o")) for unit in units]
    print(*(each.stderr for each in runs), sep="", end="")
    return any(each.returncode for each in runs)


if __name__ == "__main__":
    sys.exit(main())
