PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve demo test test-lowest test-browser typescript lint format openapi bench constraints

serve: .venv/.has-service
	$(BIN)/leastwise serve $(ARGS)

demo: .venv/.has-service
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

test: .venv/.has-test
	$(BIN)/leastwise compile
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# In an environment of its own, with each dependency at its lower bound in pyproject.toml.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	grep -oE '"[][a-z0-9-]+>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv/lowest/pins
	.venv/lowest/bin/pip install --quiet --constraint .venv/lowest/pins --editable '.[test]'
	export NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/kernels OPENBLAS_NUM_THREADS=1 \
	&& .venv/lowest/bin/leastwise compile && .venv/lowest/bin/pytest $(ARGS)

test-browser: .venv/.has-test .venv/.has-browser
	$(BIN)/pytest -m browser tests/browser $(ARGS)

# Once these are installed, `make test` also compiles and runs a TypeScript client.
typescript:
	npm install --prefix tests/api/typescript --no-package-lock --no-audit --no-fund

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.has-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

openapi: .venv/.has-service
	$(BIN)/leastwise openapi > openapi/openapi.json

bench: .venv/.has-test
	$(BIN)/python -m benchmarks.run $(ARGS)

# Moves every pin to the newest release. Run it with the oldest supported Python.
constraints:
	scratch=$$(mktemp -d) && $(PYTHON) -m venv $$scratch \
	&& $$scratch/bin/pip install --quiet '.[test,lint,browser]' \
	&& $$scratch/bin/pip list --format=freeze --exclude leastwise --exclude pip \
		--exclude setuptools > constraints.txt; status=$$?; rm -r $$scratch; exit $$status

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter service,$*),,[$*])'
	touch $@
