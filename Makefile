# `make fuzz` and `make test` do their own set-up, and say what they install.

export PATH := $(PATH):$(HOME)/.cargo/bin
export PYTHONDONTWRITEBYTECODE := 1

# The options for `hartfuzz fuzz`.
FUZZ_OPTIONS ?= --time 1m
HARTFUZZ := cargo run --locked --profile quick --quiet --
VENV := target/venv

.PHONY: fuzz test lint setup
.NOTPARALLEL:

fuzz: setup
	cargo build --locked --profile quick
	$(HARTFUZZ) fuzz $(FUZZ_OPTIONS)

test: lint
	$(VENV)/bin/pytest --quiet
	scripts/rust-tests

lint: setup $(VENV)/installed
	@# cargo fmt would miss the modules that a macro declares.
	rustfmt --check --edition 2024 build.rs $$(find src tests -name "*.rs")
	cargo clippy --locked --all-targets -- -D warnings
	cp Cargo.lock fuzz/
	cd fuzz && cargo fmt --check && RUSTFLAGS='--cfg fuzzing' cargo clippy -- -D warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

setup:
	@scripts/setup

$(VENV)/installed: litex-soc/requirements.txt litex-soc/requirements-dev.txt | setup
	@echo "Installing LiteX, ruff, mypy and pytest in $(VENV)"
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-deps -r litex-soc/requirements.txt
	$(VENV)/bin/python -m pip install --quiet -r litex-soc/requirements-dev.txt
	touch $@
