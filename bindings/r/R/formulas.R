# R's formulas as text for the library, with the caller's constants written in.

formula_operators <- c("~", "|", "+", "-", "*", "/", ":", "(", "%in%", "[", "[[")
term_lists <- "^(c|c?sw0?|mvsw)$"

# A longer vector is more likely a column that is not in the data, which the library then reports.
longest_constant <- 1000

head_of <- function(part) if (is.call(part) && is.name(part[[1]])) as.character(part[[1]]) else ""

# The names that a part reads: neither its functions nor what follows a `$`.
names_in <- function(part) {
  if (!is.call(part)) {
    return(all.vars(part))
  }
  unlist(lapply(if (head_of(part) %in% c("$", "@")) list(part[[2]]) else as.list(part)[-1], names_in))
}

# The value of a part, as the library reads it, or else the part as it is.
constant_of <- function(part, env) {
  value <- tryCatch(eval(part, env), error = function(error) NULL)
  if (!is.atomic(value) || !length(value) %in% seq_len(longest_constant)) {
    return(part)
  }
  # A time stays a count of seconds, since its text would be read in the column's zone and not in its own.
  if (inherits(value, c("factor", "Date", "integer64"))) as.character(value) else as.vector(value)
}

map_arguments <- function(call, change, ...) as.call(c(call[[1]], lapply(as.list(call)[-1], change, ...)))

constants_in_expression <- function(part, columns, env) {
  names <- names_in(part)
  if (length(names) == 0) {
    return(part)
  }
  if (!any(names %in% columns)) {
    return(constant_of(part, env))
  }
  if (!is.call(part)) {
    return(part)
  }
  part <- map_arguments(part, constants_in_expression, columns, env)
  if (head_of(part) == "^" && is.numeric(part[[2]])) part[[2]] <- call("(", part[[2]])
  part
}

# A term that names no column is left for the library to refuse: with z = 0, y ~ x + z would otherwise lose
# its intercept.
constants_in_term <- function(part, columns, env) {
  if (any(names_in(part) %in% columns)) constants_in_expression(part, columns, env) else part
}

# An outcome such as y / 1000 is arithmetic, where the same on the right would be two terms.
constants_in_terms <- function(part, columns, env) {
  if (head_of(part) == "~" && length(part) == 3 && head_of(part[[2]]) %in% c("-", "*", "/")) {
    call("~", constants_in_term(part[[2]], columns, env), constants_in_terms(part[[3]], columns, env))
  } else if (head_of(part) %in% formula_operators || grepl(term_lists, head_of(part))) {
    map_arguments(part, constants_in_terms, columns, env)
  } else {
    constants_in_term(part, columns, env)
  }
}

quoted <- function(text) {
  marks <- Filter(function(mark) !grepl(mark, text, fixed = TRUE), c("\"", "'"))
  if (length(marks) == 0) fail("a text in a formula cannot hold both kinds of quote: ", text)
  paste0(marks[1], enc2utf8(text), marks[1])
}

# Numbers get as many digits as they need to be read back exactly. deparse() would write texts with escapes,
# which the library does not read, so it gets empty ones, and they are filled in afterwards.
text_of <- function(part) {
  texts <- character()
  emptied <- function(part) {
    if (!is.character(part)) {
      return(if (is.call(part)) map_arguments(part, emptied) else part)
    }
    texts <<- c(texts, vapply(part[!is.na(part)], quoted, ""))
    replace(part, !is.na(part), "")
  }
  lines <- deparse(emptied(part), width.cutoff = 500, backtick = TRUE, control = "digits17")
  whole <- enc2utf8(paste(trimws(lines), collapse = " "))
  if (length(texts) > 0) regmatches(whole, gregexpr("\"\"", whole, fixed = TRUE)) <- list(texts)
  whole
}

formula_texts <- function(formula, columns) {
  if (inherits(formula, "formula")) {
    text_of(constants_in_terms(formula, columns, environment(formula)))
  } else if (is.list(formula)) {
    as.character(unlist(lapply(formula, formula_texts, columns)))
  } else if (is.character(formula) && !anyNA(formula)) {
    enc2utf8(formula)
  } else {
    fail("a model must be a formula or a text, such as y ~ x | firm + year; the data come second")
  }
}

summands <- function(part) {
  if (head_of(part) == "+" && length(part) == 3) c(summands(part[[2]]), part[[3]]) else list(part)
}

# The value of an option, such as ~ firm + year for a list of columns, or ~ year >= first.
one_sided_texts <- function(formula, columns, is_list) {
  parts <- if (is_list) summands(formula[[2]]) else list(formula[[2]])
  vapply(parts, function(part) text_of(constants_in_term(part, columns, environment(formula))), "")
}
