PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/conda/bin:$(PATH)
# As pip does, so that a company's proxy is trusted.
export UV_SYSTEM_CERTS ?= 1

.PHONY: run test lint bench lock

run: .venv/installed
	@scripts/need bubblewrap
	greenbump serve $(ARGS)

test: .venv/installed
	@scripts/need bubblewrap chromium curl node npm postgres redis
	pytest -n auto --dist worksteal $(ARGS)

lint: .venv/installed
	ruff check .
	ruff format --check .
	mypy
	lint-imports

bench: .venv/installed
	@scripts/need bubblewrap chromium curl node npm
	for script in tests/benchmarks/bench_*.py; do python -m tests.benchmarks.$$(basename $$script .py) || exit; done

# Pins hold no URLs, so they work behind any mirror.
lock: .venv/installed
	uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 --no-header --no-annotate -o requirements.txt

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one with PYTHON=.")'
	@test -x $(BIN)/uv || { PYTHON=$(PYTHON) scripts/need venv && $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet --constraint requirements.txt uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.txt --editable .
	@touch $@
