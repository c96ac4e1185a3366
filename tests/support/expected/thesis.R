# Expected values for Part 6, computed in R so that they share no code with the book.
# Run in this directory: Rscript thesis.R > thesis.json
suppressMessages({library(emdbook); library(jsonlite); library(lme4); library(MASS)})
CUTOFF <- qchisq(0.95, 1) / 2
INFEASIBLE_NLL <- 1e6

# Nelder-Mead, restarted twice from its own result because a simplex can degenerate.
minimize_nll <- function(nll, start) {
  for (run in 1:3) {
    result <- optim(start, nll, control = list(reltol = 1e-14, maxit = 5000))
    start <- result$par
  }
  result
}

# The two values in `range` at which `profile_nll` exceeds its minimum by CUTOFF.
find_endpoints <- function(profile_nll, range) {
  optimum <- optimize(profile_nll, range, tol = 1e-9)
  compute_excess <- function(x) profile_nll(x) - optimum$objective - CUTOFF
  sapply(range, function(limit) uniroot(compute_excess, c(limit, optimum$minimum), tol = 1e-9)$root)
}

# The mean and the 95% equal-tailed interval of a posterior with `weights` on the grid `values`.
summarize_marginal <- function(values, weights)
  c(weighted.mean(values, weights), values[findInterval(c(0.025, 0.975), cumsum(weights) / sum(weights))])
expected <- list()

# Predictions: each model is reparameterized so that the derived quantity is a parameter.
initial <- ReedfrogFuncresp$Initial
beta_binomial_nll <- function(p, log_theta) {
  if (any(p <= 0 | p >= 1)) return(INFEASIBLE_NLL)
  -sum(dbetabinom(ReedfrogFuncresp$Killed, p, initial, exp(log_theta), log = TRUE))
}
holling_nll <- function(a, h, log_theta) beta_binomial_nll(a / (1 + a * h * initial), log_theta)
rogers_nll <- function(a, h, log_theta) {
  if (min(a, h) <= 0) return(INFEASIBLE_NLL)
  p <- 1 - lambertW(a * h * initial * exp(-a * (1 - h * initial))) / (a * h * initial)
  beta_binomial_nll(p, log_theta)
}
packed_holling_nll <- function(par) holling_nll(par[1], par[2], par[3])
holling_fit <- minimize_nll(packed_holling_nll, c(0.5, 0.02, 3))
expected$holling <- c(holling_fit$value, holling_fit$par)
expected$ceiling <- find_endpoints(function(asymptote) {
  minimize_nll(function(par) holling_nll(par[1], 1 / asymptote, par[2]), c(0.5, 3))$value
}, c(20, 2000))
expected$kill_at_50 <- find_endpoints(function(kills) {
  minimize_nll(function(par) holling_nll(par[1], 1 / kills - 1 / (50 * par[1]), par[2]), c(0.55, 3))$value
}, c(12, 25))
hessian <- optimHess(holling_fit$par, packed_holling_nll, control = list(ndeps = c(1e-4, 1e-5, 1e-3)))
expected$ceiling_se <- sqrt(solve(hessian)[2, 2]) / holling_fit$par[2]^2
expected$safety <- find_endpoints(function(ratio) {
  nll <- function(par) holling_nll(par[1], (ratio - 1) / (par[1] * (100 - 10 * ratio)), par[2])
  minimize_nll(nll, c(0.5, 3))$value
}, c(1.01, 3.5))
rogers_fit <- minimize_nll(function(par) rogers_nll(par[1], par[2], par[3]), c(0.7, 0.02, 3))
expected$rogers <- c(rogers_fit$value, rogers_fit$par[1])
expected$rogers_a <- find_endpoints(function(a) {
  minimize_nll(function(par) rogers_nll(a, par[1], par[2]), c(0.02, 3))$value
}, c(0.42, 1.5))

# Treatments and groups.
tanks <- transform(ReedfrogPred, tank = 1:48, died = density - surv)
full_fit <- glm(cbind(surv, died) ~ pred * size, binomial, tanks)
expected$effects <- unname(coef(full_fit))
expected$effects_se <- unname(sqrt(diag(vcov(full_fit))))
expected$binomial_deviance <- deviance(update(full_fit, . ~ pred + size)) - deviance(full_fit)
expected$dispersion <- sum(resid(full_fit, "pearson")^2) / 44

# The profile NLL of a contrast between two proportions, p and compute_second_p(p, contrast).
make_contrast_profile <- function(successes, trials, compute_second_p, p_range) function(contrast) {
  nll <- function(p) -dbinom(successes[1], trials, p, log = TRUE) -
    dbinom(successes[2], trials, compute_second_p(p, contrast), log = TRUE)
  optimize(nll, p_range, tol = 1e-10)$objective
}
expected$germination_difference <- find_endpoints(
  make_contrast_profile(c(51, 32), 100, function(p, difference) p - difference, c(0.41, 0.7)), c(0, 0.4))
expected$risk_ratio <- find_endpoints(
  make_contrast_profile(c(117, 179), 280, function(p, ratio) p * ratio, c(0.2, 0.52)), c(1.2, 1.9))
fir <- transform(na.omit(FirDBHFec[c("DBH", "TOTCONES", "WAVE_NON")]), cones = round(TOTCONES), wave = WAVE_NON == "w")
expected$crop_ratio <- exp(find_endpoints(function(log_ratio) {
  -logLik(glm.nb(cones ~ log(DBH) + offset(log_ratio * wave), fir))[1]
}, c(-0.5, 0.4)))

compute_lr_statistic <- function(fit, reduced_formula) 2 * (logLik(fit) - logLik(update(fit, reduced_formula)))[1]
mixed_fit <- glmer(cbind(surv, died) ~ pred * size + (1 | tank), tanks, binomial, nAGQ = 25)
expected$mixed <- unname(fixef(mixed_fit))
expected$mixed_se <- unname(sqrt(diag(as.matrix(vcov(mixed_fit)))))
expected$tank_sd <- unname(getME(mixed_fit, "theta"))
expected$mixed_deviance <- compute_lr_statistic(mixed_fit, . ~ pred + size + (1 | tank))

# Add an effect of log density, in the tanks with predators only.
tanks$crowding <- (tanks$pred == "pred") * log2(tanks$density / 25)
density_fit <- update(mixed_fit, . ~ . + crowding)
expected$crowded <- unname(c(fixef(density_fit)[c(1:3, 5, 4)], getME(density_fit, "theta")))
expected$crowded_deviances <- c(
  compute_lr_statistic(density_fit, . ~ . - crowding), compute_lr_statistic(density_fit, . ~ . - pred:size))
expected$lme4_interaction <- c(confint(density_fit, "predpred:sizebig", quiet = TRUE))
expected$tank_means <- with(subset(tanks, pred == "pred"), c(t.test(
  propsurv[size == "big"], propsurv[size == "small"], var.equal = TRUE)$conf.int))

# For the explorer: at each tank SD, the interaction's interval and the profile's delta NLL.
# The random effect is integrated out by the rectangle rule on `nodes`.
nodes <- seq(-6, 6, 0.1)
design <- model.matrix(density_fit)
marginal_nll <- function(b, sd) {
  likelihoods <- sapply(nodes, function(node) dbinom(tanks$surv, tanks$density, plogis(design %*% b + sd * node)))
  -sum(log(likelihoods %*% dnorm(nodes) / 10))
}
interaction_nll <- function(interaction, sd)
  nlm(function(b) marginal_nll(c(b, interaction), sd), c(2.6, -2.1, 0.2, -0.6))$minimum
min_nll <- marginal_nll(fixef(density_fit), expected$crowded[6])
expected$pooling <- t(sapply(c(0, 0.2, 0.45, 0.58, 0.8, 1, 1.25), function(sd) {
  endpoints <- find_endpoints(function(interaction) interaction_nll(interaction, sd), c(-4, 2))
  delta_nll <- optimize(interaction_nll, c(-2, 0), sd = sd)$objective - min_nll
  c(sd, endpoints, delta_nll)
}))
expected$one_tank <- integrate(function(z) dnorm(z) * dbinom(4, 10, plogis(0.5 + 0.7 * z)), -9, 9)$value

# Identifiability: for each number of visits, the number of quadrats with each number of detections.
crossbills <- read.csv("../../../src/ecolik/data/crossbills.csv")
expected$detection_counts <- lapply(1:3, function(n) tabulate(rowSums(crossbills[1:n]) + 1, n + 1))
occupancy_nll <- function(occupancy, detection, counts) {
  y <- seq_along(counts) - 1
  -sum(counts * log(occupancy * dbinom(y, max(y), detection) + (1 - occupancy) * (y == 0)))
}
fit_occupancy <- function(counts) {
  fit_detection <- function(occupancy)
    optimize(occupancy_nll, c(0, 1), occupancy = occupancy, counts = counts, tol = 1e-10)
  profile_nll <- function(occupancy) fit_detection(occupancy)$objective
  occupancy <- optimize(profile_nll, c(0, 1), tol = 1e-9)$minimum
  list(estimate = occupancy, detection = fit_detection(occupancy)$minimum,
       interval = find_endpoints(profile_nll, c(0.1, 0.99)))
}
expected$occupancy <- lapply(expected$detection_counts[2:3], fit_occupancy)
expected$planned_occupancy <- with(expected$occupancy[[2]], lapply(2:3, function(n) {
  fit_occupancy(600 / n * (estimate * dbinom(0:n, n, detection) + (1 - estimate) * (0:n == 0)))$interval
}))
probabilities <- seq(0.002, 1, 0.004)
expected$occupancy_posterior_means <- sapply(expected$detection_counts[c(1, 3)], function(counts) {
  likelihood <- exp(-outer(probabilities, probabilities, Vectorize(function(occupancy, detection)
    occupancy_nll(occupancy, detection, counts))))
  sapply(list(c(2, 4), c(4, 2)), function(shapes)
    weighted.mean(probabilities, likelihood %*% dbeta(probabilities, shapes[1], shapes[2])))
})

# Model comparison. par[3] is the gamma shape.
mean_functions <- list(
  constant = function(day, par) par[1],
  power = function(day, par) par[1] * day^par[2],
  saturating = function(day, par) par[1] * day / (par[2] + day),
  Ricker = function(day, par) par[1] * day * exp(-par[2] * day))
fit_titers <- function(compute_mean, selected_grade) {
  rabbits <- subset(MyxoTiter_sum, grade == selected_grade)
  nll <- function(par) -sum(suppressWarnings(
    dgamma(rabbits$titer, par[3], scale = compute_mean(rabbits$day, par) / par[3], log = TRUE)))
  minimize_nll(nll, c(5, 0.2, 20))
}
fits <- lapply(mean_functions, fit_titers, selected_grade = 1)
expected$aic <- Map(function(fit, parameter_count) 2 * fit$value + 2 * parameter_count, fits, c(2, 3, 3, 3))
expected$grade_1 <- with(subset(MyxoTiter_sum, grade == 1), rbind(day, titer))
expected$day_30 <- unname(sapply(c("power", "saturating"), function(name) mean_functions[[name]](30, fits[[name]]$par)))
expected$normal_aic <- AIC(nls(titer ~ a * day / (b + day), subset(MyxoTiter_sum, grade == 1), list(a = 8, b = 1)))
expected$grade_5_exponent <- fit_titers(mean_functions$power, 5)$par[2]

# MCMC, by grid approximation. First the slope of the completely separated nest data.
intercepts <- seq(-8, 8, 0.02)
slopes <- seq(-5, 10, 0.01)
covariate <- c(0.5, 1, 2, 2.5, 3.5, 4, 5, 5.5) - 3
likelihood <- Reduce(`*`, lapply(covariate, function(x) plogis(sign(x) * outer(intercepts, slopes * x, `+`))))
slope_weights <- colSums(likelihood * dnorm(intercepts, 0, 1.5)) * dnorm(slopes, 0, 1.5)
expected$nest_slope <- summarize_marginal(slopes, slope_weights)

# The gamma shape of the rabbits' titers, under exponential priors.
shapes <- seq(1, 200, 0.25)
scales <- seq(0.01, 1.5, 0.0005)
titers <- expected$grade_1[2, ]
log_posterior <- outer(shapes, scales, function(shape, scale) {
  (shape - 1) * sum(log(titers)) - sum(titers) / scale -
    length(titers) * (lgamma(shape) + shape * log(scale)) - shape / 100 - scale
})
expected$rabbit_shape <- summarize_marginal(shapes, rowSums(exp(log_posterior - max(log_posterior))))

# The SD among the tanks of ten tadpoles with predators, with each tank's log-odds integrated out.
survivor_counts <- subset(ReedfrogPred, density == 10 & pred == "pred")$surv
means <- seq(-2, 4, 0.05)
sds <- seq(0.005, 4, 0.01)
posterior_density <- outer(means, sds, Vectorize(function(mu, sigma) {
  tank_likelihood <- function(k) sum(dbinom(k, 10, plogis(mu + sigma * nodes)) * dnorm(nodes))
  dnorm(mu, 0, 1.5) * dnorm(sigma) * prod(sapply(survivor_counts, tank_likelihood))
}))
expected$hierarchical_sd <- summarize_marginal(sds, colSums(posterior_density))
cat(toJSON(expected, auto_unbox = TRUE, digits = I(8), pretty = TRUE), "\n")
