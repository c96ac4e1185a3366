# Profile intervals for derived quantities, by reparameterization: each model is rewritten with the
# quantity as one of its parameters. Also AIC and a likelihood ratio test.
# Run in this directory: Rscript functions.R > functions.json
suppressMessages({library(emdbook); library(jsonlite); library(MASS)})
CUTOFF <- qchisq(0.95, 1) / 2

minimize_scalar <- function(objective, range) optimize(objective, range, tol = 1e-12)

# The two values in `range` at which `profile_nll` exceeds its minimum by `cutoff`.
find_endpoints <- function(profile_nll, range, cutoff = CUTOFF) {
  optimum <- minimize_scalar(profile_nll, range)
  compute_excess <- function(x) profile_nll(x) - optimum$objective - cutoff
  sapply(range, function(limit) uniroot(compute_excess, sort(c(limit, optimum$minimum)), tol = 1e-12)$root)
}
expected <- list()

initial <- ReedfrogFuncresp$Initial
killed <- ReedfrogFuncresp$Killed
nll <- function(a, h) -sum(dbinom(killed, initial, a / (1 + a * h * initial), log = TRUE))
minimize_over_a <- function(compute_h) minimize_scalar(function(a) nll(a, compute_h(a)), c(0.2, 1))$objective
expected$most_eaten <- find_endpoints(function(asymptote) minimize_over_a(function(a) 1 / asymptote), c(25, 500))
half_saturation_nll <- function(density) minimize_over_a(function(a) 1 / (a * density))
expected$half_saturation <- find_endpoints(half_saturation_nll, c(30, 1500))
expected$half_saturation_80 <- find_endpoints(half_saturation_nll, c(30, 1500), qchisq(0.8, 1) / 2)
expected$densities <- c(5, 30, 100)
expected$band <- sapply(expected$densities, function(density) {
  prediction_nll <- function(prediction)
    minimize_scalar(function(h) nll(1 / (density / prediction - h * density), h), c(0, 0.028))$objective
  fraction_range <- if (density < 100) c(0.28, 0.54 + 0.8 / density) else c(0.2, 0.34)
  find_endpoints(prediction_nll, density * fraction_range)
})

fir <- na.omit(FirDBHFec[, c("DBH", "TOTCONES")])
cones <- round(fir$TOTCONES)
expected$cones_at_15 <- exp(find_endpoints(function(log_mean) {
  -logLik(glm.nb(cones ~ 0 + log(fir$DBH / 15) + offset(rep(log_mean, nrow(fir)))))[1]
}, log(c(80, 220))))

is_big <- ReedfrogPred$size == "big"
has_predators <- ReedfrogPred$pred == "pred"
outcomes <- with(ReedfrogPred, cbind(surv, density - surv))
strict_control <- glm.control(1e-13)
expected$odds_ratio <- exp(find_endpoints(function(effect) {
  deviance(glm(outcomes ~ offset(effect * has_predators), binomial, control = strict_control)) / 2
}, c(-4, -1)))
expected$survival_gap <- find_endpoints(function(difference) minimize_scalar(function(p) {
  -sum(dbinom(outcomes[, 1], rowSums(outcomes), p - difference * has_predators, log = TRUE))
}, c(0.7, 0.99))$objective, c(0.3, 0.6))
additive_fit <- glm(outcomes ~ has_predators + is_big, binomial, control = strict_control)
predicted <- predict(additive_fit, data.frame(has_predators = TRUE, is_big = TRUE), type = "response", se.fit = TRUE)
expected$delta_survival <- predicted$fit + qnorm(c(0.025, 0.975)) * predicted$se.fit

formulas <- list(same = outcomes ~ 1, predators = outcomes ~ has_predators, both = outcomes ~ has_predators * is_big)
fits <- lapply(formulas, glm, family = binomial, control = strict_control)
expected$aic <- lapply(fits, AIC)
aicc <- bbmle::AICctab(fits, nobs = 48, weights = TRUE, base = TRUE, mnames = names(fits))
expected$aicc <- list(model = attr(aicc, "row.names"), AICc = aicc$AICc, weight = aicc$weight)
lr_test <- anova(fits$predators, fits$both, test = "LRT")[2, ]
expected$test <- list(deviance = lr_test$Deviance, df = lr_test$Df, P = lr_test$`Pr(>Chi)`)
cat(toJSON(expected, auto_unbox = TRUE, digits = I(9), pretty = TRUE), "\n")
