PYTHON ?= python3
BIN := .venv/bin
KERNELS := src/loadflock/cluster/kernels

.PHONY: demo test lint install-check bench bench-all gpu

demo: .venv/installed .venv/kernels
	$(BIN)/loadflock demo --out out

test: lint .venv/kernels
	$(BIN)/pytest -q -n 2 --dist loadfile
	$(BIN)/python tests/check_install.py wheel

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/installed-dev
	$(BIN)/python tests/check_install.py git $(PYTHON)

bench: .venv/installed .venv/kernels
	for name in passes optimum fits; do $(BIN)/python benchmarks/$$name.py || exit; done

bench-all: bench .venv/installed-dev
	$(BIN)/python -m pip install -q -e ".[bench]"
	status=0; for name in ablation variants customers planning report scale reading commands; do \
		$(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

# Needs an NVIDIA card. An environment that already holds a CuPy keeps it.
gpu: .venv/installed-dev .venv/kernels
	$(BIN)/python -c "import cupy" 2>/dev/null || $(BIN)/python -m pip install -q -e ".[gpu]"
	$(BIN)/pytest -q -rs tests/cluster/backends/test_gpu.py tests/cluster/backends/test_gpu_build.py
	$(BIN)/python benchmarks/gpu.py

# Numba's cache does not notice an edit to a helper in another file.
.venv/kernels: $(wildcard $(KERNELS)/*.py) | $(BIN)/python
	find src -name '*.nb[ci]' -delete
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/installed
