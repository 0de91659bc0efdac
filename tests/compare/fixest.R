# Rscript fixest.R PANEL: fits the model on each line of standard input, and answers each; both in JSON.
library(fixest)
library(jsonlite)
setFixest_notes(FALSE)
setFixest_nthreads(1)

panel <- read.csv(commandArgs(trailingOnly = TRUE), na.strings = "")

answer <- function(model) {
    call <- sprintf("feols(%s, panel, fixef.tol = 1e-11, fixef.iter = 1e5, %s)", model$formula, model$arguments)
    fit <- eval(str2lang(call))
    table <- coeftable(fit)
    list(n = unbox(nobs(fit)), terms = rownames(table), estimates = table[, 1], errors = table[, 2])
}

for (line in readLines(file("stdin"))) {
    found <- tryCatch(
        suppressMessages(suppressWarnings(answer(fromJSON(line)))),
        error = function(fault) list(refusal = unbox(conditionMessage(fault)))
    )
    cat(toJSON(found, digits = NA, na = "null"), "\n")
}
