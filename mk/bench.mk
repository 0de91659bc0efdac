# `make bench` times fereg and its peers, and prints the report. BENCH_FLAGS=--help lists the choices.

BENCH_PYTHON ?= python3
BENCH_BASE := $(call objects_of,$(wildcard lib/base/*.c))
BENCH_TOOLS := $(addprefix $(BUILD)/bench/,generate count_lines)

.PHONY: bench bench-tools
bench: $(BUILD)/fereg bench-tools
	@$(BENCH_PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH_FLAGS)

bench-tools: $(BENCH_TOOLS) $(if $(NVCC),$(BUILD)/bench/ceilings)
test-programs: $(BENCH_TOOLS)

$(BUILD)/bench/generate: $(call objects_of,tests/bench/generate.c tests/bench/workload.c)
$(BUILD)/bench/count_lines: $(call objects_of,tests/bench/count_lines.c)
$(BENCH_TOOLS): $(BENCH_BASE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lm

$(BUILD)/bench/ceilings: $(call objects_of,tests/bench/ceilings.cu) $(BENCH_BASE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(GPU_LIBS)
