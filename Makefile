PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DEPENDENCIES = pyproject.toml tickgate/hosts/container/replay.txt $(wildcard requirements/*.txt)
KAGGLE_VENV = .venv-kaggle
KAGGLE_PIP = $(KAGGLE_VENV)/bin/python -m pip
RELEASE = 297bf03

.PHONY: demo test test-kaggle-versions test-release test-containers lint bench protos

demo: $(VENV)/.installed
	$(BIN)/tickgate run ridge

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

# Installs the package as a user would, beside Kaggle's libraries, which have no wheels past Python 3.12.
# The tests then run on that copy and not on the checkout, so they also miss any file that the wheel lacks.
test-kaggle-versions:
	rm -rf build $(KAGGLE_VENV)
	$(PYTHON) -m venv $(KAGGLE_VENV)
	$(KAGGLE_PIP) install --quiet -r requirements/kaggle-2025-01.txt
	$(KAGGLE_PIP) freeze --all > $(KAGGLE_VENV)/before.txt
	$(KAGGLE_PIP) install --quiet .
	$(KAGGLE_PIP) freeze --all > $(KAGGLE_VENV)/after.txt
	@if grep -vxFf $(KAGGLE_VENV)/after.txt $(KAGGLE_VENV)/before.txt; then \
	    echo "Installing tickgate changed the libraries above."; exit 1; \
	fi
	$(KAGGLE_PIP) check
	$(KAGGLE_PIP) install --quiet -c $(KAGGLE_VENV)/before.txt '.[test]'
	$(KAGGLE_VENV)/bin/pytest -n 2

# Today's runner of the docs' examples, in a folder that has the release's docs and examples.
test-release: $(VENV)/.installed-dev
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && bin=$(abspath $(BIN)) && \
	git archive $(RELEASE) README.md CONTRIBUTING.md docs examples | tar -x -C "$$work" && \
	cp -R pyproject.toml tests "$$work" && cd "$$work" && \
	"$$bin/pytest" -n 2 tests/test_docs.py::test_the_examples_run && \
	"$$bin/tickgate" synth data --days 4 --steps 50 && \
	for example in examples/*.py; do "$$bin/tickgate" run $$example --data data --days 2: || exit; done

test-containers: $(VENV)/.installed-dev
	base=$$(docker/test-base.sh) && BASE_IMAGE=$$base $(BIN)/pytest -m containers

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/replay.py all $(if $(KAGGLE),--kaggle $(KAGGLE))
	$(BIN)/python benchmarks/competitions.py $(if $(HULL),--hull $(HULL)) $(if $(MITSUI),--mitsui $(MITSUI))
	$(BIN)/python benchmarks/research.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/scale.py

# Stubs from this release load on protobuf 3.20 and later; stubs from newer ones refuse older runtimes.
protos:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/pip install --quiet grpcio-tools==1.62.3 setuptools
	.venv-protoc/bin/python -m grpc_tools.protoc -Iprotos --python_out=protos --pyi_out=protos protos/*/*.proto

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(DEPENDENCIES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: $(DEPENDENCIES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed
