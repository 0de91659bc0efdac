# `make bench` times fereg and its peers, and prints the report. BENCH_FLAGS=--help lists the choices.

BENCH_PYTHON ?= python3

.PHONY: bench bench-tools
bench: $(BUILD)/fereg arrow bench-tools
	@$(BENCH_PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH_FLAGS)

bench-tools test-programs: $(BUILD)/bench/generate

$(BUILD)/bench/generate: $(call objects_of,$(wildcard tests/bench/generator/*.c)) $(BUILD)/libfereg-internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lm
