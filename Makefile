# Every target sets up what it needs. Pass options with ARGS, as in: make bench ARGS=--quick

PYTHON ?= python3
VENV ?= .venv
MINUTES ?= 5
BIN := $(VENV)/bin
WORKERS := -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-long stress conformance bench lint docs generated installs

demo: $(VENV)/.base-installed
	$(BIN)/rushlight train cnn --dashboard $(ARGS)

test: $(VENV)/.dev-installed
	.ci/system-packages
	$(BIN)/python -m pytest $(WORKERS) --quick $(ARGS)

test-long: $(VENV)/.dev-installed
	.ci/system-packages
	$(BIN)/python -m pytest $(WORKERS) -m "long or device" $(ARGS)

stress: $(VENV)/.dev-installed
	$(BIN)/python -m pytest tests/stress $(ARGS)
	$(BIN)/python -m scripts.random_programs $(MINUTES)

conformance: $(VENV)/.dev-installed
	$(BIN)/python -m conformance --engines interpreted,compiled --jobs 0 $(ARGS)

bench: $(VENV)/.dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs-installed
	$(BIN)/python -m scripts.build_site $(ARGS)

generated: $(VENV)/.dev-installed
	$(BIN)/python -m scripts.snapshot
	$(BIN)/python -m scripts.supported

installs:
	$(PYTHON) -m scripts.try_installs $(ARGS)

# pip is the last thing that venv writes, so a half-made environment is made again.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable '.[dashboard]'
	touch $@

$(VENV)/.docs-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable '.[docs]'
	touch $@

$(VENV)/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ $(VENV)/.base-installed
