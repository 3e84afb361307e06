PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo test lint schemas chaos

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/jurystream demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schemas: install
	$(BIN)/python -m jurystream.schemas schemas

chaos: install
	$(BIN)/python -m tests.chaos
	$(BIN)/python -m tests.chaos --soak
