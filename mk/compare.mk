# `make compare` fits random formulas with fereg and with fixest, and prints where they differ. It needs R with
# fixest and jsonlite. COMPARE_FLAGS=--help lists the choices.

RSCRIPT ?= Rscript
COMPARE_PYTHON ?= python3

.PHONY: compare
compare: $(BUILD)/fereg
	@$(COMPARE_PYTHON) tests/compare/compare.py --fereg $< --rscript $(RSCRIPT) $(COMPARE_FLAGS)
