FITS = -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])'
PYTHON ?= $(shell for p in python3 python3.12 python3.11; do $$p $(FITS) 2>/dev/null && echo $$p && break; done)
BIN = .venv/bin

.PHONY: gpu-check install demo test lint schemas chaos

install: .venv/installed

.venv/installed: pyproject.toml
	$(or $(PYTHON),$(error jurystream needs Python 3.11 or 3.12)) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/jurystream demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# With this checkout's environment if it has one, and else with the machine's own Python and torch.
gpu-check:
	PYTHONPATH=worker:training:triton_repo:$$PYTHONPATH HF_HUB_OFFLINE=1 \
		$(or $(wildcard $(BIN)/python),python3) -m jurystream_training.gpu_check

schemas: install
	$(BIN)/python -m jurystream.schemas schemas

chaos: install
	$(BIN)/python -m tests.chaos
