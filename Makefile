# Every target does its own set-up. It needs Python 3.11 or newer, Rust, and a C compiler.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test bench lint format build

demo: build
	$(BIN)/python examples/demo.py

test: build
	cargo test --quiet --package tokenmill-core
	$(BIN)/pytest $(ARGS)

bench: build
	$(BIN)/pytest benches $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- --deny warnings

format: $(VENV)/.installed
	$(BIN)/ruff format
	cargo fmt --all

build: $(VENV)/.installed
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
