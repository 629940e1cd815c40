PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DEPENDENCIES = pyproject.toml $(wildcard requirements/*.txt)

.PHONY: demo test test-wheel test-kaggle-versions test-containers lint rerun bench protos

demo: $(VENV)/.installed
	$(BIN)/tickgate run ridge

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2

# Kaggle's January 2025 libraries have no wheels past Python 3.12.
test-kaggle-versions:
	$(MAKE) test VENV=.venv-kaggle PIP_FLAGS="-c requirements/kaggle-2025-01.txt"

# The other tests use the checkout, so they cannot tell if a file is missing from the wheel.
test-wheel: $(VENV)/.installed
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && python=$(abspath $(BIN))/python && \
	$$python -m pip install --quiet --no-deps --target "$$work/site" . && rm -rf build && \
	cd "$$work" && export PYTHONPATH="$$work/site" && \
	$$python -m tickgate run ridge --out run && $$python -m tickgate report run

test-containers: $(VENV)/.installed-dev
	base=$$(docker/test-base.sh) && BASE_IMAGE=$$base $(BIN)/pytest -m containers

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

rerun:
	@$(PYTHON) docker/rerun.py

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/replay.py all $(if $(KAGGLE),--kaggle $(KAGGLE))
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/scale.py

# Stubs from this release load on protobuf 4 and later; stubs from newer ones refuse older runtimes.
protos:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/pip install --quiet grpcio-tools==1.62.3 setuptools
	.venv-protoc/bin/python -m grpc_tools.protoc -Iprotos --python_out=protos --pyi_out=protos protos/*/*.proto

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(DEPENDENCIES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable .
	@touch $@

$(VENV)/.installed-dev: $(DEPENDENCIES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
