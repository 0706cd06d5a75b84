PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

PEERS := .venv-peers

.PHONY: demo test lint docs package test-oldest accuracy speed

demo: $(READY)
	$(BIN)/python -m benchmarks.demo $(DATA)

# One thread a worker: the tests are small, so processes share the cores better than threads.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build

package: $(READY)
	.ci/check-package $(BIN)/python

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	grep -oE '"[a-z0-9_-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > .venv-oldest/pins
	.venv-oldest/bin/pip install --quiet -c .venv-oldest/pins -e ".[test]"
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest -n auto --maxprocesses 4 --dist worksteal

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

accuracy: $(PEERS)/.ready
	$(PEERS)/bin/python -m benchmarks.accuracy
	$(PEERS)/bin/python -m benchmarks.tracking
	$(PEERS)/bin/python -m benchmarks.faults
	$(PEERS)/bin/python -m benchmarks.guards
	$(PEERS)/bin/python -m benchmarks.transfer

speed: $(READY) $(PEERS)/.ready
	$(PEERS)/bin/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scaling

# The peers hold NumPy back, so they get an environment of their own.
$(PEERS)/.ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r benchmarks/requirements.txt -e .
	touch $@
