"""Posteriors by evaluation on a grid. Start reading at `evaluate`."""
