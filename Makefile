PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench bench-diagnosis install demo test test-deployment test-integrations test-live lint chaos screenshots constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fleetdash needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q fleetdash apps
	@touch $@

demo: install
	$(BIN)/fleetdash demo

# Three workers keep two cores busy, since the tests of real processes spend much of their time waiting.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --ignore tests/chaos --ignore tests/deployment --ignore tests/integrations $(ARGS)

# The wheel, and the Compose file's commands. It needs the programs of PostgreSQL, Redis, nginx and PgBouncer.
test-deployment: install
	$(BIN)/pytest tests/deployment --numprocesses 2 --dist loadfile --timeout 900 $(ARGS)

.venv-integrations/installed: tests/integrations/libraries.txt
	$(PYTHON) -m venv .venv-integrations
	.venv-integrations/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Other people's agent libraries send their traces to a real fleetdash. The model is scripted.
test-integrations: install .venv-integrations/installed
	$(BIN)/pytest tests/integrations $(ARGS)

# Calls the real model, and costs a few cents. It needs ANTHROPIC_API_KEY.
test-live: install
	$(BIN)/python -m tests.live $(ARGS)

RUNS ?= 1000
FAULTS ?= 56
SEED ?= 1

chaos: install
	CHAOS_RUNS=$(RUNS) CHAOS_FAULTS=$(FAULTS) CHAOS_SEED=$(SEED) $(BIN)/pytest tests/chaos --capture=no

screenshots: install
	$(BIN)/python -m tests.demo.screenshots

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run

# Pins whatever is in .venv now, after a dependency was added or upgraded there.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv-peers/installed: benchmarks/speed/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

bench: install .venv-peers/installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-diagnosis: install
	$(BIN)/python -m benchmarks.diagnosis $(ARGS)
	$(BIN)/python -m benchmarks.diagnosis.scenarios
