# The default model in glmmTMB: Rscript glmmtmb.R DATA.csv beta|binomial OUT.csv
# The data have y, judge, and a column of +1, -1 and 0 for each object. The last object is at zero.
suppressMessages(library(glmmTMB))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
data$judge <- factor(data$judge)
objects <- setdiff(names(data), c("y", "judge"))
formula <- as.formula(sprintf(
  "y ~ 0 + %s + homdiag(0 + %s | judge)",
  paste(head(objects, -1), collapse = " + "), paste(objects, collapse = " + ")
))
family <- if (arguments[2] == "beta") beta_family() else binomial()
seconds <- system.time(fit <- glmmTMB(formula, data, family = family))[["elapsed"]]
worths <- fixef(fit)$cond
values <- c(
  seconds = seconds,
  converged = fit$fit$convergence == 0 && fit$sdr$pdHess,
  setNames(worths, sprintf("log_worth[%s]", names(worths))),
  taste_scale = attr(VarCorr(fit)$cond$judge, "stddev")[[1]]
)
write.csv(data.frame(value = values), arguments[3])
