PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(PYTHON) course/install.py --project .

.PHONY: setup lab test test-fast lint test-tools pins

setup:
	@$(INSTALL)
	@! test -e .git || git config diff.notebook.textconv "$(BIN)/python -m grader.authoring.notebook_text"

lab: setup
	$(BIN)/lmcourse lab

test: test-tools
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-fast: test-tools
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

lint: test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-tools: setup
	@$(INSTALL) --extra test

# After a change of dependencies. It needs uv, and keeps the pins that still fit.
pins:
	uv pip compile pyproject.toml --extra test --universal --python-version 3.11.0 --quiet \
		--no-annotate --custom-compile-command "make pins" --output-file constraints.txt
