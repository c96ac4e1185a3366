# Writes robust.json: data sets, with clubSandwich's CR2 intervals and approximate Hotelling tests.
# The data belong to R's datasets and nlme, whose help pages credit the authors.
suppressMessages({library(lme4); library(clubSandwich); library(jsonlite)})

# `tested` holds the indices of the coefficients in the joint test.
record_case <- function(fit, tested, groups = NULL) {
  design <- model.matrix(fit)
  cluster <- if (is.null(groups)) seq_len(nrow(design)) else groups
  covariance <- vcovCR(fit, cluster = cluster, type = "CR2")
  intervals <- conf_int(fit, covariance)
  test <- Wald_test(fit, constrain_zero(tested), covariance, test = "HTZ")
  list(
    y = unname(model.response(model.frame(fit))), design = unname(design[, ]),
    groups = if (!is.null(groups)) as.integer(groups), low = intervals$CI_L, high = intervals$CI_U,
    tested = tested - 1, test = c(test$Fstat, test$df_num, test$df_denom, test$p_val)
  )
}

oats <- as.data.frame(nlme::Oats)
chicks <- droplevels(subset(as.data.frame(ChickWeight), Time %in% c(0, 10, 21)))
cases <- list(
  split_plot = record_case(lmer(yield ~ Variety + nitro + (1 | Block), oats, REML = FALSE), 2:3, oats$Block),
  unbalanced_slopes = record_case(
    lmer(weight ~ Time * Diet + (1 | Chick), chicks, REML = FALSE), 6:8, chicks$Chick),
  unequal_variances = record_case(lm(weight ~ feed, chickwts), 2:6),
  poisson = record_case(glm(breaks ~ wool + tension, poisson, warpbreaks), 3:4)
)
write_json(cases, "robust.json", digits = 8, null = "null")
