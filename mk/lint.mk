# `make lint` checks the layout of all code, the direction of its includes, and runs the static analysers.
# `make format` fixes the layout.

find_sources = $(shell find bindings/python cmd data kernels lib packaging tests -type f \( $(foreach suffix,$(1),-name '*.$(suffix)' -o) -false \) | sort)
FORMATTED = $(call find_sources,c h cu cuh cpp)
# Only a portable build has fontconfig's header.
TIDIED = $(filter-out packaging/%,$(call find_sources,c cpp)) $(KERNEL_SOURCES)
# Tests need no annotations; their helpers do.
TYPED_PYTHON = $(filter-out $(wildcard tests/test_*.py tests/*/test_*.py bindings/*/tests/test_*.py),$(call find_sources,py))
PYTHON_FOLDERS := bindings/python data packaging tests
RUFF ?= ruff
MYPY ?= mypy

# The analyser explores the paths through a function until a budget is spent, and most of lint's time goes to the
# functions that spend all of it. This is the budget of clang's own quick mode, a third of the usual one.
TIDY = clang-tidy --quiet $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=75000)

.PHONY: lint format layers tidy
lint:
	clang-format --dry-run --Werror $(FORMATTED)
	$(RUFF) format --check $(PYTHON_FOLDERS)
	$(RUFF) check $(PYTHON_FOLDERS)
	$(MYPY) $(filter-out bindings/%,$(TYPED_PYTHON))
	$(MYPY) $(filter bindings/%,$(TYPED_PYTHON))
	shellcheck .ci/run packaging/install-dependencies packaging/fetch-arm-libraries packaging/fereg.bash
	mandoc -Tlint man/fereg.1
	$(MAKE) $(PARALLEL) --keep-going layers tidy

layers:
	python3 tests/check_layers.py

format:
	clang-format -i $(FORMATTED)
	$(RUFF) format $(PYTHON_FOLDERS)

tidy: $(addprefix tidy/,$(TIDIED))

tidy/%.c:
	$(TIDY) $*.c -- -std=c11 $(PROJECT_CPPFLAGS)

tidy/%:
	$(TIDY) $* -- -x c++ -std=c++17 $(EMULATION_FLAGS) $(PROJECT_CPPFLAGS)
