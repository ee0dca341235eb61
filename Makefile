# Every target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin
PERFMODEL := $(BIN)/perfmodel
CPP_FILES = $(shell find perfmodel/cpp -name '*.h' -o -name '*.cpp')
GELU := gelu --shape 2048x4096 --dtype float32 --hw ascend910b1 --cores 16 --tile 4096
FIND_COMPILER := from perfmodel.cpp.toolchain import compiler; compiler()

# Packages are installed without bytecode, which is quicker, so Python must be free to cache it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-cpp test snapshots tables lint bench corpus reports calibrate clean

demo: .venv/.base
	@echo "== An Ascend C program, and then the same with a race planted in it"
	@if why=$$($(BIN)/python -c "$(FIND_COMPILER)" 2>&1); then \
		$(MAKE) --no-print-directory demo-cpp; \
	else \
		echo "Skipped: $${why##*Error: }"; \
	fi
	@printf '\n== One buffer against two\n'
	$(PERFMODEL) run $(GELU) --buffer-num 1 --out out/one-buffer
	@echo
	$(PERFMODEL) run $(GELU) --buffer-num 2 --out out/two-buffers
	@printf '\n== A sweep of the base blocks of a matmul\n'
	@rm -f out/sweep.csv
	$(PERFMODEL) sweep matmul --shape 4096x4096 --base-m 64,128,256 --base-n 64,128,256 --out out/sweep.csv
	$(PERFMODEL) roofline out/sweep.csv --out out/roofline.png
	$(PERFMODEL) report out/sweep.csv --out out/sweep.html
	@printf '\nLook at out/roofline.png, out/sweep.html, and timeline.png in out/one-buffer and out/two-buffers.\n'

# The second run must find the race, which is exit status 1.
demo-cpp: .venv/.base
	@mkdir -p out
	$(PERFMODEL) run examples/swish.asc
	@echo
	sed '/inputs.EnQue/d; /inputs.DeQue/d' examples/swish.asc > out/racy.asc
	$(PERFMODEL) run out/racy.asc; test $$? -eq 1

test: .venv/.test
	$(BIN)/pytest -q -n auto --dist worksteal

# Renews the digests in tests/snapshots, after a change of results that is meant.
snapshots: .venv/.base
	$(BIN)/python tests/support/snapshots.py

# Writes the manual's generated tables, after a change in hw_configs.
tables: .venv/.base
	$(BIN)/python reports/call_tables.py
	$(BIN)/python reports/accuracy_tables.py

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/python tests/support/lint_cpp.py

# `make bench PEER=1` also installs TileSim, in an environment of its own, and compares with it.
bench: .venv/.base $(if $(PEER),.venv-peer/.ready)
	$(BIN)/python benchmarks/speed.py $(if $(PEER),--peer .venv-peer/bin/python) $(if $(PROFILE),--profile "$(PROFILE)")
	$(BIN)/python benchmarks/fidelity.py

# Downloads Ascend C kernels from PyPI into out/corpus, builds them, and runs some.
corpus: .venv/.corpus
	$(BIN)/python -m benchmarks.corpus

reports: .venv/.base
	$(BIN)/python reports/build.py

calibrate: .venv/.base
	$(PERFMODEL) calibrate --shipped --out hw_configs
	$(BIN)/python reports/accuracy_tables.py

clean:
	rm -rf .venv .venv-peer out build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	@touch $@

.venv/.test .venv/.lint .venv/.corpus: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@ .venv/.base

.venv-peer/.ready:
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet msopmodeling==1.0.9
	@touch $@
