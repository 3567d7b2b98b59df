PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4

.PHONY: demo dev test test-all lint bench torture constraints bytecode

# Each demo starts afresh, or its payments would be duplicates of the last one's.
demo: .venv/installed
	rm -rf build/demo
	$(BIN)/window-pipeline init build/demo > /dev/null
	$(BIN)/window-pipeline run payroll --project build/demo
	$(BIN)/window-pipeline run lake --project build/demo
	$(BIN)/window-pipeline show daily-summary --project build/demo

dev: .venv/installed
	test -d example/.state || cp example/samples/* example/data/inbox/
	exec $(BIN)/window-pipeline dev --project example $(ARGS)

# The quick tests, which need no server program, Spark or browser.
test: bytecode
	$(PYTEST) -m 'not slow' --dist worksteal $(ARGS)

# The slow ones. The tests that share a Spark cluster, or a browser, go to one worker.
test-all: bytecode
	$(PYTEST) -m 'slow and not torture' --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bytecode
	$(BIN)/python benchmarks/run.py $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/historize.py)
	$(if $(ARGS),,$(BIN)/python benchmarks/profiles.py)

torture: bytecode
	$(BIN)/python benchmarks/torture.py $(ARGS)
	$(BIN)/python benchmarks/race.py
	$(PYTEST) -m torture
	$(BIN)/python -m window_pipeline_tests.engines.against_spark
	$(BIN)/python -m window_pipeline_tests.engines.against_spark --examples
	WINDOW_PIPELINE_THOROUGH=1 $(BIN)/pytest window_pipeline_tests/engines/test_engines.py

# Where PYTHONDONTWRITEBYTECODE is set, each of many processes would compile the package anew.
bytecode: .venv/installed-dev
	$(BIN)/python -m compileall -q window_pipeline

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable '.[dev]'
	build/constraints/bin/pip list --format freeze --exclude window-pipeline --exclude pip \
		--exclude setuptools > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@
