"""Running a kernel's Python, once per block, to obtain its instruction stream."""
