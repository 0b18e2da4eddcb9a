PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs

demo: $(VENV)/.core
	$(BIN)/sparsemble demo

test: $(VENV)/.with-test
	$(BIN)/python -m compileall -q src
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.with-%: $(VENV)/.core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
