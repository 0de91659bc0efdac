# The GPU back end: compiled by nvcc, by the host's compiler for tests (EMULATE_GPU=1), or left out.

KERNEL_SOURCES := $(wildcard kernels/*.cu)
EMULATION_FLAGS := -Itests/cuda_on_cpu -Wno-unknown-pragmas -DGPU_BUILD='"CUDA on the CPU"'

CUDA_VERSION := $(if $(NVCC),$(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'))
ifneq ($(filter $(firstword $(subst ., ,$(CUDA_VERSION))),6 7 8 9 10 11),)
$(info $(NVCC) is CUDA $(CUDA_VERSION), and the GPU back end needs 12.0 or later: building for the CPU only)
override NVCC :=
endif

ifdef EMULATE_GPU
GPU_OBJECTS := $(call objects_of,$(KERNEL_SOURCES) tests/cuda_on_cpu/fibres.cpp)
COMPILE_KERNEL = $(COMPILE_CXX) -x c++ $(EMULATION_FLAGS)

else ifneq ($(NVCC),)
# The kernels are built for this machine's cards, if it has any and nvcc knows them all. Otherwise, and always for a
# package, they are built for Turing to Blackwell, as far as nvcc knows those. The first and the last architecture are
# also kept as PTX, which the driver compiles for chips between them and after them.
ifndef CUDA_ARCHS
KNOWN_ARCHS := $(filter-out 5% 6% 70 72,$(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)))
CARD_ARCHS := $(if $(FOR_ALL_CARDS)$(filter deb,$(MAKECMDGOALS)),,\
	$(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -nu))
CUDA_ARCHS := $(strip $(or $(if $(filter-out $(KNOWN_ARCHS),$(CARD_ARCHS)),,$(strip $(CARD_ARCHS))),\
	$(filter $(KNOWN_ARCHS),75 80 90 100 120)))
endif
# The runtime must be this nvcc's own, and CUDA_HOME may name another toolkit.
CUDA_ROOTS := $(dir $(realpath $(shell command -v $(NVCC)))).. $(CUDA_HOME)
CUDA_LIB_FOLDERS := $(wildcard $(foreach root,$(CUDA_ROOTS),$(root)/lib64 $(root)/targets/*/lib $(root)/lib))
PTX_ARCHS := $(sort $(firstword $(CUDA_ARCHS)) $(lastword $(CUDA_ARCHS)))
GPU_OBJECTS := $(call objects_of,$(KERNEL_SOURCES))
GPU_LIBS := $(addprefix -L,$(CUDA_LIB_FOLDERS)) -lcudart_static -lrt
# NVCCFLAGS=-lineinfo gives profilers and checkers the source lines, but crashes the assembler of CUDA 12.0.
COMPILE_KERNEL = $(NVCC) -std=c++17 -O3 $(PROJECT_CPPFLAGS) -MMD -MP $(NVCCFLAGS) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	$(foreach arch,$(PTX_ARCHS),-gencode arch=compute_$(arch),code=compute_$(arch)) \
	$(if $(WERROR),--Werror all-warnings) \
	$(addprefix -Xcompiler ,-fPIC -fvisibility=hidden -Wall -Wextra $(WERROR)) \
	-DGPU_BUILD='"CUDA $(CUDA_VERSION) for $(addprefix sm_,$(CUDA_ARCHS)) and PTX"'

# An empty file is named for the architectures, so that the kernels are compiled again for others.
ARCHS_STAMP := $(BUILD)/obj/kernels/built-for-$(shell echo $(CUDA_ARCHS) | tr ' ' -)
$(GPU_OBJECTS): $(ARCHS_STAMP)
$(ARCHS_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/built-for-* && touch $@

else
GPU_OBJECTS := $(call objects_of,lib/device/no_gpu.c)
endif

$(BUILD)/obj/%.cu.o: %.cu
	@mkdir -p $(@D)
	$(COMPILE_KERNEL) -c -o $@ $<

# `make kernels-cuda-12` compiles the kernels with the oldest CUDA that is supported, which micromamba fetches.
# `make test-gpu-ptx` runs the suite with Turing's kernels, which the driver compiles for a later GPU.
CUDA_12 ?= $(abspath $(BUILD)/cuda-12.0)

.PHONY: kernels kernels-cuda-12 test-gpu-ptx
kernels: $(GPU_OBJECTS)

kernels-cuda-12: $(CUDA_12)/bin/nvcc
	$(MAKE) $(PARALLEL) kernels BUILD=$(BUILD)/cuda-12 NVCC=$< CUDA_ARCHS='75 90'

$(CUDA_12)/bin/nvcc:
	micromamba create --yes --quiet --prefix $(CUDA_12) --override-channels --channel conda-forge cuda-version=12.0 \
		cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev cuda-cudart-static cuda-cccl

test-gpu-ptx:
	$(MAKE) test-gpu BUILD=$(BUILD)/ptx CUDA_ARCHS=75
