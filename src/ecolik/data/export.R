# Writes the CSV files in this directory. Run it here: Rscript export.R
library(emdbook)
export <- function(name, table) write.csv(table, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")

export("tadpoles", with(ReedfrogFuncresp, data.frame(initial = Initial, killed = Killed)))
export("tadpole_sizes", with(ReedfrogSizepred, data.frame(length = TBL, killed = Kill)))
export("myxomatosis", MyxoTiter_sum)
export("damselfish", with(DamselRecruitment, data.frame(area, settlers = init, survivors = surv)))

fir <- na.omit(FirDBHFec[c("DBH", "TOTCONES", "WAVE_NON", "VAR1")])
export("fir", with(fir, data.frame(
  dbh = DBH, cones = round(TOTCONES), wave = 1 * (WAVE_NON == "w"), stand = VAR1)))

# Every station was stocked with five seeds. Some had lost seeds by the first count, at tcum == 0.
export("seeds", with(subset(SeedPred, dist == 10 & tcum == 3), data.frame(species, taken = 5 - seeds)))

data(crossbill, package = "unmarked")
export("crossbills", na.omit(with(crossbill, data.frame(visit1 = det991, visit2 = det992, visit3 = det993))))

export("penguins", with(palmerpenguins::penguins, data.frame(
  species, sex, flipper = flipper_length_mm / 10, mass = body_mass_g / 1000)))

export("tadpole_tanks", with(ReedfrogPred, data.frame(
  initial = density, survived = surv, predators = 1 * (pred == "pred"), big = 1 * (size == "big"))))
