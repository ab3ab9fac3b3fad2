# Needs only Python 3.11+ and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint format bench reference requirements dev

run: .venv/.run  ## Serve the demo on loopback; for example ARGS="--port 8080"
	@exec $(BIN)/ax serve --demo $(ARGS)

test: dev .venv/.browser  ## Run the tests; for example ARGS="tests/server/core -x"
	$(BIN)/pytest $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

bench: dev
	@$(BIN)/python -m compileall -q app
	$(BIN)/python -m bench $(ARGS)

reference: dev  ## Regenerate the reference pages under docs/
	$(BIN)/python -m ax_evals.server.reference

requirements: .venv/.uv  ## Pin what pyproject.toml asks for; ARGS=--upgrade moves the pins
	$(COMPILE) -o requirements.txt
	$(COMPILE) -o requirements-dev.txt --extra postgres --group dev -c requirements.txt

COMPILE = $(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --quiet --no-annotate \
	--custom-compile-command "make requirements" $(ARGS)
INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

dev: .venv/.dev

.venv/.run: .venv/.uv pyproject.toml requirements-dev.txt
	$(INSTALL) -c requirements-dev.txt -e ".[postgres]"
	@touch $@

.venv/.dev: .venv/.uv pyproject.toml requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt -e .
	@touch $@ .venv/.run

.venv/.browser: .venv/.dev
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
		|| $(BIN)/playwright install chromium || echo "No Chromium: the browser tests will be skipped."
	@touch $@

.venv/.uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	@touch $@
