# `make fuzz` runs each libFuzzer target for ten minutes, or to FUZZ_LIMIT; `make fuzz-csv` runs one. It needs clang.
# What a run learns, and any input that fails, stay in build/fuzz.

FUZZ_LIMIT ?= -max_total_time=600
FUZZ_OPTIMISATION ?= -O1 -g
FUZZ_LENGTH = 1500
fuzz-stata fuzz-results: FUZZ_LENGTH = 6000
# A frame of `zstd --long=31` has libzstd reserve a window of 2 GiB, just over libFuzzer's own limit.
fuzz-csv: FUZZ_MEMORY = -malloc_limit_mb=2050
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZED := $(BUILD)/fuzz
FUZZED_SETTINGS := BUILD=$(FUZZED) CC=clang CXX=clang++ NVCC= SANITIZE=address,undefined \
	CFLAGS='$(FUZZ_OPTIMISATION) -fsanitize=fuzzer-no-link -DCSV_CHUNK_BYTES=64 -DFOOTER_BYTES=128'

.PHONY: fuzz fuzzers
.SECONDARY: $(call objects_of,$(wildcard tests/fuzz/*.c))
fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzzers:
	$(MAKE) $(PARALLEL) $(FUZZED_SETTINGS) $(FUZZ_NAMES:%=$(FUZZED)/fuzz_%)

fuzz-%: fuzzers
	mkdir -p $(FUZZED)/corpus/$*
	$(FUZZED)/fuzz_$* $(FUZZ_LIMIT) $(FUZZ_MEMORY) -max_len=$(FUZZ_LENGTH) -timeout=60 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(FUZZED)/$*- $(FUZZED)/corpus/$* tests/fuzz/seeds/$*

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(filter-out %/main.o,$(CMD_OBJECTS)) $(BUILD)/libfereg-internal.a
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)
