# Data frames as Arrow streams, and sessions on those, on other streams and on files.

# ---- Columns ----

# Arrow's metadata is a count of pairs, and then each key and each value after its length.
arrow_metadata <- function(keys, values) {
  counted <- function(text) c(writeBin(nchar(text, "bytes"), raw()), charToRaw(text))
  c(writeBin(length(keys), raw()), unlist(lapply(enc2utf8(as.character(rbind(keys, values))), counted)))
}

# The variable label and the value labels, where haven and labelled keep them.
label_metadata <- function(column) {
  label <- attr(column, "label", exact = TRUE)
  label <- if (is_text(label)) label
  values <- attr(column, "labels", exact = TRUE)
  values <- if (is.numeric(values) && !is.null(names(values))) values[!is.na(values)]
  keys <- c(rep("label", length(label)), sprintf("label:%.17g", as.double(values)))
  arrow_metadata(keys, c(label, names(values)))
}

# SPSS's own marks of a missing value stay in a column that haven reads with `user_na = TRUE`.
without_user_missing <- function(column) {
  values <- as.vector(unclass(column))
  range <- attr(column, "na_range")
  values[values %in% attr(column, "na_values")] <- NA
  values[which(values >= range[1] & values <= range[2])] <- NA
  values
}

time_zone <- function(times) {
  zones <- c(attr(times, "tzone")[1], Sys.getenv("TZ"))
  zone <- if (any(nzchar(zones))) zones[nzchar(zones)][1] else Sys.timezone()
  if (is.na(zone)) "UTC" else zone
}

# What src/frame.c takes. A list, which is also the default, is a type that no model can use.
arrow_column <- function(name, column, format = "+l", values = NULL, levels = NULL) {
  list(enc2utf8(name), format, label_metadata(column), values, levels, is.ordered(column))
}

plain_column <- function(name, column, values) {
  format <- c(double = "g", integer = "i", logical = "b", character = "U")[typeof(values)]
  if (is.na(format)) {
    return(arrow_column(name, column))
  }
  arrow_column(name, column, format, if (is.character(values)) enc2utf8(values) else values)
}

convert_column <- function(name, column, rows) {
  if (length(column) != rows || is.data.frame(column)) {
    arrow_column(name, column)
  } else if (is.factor(column)) {
    levels <- enc2utf8(replace(levels(column), is.na(levels(column)), "<NA>"))
    arrow_column(name, column, "i", as.integer(column) - 1L, levels)
  } else if (inherits(column, "Date")) {
    arrow_column(name, column, "tdD", as.integer(floor(unclass(column))))
  } else if (inherits(column, "POSIXt")) {
    arrow_column(name, column, paste0("tsu:", time_zone(column)), as.double(as.POSIXct(column)))
  } else if (inherits(column, "integer64")) {
    arrow_column(name, column, "l", column)
  } else {
    is_spss <- inherits(column, "haven_labelled_spss")
    plain_column(name, column, if (is_spss) without_user_missing(column) else column)
  }
}

# The columns that are not `wanted` keep their names, and cost no pass over their rows. The key "r" says
# that a dictionary is in the order of its factor's levels.
frame_stream <- function(frame, wanted = TRUE, copies = FALSE) {
  rows <- nrow(frame)
  columns <- Map(
    function(name, column, is_wanted) convert_column(name, if (is_wanted) column else list(), rows),
    names(frame), as.list(frame), rep_len(wanted, length(frame))
  )
  .Call(c_frame_stream, columns, rows, arrow_metadata("r", "data.frame"), copies)
}

# ---- Sessions ----

# A path or a stream, for anything but a data frame.
other_source <- function(data) {
  if (is_text(data)) {
    return(path.expand(data))
  }
  wanted <- "the data must be a data frame, a path, a session or, with the package nanoarrow, an Arrow stream"
  if (is.atomic(data) || is.language(data) || is.function(data)) fail(wanted)
  tryCatch(
    nanoarrow::as_nanoarrow_array_stream(data),
    error = function(error) fail(wanted, ": ", conditionMessage(error))
  )
}

open_session <- function(source, options) {
  handle <- value_of(.Call(c_open_session, source, new_settings(option_texts(options))))
  structure(list(handle = handle, columns = .Call(c_list_columns, handle)), class = "fereg_session")
}

fereg_session <- function(data, ...) {
  options <- named_options(...)
  source <- if (is.data.frame(data)) frame_stream(data, copies = TRUE) else other_source(data)
  session <- open_session(source, options)
  session$options <- options
  session
}

close.fereg_session <- function(con, ...) {
  invisible(.Call(c_close_session, con$handle))
}

print.fereg_session <- function(x, ...) {
  writeLines(strwrap(paste("A fereg session on the columns", toString(x$columns, width = 400)), exdent = 2))
  invisible(x)
}
