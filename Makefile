PYTHON ?= python3
BIN := .venv/bin
PYTEST_FLAGS := -q -n 2 --dist loadfile
# What the test-* targets and `coverage` run: paths or options for pytest. By default, everything.
TESTS ?=
# What `bundle` is built for: windows or linux.
SYSTEM ?= windows

.PHONY: demo test lint docs coverage wheel-check install-check test-pythons test-oldest \
	test-generic-cpu test-windows bundle bench bench-all gpu

demo: .venv/installed
	$(BIN)/loadflock demo --out out

test: lint
	$(BIN)/pytest $(PYTEST_FLAGS)
	$(MAKE) --no-print-directory -j2 docs wheel-check
	$(BIN)/python tools/other_environments.py --pythons --oldest -m quick

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict

# Compiled kernels run no Python, so the report shows them as not covered.
coverage: .venv/installed-dev
	$(BIN)/pytest $(PYTEST_FLAGS) --cov --cov-report=term --cov-report=html $(TESTS)

wheel-check: .venv/installed-dev
	$(BIN)/python tests/check_install.py wheel

install-check: .venv/installed-dev
	$(BIN)/python tests/check_install.py git $(PYTHON)

test-pythons: .venv/installed-dev
	$(BIN)/python tools/other_environments.py --pythons $(TESTS)

test-oldest: .venv/installed-dev
	$(BIN)/python tools/other_environments.py --oldest $(PYTEST_FLAGS) $(TESTS)

# The engine, compiled for a processor with no AVX or fused multiply-add.
test-generic-cpu: .venv/installed-dev
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=.venvs/generic-kernels \
		$(BIN)/pytest $(PYTEST_FLAGS) $(or $(TESTS),tests/cluster)

test-windows: .venv/installed-dev
	tools/wine.sh -m pytest $(PYTEST_FLAGS) -p no:cacheprovider $(TESTS)

bundle: .venv/installed-dev
	$(BIN)/python tools/bundle.py $(SYSTEM)

bench: .venv/installed
	for name in passes optimum fits cores; do $(BIN)/python benchmarks/$$name.py || exit; done

bench-all: bench .venv/installed-dev
	$(BIN)/python -m pip install -q -e ".[bench]"
	status=0; for name in ablation variants methods customers homes planning response report scale reading store workbench commands; do \
		$(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

# Needs an NVIDIA card. An environment that already holds a CuPy keeps it.
gpu: .venv/installed-dev
	$(BIN)/python -c "import cupy" 2>/dev/null || $(BIN)/python -m pip install -q -e ".[gpu]"
	$(BIN)/pytest -q -rs tests/cluster/backends/test_gpu.py tests/cluster/backends/test_gpu_build.py
	$(BIN)/python benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/installed
