# The R package's tests and lint take R from the environment that `make r-environment` fetches with micromamba, or
# else from PATH. Debian's R will not do for all the tests, since Debian has neither modelsummary nor nanoarrow.

R_ENVIRONMENT ?= $(abspath build/r)
R_PACKAGES := jsonlite generics broom modelsummary data.table tibble haven bit64 nanoarrow lintr
WITH_R = PATH="$(R_ENVIRONMENT)/bin:$$PATH"
export R_ENVIRONMENT

.PHONY: r-environment lint-r
r-environment: $(R_ENVIRONMENT)/fetched

$(R_ENVIRONMENT)/fetched: mk/r.mk
	micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge $(R_PACKAGES:%=r-%)
	touch $@

# lintr's search for unknown names needs the package installed, so that is left to the tests' `R CMD check`.
lint: lint-r
lint-r: r-environment
	clang-format --dry-run --Werror bindings/r/src/*.[ch]
	shellcheck bindings/r/configure
	$(TIDY) bindings/r/src/*.c -- -std=c11 -Ilib -isystem $(R_ENVIRONMENT)/lib/R/include
	$(WITH_R) Rscript -e 'lints <- lintr::lint_package("bindings/r"); print(lints); quit(status = length(lints) > 0)'
