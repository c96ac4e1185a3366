# Writes published data sets as CSV files to the working directory, and R's results to studies.json.
# The data belong to R's datasets, MASS, nlme, lme4 and glmmTMB, whose help pages credit the authors.
suppressMessages({library(MASS); library(lme4); library(glmmTMB); library(clubSandwich); library(jsonlite)})
expected <- list()

# `effects` has a row for each effect: its estimate and, if R has one, its 95% interval.
record_study <- function(name, data, effects, p_value = NULL) {
  write.csv(data, paste0(name, ".csv"), row.names = FALSE)
  expected[[name]] <<- list(effects = unname(as.matrix(effects)), p = p_value)
}

get_profile_effects <- function(fit, terms) {
  cbind(coef(fit)[terms], matrix(suppressMessages(confint(fit, terms)), ncol = 2))
}

get_covariance <- function(fit) {
  if (inherits(fit, "merMod")) vcovCR(fit, type = "CR2") else vcovCR(fit, seq_len(nobs(fit)), "CR2")
}

get_robust_effects <- function(fit, terms) {
  conf_int(fit, get_covariance(fit), coefs = terms)[c("beta", "CI_L", "CI_U")]
}

get_robust_p_value <- function(fit, terms) {
  Wald_test(fit, constrain_zero(terms), get_covariance(fit), test = "HTZ")$p_val
}

fit <- lm(demand ~ Time, BOD)
record_study("BOD", BOD, get_profile_effects(fit, "Time"), anova(fit)$`Pr(>F)`[1])

fit <- lm(weight ~ group, PlantGrowth)
record_study("PlantGrowth", PlantGrowth, get_robust_effects(fit, 2:3), get_robust_p_value(fit, 2:3))

teeth <- transform(ToothGrowth, supp = relevel(supp, "VC"), dose = factor(dose))
record_study("ToothGrowth", teeth, get_robust_effects(lm(len ~ dose / supp, teeth), 4:6),
  get_robust_p_value(lm(len ~ supp * dose, teeth), 5:6))

fit <- lm(log(Volume) ~ log(Girth) + log(Height), trees)
record_study("trees", trees, 2^get_profile_effects(fit, 2:3))

fit <- glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, Insurance)
record_study("Insurance", Insurance, exp(get_profile_effects(fit, 2:4)), drop1(fit, test = "LRT")$`Pr(>Chi)`[2])

machines <- as.data.frame(nlme::Machines)
fit <- lmer(score ~ Machine + (1 | Worker), machines, REML = FALSE)
record_study("Machines", machines, get_robust_effects(fit, 2:3), get_robust_p_value(fit, 2:3))

# R has no interval by the template's method for the remaining studies.
record_study("quine", quine, exp(coef(glm.nb(Days ~ Eth + Sex + Age + Lrn, quine))["EthN"]))

fit <- glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial, nAGQ = 15)
record_study("cbpp", cbpp, exp(fixef(fit)[2:4]))

fit <- glmmTMB(SiblingNegotiation ~ FoodTreatment + offset(log(BroodSize)) + (1 | Nest), Owls, nbinom2, ~1)
record_study("Owls", Owls, exp(fixef(fit)$cond[2]))

swiss$farming <- swiss$Agriculture / 100
record_study("swiss", swiss, exp(10 * fixef(glmmTMB(farming ~ Education, swiss, beta_family))$cond[2]))

write_json(expected, "studies.json", digits = 8, auto_unbox = TRUE, null = "null")
