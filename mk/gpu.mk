# The GPU back end: compiled by nvcc, by the host's compiler for tests (EMULATE_GPU=1), or left out.

KERNEL_SOURCES := $(wildcard kernels/*.cu)
EMULATION_FLAGS := -std=c++17 -Itests/cuda_on_cpu -Wno-unknown-pragmas -DGPU_BUILD='"CUDA on the CPU"'

ifdef EMULATE_GPU
GPU_OBJECTS := $(call objects_of,$(KERNEL_SOURCES) tests/cuda_on_cpu/fibres.cpp)
GPU_LIBS := -lstdc++
COMPILE_KERNEL = $(CXX) -x c++ $(EMULATION_FLAGS) $(COMMON_FLAGS)

else ifneq ($(NVCC),)
# Turing to Blackwell, as far as this nvcc knows them. The last is also kept as PTX, for later chips.
ifndef CUDA_ARCHS
CUDA_ARCHS := $(filter $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)),75 80 90 100 120)
endif
CUDA_HOME ?= $(dir $(realpath $(shell command -v $(NVCC))))..
CUDA_VERSION := $(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p')
PTX_ARCH := compute_$(lastword $(CUDA_ARCHS))
GPU_OBJECTS := $(call objects_of,$(KERNEL_SOURCES))
GPU_LIBS := $(addprefix -L,$(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib)) -lcudart_static -l:libstdc++.a -ldl -lrt
COMPILE_KERNEL = $(NVCC) -std=c++17 -O3 -lineinfo $(PROJECT_CPPFLAGS) -MMD -MP $(NVCCFLAGS) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=$(PTX_ARCH),code=$(PTX_ARCH) $(if $(WERROR),--Werror all-warnings) \
	$(addprefix -Xcompiler ,-fPIC -fvisibility=hidden -Wall -Wextra $(WERROR)) \
	-DGPU_BUILD='"CUDA $(CUDA_VERSION) for $(addprefix sm_,$(CUDA_ARCHS)) and PTX"'

else
GPU_OBJECTS := $(call objects_of,lib/device/no_gpu.c)
endif

$(BUILD)/obj/%.o: %.cu
	@mkdir -p $(@D)
	$(COMPILE_KERNEL) -c -o $@ $<

$(BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D)
	$(COMPILE_KERNEL) -c -o $@ $<
