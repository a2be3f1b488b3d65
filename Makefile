PYTHON ?= python$(shell cat .python-version)
VENV := .venv
READY := $(VENV)/.ready
WORKERS ?= 2
PYTEST := OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: demo setup test test-slow lint benchmark

demo: $(READY)
	@$(VENV)/bin/snakemake --cores all --config scale=demo
	@echo "Report: $(CURDIR)/results/demo/report.html"

setup: $(READY)

test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/snakefmt --check Snakefile workflow
	$(VENV)/bin/snakemake --lint

benchmark: $(READY)
	$(VENV)/bin/python -m benchmarks

$(READY): pyproject.toml requirements.txt .python-version
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "bugfool needs Python 3.14 or later: make PYTHON=...")'
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@
