# Each target sets up what it needs in .venv, and does so again when pyproject.toml changes.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test lint clean
.NOTPARALLEL:

demo: $(VENV)/.has-coterie
	@$(BIN)/coterie demo
	@echo "For those commands, first run: . $(BIN)/activate"

test: $(VENV)/.has-extra-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(TESTS)

lint: $(VENV)/.has-extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

clean:
	rm -rf $(VENV) build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Coterie needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-coterie: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(VENV)/.has-extra-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $(VENV)/.has-coterie $@
