PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/oddlot demo

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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
