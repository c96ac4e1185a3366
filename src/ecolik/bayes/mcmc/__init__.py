"""Posteriors by Markov chain Monte Carlo. Start reading at `sample`."""
