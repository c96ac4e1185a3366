# Expected values for the exercises, computed in R so that they share no code with the book.
# Run in this directory: Rscript exercises.R > exercises.json
suppressMessages({library(emdbook); library(jsonlite); library(MASS)})
CUTOFF <- qchisq(0.95, 1) / 2
UNIT_INTERVAL <- c(1e-12, 1 - 1e-12)  # excludes 0 and 1, where a binomial NLL can be infinite

minimize_scalar <- function(objective, range) optimize(objective, range, tol = 1e-11)

# The two values at which `nll` exceeds its minimum by `cutoff`. If it stays below that on one
# side, the limit of `range` is returned for that side.
find_endpoints <- function(nll, range, cutoff = CUTOFF) {
  optimum <- minimize_scalar(nll, range)
  compute_excess <- function(x) nll(x) - optimum$objective - cutoff
  sapply(range, function(limit) {
    if (compute_excess(limit) < 0) return(limit)
    uniroot(compute_excess, c(limit, optimum$minimum), tol = 1e-12)$root
  })
}

# Likelihood ratio (lr) and Wald intervals, for k successes of n and for a Poisson count k.
compute_binomial_lr <- function(k, n, ...)
  find_endpoints(function(p) -dbinom(k, n, p, log = TRUE), UNIT_INTERVAL, ...)
compute_binomial_wald <- function(k, n) k / n + c(-1, 1) * qnorm(0.975) * sqrt(k * (n - k) / n^3)
compute_poisson_lr <- function(k) find_endpoints(function(mu) -dpois(k, mu, log = TRUE), c(1e-12, 1e3))
compute_poisson_wald <- function(k) k + c(-1, 1) * qnorm(0.975) * sqrt(k)

# Exact coverage: the total probability of the counts whose interval contains `true_value`.
compute_coverage <- function(compute_interval, counts, probabilities, true_value)
  sum(probabilities[sapply(counts, function(k) prod(compute_interval(k) - true_value) <= 0)])
compute_poisson_coverage <- function(compute_interval, mu)
  compute_coverage(compute_interval, 0:200, dpois(0:200, mu), mu)
compute_binomial_coverage <- function(compute_interval, p)
  compute_coverage(function(k) compute_interval(k, 20), 0:20, dbinom(0:20, 20, p), p)
compute_overdispersed_coverage <- function(compute_interval)
  compute_coverage(compute_interval, 0:300, dnbinom(0:300, 48, mu = 72), 72)
expected <- list()

expected$rise_at_4 <- dpois(18, 18, log = TRUE) - dpois(18, 24, log = TRUE)
expected$tadpoles_99 <- compute_binomial_lr(12, 30, cutoff = qchisq(0.99, 1) / 2)
expected$exact_limit <- binom.test(0, 20)$conf.int[2]
expected$log_wald <- exp(confint.default(glm(c(2, 5, 3, 0, 4, 4) ~ 1, poisson)))[1, ]
fir <- transform(na.omit(FirDBHFec[c("DBH", "TOTCONES", "WAVE_NON")]), cones = round(TOTCONES))
expected$fir_robust_se <- with(fir, sqrt(mean((cones - mean(cones))^2) / length(cones)))
expected$fir_dispersion <- with(fir, mean((cones - mean(cones))^2) / mean(cones))

poisson_methods <- c(compute_poisson_wald, compute_poisson_lr)
expected$poor_habitat <- sapply(poisson_methods, compute_poisson_coverage, mu = 3)
expected$clumped_24 <- sapply(poisson_methods, compute_overdispersed_coverage)
expected$rare_frogs <- sapply(c(compute_binomial_wald, compute_binomial_lr), compute_binomial_coverage, p = 0.02)

# A glm's Wald interval, computed on the link scale and back-transformed. With no finite estimate on that
# scale, glm stops at a huge standard error, and the interval spans every valid value.
compute_link_wald <- function(model) family(model)$linkinv(confint.default(model)[1, ])
compute_poisson_glm_wald <- function(k) pmin(compute_link_wald(glm(k ~ 1, poisson)), 1e9)
compute_binomial_glm_wald <- function(k, n) compute_link_wald(glm(cbind(k, n - k) ~ 1, binomial))
expected$glm_coverage <- list(
  pikas = compute_poisson_coverage(compute_poisson_glm_wald, 18),
  poor_habitat = compute_poisson_coverage(compute_poisson_glm_wald, 3),
  frogs = compute_binomial_coverage(compute_binomial_glm_wald, 0.1),
  rare_frogs = compute_binomial_coverage(compute_binomial_glm_wald, 0.02),
  clumped_24 = compute_overdispersed_coverage(compute_poisson_glm_wald))
expected$frog_widths <- sapply(c(compute_binomial_wald, compute_binomial_lr, compute_binomial_glm_wald),
  function(compute_interval) sum(dbinom(0:20, 20, 0.1) * sapply(0:20, function(k) diff(compute_interval(k, 20)))))
expected$total_of_11 <- compute_poisson_lr(11) / 6
plot_counts <- 2:60
coverages <- sapply(plot_counts, function(n) compute_poisson_coverage(compute_poisson_wald, n / 2))
expected$plots_first_and_last <- c(min(plot_counts[coverages >= 0.93]), max(plot_counts[coverages < 0.93]))

seeds <- transform(subset(SeedPred, dist == 10 & tcum == 3), taken = 5 - seeds)
expected$station_count <- nrow(seeds)
expected$seeds_binomial <- compute_binomial_lr(sum(seeds$taken), 5 * nrow(seeds))
seed_nll <- function(p, theta) -sum(dbetabinom(seeds$taken, p, 5, theta, log = TRUE))
expected$seeds_betabinomial <- find_endpoints(
  function(p) minimize_scalar(function(theta) seed_nll(p, theta), c(0.01, 5))$objective, c(0.05, 0.5))

tadpole_nll <- function(a, h, theta) with(ReedfrogFuncresp,
  -sum(dbetabinom(Killed, a / (1 + a * h * Initial), Initial, theta, log = TRUE)))
minimize_over_theta <- function(a, h)
  minimize_scalar(function(theta) tadpole_nll(a, h, theta), c(1, 500))$objective
expected$tadpoles_betabinomial <- find_endpoints(
  function(a) minimize_scalar(function(h) minimize_over_theta(a, h), c(0, 0.1))$objective, c(0.3, 0.9))
expected$ceiling_betabinomial <- rev(1 / find_endpoints(
  function(h) minimize_scalar(function(a) minimize_over_theta(a, h), c(0.2, 0.99))$objective, c(1e-4, 0.06)))
expected$most_eaten <- with(ReedfrogFuncresp, max(Killed / Initial))
prior_mean <- mean(subset(seeds, species != "psd")$taken > 0)
expected$seeds_borrowed <- with(subset(seeds, species == "psd"),
  (10 * prior_mean + sum(taken > 0)) / (10 + length(taken)))

reef <- transform(DamselRecruitment, x = log2(1000 * init / area))
reef_nll <- function(formula) -logLik(glm(formula, binomial, reef))[1]
expected$half_way <- find_endpoints(function(h)
  reef_nll(cbind(surv, init - surv) ~ 0 + I(x - log2(h))), c(2, 15))
expected$at_fifty <- find_endpoints(function(p)
  reef_nll(cbind(surv, init - surv) ~ 0 + I(x - log2(50)) + offset(0 * x + qlogis(p))), c(0.05, 0.4))
covariance <- vcov(glm(cbind(surv, init - surv) ~ x, binomial, reef))
expected$reef_dispersion <- summary(glm(cbind(surv, init - surv) ~ x, quasibinomial, reef))$dispersion
distance <- c(0.5, 1, 2, 2.5, 3.5, 4, 5, 5.5)
expected$separated_slope <- uniroot(function(slope) {
  -logLik(glm(distance > 3 ~ offset(slope * distance), binomial))[1] - CUTOFF
}, c(0.1, 5), tol = 1e-9)$root
expected$surest_density <- 2^(-covariance[1, 2] / covariance[2, 2])
expected$size_odds_ratio <- exp(coef(glm(cbind(Kill, 10 - Kill) ~ TBL, binomial, ReedfrogSizepred))[[2]])

expected$boxed_mean <- diff(pbeta(c(0.2, 0.6), 5, 8)) / diff(pbeta(c(0.2, 0.6), 4, 8)) / 3
expected$larger_at_more_risk <- integrate(function(p) dbeta(p, 13, 19) * pbeta(p, 4, 28), 0, 1)$value

# The posterior mean of the gamma shape on the grid `shapes` x `scales`. `prior` weights `shapes`.
compute_mean_shape <- function(grade, shapes, scales, prior = 1) {
  titers <- MyxoTiter_sum$titer[MyxoTiter_sum$grade == grade]
  log_likelihood <- outer(shapes, scales, Vectorize(function(shape, scale)
    sum(dgamma(titers, shape, scale = scale, log = TRUE))))
  weighted.mean(shapes, rowSums(exp(log_likelihood)) * prior)
}
shapes <- seq(5, 100, 0.5)
expected$informed_shape <- compute_mean_shape(1, shapes, seq(0.05, 0.8, 0.002), dlnorm(shapes, log(25), 0.3))
expected$flat_on_scale_shape <- compute_mean_shape(1, 1:200, seq(0.01, 1, 0.002))
expected$flat_on_rate_shape <- compute_mean_shape(1, 1:200, 1 / seq(0.1, 30, 0.1))
expected$grade_5_shape <- compute_mean_shape(5, seq(2, 35, 0.2), seq(0.1, 1.2, 0.004))

penguins <- read.csv("../../../src/ecolik/data/penguins.csv", na.strings = "")
penguin_fit <- lm(mass ~ flipper + species / sex, penguins)
adelie <- clubSandwich::conf_int(penguin_fit, "CR2", cluster = seq_len(nobs(penguin_fit)))["speciesAdelie:sexmale", ]
expected$adelie_dimorphism <- c(adelie$beta, adelie$CI_L, adelie$CI_U)
cat(toJSON(expected, auto_unbox = TRUE, digits = I(8), pretty = TRUE), "\n")
