PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs wheel-check test-oldest test-newest bench-search bench-workflow

demo: .venv/.product
	$(BIN)/nearwise demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site is build/site/index.html. Any warning, such as a broken link, fails the build.
docs: .venv/.dev
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site

test-oldest:
	.ci/smoke-test 3.11 lowest-direct

test-newest:
	.ci/smoke-test 3.15 highest

wheel-check:
	PYTHON="$(PYTHON)" .ci/wheel-check

bench-search: .venv-bench/.peers
	.venv-bench/bin/python benchmarks/search.py $(CASES)

bench-workflow: .venv-bench/.peers
	.venv-bench/bin/python benchmarks/workflow.py $(CASES)

.venv-bench/.peers: pyproject.toml constraints.txt benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --constraint constraints.txt \
		--requirement benchmarks/requirements.txt --editable .
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@
