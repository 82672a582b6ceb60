# Every target does its own set-up. It needs Python 3.11 or newer, Rust, and a C compiler.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PYO3_PYTHON := $(BIN)/python

FUZZ_SECONDS ?= 600

.PHONY: demo test bench lint format build dist test-integration test-on memcheck fuzz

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
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	cargo clippy --quiet --workspace --all-targets -- --deny warnings
	cargo clippy --quiet --manifest-path rust/fuzz/Cargo.toml --target-dir target -- --deny warnings

format: $(VENV)/.installed
	$(BIN)/ruff format
	cargo fmt --all
	cargo fmt --manifest-path rust/fuzz/Cargo.toml

build: $(VENV)/.installed
	PIP_QUIET=2 VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet
	$(BIN)/python -m compileall -q python

# A wheel for this Python, manylinux on Linux, and an sdist.
dist: $(VENV)/.installed
	rm -rf dist
	$(BIN)/maturin build --release --quiet --interpreter $(BIN)/python --out dist
	$(BIN)/maturin sdist --out dist

# TORCH_PYTHON is the Python of an environment that has PyTorch. More is installed into it.
test-integration: build
	$(TORCH_PYTHON) -m pip install --quiet --upgrade 'pip>=25.1'
	$(TORCH_PYTHON) -m pip install --quiet --group integration msgspec
	$(TORCH_PYTHON) -m pip install --quiet --no-deps megatron-core trl
	PYTHONPATH=$(abspath python) $(TORCH_PYTHON) -m pytest tests/integration benches/integration $(ARGS)

# The tests on another interpreter, OTHER_PYTHON, into whose environment a wheel is installed.
test-on: $(VENV)/.installed
	rm -rf target/other-wheel
	PYO3_PYTHON=$(OTHER_PYTHON) $(BIN)/maturin build --release --quiet --interpreter $(OTHER_PYTHON) --out target/other-wheel
	$(OTHER_PYTHON) -m pip install --quiet --group test mypy msgspec numpy
	$(OTHER_PYTHON) -m pip install --quiet --force-reinstall --no-deps target/other-wheel/*.whl
	$(OTHER_PYTHON) -m pytest --quiet $(ARGS)

memcheck: build
	PROPTEST_CASES=20 cargo test --quiet --package tokenmill-core \
		--config 'target."cfg(all())".runner = "valgrind --quiet --error-exitcode=1"'
	PYTHONMALLOC=malloc valgrind --quiet --error-exitcode=1 --undef-value-errors=no \
		--suppressions=tests/limits/memcheck.supp \
		$(BIN)/python -m tests.limits.memcheck

fuzz:
	cargo install --quiet --locked cargo-fuzz
	for target in equivalence plan precompiled tables; do \
		cargo fuzz run --fuzz-dir rust/fuzz --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) \
			-len_control=0 -max_len=2500 || exit; \
	done

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
