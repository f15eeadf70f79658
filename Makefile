PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test test-lowest test-window lint

demo: .venv/base.stamp
	$(BIN)/dwsc demo

test: .venv/test.stamp
	$(BIN)/pytest -q -n auto --dist loadfile

# Every format, and what earlier releases wrote, with the oldest libraries that pyproject.toml allows.
test-lowest: $(LOWEST)/stamp
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/numba $(LOWEST)/bin/pytest -q -n auto --dist loadfile \
		tests/io tests/released

# napari's real window. It needs a display, which `xvfb-run -a make test-window` provides.
test-window: .venv/test.stamp .venv/napari.stamp
	$(BIN)/pytest -q -m window tests/viewer

lint: .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/base.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

$(LOWEST)/stamp: .venv/lowest.stamp
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--extra formats --extra s3 -o $(LOWEST)/pins.txt pyproject.toml
	$(BIN)/uv pip install -q --python $(LOWEST) -r $(LOWEST)/pins.txt -e ".[test-core]"
	touch $@

.venv/%.stamp: .venv/base.stamp
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
