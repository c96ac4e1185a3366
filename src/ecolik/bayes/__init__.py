"""Posterior distributions by conjugacy, quadrature, grid evaluation (`grid`) and MCMC (`mcmc`)."""
