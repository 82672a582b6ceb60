# Every target does its own set-up. It needs Python 3.11 or newer, Rust, and a C compiler.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PYO3_PYTHON := $(BIN)/python
export PIP_DISABLE_PIP_VERSION_CHECK := 1

FUZZ_SECONDS ?= 600
PYTEST := -m pytest --quiet --numprocesses auto --dist worksteal
# The tests' profile, so that the C libraries are compiled once for both.
CLIPPY := cargo clippy --quiet --profile test
MATURIN := PATH="$(BIN):$$PATH" VIRTUAL_ENV=$(abspath $(VENV)) CARGO_TERM_QUIET=true maturin

.PHONY: demo test bench lint format build dist integration-env test-integration test-on memcheck fuzz release-check

demo: build
	@$(BIN)/python examples/demo.py

test: build
	cargo test --quiet --package tokenmill-core --package tokenmill-train
	$(BIN)/python $(PYTEST) $(ARGS)

bench: build
	$(BIN)/pytest --quiet benches $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/check_circles.py
	cargo fmt --all --check
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	$(CLIPPY) --workspace --all-targets -- --deny warnings
	$(CLIPPY) --manifest-path rust/fuzz/Cargo.toml --target-dir target -- --deny warnings

format: $(VENV)/.installed
	$(BIN)/ruff format
	cargo fmt --all
	cargo fmt --manifest-path rust/fuzz/Cargo.toml

build: $(VENV)/.installed
	@echo "Building; the first time takes a few minutes"
	@log=$$($(MATURIN) develop --release --quiet 2>&1) || { echo "$$log"; exit 1; }
	@$(BIN)/python -m compileall -q python

# A wheel for this Python, manylinux on Linux, and an sdist.
dist: $(VENV)/.installed
	rm -rf dist
	$(MATURIN) build --release --quiet --interpreter $(BIN)/python --out dist
	$(MATURIN) sdist --out dist

# TORCH_PYTHON is the Python of an environment that has PyTorch. More is installed into it.
integration-env:
	$(TORCH_PYTHON) -m pip install --quiet --upgrade 'pip>=25.1'
	$(TORCH_PYTHON) -m pip install --quiet --group integration msgspec rich
	$(TORCH_PYTHON) -m pip install --quiet --no-deps megatron-core trl xgrammar==0.2.9

# A file stays in one process, so that its costly fixtures are made once.
test-integration: build integration-env
	PYTHONPATH=$(abspath python) $(TORCH_PYTHON) $(PYTEST) --dist loadfile tests/integration $(ARGS)
	PYTHONPATH=$(abspath python) $(TORCH_PYTHON) -m pytest --quiet benches/integration

# The tests on another interpreter, OTHER_PYTHON, into whose environment a wheel is installed.
test-on: $(VENV)/.installed
	rm -rf target/other-wheel
	PYO3_PYTHON=$(OTHER_PYTHON) $(MATURIN) build --release --quiet --interpreter $(OTHER_PYTHON) --out target/other-wheel
	$(OTHER_PYTHON) -m pip install --quiet --group test mypy msgspec numpy rich
	$(OTHER_PYTHON) -m pip install --quiet --force-reinstall --no-deps target/other-wheel/*.whl
	$(OTHER_PYTHON) $(PYTEST) $(ARGS)

memcheck: build
	PROPTEST_CASES=20 cargo test --quiet --package tokenmill-core --package tokenmill-train \
		--config 'target."cfg(all())".runner = "valgrind --quiet --error-exitcode=1"'
	PYTHONMALLOC=malloc valgrind --quiet --error-exitcode=1 --undef-value-errors=no \
		--suppressions=tests/limits/memcheck.supp \
		$(BIN)/python -m tests.limits.memcheck

fuzz:
	cargo install --quiet --locked cargo-fuzz
	cargo fuzz build --fuzz-dir rust/fuzz --sanitizer none
	echo equivalence plan precompiled tables | xargs -n1 -P2 sh -c \
		'cargo fuzz run --fuzz-dir rust/fuzz --sanitizer none $$0 -- -max_total_time=$(FUZZ_SECONDS) \
			-len_control=0 -max_len=2500 -verbosity=0 -print_final_stats=1'

release-check:
	bash .ci/release-check

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	@$(BIN)/python -m pip install --quiet --group dev
	@touch $@
