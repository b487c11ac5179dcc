PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: setup demo test quick lint bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/oddlot demo

test: setup
	$(PYTEST)

quick: setup
	$(PYTEST) -m "not server and not slow"

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the baseline in ../shared, and about a quarter of an hour on an idle machine.
bench: setup
	$(INSTALL) --editable ".[dev,bench]"
	$(BIN)/python benchmarks/speed_pipeline.py ../shared/baseline
	$(BIN)/python benchmarks/speed_detectors.py
