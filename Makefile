PYTHON ?= python3
CIFAR ?= $(firstword $(wildcard data/cifar-10-*.tar.gz ../shared/data/cifar-10-*.tar.gz))
export CATDOG_HOME ?= $(CURDIR)/data
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: run download test lint bench ladder demo

run: download
	$(BIN)/catdog train
	$(BIN)/catdog predict "$(CATDOG_HOME)/samples"

download: .venv/with-plot
	$(BIN)/catdog download $(if $(CIFAR),--from "$(CIFAR)")

test: .venv/with-test
	$(BIN)/python -m pytest

lint: .venv/with-lint .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: download .venv/with-bench
	$(BIN)/python scripts/bench_commands.py
	$(BIN)/python scripts/bench_fit.py $(ONLY)

ladder: download .venv/with-bench .venv/with-pretrained
	$(BIN)/python scripts/ladder.py

demo: .venv/with-plot
	$(BIN)/catdog demo --output docs/margins.png

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# Installs catdog with one extra, and remembers that it did.
.venv/with-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
