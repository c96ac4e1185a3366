format: jb-book
root: book/index
parts:
  - caption: Before you start
    chapters:
      - file: book/likelihood
  - caption: "Part 1: Likelihood intervals"
    numbered: 1
    chapters:
      - file: book/uncertainty
  - caption: "Part 2: Curvature"
    numbered: 1
    chapters:
      - file: book/curvature
      - file: book/score
      - file: book/coverage
  - caption: "Part 3: Several parameters"
    numbered: 1
    chapters:
      - file: book/profiles
  - caption: "Part 4: Logistic regression"
    numbered: 1
    chapters:
      - file: book/logistic
  - caption: "Part 5: Bayes"
    numbered: 1
    chapters:
      - file: book/bayes
      - file: book/priors
      - file: book/summaries
      - file: book/myxomatosis
  - caption: "Part 6: Towards a thesis"
    numbered: 1
    chapters:
      - file: book/predictions
      - file: book/treatments
      - file: book/comparison
      - file: book/simulation
      - file: book/mcmc
      - file: book/groups
      - file: book/identifiability
  - caption: Labs
    chapters:
      - file: book/lab-dispersal
      - file: book/lab-doses
      - file: book/lab-voles
      - file: book/lab-fences
  - caption: On your own
    chapters:
      - file: book/your-data
      - file: book/from-r
      - file: book/teaching
      - file: book/glossary
      - file: book/api
      - file: book/references
