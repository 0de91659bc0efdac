# What R's generics give of a fit. Every number is one of the library's, from the fit's JSON.

# Other packages' methods take options such as `cluster` after the fit, and ignoring one would give other
# standard errors than were asked for.
refuse_late_options <- function(...) {
  given <- option_name(names(Filter(Negate(is.null), list(...))))
  refuse_options(intersect(given, names(known)), "must be given to fereg()")
}

# JSON's null is NA.
as_numbers <- function(values) vapply(values, function(value) if (is.null(value)) NA_real_ else value, 0)

terms_of <- function(fit) vapply(fit[["coefficients"]], `[[`, "", "term")

by_term <- function(fit, field) as_numbers(lapply(fit[["coefficients"]], `[[`, field))

term_matrix <- function(fit, fields, names) {
  values <- unlist(lapply(fields, by_term, fit = fit))
  matrix(values, ncol = length(fields), dimnames = list(terms_of(fit), names))
}

coef.fereg <- function(object, ...) {
  refuse_late_options(...)
  stats::setNames(by_term(object, "estimate"), terms_of(object))
}

vcov.fereg <- function(object, ...) {
  refuse_late_options(...)
  terms <- terms_of(object)
  values <- as_numbers(unlist(object[["vcov"]], recursive = FALSE))
  matrix(values, length(terms), length(terms), byrow = TRUE, dimnames = list(terms, terms))
}

check_level <- function(fit, level) {
  if (!is.null(level) && !isTRUE(all.equal(100 * level, fit[["level"]]))) {
    fail("the fit's intervals are at ", fit[["level"]], "%; for others, give fereg() level = ", 100 * level)
  }
}

confint.fereg <- function(object, parm, level = NULL, ...) {
  refuse_late_options(...)
  check_level(object, level)
  ends <- term_matrix(object, c("conf_low", "conf_high"), paste(50 + c(-1, 1) * object[["level"]] / 2, "%"))
  if (missing(parm)) ends else ends[parm, , drop = FALSE]
}

nobs.fereg <- function(object, ...) {
  refuse_late_options(...)
  object[["n_obs"]]
}

df.residual.fereg <- function(object, ...) {
  refuse_late_options(...)
  if (is.null(object[["df_residual"]])) Inf else object[["df_residual"]]
}

rows_of <- function(fit, kind, drops_missing, ...) {
  refuse_late_options(...)
  chkDots(..., which.call = -2)
  values <- checked(attr(fit, "rows")[[kind]])
  if (is.null(values)) fail("this fit has not kept its rows; give fereg() keep_rows = TRUE")
  if (drops_missing) values[!is.na(values)] else replace(values, is.na(values), NA)
}

# The names with a full stop are those that R's and broom's users know.
# nolint start: object_name_linter.

residuals.fereg <- function(object, na.rm = FALSE, ...) rows_of(object, "residuals", na.rm, ...)

fitted.fereg <- function(object, na.rm = FALSE, ...) rows_of(object, "fitted", na.rm, ...)

tidy.fereg <- function(x, conf.int = TRUE, conf.level = NULL, ...) {
  refuse_late_options(...)
  if (conf.int) check_level(x, conf.level)
  fields <- c("estimate", "std_error", "statistic", "p_value", if (conf.int) c("conf_low", "conf_high"))
  data.frame(term = terms_of(x), term_matrix(x, fields, chartr("_", ".", fields)), row.names = NULL)
}

glance.fereg <- function(x, ...) {
  refuse_late_options(...)
  fields <- c(
    nobs = "n_obs", r.squared = "r2", adj.r.squared = "r2_adjusted", within.r.squared = "r2_within",
    pseudo.r.squared = "pseudo_r2", rmse = "rmse", logLik = "log_likelihood", deviance = "deviance",
    df.residual = "df_residual", vcov.type = "vcov_type"
  )
  row <- Filter(Negate(is.null), lapply(fields, function(field) x[[field]]))
  clusters <- vapply(x[["clusters"]], `[[`, "", "name")
  if (length(clusters) > 0) row$vcov.type <- paste(row$vcov.type, "by", paste(clusters, collapse = " & "))
  for (effect in x[["fixed_effects"]]) row[[paste("FE:", effect$name)]] <- "X"
  data.frame(row, check.names = FALSE)
}

# nolint end

print.fereg <- function(x, ...) {
  print(fereg_table(x, ...))
  invisible(x)
}

summary.fereg <- function(object, ...) {
  refuse_late_options(...)
  chkDots(...)
  statistic <- if (is.finite(df.residual(object))) "t" else "z"
  names <- c("Estimate", "Std. Error", paste(statistic, "value"), sprintf("Pr(>|%s|)", statistic))
  coefficients <- term_matrix(object, c("estimate", "std_error", "statistic", "p_value"), names)
  structure(list(coefficients = coefficients, fit = object), class = "summary.fereg")
}

print.summary.fereg <- function(x, ...) {
  print(x$fit, ...)
  for (note in x$fit[["notes"]]) {
    kind <- if (note$severity == "warning") "Warning:" else "Note:"
    if (note$severity != "detail") writeLines(strwrap(paste(kind, note$text), exdent = 2))
  }
  invisible(x)
}
