# Packages that need no root and run wherever they are put. All go to PACKAGES.
#   make wheel     the command, the library and the Python package, for any Linux with glibc 2.28 or later
#   make archive   the same without Python, and with Apache Arrow of its own
#   make conda     a package from packaging/conda/recipe.yaml
# They need micromamba, and what packaging/install-dependencies installs. `pip install .` builds a wheel for this
# machine alone, from wheel-tree.

# ---- The files of a package, as a tree. The command loads the library, so that the kernels come only once. ----

TREE ?= $(BUILD)/tree
PRIVATE = $(TREE)/libexec/fereg
PYARROW_MODULE := bindings/python/arrow_module.c

.PHONY: tree wheel-tree archive-tree
tree: $(BUILD)/fereg-shared
	rm -rf $(addprefix "$(TREE)"/,bin include libexec share)
	$(call install_shared_files,$(TREE),$(TREE)/share/zsh/site-functions)
	install -Ds $< "$(TREE)/bin/fereg"
	install -Ds $(BUILD)/$(SONAME) "$(PRIVATE)/$(SONAME)"
	install -D -m644 LICENSE "$(TREE)/share/doc/fereg/LICENSE"

wheel-tree: tree $(BUILD)/pyarrow-module.so
	install -Ds $(BUILD)/pyarrow-module.so "$(PRIVATE)/fereg-arrow/module.so"

archive-tree: tree $(ARROW_FILES)
	$(if $(WHEEL_LIBRARIES),,$(error $(PYARROW) is missing: run packaging/install-dependencies test))
	install -D -t "$(PRIVATE)/fereg-arrow" $(ARROW_FILES)
	install -D -m644 -t "$(TREE)/share/doc/fereg/licenses/arrow" $(ARROW_LICENSES)

# The second folder is the library's place inside a wheel, where auditwheel looks for it.
$(BUILD)/fereg-shared: $(CMD_OBJECTS) $(BUILD)/$(SONAME)
	$(LINK) -o $@ $^ $(LIBS) -Wl,-rpath,'$$ORIGIN/../libexec/fereg:$$ORIGIN/../data/libexec/fereg'

$(BUILD)/pyarrow-module.so: $(call objects_of,$(PYARROW_MODULE))
	$(LINK) -shared -o $@ $^ -ldl

$(BUILD)/cairo-with-fonts.so: $(call objects_of,packaging/cairo_with_fonts.c)
	$(LINK) -shared -o $@ $^ -Wl,--no-as-needed -lcairo -lfontconfig -ldl

# ---- Portable builds, with conda-forge's compiler and libraries for glibc 2.28 ----

PORTABLE := $(abspath $(BUILD)/portable)
TOOLS := $(PORTABLE)/tools
MACHINE := $(shell uname -m)
CONDA_SYSTEM := linux-$(subst x86_64,64,$(MACHINE))
CONDA_COMPILER := $(TOOLS)/bin/$(MACHINE)-conda-linux-gnu
MICROMAMBA = CONDA_OVERRIDE_GLIBC=2.28 micromamba create --yes --quiet --override-channels --channel conda-forge

# The last CUDA 12 serves drivers from 525 on, and chips up to Blackwell. NVCC on the command line replaces it.
PORTABLE_CUDA := $(if $(filter file,$(origin NVCC)),$(PORTABLE)/cuda/bin/nvcc)

# glibc's iconv.h must come before conda's. CCACHE=ccache saves compiling again in another folder.
PORTABLE_SETTINGS = BUILD=$(PORTABLE) CC='$(CCACHE) $(CONDA_COMPILER)-gcc' CXX='$(CCACHE) $(CONDA_COMPILER)-g++' \
	CPPFLAGS='-idirafter $(TOOLS)/include -idirafter $(PORTABLE)/static' PYARROW=third-party/pyarrow \
	LDFLAGS='-L$(PORTABLE)/static -L$(TOOLS)/lib -Wl,-rpath-link,$(TOOLS)/lib' \
	NVCC='$(or $(PORTABLE_CUDA),$(NVCC))' NVCCFLAGS='-ccbin $(CONDA_COMPILER)-g++' FOR_ALL_CARDS=1

.PHONY: wheel archive conda
wheel: portable-wheel
	FEREG_TREE=$(PORTABLE)/wheel FEREG_PLATFORM=manylinux_2_28_$(MACHINE) \
		$(TOOLS)/bin/python -m hatchling build --target wheel --directory $(PACKAGES)

archive: portable-archive
	mkdir -p $(PACKAGES)
	tar --create --gzip --owner=0 --group=0 --file $(PACKAGES)/fereg-$(VERSION)-linux-$(MACHINE).tar.gz \
		--directory $(PORTABLE) --transform 's/^archive/fereg-$(VERSION)/' archive

portable-%: portable-objects
	$(MAKE) $(PARALLEL) $(PORTABLE_SETTINGS) $*-tree TREE=$(PORTABLE)/$*
	install -Ds $(PORTABLE)/cairo-with-fonts.so $(PORTABLE)/$*/libexec/fereg/fereg-cairo/libcairo.so.2
	$(TOOLS)/bin/python packaging/bundle.py $(PORTABLE)/$* $(TOOLS) $(PORTABLE_CUDA:%/bin/nvcc=%)

.PHONY: portable-objects
portable-objects: $(PORTABLE)/static/libcsv.a $(PORTABLE_CUDA)
	$(MAKE) $(PARALLEL) $(PORTABLE_SETTINGS) $(PORTABLE)/fereg-shared $(PORTABLE)/cairo-with-fonts.so

$(TOOLS)/bin/python:
	$(MICROMAMBA) --prefix $(TOOLS) gcc_impl_$(CONDA_SYSTEM)=13 gxx_impl_$(CONDA_SYSTEM)=13 sysroot_$(CONDA_SYSTEM)=2.28 \
		gsl libutf8proc jansson zstd bzip2 liblzma-devel isa-l readstat libedit cairo freetype patchelf python hatchling

$(PORTABLE)/cuda/bin/nvcc:
	$(MICROMAMBA) --prefix $(PORTABLE)/cuda cuda-version=12.9 cuda-nvcc-impl cuda-cudart-static

# conda-forge has no libcsv, and the system's archive of it calls only the oldest functions of the C library.
# GSL's shared library would bring OpenBLAS with it.
$(PORTABLE)/static/libcsv.a: | $(TOOLS)/bin/python
	install -D -m644 -t $(@D) /usr/include/csv.h $(TOOLS)/lib/libgsl.a $(TOOLS)/lib/libgslcblas.a \
		$(shell $(CC) -print-file-name=libcsv.a)

# ---- conda ----

RATTLER_BUILD ?= $(PORTABLE)/rattler/bin/rattler-build

conda: $(RATTLER_BUILD)
	FEREG_VERSION=$(VERSION) NVCC='$(NVCC)' LIBCSV=$(shell $(CC) -print-file-name=libcsv.a) \
		$< build --recipe packaging/conda/recipe.yaml --channel conda-forge --output-dir $(PACKAGES)/conda

$(PORTABLE)/rattler/bin/rattler-build:
	$(MICROMAMBA) --prefix $(PORTABLE)/rattler rattler-build
