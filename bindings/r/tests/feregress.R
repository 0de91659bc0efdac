# The package as its users call it. Expected values come from lm() and glm().
library(feregress)

test <- function(title, code) {
  cat(title, "\n")
  eval(substitute(code), new.env(parent = globalenv()))
  invisible()
}

same <- function(found, expected) {
  verdict <- all.equal(found, expected, tolerance = 1e-7, check.attributes = FALSE)
  if (!isTRUE(verdict)) stop(deparse(substitute(found)), ": ", verdict)
}

fails <- function(code, words, class = "fereg_error") {
  error <- tryCatch(code, error = identity)
  if (!inherits(error, class) || !grepl(words, conditionMessage(error), fixed = TRUE)) {
    stop("no error with '", words, "', but ", toString(error))
  }
  invisible(error)
}

options(warn = 2)
set.seed(1)
rows <- 600
panel <- data.frame(firm = rep(1:60, each = 10), year = 2001:2010, x = rnorm(rows), w = runif(rows))
panel$y <- panel$x + sin(panel$firm) + rnorm(rows)
panel$x[7] <- NA
panel$firm[11] <- NA
slope_of <- function(formula) coef(lm(formula, panel))[2]

test("the generics give what they give for lm()", {
  fit <- fereg(y ~ x + w | firm + year, panel)
  dense <- lm(y ~ x + w + factor(firm) + factor(year), panel, na.action = na.exclude)
  stopifnot(identical(names(coef(fit)), c("x", "w")))
  stopifnot(identical(dimnames(confint(fit)), dimnames(confint(dense, 2:3))))
  same(coef(summary(fit)), coef(summary(dense))[2:3, ])
  same(vcov(fit), vcov(dense)[2:3, 2:3])
  same(confint(fit, "w", 0.95), confint(dense, "w"))
  same(confint(fereg(y ~ x + w | firm + year, panel, level = 90)), confint(dense, 2:3, 0.9))
  same(c(nobs(fit), df.residual(fit)), c(nobs(dense), df.residual(dense)))
  same(residuals(fit), residuals(dense))
  same(fitted(fit, na.rm = TRUE), c(na.omit(fitted(dense))))
  same(as.matrix(generics::tidy(fit)[-1]), cbind(coef(summary(dense)), confint(dense))[2:3, ])
  same(generics::glance(fit)$adj.r.squared, summary(dense)$adj.r.squared)
  stopifnot(any(grepl("firm (60), year (10)", capture.output(summary(fit)), fixed = TRUE)))
})

test("a family's fitted values are means", {
  panel$count <- rpois(rows, 5)
  fit <- fereg(count ~ w | year, panel, family = "poisson")
  dense <- glm(count ~ w + factor(year), poisson, panel)
  same(cbind(fitted(fit), residuals(fit)), cbind(fitted(dense), residuals(dense, "response")))
  stopifnot(df.residual(fit) == Inf, colnames(coef(summary(fit)))[3] == "z value")
})

test("options are texts, numbers, vectors, flags or formulas", {
  first <- 2004
  fit <- fereg(y ~ x, panel, weights = ~ w + 1, if_ = ~ year >= first, keep_singletons = TRUE, max_iter = 1e5)
  same(coef(fit), coef(lm(y ~ x, panel, year >= first, w + 1)))
  by_formula <- suppressMessages(fereg(y ~ x, panel, cluster = ~ firm + year))
  by_vector <- suppressMessages(fereg("y ~ x", panel, cluster = c("firm", "year")))
  stopifnot(length(by_formula$clusters) == 2, identical(vcov(by_formula), vcov(by_vector)))
  stopifnot(length(fereg(y ~ x + w, panel, test = c("x = 1", "w = 0"))$tests) == 2)
})

test("a formula finds the caller's constants, and a column wins", {
  cutoff <- 1 / 3
  base <- -2
  w <- 5
  settings <- list(year = c(2003, 2005))
  formulas <- list(
    y ~ I(x > cutoff), y ~ I(x * w - base), y / base ~ x, y ~ I(base^(year - 2000)),
    y ~ I(year %in% settings$year)
  )
  same(sapply(fereg(formulas, panel), function(fit) coef(fit)[2]), sapply(formulas, slope_of))
  first <- 2005L
  stopifnot(!"year::2005" %in% names(coef(fereg(y ~ i(year, ref = first), panel))))
  z <- 0
  fails(fereg(y ~ x + z, panel), "no column 'z'")
  fails(fereg(y ~ csw(x, z), panel), "no column 'z'")
})

test("columns of each type", {
  panel$size <- factor(c("small", "large", "9", NA), c("small", "unused", "large", "9"))
  panel$town <- c(iconv("Z\u00fcrich", "UTF-8", "latin1"), "Z\u00fcrich", "Oslo", NA, "Bern")
  panel$is_big <- panel$x > 0
  panel$id <- bit64::as.integer64("9007199254740992") + panel$firm
  panel$notes <- as.list(panel$x)
  for (term in c("size", "town", "is_big")) {
    formula <- reformulate(term, "y")
    same(coef(fereg(formula, panel)), coef(lm(formula, panel)))
  }
  same(coef(fereg(y ~ x | id, panel)), slope_of(y ~ x + factor(firm)))
  towns <- c("Z\u00fcrich", "a \"b\" \\ c")
  panel$town[1:4] <- towns[2]
  stopifnot(nobs(fereg(y ~ w, panel, if_ = ~ town %in% towns)) == sum(panel$town %in% towns))
  fails(fereg(y ~ notes, panel), "no model can use")
  same(coef(fereg(y ~ regex("^f.r"), panel)), coef(lm(y ~ firm, panel)))
})

test("dates and times", {
  panel$day <- as.Date("2020-02-20") + panel$year - 2000
  panel$time <- as.POSIXct("2020-03-01 23:30:00", tz = "America/New_York") + 3600 * (panel$year %% 2)
  start <- as.Date("2020-02-29")
  stopifnot(nobs(fereg(y ~ w, panel, if_ = ~ day >= start)) == sum(panel$day >= start))
  moment <- as.POSIXct("2020-03-02 05:00:00", tz = "UTC")
  stopifnot(nobs(fereg(y ~ w, panel, if_ = ~ time < moment)) == rows / 2)
  same(names(fereg(y ~ w, panel, by = ~day))[9], "2020-02-29")
  same(names(fereg(y ~ w, panel, by = ~time)), c("2020-03-01 23:30:00", "2020-03-02 00:30:00"))
})

test("haven's labels", {
  codes <- rep(c(1, 2, 3, 9), rows / 4)
  labels <- c(North = 1, South = 2, East = 3, Refused = haven::tagged_na("a"))
  frame <- tibble::tibble(y = panel$y, region = haven::labelled_spss(codes, labels, 9, label = "Home region"))
  codes[codes == 9] <- NA
  fit <- fereg(y ~ region, frame)
  same(coef(fit), coef(lm(panel$y ~ codes)))
  stopifnot(grepl("Home region", fereg_table(list(fit), variable_labels = TRUE)))
  same(names(coef(fereg(y ~ i(region), frame)))[-1], c("region::South", "region::East"))
})

test("paths and Arrow streams", {
  path <- tempfile(fileext = ".csv")
  write.csv(panel, path, row.names = FALSE)
  same(coef(fereg(y ~ x, path))[2], slope_of(y ~ x))
  same(coef(fereg(y ~ x, nanoarrow::as_nanoarrow_array_stream(panel)))[2], slope_of(y ~ x))
  fails(fereg(y ~ x, tempfile()), "No such file")
})

test("a change by reference alters neither a fit nor a session", {
  table <- data.table::as.data.table(panel)
  fit <- fereg(y ~ x, table)
  session <- fereg_session(table)
  data.table::set(table, 1:300, c("x", "firm"), list(0, 1L))
  data.table::setnames(table, "y", "outcome")
  rm(table)
  gc()
  same(residuals(fit, na.rm = TRUE), residuals(lm(y ~ x, panel)))
  same(coef(fereg(y ~ x | firm, session)), slope_of(y ~ x + factor(firm)))
})

test("a session's options are defaults, and it serves forked children", {
  session <- fereg_session(panel, weights = ~w, threads = 2)
  same(coef(fereg(y ~ x, session, weights = NULL))[2], slope_of(y ~ x))
  years <- 2002:2005
  fits <- parallel::mclapply(years, function(last) fereg(y ~ x, session, if_ = ~ year <= last), mc.cores = 2)
  same(lapply(fits, coef), lapply(years, function(last) coef(lm(y ~ x, panel, year <= last, w))))
  fails(fereg(y ~ x, session, threads = 1), "fereg_session()")
  close(session)
  close(session)
  fails(fereg(y ~ x, session), "closed", "error")
})

test("saved fits make tables and figures", {
  path <- tempfile()
  saveRDS(fereg(y ~ csw(x, w), panel), path)
  fits <- setNames(readRDS(path), c("Short", "Long"))
  same(residuals(fits$Long, na.rm = TRUE), residuals(lm(y ~ x + w, panel)))
  fereg_table(fits, format = "latex", label = c(x = "R&D"), file = path)
  latex <- paste(readLines(path), collapse = "\n")
  stopifnot(grepl("Short.*Long.*R\\\\&D", latex), grepl(signif(slope_of(y ~ x), 3), latex))
  stopifnot(grepl("^<(svg|[?]xml)", readLines(fereg_plot(fits, paste0(path, ".svg")))[1]))
  fails(fereg_plot(fits, paste0(path, ".bmp")), "bmp")
})

test("failures and warnings are R's own", {
  fails(fereg(y ~ x + sqrtt(w), panel), "sqrtt(w)\n          ^", "fereg_usage_error")
  fails(fereg(y ~ x, panel, clutser = NULL), "clutser")
  fails(fereg(y ~ x, panel, ~firm), "needs its name")
  fails(fereg(y ~ x, panel, weights = panel$w), "formula of the data's columns")
  fails(fereg(panel, y ~ x), "the data must be")
  fit <- fereg(y ~ x, panel, keep_rows = FALSE)
  fails(residuals(fit), "keep_rows = TRUE")
  fails(confint(fit, level = 0.9), "level = 90")
  fails(summary(fit, cluster = ~firm), "must be given to fereg()")
  fails(fereg_table(fit, vcov = "robust"), "must be given to fereg()")
  panel$x[panel$year == 2003] <- NA
  stopifnot(length(fails(fereg(y ~ x, panel, by = ~year), "(year = 2003)")$fits) == 9)
  stopifnot(inherits(tryCatch(fereg(y ~ y + w, panel), warning = identity), "fereg_warning"))
})

test("Ctrl-C stops a fit of 20,000 refits, and leaves the session usable", {
  large <- as.data.frame(replicate(3, sample(2e4, 2e5, TRUE)))
  large$y <- rnorm(2e5)
  large$x <- rnorm(2e5)
  session <- fereg_session(large, device = "cpu")
  outcome <- tryCatch(
    {
      system(sprintf("(sleep 0.5; kill -INT %d) &", Sys.getpid()))
      fereg(y ~ x | V1 + V2, session, cluster = ~V3, jackknife = TRUE)
    },
    interrupt = identity
  )
  stopifnot(inherits(outcome, "interrupt"))
  same(coef(fereg(y ~ x, session)), coef(lm(y ~ x, large)))
})
