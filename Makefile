# Every target installs what it needs. See docs/development.md.
BIN := .venv/bin
CARGO := $(BIN)/python -m tools.wire cargo
PYTEST := $(BIN)/pytest
SIDE_BY_SIDE := --numprocesses auto --dist loadfile
# Without bytecode, every start of pqtap would compile its Python again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup dev test test-all stacks lint bench paper wheel lock

run: setup
	@$(BIN)/pqtap run quick

setup:
	@tools/system-packages run
	@tools/venv .
	@$(BIN)/python -m tools.wire

dev: setup
	@tools/venv '.[dev]'

test: dev
	@tools/system-packages profile test
	$(CARGO) test --locked --workspace --quiet
	$(CARGO) test --locked --package pqtap-protocol --quiet
	$(BIN)/python -m tools.stacks openssl-3.5
	$(PYTEST) -m 'not heavy and not alone' $(SIDE_BY_SIDE)
	$(PYTEST) -m 'not heavy and alone'

# Only what `make test` leaves out; `make test test-all` runs everything.
test-all: stacks
	@tools/system-packages profile test embedded browser sample $(if $(SAMPLE),,heavy)
	$(PYTEST) -m 'heavy and not alone' $(if $(SAMPLE),--sample) $(SIDE_BY_SIDE)
	$(PYTEST) -m 'heavy and alone' $(if $(SAMPLE),--sample)

stacks: dev
	$(BIN)/python -m tools.stacks $(if $(SAMPLE),oqs-0.7.2 openssl-distro rustls go)

lint: dev
	@tools/system-packages lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --quiet -- -D warnings
	$(BIN)/python -m tools.peers
	cd moongen-scripts && luacheck --quiet .
	shellcheck .ci/run tools/system-packages tools/venv
	shellcheck --shell=sh testbed/pqtap_testbed/lab/keeper.sh

bench: dev
	@tools/system-packages profile test bench
	$(BIN)/python -m benchmarks $(ONLY)

paper: setup
	@tools/system-packages profile embedded browser
	$(BIN)/python -m tools.paper $(if $(PAPER),--paper '$(PAPER)') $(if $(FULL),--full) $(if $(TESTBED),--testbed '$(TESTBED)') \
		$(if $(OQS_OPENSSL),--oqs-openssl '$(OQS_OPENSSL)')

wheel: setup
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

lock: dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
