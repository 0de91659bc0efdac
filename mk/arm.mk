# `make test-arm` cross-compiles the command for aarch64, without the GPU back end, and checks under qemu-user that
# it gives this machine's results. It needs Debian, whose arm64 libraries it unpacks in the build folder.

ARM := $(BUILD)/arm
ARM_ROOT := $(abspath $(ARM)/root)
ARM_PACKAGES := libgsl-dev libcsv-dev libreadstat-dev libutf8proc-dev libzstd-dev libisal-dev libbz2-dev \
	liblzma-dev libedit-dev libjansson-dev
ARM_CC ?= aarch64-linux-gnu-gcc
ARM_CXX ?= aarch64-linux-gnu-g++

.PHONY: arm test-arm
arm: $(ARM_ROOT)/unpacked
	$(MAKE) $(PARALLEL) BUILD=$(ARM) NVCC= CC='$(ARM_CC)' CXX='$(ARM_CXX)' CFLAGS='-Og --sysroot=$(ARM_ROOT)' \
		LDFLAGS=--sysroot=$(ARM_ROOT) $(ARM)/fereg

test-arm: arm $(BUILD)/fereg
	FEREG_RELEASE=$(BUILD)/fereg FEREG_ARM=$(ARM)/fereg QEMU_LD_PREFIX=$(ARM_ROOT) $(PYTEST) tests/on_arm.py

$(ARM_ROOT)/unpacked: mk/arm.mk
	rm -rf $(@D)
	packaging/fetch-arm-libraries $(@D) $(ARM_PACKAGES)
	touch $@
