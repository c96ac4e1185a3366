"""The likelihood that fits and posteriors share: its parameters, transforms and evaluation."""
