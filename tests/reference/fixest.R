# Writes fixest.csv: what fixest gives for the models below. Run it from the repository's root.
library(fixest)

cigar <- read.csv("data/cigar.csv")
empluk <- read.csv("data/empluk.csv")
rows <- list()

# `options` asks fereg for what the further arguments ask of fixest.
add <- function(file, formula, options = "", ...) {
    fit <- feols(as.formula(formula), get(file), fixef.tol = 1e-11, fixef.rm = "singleton", notes = FALSE, ...)
    table <- coeftable(fit)
    rows[[length(rows) + 1]] <<- data.frame(
        file, formula, options, n_obs = nobs(fit), r2 = r2(fit, "r2"),
        estimate = table[, 1], std_error = table[, 2], p_value = table[, 4], row.names = NULL
    )
}

add("cigar", "sales ~ ndi | state + year", "--cluster state --weights pop", cluster = ~state, weights = ~pop)
add("cigar", "sales ~ price + ndi", vcov = "iid")
add("cigar", "log(sales) ~ log(price/cpi) | state + year", "--vcov robust", vcov = "hetero")
add("cigar", "sales ~ price | state + year", "--cluster state,year", cluster = ~ state + year)
add("cigar", "sales ~ price*ndi | state[year] + year", "--cluster state", cluster = ~state)
add("cigar", "sales ~ ndi | state + year | price ~ pimin", "--cluster state", cluster = ~state)
add("cigar", "sales ~ price | state", "--if 'year >= 80 & state != 5'", vcov = "iid", subset = ~ year >= 80 & state != 5)
for (lag in c("", ":3")) {
    add("cigar", "sales ~ price + ndi | state + year", paste0("--panel state,year --vcov driscoll-kraay", lag),
        panel.id = ~ state + year, vcov = if (lag == "") "DK" else DK(3))
    add("cigar", "sales ~ price + ndi | state + year", paste0("--panel state,year --vcov newey-west", lag),
        panel.id = ~ state + year, vcov = if (lag == "") "NW" else NW(3))
}
add("empluk", "emp ~ wage | firm", "--panel firm,year --vcov newey-west", panel.id = ~ firm + year, vcov = "NW")
add("empluk", "emp ~ wage | firm", "--panel firm,year --vcov driscoll-kraay", panel.id = ~ firm + year, vcov = "DK")
add("empluk", "wage ~ emp | firm + sector^year", "--cluster firm", cluster = ~firm)
add("empluk", "wage ~ i(year, capital, ref = 1980) | firm + year", "--cluster sector", cluster = ~sector)
add("empluk", "emp ~ l(wage, 0:2) + d(capital) + f(output, 1) | firm", "--panel firm,year --vcov robust",
    panel.id = ~ firm + year, vcov = "hetero")

write.csv(do.call(rbind, rows), "tests/reference/fixest.csv", row.names = FALSE)
