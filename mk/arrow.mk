# The module that reads Parquet and Feather with Apache Arrow's C++ library, version 19 or later. That comes from
# pkg-config, or else from a pyarrow wheel: the one that packaging/install-dependencies fetches, or python3's.
# PYARROW=FOLDER names another wheel's pyarrow folder. `make arrow` builds the module alone.

ARROW_FOLDER := $(BUILD)/fereg-arrow
ARROW_SOURCE := lib/io/arrow/module.cpp

ifndef PYARROW
SYSTEM_ARROW := $(shell pkg-config --exists 'parquet >= 19' 2>/dev/null && echo parquet arrow)
PYARROW := $(if $(SYSTEM_ARROW),,$(or $(wildcard third-party/pyarrow),$(shell python3 -c \
	'from importlib.util import find_spec; print(*find_spec("pyarrow").submodule_search_locations)' 2>/dev/null)))
endif
WHEEL_LIBRARIES := $(wildcard $(foreach name,parquet arrow,$(addprefix $(PYARROW)/lib$(name).so.,1900 [2-9]?00)))

ifneq ($(SYSTEM_ARROW),)
ARROW_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(SYSTEM_ARROW)))
ARROW_LIBS := $(shell pkg-config --libs $(SYSTEM_ARROW)) -Wl,-rpath,$(shell pkg-config --variable=libdir arrow)
ARROW_FILES := $(ARROW_FOLDER)/module.so
else ifneq ($(WHEEL_LIBRARIES),)
ARROW_CPPFLAGS := -isystem $(PYARROW)/include
ARROW_LIBS := $(WHEEL_LIBRARIES) -Wl,-rpath,'$$ORIGIN'
ARROW_FILES := $(addprefix $(ARROW_FOLDER)/,module.so $(notdir $(WHEEL_LIBRARIES)))
ARROW_LICENSES := $(wildcard $(foreach name,LICENSE.txt NOTICE.txt,$(PYARROW)-*/$(name) $(PYARROW)-*/licenses/$(name)))
endif
ARROW_FLAGS = -std=c++20 $(PROJECT_CPPFLAGS) $(ARROW_CPPFLAGS)

.PHONY: arrow
all test-programs: arrow
arrow: $(ARROW_FILES)
ifeq ($(ARROW_FILES),)
	@echo "Apache Arrow was not found, so fereg will not read Parquet or Feather; packaging/install-dependencies fetches it"
endif

# It does little but call Arrow, so it is neither optimised much nor sanitized.
$(ARROW_FOLDER)/module.so: $(ARROW_SOURCE) lib/io/arrow/module.h $(WHEEL_LIBRARIES)
	@mkdir -p $(@D)
	$(CXX) $(ARROW_FLAGS) $(WARNINGS) -O1 -fPIC -fvisibility=hidden -shared -o $@ $< $(LDFLAGS) $(ARROW_LIBS)

$(ARROW_FOLDER)/lib%: $(PYARROW)/lib%
	@mkdir -p $(@D)
	ln -sf $(abspath $<) $@

tidy/$(ARROW_SOURCE):
	$(TIDY) $(ARROW_SOURCE) -- $(ARROW_FLAGS)
