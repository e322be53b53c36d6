# Each target installs what it needs into .venv first.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= auto
PINS ?= -c constraints.txt
BIN := $(VENV)/bin

.PHONY: demo test lint doc test-install test-oldest test-newest test-differential clean
.DELETE_ON_ERROR:

demo: $(VENV)/.has-plot
	$(BIN)/python examples/demo.py

# Tests run side by side, so each gets one thread.
test: $(VENV)/.has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest -q -n $(JOBS) --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy skrobust
	$(BIN)/lint-imports

doc: $(VENV)/.has-doc
	$(BIN)/sphinx-build -W --keep-going -b html doc doc/_build/html

test-install: $(VENV)/.has-test
	.ci/check-install $(abspath $(BIN)/python)

# The same tests, with every dependency at the lower bound that pyproject.toml declares.
test-oldest:
	mkdir -p build
	$(PYTHON) .ci/oldest.py >build/oldest.txt
	NUMBA_CACHE_DIR=$(abspath build/numba-oldest) \
	$(MAKE) test VENV=.venv-oldest PINS="-c build/oldest.txt"

# The same tests, on the newest Python of this machine and the newest release of every library.
NEWEST_PYTHON ?= $(shell $(PYTHON) .ci/newest.py)
NEWEST_VENV ?= $(if $(filter file,$(origin VENV)),.venv-newest,$(VENV))
test-newest:
	rm -f $(NEWEST_VENV)/.has-test
	NUMBA_CACHE_DIR=$(abspath build/numba-newest) \
	$(MAKE) test PYTHON=$(NEWEST_PYTHON) VENV=$(NEWEST_VENV) PINS="-U --upgrade-strategy eager"

# Many more random models, steps and threats against brute force than `make test` tries.
CASES ?= 3000
test-differential:
	SKROBUST_CASES=$(CASES) $(MAKE) test ARGS="tests/differential --dist load $(ARGS)"

clean:
	rm -rf build dist audit.html doc/_build doc/auto_examples doc/generated

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q $(PINS) -e ".[$*]"
	touch $@
