PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/base.stamp
	$(BIN)/dwsc demo

test: .venv/test.stamp
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/base.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/%.stamp: .venv/base.stamp
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
