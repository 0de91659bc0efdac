# Fitting, and the results as R's objects.

# A call keeps the fitted values and residuals of its models until it has this many of each: 256 MiB in all.
usual_kept_rows <- 2^24

# ---- Results ----

# `style` holds the options for tables that the JSON does not, such as `digits`.
as_fit <- function(json, rows, style) {
  structure(jsonlite::parse_json(json), json = json, rows = rows, style = style, class = "fereg")
}

subject_of <- function(fit, fits) {
  by <- fit[["by"]]
  level <- if (!is.null(by)) paste0(" (", by$name, " = ", by$level, ")")
  if (length(fits) > 1 || !is.null(by)) paste0("model ", fit[["model"]], level, ": ")
}

# A note that several models have, but for its numbers, is given once. Warnings are given for each.
signal_notes <- function(fits) {
  seen <- character()
  for (fit in fits) {
    subject <- subject_of(fit, fits)
    for (error in fit[["single"]][["error"]]) {
      signal_note("warning", paste0(subject, "in single precision: ", error))
    }
    for (note in fit[["notes"]]) {
      words <- gsub("[0-9]+", "", note$text)
      is_new <- note$severity == "warning" || !words %in% seen
      if (is_new) signal_note(note$severity, paste0(subject, note$text))
      seen <- union(seen, words)
    }
  }
}

# The error carries the models that were fitted.
check_all_fitted <- function(fits) {
  has_failed <- vapply(fits, function(fit) !is.null(fit[["error"]]), NA)
  if (any(has_failed)) {
    first <- fits[has_failed][[1]]
    rest <- if (length(fits) > 1) {
      sprintf("\n%d of %d models failed; the error's $fits holds the others", sum(has_failed), length(fits))
    }
    fail(subject_of(first, fits), first[["error"]], rest, class = NULL, fits = fits[!has_failed])
  }
}

# One fit, or a list of several. The levels of `by` are always a list, with their names.
fits_of <- function(outcome, options) {
  rows <- as.list(value_of(outcome))
  style <- options[vapply(names(options), function(name) is_style(name) && !known[[name]]$is_per_model, NA)]
  fits <- Map(as_fit, utf8_lines(outcome$output), rows, list(style), USE.NAMES = FALSE)
  levels <- unlist(lapply(fits, function(fit) fit[["by"]]$level))
  if (length(levels) == length(fits) && !anyDuplicated(levels)) names(fits) <- levels
  signal_notes(fits)
  check_all_fitted(fits)
  if (length(fits) == 1 && is.null(levels)) fits[[1]] else fits
}

# ---- Runs ----

run_in_session <- function(session, formula, options, keep_rows) {
  formulas <- formula_texts(formula, session$columns)
  settings <- new_settings(option_texts(options, session$columns))
  most_rows <- if (is.na(keep_rows)) usual_kept_rows else if (keep_rows) Inf else 0
  .Call(c_run_formulas, session$handle, formulas, settings, new_settings(c(format = "json")), most_rows)
}

run_once <- function(source, formula, options, keep_rows) {
  session <- open_session(source, options)
  on.exit(close(session))
  run_in_session(session, formula, options, keep_rows)
}

# Only the columns whose names occur in the call are converted. If a pattern stands for others, the library
# refuses the data before it fits anything, and then gets them all.
run_on_frame <- function(frame, formula, options, keep_rows) {
  formulas <- formula_texts(formula, names(frame))
  texts <- option_texts(options, names(frame))
  words <- paste(c(formulas, texts), collapse = " ")
  is_named <- vapply(enc2utf8(names(frame)), grepl, NA, words, fixed = TRUE, useBytes = TRUE)
  outcome <- run_once(frame_stream(frame, is_named), formulas, options, keep_rows)
  if (inherits(outcome$value, "failure") && !outcome$value$is_usage && length(outcome$output) == 0) {
    outcome <- run_once(frame_stream(frame), formulas, options, keep_rows)
  }
  outcome
}

fereg <- function(formula, data, ..., keep_rows = NA) {
  options <- named_options(...)
  if (!is.logical(keep_rows) || length(keep_rows) != 1) fail("keep_rows takes TRUE, FALSE or NA")
  if (inherits(data, "fereg_session")) {
    of_runs <- Filter(function(name) !known[[name]]$is_per_model && !is_style(name), names(options))
    refuse_options(of_runs, "holds for a whole session; give it to fereg_session()")
    options <- with_defaults(options, data$options)
    outcome <- run_in_session(data, formula, options, keep_rows)
  } else if (is.data.frame(data)) {
    outcome <- run_on_frame(data, formula, options, keep_rows)
  } else {
    outcome <- run_once(other_source(data), formula, options, keep_rows)
  }
  fits_of(outcome, options)
}
