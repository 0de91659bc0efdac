# Writes cohorts.csv, a small simulated panel, and did.csv: what the package did gives for the models below.
# Run it from the repository's root.
library(did)

set.seed(7)
units <- data.frame(id = 1:150, z = round(rnorm(150), 2), pop = sample(1:9, 150, TRUE), state = sample(12, 150, TRUE))
units$g <- c(3, 4, 6, 0)[cut(units$z / 2 + rnorm(150), c(-Inf, -0.8, -0.2, 0.3, Inf), labels = FALSE)]
panel <- merge(units, data.frame(t = 1:6))
panel$x <- round(rnorm(900) + panel$z / 2, 2)
effect <- with(panel, ifelse(g > 0 & t >= g, (t - g + 1) * g / 4, 0))
panel$y <- round(with(panel, sin(id) + t / 3 + z * t / 4 + x / 2 + effect + rnorm(900)), 2)
write.csv(panel, "tests/reference/cohorts.csv", row.names = FALSE, quote = FALSE)
rows <- list()

# `arguments` and `options` ask fereg for what the further arguments ask of did.
add <- function(covariates, arguments, options = "", is_panel = TRUE, base = "universal", type = "dynamic", ...) {
    cells <- att_gt("y", "t", if (is_panel) "id", "g", as.formula(paste("~", covariates)), panel,
        panel = is_panel, base_period = base, bstrap = FALSE, cband = FALSE, ...
    )
    averages <- aggte(cells, type, bstrap = FALSE, cband = FALSE)
    overall <- aggte(cells, "simple", bstrap = FALSE, cband = FALSE)
    table <- data.frame(
        formula = sprintf("y ~ %s + callaway(g, t%s) | %s + t", covariates, arguments, if (is_panel) "id" else "g"),
        options, term = c(paste0(if (type == "group") "g::" else "t::", averages$egt), "ATT"),
        estimate = c(averages$att.egt, overall$overall.att), std_error = c(averages$se.egt, overall$overall.se)
    )
    rows[[length(rows) + 1]] <<- table[!is.na(table$std_error), ]
}

add("1", "")
add("x + z", "", "--weights pop", weightsname = "pop")
add("z", ", control='notyet'", "--cluster state", control_group = "notyettreated", clustervars = "state")
add("x + z", ", method='reg', base='varying'", base = "varying", est_method = "reg")
add("x", ", 'notyet', 'ipw', anticipation=1", control_group = "notyettreated", est_method = "ipw", anticipation = 1)
add("z", ", by='cohort'", type = "group")
add("z", ", by='time'", "--weights pop", type = "calendar", weightsname = "pop")
add("1", "", "--weights pop", is_panel = FALSE, weightsname = "pop")
add("x + z", ", method='reg'", is_panel = FALSE, est_method = "reg")
add("x", ", 'notyet', 'ipw', 'varying'", "", FALSE, "varying", control_group = "notyettreated", est_method = "ipw")
# The cohort 4 has no unit in this state, so the propensities of the controls there tend to 0.
add("z + I(state == 1)", "")

write.csv(do.call(rbind, rows), "tests/reference/did.csv", row.names = FALSE)
