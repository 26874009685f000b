PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
PYTEST := -m pytest -n auto --maxprocesses 4

DETECTORS := tests/readings tests/items tests/ratings tests/stateful
# Between them, these use every dependency.
SMOKE := tests/formats/test_native.py tests/formats/test_producers.py tests/tables/test_layouts.py \
	tests/stats/test_compiler.py tests/tables/test_workbooks.py tests/api/test_frames.py \
	tests/tables/test_spellings.py tests/runtime/test_outputs.py tests/telemetry/test_text_logs.py \
	tests/notify/test_services.py \
	tests/items/test_crowd_features.py::test_features_join_the_vote_as_far_as_they_tell_the_class \
	tests/mqtt/test_broker.py::test_every_transport_carries_messages \
	tests/simulator/test_publishing.py::test_in_real_time_no_record_is_sent_before_its_stamp \
	tests/demo/test_demo.py::test_the_table_counts_finds_misses_and_the_wrongly_accused \
	tests/demo/test_demo.py::test_a_chosen_address_in_use_is_an_error_that_names_it \
	tests/ratings/test_robustness_command.py::test_a_file_of_items_is_measured_beside_the_forecast_and_drawn

.PHONY: demo test test-bounds test-rest test-lowest lint lint-page install

demo: .venv/.product
	$(BIN)/sentinel demo $(ARGS)

# Compiled first, or each test process would compile the same kernels.
test test-bounds test-rest: .venv/.dev
	$(BIN)/sentinel compile
	$(BIN)/python $(PYTEST) $(SELECTED) $(ARGS)

test-bounds: export NUMBA_BOUNDSCHECK := 1
test-bounds: SELECTED := $(DETECTORS)
test-rest: SELECTED := $(DETECTORS:%=--ignore=%)

# Two versions of numba would overwrite each other's cache.
test-lowest: export NUMBA_CACHE_DIR := $(abspath $(LOWEST))/numba
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/sentinel compile
	$(LOWEST)/bin/python $(PYTEST) $(SMOKE) $(ARGS)

lint: .venv/.dev lint-page
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page: node_modules/.installed
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc --project jsconfig.json

install: .venv/.product

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@ .venv/.product

# Both tools are pinned, and pin all that they need, so there is no lock file.
node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

$(LOWEST)/.installed: pyproject.toml .ci/lowest.py | $(BIN)/pip
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/lowest.txt
	$(BIN)/pip --python $(LOWEST) install --quiet --disable-pip-version-check --no-compile \
		-r $(LOWEST)/lowest.txt -e . aiosmtpd pandas polars pyarrow pytest pytest-asyncio pytest-timeout pytest-xdist trustme
	touch $@
