# Fits a model with fread and fixest: peer_fixest.R THREADS FILE FORMULA CLUSTER [OPTION OF FEREG...]
# Prints one line of JSON when the file is read, and one when the model is fitted.
arguments <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(arguments[1])
model <- as.formula(arguments[3])
option <- function(start) substring(arguments[startsWith(arguments, start)], nchar(start) + 1)

suppressMessages({
    library(data.table)
    library(fixest)
})
setDTthreads(threads)
setFixest_nthreads(threads)

seconds_since <- function(start) as.numeric(Sys.time() - start, units = "secs")

estimator <- if (length(option("--family=poisson"))) fepois else feols
cutoff <- as.numeric(option("--vcov=conley:"))
if (length(cutoff)) {
    columns <- strsplit(option("--coordinates="), ",")[[1]]
    errors <- vcov_conley(lat = columns[1], lon = columns[2], cutoff = cutoff, distance = "spherical")
} else {
    columns <- arguments[4]
    errors <- reformulate(columns)
}

# Keyed by outcome, number of terms and term, as the driver compares them.
as_json <- function(fits, column) {
    entries <- lapply(fits, function(fit) {
        values <- coeftable(fit)
        terms <- sub("^fit_", "", rownames(values))
        sprintf('"%s %d %s": %.17g', as.character(fit$fml[[2]]), length(terms), terms, values[, column])
    })
    sprintf("{%s}", paste(unlist(entries), collapse = ", "))
}

start <- Sys.time()
table <- fread(arguments[2], select = union(all.vars(model), columns), showProgress = FALSE)
cat(sprintf('{"read": %g}\n', seconds_since(start)))
flush(stdout())

# Without `lean`, each of several models keeps its residuals and scores.
is_several <- grepl("sw(", arguments[3], fixed = TRUE)
start <- Sys.time()
fits <- estimator(model, table, vcov = errors, lean = is_several, notes = FALSE)
seconds <- seconds_since(start)

fits <- if (is_several) as.list(fits) else list(fits)
cat(sprintf('{"fit": %g, "estimates": %s, "std_errors": %s}\n', seconds, as_json(fits, 1), as_json(fits, 2)))
