# The library's failures and notes as R's conditions, and R's arguments as its options.

is_text <- function(value) is.character(value) && length(value) == 1 && !is.na(value)

fail <- function(..., class = "fereg_usage_error", fits = NULL) {
  stop(errorCondition(paste0(...), fits = fits, class = c(class, "fereg_error")))
}

checked <- function(value) {
  if (!inherits(value, "failure")) {
    return(value)
  }
  place <- if (nzchar(value$excerpt)) paste0("\n  ", value$excerpt, "\n  ", strrep(" ", value$caret), "^")
  fail(value$message, place, class = if (value$is_usage) "fereg_usage_error")
}

utf8_text <- function(bytes) {
  text <- rawToChar(bytes)
  Encoding(text) <- "UTF-8"
  text
}

utf8_lines <- function(bytes) strsplit(utf8_text(bytes), "\n", fixed = TRUE)[[1]]

# Details are left out, as the command leaves them out without --verbose.
signal_note <- function(severity, text) {
  if (severity == "warning") {
    warning(warningCondition(text, class = "fereg_warning"))
  } else if (severity != "detail") {
    message(text)
  }
}

# Takes what outcome_of() in src/calls.c gives.
value_of <- function(outcome) {
  severities <- c("0" = "detail", "1" = "advice", "2" = "note", "3" = "warning")
  for (line in utf8_lines(outcome$notes)) signal_note(severities[[substr(line, 1, 1)]], substring(line, 2))
  checked(outcome$value)
}

# ---- Options ----

known <- new.env()

.onLoad <- function(libname, pkgname) {
  for (option in .Call(c_list_options)) known[[option$name]] <- option
}

# The command's name for an argument: keep_singletons is keep-singletons, and if_ is if.
option_name <- function(argument) chartr("_", "-", sub("_$", "", argument))

is_style <- function(name) identical(known[[name]]$group, known$format$group)

named_options <- function(...) {
  options <- list(...)
  if (length(options) > 0 && (is.null(names(options)) || !all(nzchar(names(options))))) {
    fail("every option needs its name, as in cluster = ~state")
  }
  names(options) <- option_name(names(options))
  for (name in names(options)) {
    if (is.null(known[[name]])) checked(.Call(c_new_settings, name, NA_character_))
  }
  options
}

with_defaults <- function(options, defaults) c(defaults[!names(defaults) %in% names(options)], options)

# Options that could change nothing are refused, so that none seems to have had its effect.
refuse_options <- function(names, reason) {
  if (length(names) > 0) fail("the option ", chartr("-", "_", names[1]), " ", reason)
}

# A named element is NAME=TEXT.
vector_texts <- function(name, value) {
  value <- unlist(value)
  if (!is.atomic(value) || anyNA(value) || (length(value) > 100 && !known[[name]]$is_repeatable)) {
    refuse_options(name, "takes texts, numbers, or a formula of the data's columns such as ~state")
  }
  texts <- if (is.numeric(value)) sprintf("%.15g", value) else as.character(value)
  is_named <- nzchar(names(value)) & grepl("=", known[[name]]$value_name, fixed = TRUE)
  replace(texts, is_named, paste0(names(value), "=", texts)[is_named])
}

# The values with which one option is set. A flag's is NA.
value_texts <- function(name, value, columns) {
  option <- known[[name]]
  if (length(value) == 0) {
    return(character())
  }
  if (option$value_name == "") {
    if (!isTRUE(value) && !isFALSE(value)) refuse_options(name, "takes TRUE or FALSE")
    return(rep(NA_character_, value))
  }
  texts <- if (inherits(value, "formula") && length(value) == 2) {
    one_sided_texts(value, columns, is_list = grepl(",|S$", option$value_name))
  } else {
    vector_texts(name, value)
  }
  enc2utf8(if (option$is_repeatable) texts else paste(texts, collapse = ","))
}

# A character vector whose names are options, and may repeat.
option_texts <- function(options, columns = NULL) {
  texts <- lapply(seq_along(options), function(i) value_texts(names(options)[i], options[[i]], columns))
  stats::setNames(as.character(unlist(texts)), rep(names(options), lengths(texts)))
}

new_settings <- function(texts) checked(.Call(c_new_settings, as.character(names(texts)), texts))
