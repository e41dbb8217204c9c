PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable

.PHONY: demo test test-long test-oldest lint reference benchmark

demo: $(VENV)/.base
	$(BIN)/gee-drought demo

# One thread a worker, so that the workers do not fight over the cores. A spare worker fills the others' waits.
WORKERS = $(shell $(BIN)/python -c "import os; print(min(os.cpu_count() + 1, 4))")
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses $(WORKERS) --dist loadgroup
test: $(VENV)/.dev
	$(PYTEST)

test-long: $(VENV)/.dev
	$(PYTEST) -m long

# The exports, on the oldest earthengine-api that pyproject.toml allows.
OLDEST = $(shell sed -n 's/.*"earthengine-api>=\([0-9.]*\).*/\1/p' pyproject.toml)
test-oldest: $(VENV)/.dev
	$(BIN)/pip install --quiet --no-deps --upgrade --target $(VENV)/oldest earthengine-api==$(OLDEST)
	PYTHONPATH=$(VENV)/oldest $(BIN)/pytest --quiet tests/study/test_exports.py tests/earthengine/test_requests.py \
		tests/earthengine/test_service_limits.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: $(VENV)/.dev
	$(BIN)/python scripts/build_reference.py build/reference

benchmark: $(VENV)/.dev
	$(BIN)/python scripts/benchmark.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[networks,notebook,pdf,dev]"
	touch $@ $(VENV)/.base
