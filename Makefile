# `make` builds build/fereg, with the GPU back end if nvcc is found (NVCC= builds without it).
# mk/ holds the other targets: tests, lint, benchmarks, fuzzing and installation.

BUILD ?= build
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CFLAGS ?= -O3 -g1
VERSION := $(shell sed -n 's/^.define FEREG_VERSION "\(.*\)"/\1/p' lib/fereg.h)

# SANITIZE=address,undefined and EMULATE_GPU=1 (the kernels, run on the CPU) are for tests.
WARNINGS := -Wall -Wextra -Wconversion -Wshadow $(WERROR)
PROJECT_CPPFLAGS := -Ilib -D_GNU_SOURCE
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-DSANITIZED)
COMMON_FLAGS = $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) -pthread -fPIC -fvisibility=hidden \
	-fno-math-errno $(SANITIZER_FLAGS) $(CFLAGS) -MMD -MP
COMPILE_C = $(CC) -std=c11 $(COMMON_FLAGS)
COMPILE_CXX = $(CXX) -std=c++17 $(COMMON_FLAGS)
LINK = $(CC) -pthread -Wl,--as-needed $(SANITIZER_FLAGS) $(LDFLAGS)

# STATIC=1 links programs with every library that has an archive, for machines that lack them.
ARCHIVED_LIBS := -lgsl -lgslcblas -lcsv -lutf8proc -ljansson -lzstd -lbz2 -llzma
# C++'s library is always linked from its archive, because loading the shared one would slow every start.
OTHER_LIBS = -lisal -lreadstat $(GPU_LIBS) $(CXX_LIBS) -ldl -lm
CXX_LIBS := -l:libstdc++.a -static-libgcc
LIBS = -ledit $(ARCHIVED_LIBS) $(OTHER_LIBS)
ifdef STATIC
LIBS = -Wl,-Bstatic -ledit -ltinfo -lbsd -lmd $(ARCHIVED_LIBS) -Wl,-Bdynamic $(OTHER_LIBS)
endif

objects_of = $(patsubst %,$(BUILD)/obj/%.o,$(1:.c=))
LIB_SOURCES := $(filter-out lib/device/no_gpu.c,$(wildcard lib/*/*.c lib/*/*/*.c lib/*/*/*/*.c lib/base/text/*.cpp))
LIB_OBJECTS = $(call objects_of,$(LIB_SOURCES)) $(GPU_OBJECTS)
CMD_OBJECTS := $(call objects_of,$(wildcard cmd/*.c cmd/*/*.c cmd/*/*/*.c))

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/fereg

include mk/gpu.mk

$(BUILD)/fereg: $(CMD_OBJECTS) $(BUILD)/libfereg-internal.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libfereg-internal.a: $(LIB_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE_C) -c -o $@ $<

$(BUILD)/obj/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(COMPILE_CXX) -c -o $@ $<

# Strict C forbids fused multiply-adds, which halve the time of a large product.
$(BUILD)/obj/lib/stats/products.o: COMPILE_C += -ffp-contract=fast

clean:
	rm -rf $(BUILD)

include $(filter-out mk/gpu.mk,$(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
