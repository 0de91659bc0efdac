# Tables and figures, which the library writes from the fits' JSON.

# Lists of fits may be nested, as when one element is the levels of `by`.
fit_list <- function(fits) {
  if (inherits(fits, "fereg")) {
    return(list(fits))
  }
  if (!is.list(fits) || is.object(fits) || length(fits) == 0) fail("give a fit, or a list of fits")
  do.call(c, lapply(fits, fit_list))
}

# A name in the list is a model's title, unless it is the level of `by`, which a table shows anyway.
own_settings <- function(fit, title, texts) {
  if (nzchar(title) && !identical(title, fit[["by"]]$level)) new_settings(c(texts, title = enc2utf8(title)))
}

report_bytes <- function(fits, options, width = 0, draws = FALSE) {
  refuse_options(Filter(Negate(is_style), names(options)), "must be given to fereg()")
  all <- fit_list(fits)
  texts <- option_texts(with_defaults(options, attr(all[[1]], "style")))
  own <- Map(own_settings, all, if (is.null(names(all))) "" else names(all), list(texts))
  jsons <- vapply(all, attr, "", "json")
  outcome <- .Call(c_write_report, jsons, new_settings(texts), own, inherits(fits, "fereg"), width, draws)
  value_of(outcome)
  outcome$output
}

fereg_table <- function(fits, ..., file = NULL) {
  bytes <- report_bytes(fits, named_options(...), width = if (is.null(file)) getOption("width") else 0)
  table <- structure(utf8_text(bytes), class = "fereg_table")
  if (is.null(file)) {
    return(table)
  }
  writeBin(bytes, file)
  invisible(table)
}

print.fereg_table <- function(x, ...) {
  cat(x)
  invisible(x)
}

fereg_plot <- function(fits, file, ...) {
  bytes <- report_bytes(fits, named_options(..., plot = file), draws = TRUE)
  writeBin(bytes, file)
  invisible(file)
}
