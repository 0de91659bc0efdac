# Fits a model with fread and fixest: peer_fixest.R FILE FORMULA CLUSTER THREADS
# Prints one line of JSON when the file is read, and one when the model is fitted.
arguments <- commandArgs(trailingOnly = TRUE)
model <- as.formula(arguments[2])
cluster <- arguments[3]
threads <- as.integer(arguments[4])

suppressMessages({
    library(data.table)
    library(fixest)
})
setDTthreads(threads)
setFixest_nthreads(threads)

seconds_since <- function(start) as.numeric(Sys.time() - start, units = "secs")

# Outcome, number of terms and term: the key under which the driver compares estimates.
estimates_of <- function(fit) {
    terms <- sub("^fit_", "", names(coef(fit)))
    sprintf('"%s %d %s": %.17g', as.character(fit$fml[[2]]), length(terms), terms, coef(fit))
}

start <- Sys.time()
table <- fread(arguments[1], select = union(all.vars(model), cluster), showProgress = FALSE)
cat(sprintf('{"read": %g}\n', seconds_since(start)))
flush(stdout())

# Without `lean`, each of several models keeps its residuals and scores.
is_several <- grepl("sw(", arguments[2], fixed = TRUE)
start <- Sys.time()
fits <- feols(model, table, cluster = cluster, lean = is_several, notes = FALSE)
seconds <- seconds_since(start)

estimates <- if (is_several) unlist(lapply(as.list(fits), estimates_of)) else estimates_of(fits)
cat(sprintf('{"fit": %g, "estimates": {%s}}\n', seconds, paste(estimates, collapse = ", ")))
