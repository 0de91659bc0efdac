# `make test` needs no GPU: it runs the kernels on the CPU, under the address and undefined-behaviour
# sanitizers. `make test-gpu` runs the same suite on a real GPU, and `make test-threads` the
# tests of the readers' threads and of the pool under ThreadSanitizer. PYTEST_FLAGS='-k weights' picks tests.

# Debian's packages install pytest for the system's Python, which need not be the first on PATH.
PYTHON ?= $(shell /usr/bin/python3 -c 'import pytest' 2>/dev/null && echo /usr/bin/python3 || echo python3)
PYTEST = $(PYTHON) -m pytest -q -n auto $(PYTEST_FLAGS)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --no-print-directory
CHECKED := $(BUILD)/checked
CHECKED_SETTINGS := BUILD=$(CHECKED) SANITIZE=address,undefined EMULATE_GPU=1 CFLAGS='-O1 -g1'

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

.PHONY: test test-python test-gpu test-threads test-programs checked raced
.SECONDARY: $(call objects_of,$(UNIT_SOURCES))

test:
	$(MAKE) $(PARALLEL) all checked
	FEREG=$(CHECKED)/fereg FEREG_RELEASE=$(BUILD)/fereg $(PYTEST)
	$(MAKE) test-python

# The Python package is tested as pip installs it, with the frames' packages that install-dependencies fetches.
test-python: export PYTHONPATH := $(abspath $(BUILD)/python):$(CURDIR)/third-party/python:$(CURDIR)/third-party
test-python:
	rm -rf $(BUILD)/python
	PIP_ROOT_USER_ACTION=ignore $(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --target $(BUILD)/python .
	FEREG=$(BUILD)/python/bin/fereg $(PYTEST) bindings/python/tests

test-gpu:
	$(MAKE) $(PARALLEL) all test-programs
	FEREG=$(BUILD)/fereg FEREG_RELEASE=$(BUILD)/fereg FEREG_REAL_GPU=1 $(PYTEST)

RACED := $(BUILD)/raced
test-threads: raced
	FEREG=$(RACED)/fereg FEREG_RELEASE=$(RACED)/fereg $(PYTEST) --ignore tests/bench -k '(threads or test_pool) and not gpu'

raced:
	$(MAKE) $(PARALLEL) BUILD=$(RACED) SANITIZE=thread NVCC= CFLAGS='-O1 -g1' $(RACED)/fereg $(RACED)/unit/test_pool

checked:
	$(MAKE) $(CHECKED_SETTINGS) test-programs

test-programs: $(BUILD)/fereg $(UNIT_PROGRAMS)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libfereg-internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)
