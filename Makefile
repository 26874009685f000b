PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: .venv/.product
	$(BIN)/sentinel demo $(ARGS)

test: .venv/.dev
	$(BIN)/python -W ignore::RuntimeWarning -m sentinel.daemon.compiling readings items ratings
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.product

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@ .venv/.product
