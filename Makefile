PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench accuracy

demo: $(VENV)/has-demo
	$(BIN)/python -m pipelines.flights

test: $(VENV)/has-test
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# tfx-bsl is a peer whose sketches work without the TensorFlow that it asks for.
bench: $(VENV)/has-bench
	-$(BIN)/pip install -q --no-deps tfx-bsl
	$(BIN)/python -m compileall -q beam_sketches
	$(BIN)/python -m benchmarks --write

accuracy: $(VENV)/has-test
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.accuracy_sums

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"

# Installs the package with one dependency group of pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e . --group $*
	touch $@

include systems.mk
include versions.mk
