PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The oldest versions that pyproject.toml allows. `make test-minimum TORCH=2.13.0` takes another torch.
OLDEST = $(shell sed -n '/^dependencies/,/^skorch/p' pyproject.toml | grep -o '[a-z0-9-]*>=[0-9.]*' | tr '>' '=')
PINS = $(if $(TORCH),$(filter-out torch==%,$(OLDEST)) torch==$(TORCH),$(OLDEST))
MINIMUM_TESTS ?= tests/cells tests/tables tests/features tests/workflow tests/review/browser tests/cli tests/integrations

.PHONY: demo docs test test-minimum lint

demo: .venv/.installed
	$(BIN)/raoloss demo

docs: .venv/.installed-dev
	$(BIN)/zensical build --strict --clean

test: .venv/.installed-dev
	$(BIN)/python -m compileall -q src  # for the many tests that start a process
	$(BIN)/pytest --numprocesses 2 --dist loadfile -rfEs

test-minimum:
	$(PYTHON) -m venv --clear .venv-minimum
	.venv-minimum/bin/python -m pip install --quiet --disable-pip-version-check $(PINS) "datasets>=4" playwright polars pytest --editable ".[boosting,hf,lightning,skorch]"
	.venv-minimum/bin/pytest $(MINIMUM_TESTS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) --editable ".[dev]"
	$(PIP) --no-deps timm  # only its Mixup is run; its torchvision could bring another torch
	touch $@
